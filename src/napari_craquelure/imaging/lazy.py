"""Pixels that are only read or drawn when somebody looks at them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any
from weakref import WeakValueDictionary

import dask
import dask.array as da
import numpy as np
from numpy.typing import DTypeLike

from napari_craquelure.imaging.image import Pixels
from napari_craquelure.imaging.tiles import Box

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


_DRAWN: WeakValueDictionary[str, _Drawn] = WeakValueDictionary()


def lazy_pixels(draw: Draw, shape: tuple[int, ...], dtype: DTypeLike) -> da.Array:
    chunks, nothing = (TILE, TILE, BANDS_AT_ONCE)[: len(shape)], np.empty((0,) * len(shape), dtype)
    drawn = _Drawn(draw, shape, nothing.dtype)
    pixels = da.from_array(drawn, chunks, name=False, fancy=False, meta=nothing)
    _DRAWN[pixels.name] = drawn
    return pixels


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
    # Going round dask saves a millisecond a box. A mere view of drawn pixels is a new array, and has no such short cut.
    part = _DRAWN.get(getattr(pixels, "name", ""), pixels)[key]
    return np.asarray(part.compute(scheduler="synchronous") if isinstance(part, da.Array) else part)


def load_many(pixels: Pixels, boxes: list[Box]) -> list[np.ndarray]:
    if isinstance(pixels, np.ndarray) or pixels.name in _DRAWN:
        return [load(pixels, box) for box in boxes]
    # Together, so that a chunk that several of them share is read once.
    return list(dask.compute(*(pixels[box.slices] for box in boxes), scheduler="synchronous"))


def remembered(pixels: Pixels) -> Pixels:
    """Lazy pixels that keep their latest tiles, so that panning draws only what has come into view."""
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

    return lazy_pixels(draw, pixels.shape, pixels.dtype)


def cluster_is_active() -> bool:
    return bool(dask.config.get("scheduler", None) == "dask.distributed")
