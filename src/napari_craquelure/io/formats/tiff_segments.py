"""Lazy pixels from the tiles or compressed strips of a large TIFF. tifffile decodes each one."""

from contextlib import nullcontext
from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from pathlib import Path
from threading import Lock

import numpy as np
import tifffile

from napari_craquelure.imaging.tiles import Box
from napari_craquelure.io.files import reading

_STRIPS_KEPT = 1100  # rows' worth: every box in a belt of rows needs the same strips
_TILES_KEPT_BYTES = 16_000_000


@dataclass(frozen=True)
class Segments:
    """Holds no open file, so that it can be sent to another process."""

    path: Path
    modified: int
    level: int
    shape: tuple[int, ...]  # (H, W) or (H, W, bands)

    def draw(self, box: Box, bands: slice) -> np.ndarray:
        with reading(self.path, "an image"):
            if self.path.stat().st_mtime_ns != self.modified:
                raise ValueError("it has changed since it was opened")
            level = _opened(self)
            if level.planes == 1:
                return level.read(0, box)[..., bands] if len(self.shape) == 3 else level.read(0, box)[..., 0]
            return np.dstack([level.read(plane, box) for plane in range(level.planes)[bands]])


class _Level:
    def __init__(self, segments: Segments):
        with tifffile.TiffFile(segments.path) as file:
            series = file.series[0].levels[segments.level]
            self._page = page = series.keyframe
            self._decode = page.decode
            places = np.array([(each.dataoffsets, each.databytecounts) for each in series.pages if each is not None])
        self._path, self._samples = segments.path, page.shaped[-1]
        height, width = segments.shape[:2]
        self._side = (page.tilelength, page.tilewidth) if page.is_tiled else (min(height, page.rowsperstrip), width)
        self._places = places.transpose(0, 2, 1).reshape(-1, -(-height // self._side[0]), -(-width // self._side[1]), 2)
        self.planes, self._dtype = len(self._places), series.dtype
        kept = (
            _TILES_KEPT_BYTES // (np.prod(page.chunks) * series.dtype.itemsize)
            if page.is_tiled
            else _STRIPS_KEPT // self._side[0]
        )
        self._segment = lru_cache(min(self.planes, 4) * max(2, int(kept)))(self._decoded)
        self._one_strip_at_a_time = nullcontext() if page.is_tiled else Lock()

    def read(self, plane: int, box: Box) -> np.ndarray:
        rows, columns = self._side
        block = np.zeros((*box.shape, self._samples), self._dtype)
        for down, across in product(
            range(box.top // rows, -(-box.bottom // rows)), range(box.left // columns, -(-box.right // columns))
        ):
            extent = Box(down * rows, across * columns, (down + 1) * rows, (across + 1) * columns)
            with self._one_strip_at_a_time:
                pixels = self._segment(plane, down, across)
            if pixels is not None:  # a file may leave out empty tiles
                shared = extent.within(box)
                block[shared.relative_to(box).slices] = pixels[0][shared.relative_to(extent).slices]
        return block

    def _decoded(self, plane: int, down: int, across: int) -> np.ndarray | None:
        offset, length = self._places[plane, down, across]
        with self._path.open("rb") as file:
            file.seek(offset)
            data = file.read(length) or None
        index = np.ravel_multi_index((plane % self._page.shaped[0], down, across), self._places.shape[:3])
        return self._decode(data, int(index), jpegtables=self._page.jpegtables, jpegheader=self._page.jpegheader)[0]


_opened = lru_cache(maxsize=8)(_Level)
