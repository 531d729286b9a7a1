"""Hand a lazy image to a writer tile by tile, computing each pixel once and holding few at a time."""

import math
import os
import secrets
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import groupby, islice, product
from pathlib import Path
from typing import Any

import numpy as np

from napari_craquelure.imaging.image import Image, Pixels
from napari_craquelure.imaging.lazy import ALL, BANDS_AT_ONCE, TILE, band_shape, cluster_is_active, load, mapped
from napari_craquelure.imaging.pyramid import binned_size, for_opencv, level_sizes, shrink_finite
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.progress import Progress

_BYTES_AT_ONCE = 64_000_000
_MOST_TILES_AT_ONCE = 64
_PYRAMID_AREA = 4 / 3  # times that of its first level
_SCRATCH_IN_MEMORY_BYTES = 200_000_000

Tile = tuple[int, Box, np.ndarray]  # the plane, where it lies, and its pixels


def computed(pixels: Pixels, boxes: Iterator[Box], bands: slice = ALL) -> Iterator[tuple[Box, np.ndarray]]:
    """Boxes of an array, in order. The next few are computed meanwhile, on all cores or on the cluster."""
    depth = math.prod(band_shape(pixels.shape, bands))
    count = int(np.clip(_BYTES_AT_ONCE // (TILE**2 * depth * pixels.dtype.itemsize), 2, _MOST_TILES_AT_ONCE))
    if cluster_is_active():
        import dask

        while batch := list(islice(boxes, count)):
            tiles = dask.compute(*(pixels[(*box.slices, bands)[: pixels.ndim]] for box in batch))
            yield from zip(batch, tiles, strict=True)
        return
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        started = ((box, pool.submit(load, pixels, box, bands)) for box in boxes)
        waiting = deque(islice(started, count))
        while waiting:
            box, tile = waiting.popleft()
            waiting.extend(islice(started, 1))
            yield box, tile.result()


def belts(pixels: Pixels, bands: slice = ALL) -> Iterator[tuple[Box, np.ndarray]]:
    """Whole rows of an array, from the top, for formats that have no tiles. The wider it is, the fewer at a time."""
    whole = Box.of(pixels.shape)
    row_bytes = whole.right * np.prod(band_shape(pixels.shape, bands)) * pixels.dtype.itemsize
    rows = int(np.clip(_BYTES_AT_ONCE // 2 // row_bytes, 1, TILE))
    corners = product(range(0, whole.bottom, rows), range(0, whole.right, TILE))
    boxes = (Box(top, left, top + rows, left + TILE).within(whole) for top, left in corners)
    for top, tiles in groupby(computed(pixels, boxes, bands), lambda tile: tile[0].top):
        belt = np.hstack([values for _, values in tiles])
        yield Box(top, 0, top + len(belt), whole.right), belt


def mask_with_gaps(image: Image) -> Image | None:
    """The no-data mask, if there is any pixel with no data."""
    mask = image.has_data
    tiles = computed(mask.levels[0], Box.of(mask.size).tiles(TILE)) if mask else iter(())
    if mask is None or all(tile.all() for _, tile in tiles):
        return None
    return Image((mapped(mask.levels[0], lambda values: values.astype(bool, copy=False)),), "has_data", labels=True)


@dataclass
class PyramidStream:
    """An image as planes: one of grey or colour, or one for each band of a cube."""

    image: Image
    scratch: Path  # a folder for what does not fit in memory
    progress: Progress
    bands: range | None = None  # of a cube, if not all
    _done: float = 0

    @property
    def planes(self) -> int:
        return len(self.bands or range(self.image.shape[2])) if self.image.is_cube else 1

    def levels(self) -> Iterator[tuple[tuple[int, int], Iterator[Tile]]]:
        """The size and the tiles of each level, plane by plane. Use up one level before asking for the next."""
        sizes = level_sizes(self.image.size)
        tiles = self._cube_tiles() if self.image.is_cube else self._tiles()
        for size, smaller_size in zip(sizes, [*sizes[1:], None], strict=True):
            if smaller_size is None:
                yield size, self._report(tiles)
            else:
                smaller = self._allocate(smaller_size)
                yield size, self._report(self._store_halves(tiles, smaller))
                tiles = _stored_tiles(smaller)

    def _tiles(self) -> Iterator[Tile]:
        return ((0, box, tile) for box, tile in computed(self.image.levels[0], Box.of(self.image.size).tiles(TILE)))

    def _cube_tiles(self) -> Iterator[Tile]:
        """Neighbouring bands are cheapest to draw together, so they are sorted into planes afterwards."""
        store = self._allocate(self.image.size)
        start = self.bands.start if self.bands else 0
        for first in range(0, self.planes, BANDS_AT_ONCE):
            planes = slice(first, min(first + BANDS_AT_ONCE, self.planes))
            bands = slice(start + planes.start, start + planes.stop)
            for box, tile in computed(self.image.levels[0], Box.of(self.image.size).tiles(TILE), bands):
                store[(planes, *box.slices)] = np.moveaxis(tile, -1, 0)
                self._advance(box.area * tile.shape[2])
        yield from _stored_tiles(store)

    def _store_halves(self, tiles: Iterator[Tile], smaller: Any) -> Iterator[Tile]:
        """Pass the tiles on, and put each at half its size in the next level."""
        for plane, box, tile in tiles:
            half = Box(*(edge // 2 for edge in box))
            if half.area:
                even = tile[: 2 * half.shape[0], : 2 * half.shape[1]]
                is_exact = self.image.labels or tile.dtype.kind == "b"
                smaller[(plane, *half.slices)] = (
                    even[::2, ::2] if is_exact else shrink_finite(for_opencv(even), binned_size(box.shape, 2))
                )
            yield plane, box, tile

    def _report(self, tiles: Iterator[Tile]) -> Iterator[Tile]:
        for plane, box, tile in tiles:
            self._advance(box.area)
            yield plane, box, tile

    def _advance(self, pixels: int) -> None:
        passes = _PYRAMID_AREA + 1 if self.image.is_cube else _PYRAMID_AREA  # a cube is first sorted into planes
        self._done += pixels / (Box.of(self.image.size).area * self.planes * passes)
        self.progress(min(1, self._done), "Writing the image")

    def _allocate(self, size: tuple[int, int]) -> Any:
        shape = (self.planes, *size, *(() if self.image.is_cube else self.image.shape[2:]))
        if np.prod(shape) * self.image.dtype.itemsize <= _SCRATCH_IN_MEMORY_BYTES:
            return np.empty(shape, self.image.dtype)
        import zarr  # slow to import, and seldom needed

        side = TILE if size == self.image.size else TILE // 2
        path = self.scratch / f"scratch-{secrets.token_hex(4)}"
        return zarr.create_array(
            path, shape=shape, dtype=self.image.dtype, chunks=(1, side, side, *shape[3:]), compressors=None
        )


def _stored_tiles(store: Any) -> Iterator[Tile]:
    for plane in range(store.shape[0]):
        for box in Box.of(store.shape[1:]).tiles(TILE):
            yield plane, box, store[(plane, *box.slices)]
