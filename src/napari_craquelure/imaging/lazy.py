"""Pixels that are only read or drawn when somebody looks at them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import dask.array as da
import numpy as np
from numpy.typing import DTypeLike

from napari_craquelure.imaging.image import Pixels
from napari_craquelure.imaging.tiles import Box

TILE = 512
ALL = slice(None)
_BANDS_IN_A_CHUNK = 32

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
        spans = [range(length)[part if isinstance(part, slice) else slice(part, part + 1 or None)] for part, length in zip(key, self.shape, strict=True)]
        if all(spans):
            rows, columns, *bands = (slice(min(span[0], span[-1]), max(span[0], span[-1]) + 1) for span in spans)
            block = self.draw(Box(rows.start, columns.start, rows.stop, columns.stop), bands[0] if bands else ALL)
        else:
            block = np.empty([len(span) * abs(span.step) for span in spans], self.dtype)
        return block[tuple(slice(None, None, part.step) if isinstance(part, slice) else 0 for part in key)]


def lazy_pixels(draw: Draw, shape: tuple[int, ...], dtype: DTypeLike) -> da.Array:
    chunks, nothing = (TILE, TILE, _BANDS_IN_A_CHUNK)[: len(shape)], np.empty((0,) * len(shape), dtype)
    return da.from_array(_Drawn(draw, shape, nothing.dtype), chunks, name=False, fancy=False, meta=nothing)


def load(pixels: Pixels, box: Box, bands: slice = ALL) -> np.ndarray:
    """Read a box in the calling thread, which may itself be running a task."""
    part = pixels[(*box.slices, bands)[: pixels.ndim]]
    return np.asarray(part.compute(scheduler="synchronous") if isinstance(part, da.Array) else part)
