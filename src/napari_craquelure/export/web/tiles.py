"""Cut a picture into the static tiles of the IIIF Image API 3. Each pixel is drawn once, and few are held at a time."""

import os
import shutil
import struct
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import cv2
import imagecodecs
import numpy as np

from napari_craquelure.imaging.image import Shape
from napari_craquelure.imaging.lazy import TILE, load
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.progress import Progress
from napari_craquelure.render.overlays import Shown
from napari_craquelure.render.srgb import in_srgb

QUALITY = 88
PICTURE = "0/default.jpg"  # not rotated, and in its own colours
_JOB_FACTOR = 4  # a thread makes one tile of this level, and all that lie beneath it
_LARGEST_EMBEDDED_PROFILE = 16_000  # bytes. Working spaces take 3000 at most, and a scanner's tables outweigh a tile.

_Patch = tuple[np.ndarray, np.ndarray | None]
"""Pixels, premultiplied by their alpha, and that alpha unless all have data."""


def scale_factors(size: Shape) -> list[int]:
    """1, 2, 4 and so on, until one tile holds everything."""
    return [2**power for power in range(((max(size) - 1) // TILE).bit_length() + 1)]


def reduced(size: Shape, factor: int) -> Shape:
    """IIIF rounds up."""
    return -(-size[0] // factor), -(-size[1] // factor)


class TileWriter:
    """Builds the quadtree depth first. JPEG has no alpha, so a tile with gaps gets a mask as well, for our page."""

    def __init__(self, folder: Path, shown: Shown):
        self.masked: list[str] = []  # the tiles that have a mask, as "factor-column-row"
        self.empty: list[str] = []  # those with no data at all
        self._folder = folder
        self._shown = shown
        self._whole = Box.of(shown.image.size)
        self._profile = shown.image.icc_profile if shown.image.rgb else None
        self._embeds_profile = len(self._profile or b"") <= _LARGEST_EMBEDDED_PROFILE

    def write(self, progress: Progress, activity: str) -> None:
        top = scale_factors(self._whole.shape)[-1]
        job_factor = min(top, _JOB_FACTOR)
        pool = ThreadPoolExecutor(os.cpu_count())
        jobs: dict[Box, Future[_Patch]] = {}

        def start(box: Box, factor: int) -> None:
            if factor == job_factor:
                jobs[box] = pool.submit(self._write_branch, box, factor)
            else:
                for quarter in _quarters(box, factor):
                    start(quarter, factor // 2)

        def gather(box: Box, factor: int) -> _Patch:
            if factor == job_factor:
                progress(1 - sum(waiting.area for waiting in jobs) / self._whole.area, activity)
                return jobs.pop(box).result()
            halves = [gather(quarter, factor // 2) for quarter in _quarters(box, factor)]
            return self._write_tile(box, factor, _joined(halves, reduced(box.shape, factor)))

        try:
            start(self._whole, top)
            gather(self._whole, top)
        finally:
            pool.shutdown(cancel_futures=True)
        # Every IIIF service must also answer to "max".
        shutil.copytree(self._path(self._whole, top).parents[1], self._folder / "full" / "max")

    def _write_branch(self, box: Box, factor: int) -> _Patch:
        if factor == 1:
            return self._write_tile(box, factor, self._draw(box))
        halves = [self._write_branch(quarter, factor // 2) for quarter in _quarters(box, factor)]
        return self._write_tile(box, factor, _joined(halves, reduced(box.shape, factor)))

    def _draw(self, box: Box) -> _Patch:
        pixels = self._shown.values(0, box) if self._shown.colours is None else self._shown.colour(0, box)
        if not self._embeds_profile:
            pixels = in_srgb(pixels, self._profile)
        mask = self._shown.image.has_data
        if mask is None or (present := load(mask.levels[0], box)).all():
            return pixels, None
        alpha = np.where(present, np.uint8(255), np.uint8(0))
        return cv2.copyTo(pixels, alpha), alpha

    def _write_tile(self, box: Box, factor: int, patch: _Patch) -> _Patch:
        """Gives the tile at half its size, for the next level."""
        pixels, alpha = patch
        key = f"{factor}-{box.left // (TILE * factor)}-{box.top // (TILE * factor)}"
        straight = pixels
        if alpha is not None and alpha.any():
            straight = cv2.divide(pixels, cv2.merge([alpha] * 3) if pixels.ndim == 3 else alpha, scale=255)
            _write(self._folder / "masks" / f"{key}.png", imagecodecs.png_encode(cv2.merge([alpha] * 2), level=1))
            self.masked.append(key)
        elif alpha is not None:
            self.empty.append(key)
        jpeg = bytes(imagecodecs.jpeg8_encode(np.ascontiguousarray(straight), level=QUALITY))
        if self._profile and self._embeds_profile:
            jpeg = _with_profile(jpeg, self._profile)
        _write(self._path(box, factor), jpeg)
        return _halved(pixels), None if alpha is None else _halved(alpha)

    def _path(self, box: Box, factor: int) -> Path:
        height, width = reduced(box.shape, factor)
        region = "full" if box == self._whole else f"{box.left},{box.top},{box.shape[1]},{box.shape[0]}"
        return self._folder / region / f"{width},{height}" / PICTURE


def _quarters(box: Box, factor: int) -> list[Box]:
    return list(box.tiles(TILE * factor // 2))


def _joined(halves: list[_Patch], size: Shape) -> _Patch:
    pixels = np.empty(size + halves[0][0].shape[2:], np.uint8)
    alpha = np.full(size, 255, np.uint8) if any(own is not None for _, own in halves) else None
    for place, (own_pixels, own_alpha) in zip(Box.of(size).tiles(TILE // 2), halves, strict=True):
        pixels[place.slices] = own_pixels
        if alpha is not None and own_alpha is not None:
            alpha[place.slices] = own_alpha
    return pixels, alpha


def _halved(pixels: np.ndarray) -> np.ndarray:
    """An odd last row or column counts twice, so that no level is stretched against another."""
    odd_rows, odd_columns = pixels.shape[0] % 2, pixels.shape[1] % 2
    if odd_rows or odd_columns:
        pixels = cv2.copyMakeBorder(pixels, 0, odd_rows, 0, odd_columns, cv2.BORDER_REPLICATE)
    return cv2.resize(pixels, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)


def _with_profile(jpeg: bytes, profile: bytes) -> bytes:
    """As an APP2 segment, part 1 of 1, after the JFIF header."""
    payload = b"ICC_PROFILE\0\1\1" + profile
    header_end = 4 + int.from_bytes(jpeg[4:6])
    return jpeg[:header_end] + struct.pack(">HH", 0xFFE2, len(payload) + 2) + payload + jpeg[header_end:]


def _write(path: Path, content: bytes | bytearray | memoryview) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
