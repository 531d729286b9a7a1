"""Pixels that are only read or drawn when somebody looks at them."""

import math
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import DTypeLike

from napari_craquelure.imaging.tiles import Box

if TYPE_CHECKING:
    import dask.array as da

type Pixels = np.ndarray | LazyPixels | da.Array

TILE = 512
ALL = slice(None)
BANDS_AT_ONCE = 32
_TILES_ON_A_SCREEN = 48

Draw = Callable[[Box, slice], np.ndarray]
"""Gives some bands of a box of pixels."""


@dataclass(frozen=True)
class _Drawn:
    """The little of an array that dask needs."""

    draw: Draw
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __getitem__(self, key: tuple[slice | int, ...]) -> np.ndarray:
        key = (*key, *[ALL] * (self.ndim - len(key)))
        spans = [
            range(length)[part if isinstance(part, slice) else slice(part, part + 1 or None)]
            for part, length in zip(key, self.shape, strict=True)
        ]
        if all(spans):
            rows, columns, *bands = (slice(min(span[0], span[-1]), max(span[0], span[-1]) + 1) for span in spans)
            block = self.draw(Box(rows.start, columns.start, rows.stop, columns.stop), bands[0] if bands else ALL)
        else:
            block = np.empty([len(span) * abs(span.step) for span in spans], self.dtype)
        return block[tuple(slice(None, None, part.step) if isinstance(part, slice) else 0 for part in key)]


_DRAWN: WeakValueDictionary[str, _Drawn] = WeakValueDictionary()  # by the name of its dask array


class LazyPixels(NDArrayOperatorsMixin):
    """An array that is drawn a box at a time.

    `load` reads it directly. For anything else it acts as a dask array, which is only made then: importing dask takes
    as long as warping a large image.
    """

    def __init__(self, draw: Draw, shape: tuple[int, ...], dtype: DTypeLike):
        self.shape = tuple(map(int, shape))
        self.dtype = np.dtype(dtype)
        self.ndim = len(shape)
        self.size = math.prod(self.shape)
        self.drawn = _Drawn(draw, self.shape, self.dtype)

    @cached_property
    def as_dask(self) -> da.Array:
        import dask.array as da

        chunks = (TILE, TILE, BANDS_AT_ONCE)[: self.ndim]
        array = da.from_array(self.drawn, chunks, name=False, fancy=False, meta=np.empty((0,) * self.ndim, self.dtype))
        _DRAWN[array.name] = self.drawn
        return array

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, key: Any) -> da.Array:
        return self.as_dask[key]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # such as those that unpickling looks for
            raise AttributeError(name)
        return getattr(self.as_dask, name)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self.as_dask.compute(), dtype)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        arrays = (one.as_dask if isinstance(one, LazyPixels) else one for one in inputs)
        return getattr(ufunc, method)(*arrays, **options)


def lazy_pixels(draw: Draw, shape: tuple[int, ...], dtype: DTypeLike) -> LazyPixels:
    """Pixels of this shape and type, which `draw` gives whenever they are read."""
    return LazyPixels(draw, shape, dtype)


def mapped(pixels: Pixels, convert: Callable[[np.ndarray], np.ndarray], by_band: bool = False) -> Pixels:
    """Convert each pixel: at once if they are in memory, and otherwise as they are read.

    `by_band` says that no band depends on another, so that only those that are wanted need be read.
    """
    if isinstance(pixels, np.ndarray):
        return convert(pixels)
    example = convert(np.zeros((1, 1, *pixels.shape[2:]), pixels.dtype))

    def draw(box: Box, bands: slice) -> np.ndarray:
        if by_band:
            return convert(load(pixels, box, bands))
        return convert(load(pixels, box))[(ALL, ALL, bands)[: example.ndim]]

    return lazy_pixels(draw, pixels.shape[:2] + example.shape[2:], example.dtype)


def band_shape(shape: tuple[int, ...], bands: slice) -> tuple[int, ...]:
    """What follows the rows and columns in the shape of some bands of an image."""
    return tuple(len(range(count)[bands]) for count in shape[2:])


def load(pixels: Pixels, box: Box, bands: slice = ALL) -> np.ndarray:
    """Read a box in the calling thread, which may itself be running a task."""
    key = (*box.slices, bands)[: pixels.ndim]
    if (source := _direct_source(pixels)) is not None:
        return np.asarray(source[key])
    return np.asarray(pixels[key].compute(scheduler="synchronous"))  # type: ignore[union-attr]


def load_many(pixels: Pixels, boxes: list[Box]) -> list[np.ndarray]:
    """Read boxes together, so that a chunk that several of them share is read once."""
    if _direct_source(pixels) is not None:
        return [load(pixels, box) for box in boxes]
    import dask

    return list(dask.compute(*(pixels[box.slices] for box in boxes), scheduler="synchronous"))


def _direct_source(pixels: Pixels) -> np.ndarray | _Drawn | None:
    """What can be sliced without dask's scheduler, which takes a millisecond a box."""
    if isinstance(pixels, np.ndarray):
        return pixels
    return pixels.drawn if isinstance(pixels, LazyPixels) else _DRAWN.get(pixels.name)


def remembered(pixels: Pixels) -> Pixels:
    """Lazy pixels that keep their latest tiles, so that panning draws only what has come into view.

    They are a dask array, as that is what napari knows how to page through.
    """
    if isinstance(pixels, np.ndarray):
        return pixels
    whole = Box.of(pixels.shape)

    @lru_cache(maxsize=_TILES_ON_A_SCREEN)
    def tile(box: Box, first: int | None, last: int | None) -> np.ndarray:
        return load(pixels, box, slice(first, last))

    def draw(box: Box, bands: slice) -> np.ndarray:
        snapped = Box(box.top // TILE, box.left // TILE, -(-box.bottom // TILE), -(-box.right // TILE)).scaled(TILE)
        block = np.empty(box.shape + band_shape(pixels.shape, bands), pixels.dtype)
        for part in snapped.within(whole).tiles(TILE):
            shared = part.within(box)
            block[shared.relative_to(box).slices] = tile(part, bands.start, bands.stop)[shared.relative_to(part).slices]
        return block

    return lazy_pixels(draw, pixels.shape, pixels.dtype).as_dask


def cluster_is_active() -> bool:
    """Whether dask has been given a `distributed` client."""
    if "dask" not in sys.modules:
        return False
    import dask.config

    return bool(dask.config.get("scheduler", None) == "dask.distributed")
