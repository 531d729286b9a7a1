"""Lazy pixels from the tiles or compressed strips of a large TIFF. tifffile decodes each one."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby, product
from pathlib import Path
from threading import Lock

import numpy as np
import tifffile
from tifffile import TiffFrame, TiffPage

from napari_craquelure.imaging.lazy import LazyPixels, lazy_pixels
from napari_craquelure.imaging.stamp import Stamp
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.io.files import check_unchanged, reading, stamp
from napari_craquelure.io.formats import conventions

_STRIPS_KEPT = 1100  # rows' worth: every box in a belt of rows needs the same strips
_TILES_KEPT_BYTES = 16_000_000
_PLANES_KEPT = 4


def segmented_pixels(pages: Sequence[TiffPage | TiffFrame], shape: tuple[int, ...]) -> LazyPixels:
    """The pages may lie in several files. `shape` is (H, W) or (H, W, bands)."""
    first = pages[0].aspage()
    dtype = np.dtype(first.dtype)
    conventions.check_size(first.chunks, dtype.itemsize, whole=True)
    if len(first.dataoffsets) < np.prod(first.chunked):
        raise ValueError("it holds fewer pixels than it claims")
    stamps = {name: stamp(Path(name)) for name in {page.parent.filehandle.path for page in pages}}
    places = tuple((stamps[page.parent.filehandle.path], page.offset) for page in pages)
    return lazy_pixels(_Segments(places, tuple(stamps.values()), len(shape)).draw, shape, dtype)


@dataclass(frozen=True)
class _Segments:
    """Holds no open file, so that it can be sent to another process."""

    pages: tuple[tuple[Stamp, int], ...]  # the file of each, and where in it
    files: tuple[Stamp, ...]
    ndim: int

    def draw(self, box: Box, bands: slice) -> np.ndarray:
        with reading(self.files[0].path, "an image"):
            check_unchanged(*self.files)
            planes = _planes(self)
            if len(planes) > 1:
                return np.dstack([plane.read(box) for plane in planes[bands]])
            return planes[0].read(box)[..., bands if self.ndim == 3 else 0]


class _Plane:
    """A page, or one colour of a planar page."""

    def __init__(self, path: Path, page: TiffPage, sample: int, segment: Callable[[_Plane, int], np.ndarray | None]):
        self._path = path
        self._page = page
        self._decompress = page.decode
        self._segment = segment
        self._side = (page.tilelength, page.tilewidth) if page.is_tiled else (page.rowsperstrip, page.imagewidth)
        self._across = -(-page.imagewidth // self._side[1])
        self._first = sample * self._across * -(-page.imagelength // self._side[0])
        self._one_strip_at_a_time = nullcontext() if page.is_tiled else Lock()

    def read(self, box: Box) -> np.ndarray:
        rows, columns = self._side
        block = np.zeros((*box.shape, self._page.shaped[-1]), self._page.dtype)
        for down, across in product(
            range(box.top // rows, -(-box.bottom // rows)), range(box.left // columns, -(-box.right // columns))
        ):
            extent = Box(down * rows, across * columns, (down + 1) * rows, (across + 1) * columns)
            with self._one_strip_at_a_time:
                pixels = self._segment(self, self._first + down * self._across + across)
            if pixels is not None:  # a file may leave out empty tiles
                shared = extent.within(box)
                block[shared.relative_to(box).slices] = pixels[0][shared.relative_to(extent).slices]
        return block

    def decode(self, index: int) -> np.ndarray | None:
        page = self._page
        with self._path.open("rb") as file:
            file.seek(page.dataoffsets[index])
            data = file.read(page.databytecounts[index]) or None
        return self._decompress(data, index, jpegtables=page.jpegtables, jpegheader=page.jpegheader)[0]


@lru_cache(maxsize=16)
def _planes(segments: _Segments) -> list[_Plane]:
    pages = []
    for as_opened, places in groupby(segments.pages, lambda place: place[0]):
        with tifffile.TiffFile(as_opened.path) as file:
            for _, offset in places:
                file.filehandle.seek(offset)
                page = TiffPage(file, index=0)
                page.decode  # noqa: B018 (it is made on first use, and needs the open file)
                pages.append((as_opened.path, page))
    first = pages[0][1]
    tile_bytes = np.prod(first.chunks) * np.dtype(first.dtype).itemsize
    kept = _TILES_KEPT_BYTES // tile_bytes if first.is_tiled else _STRIPS_KEPT // first.rowsperstrip
    segment = lru_cache(min(len(pages) * first.shaped[0], _PLANES_KEPT) * max(2, int(kept)))(_Plane.decode)
    return [_Plane(path, page, sample, segment) for path, page in pages for sample in range(page.shaped[0])]
