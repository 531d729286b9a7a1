"""Smoothing with a known reach, so that tiles join exactly, and a cache for the stages of a tiled computation."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from threading import Lock
from typing import Any

import cv2
import numpy as np

from napari_craquelure.imaging.preview import rescaled
from napari_craquelure.imaging.tiles import Box

MAD_TO_SIGMA = 1.4826
_TRUNCATE = 2.5  # standard deviations
TINY = 1e-12


def reach(*sigmas: float) -> int:
    """How many pixels away these blurs, one after another, can be felt."""
    return sum(int(np.ceil(_TRUNCATE * sigma)) for sigma in sigmas)


def blur(values: np.ndarray, sigma: float, axis: int | None = None) -> np.ndarray:
    """A Gaussian blur of float32 or complex64 values, along one axis or both."""
    if values.dtype == np.complex64:
        pairs = np.ascontiguousarray(values)[..., None].view(np.float32)
        return blur(pairs, sigma, axis).view(np.complex64)[..., 0]
    if sigma == 0:
        return values
    width = 2 * reach(sigma) + 1
    size = {None: (width, width), 0: (1, width), 1: (width, 1)}[axis]
    return cv2.GaussianBlur(values, size, sigma).reshape(values.shape)


def blur_known(values: np.ndarray, sigma: float) -> np.ndarray:
    """Normalised convolution: NaN does not spread, and stays where it was."""
    missing = np.isnan(values)
    if not missing.any():
        return blur(values, sigma)
    smooth = blur(np.where(missing, np.float32(0), values), sigma) / (
        blur(np.asarray(~missing, np.float32), sigma) + TINY
    )
    smooth[missing] = np.nan
    return smooth


def shrink_known(values: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """The mean of what is known in each new pixel; NaN if that is less than half of it."""
    total, share = (
        cv2.resize(part, size[::-1], interpolation=cv2.INTER_AREA).reshape(size + values.shape[2:])
        for part in (or_zero(values), np.isfinite(values).astype(np.float32))
    )
    return total / np.where(share >= 0.5, share, np.float32(np.nan))


def resampled(
    values: np.ndarray, axes: np.ndarray, start: np.ndarray, shape: tuple[int, int], order: int = cv2.INTER_CUBIC
) -> np.ndarray:
    """Pixel p of the result is the value at `start + axes @ p`. The outermost values go on for ever."""
    matrix = np.column_stack([axes[::-1, ::-1], start[::-1]])
    flags = order | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(values, matrix, shape[::-1], flags=flags, borderMode=cv2.BORDER_REPLICATE)


def stretched(values: np.ndarray, box: Box, size: tuple[int, int]) -> np.ndarray:
    """A box of a small map, as if that had been enlarged to this size."""
    start = rescaled(box.origin, size, values.shape[:2])
    return resampled(values, np.diag(np.divide(values.shape[:2], size)), start, box.shape, cv2.INTER_LINEAR)


def minmod(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Whichever is nearer to zero, or zero where their signs differ."""
    return np.maximum(np.minimum(first, second), np.minimum(np.maximum(first, second), 0))


def or_zero(values: np.ndarray) -> np.ndarray:
    """A copy with 0 for NaN."""
    return cv2.patchNaNs(values.copy(), 0).reshape(values.shape)


def robust_spread(values: np.ndarray) -> float:
    """The standard deviation about zero that the bulk of the values has; 0 if none is known."""
    known = np.abs(values[np.isfinite(values)])
    return MAD_TO_SIGMA * float(np.median(known)) if known.size else 0.0


def snapped(box: Box, side: int) -> Box:
    """The least box around it that is made of whole squares."""
    return Box(box.top // side, box.left // side, -(-box.bottom // side), -(-box.right // side)).scaled(side)


def trimmed(values: np.ndarray, margin: int) -> np.ndarray:
    return values[margin : len(values) - margin, margin : values.shape[1] - margin]


@dataclass
class _Slot:
    lock: Lock = field(default_factory=Lock)
    values: np.ndarray | None = None


class TileCache:
    """An unbounded plane of values that is computed in squares, of which the latest `capacity` are kept."""

    def __init__(self, compute: Callable[[Box], np.ndarray], side: int, capacity: int):
        self._compute = compute
        self._side = side
        self._capacity = capacity
        self._slot = lru_cache(capacity)(lambda square: _Slot())

    def __reduce__(self) -> tuple[Any, ...]:
        """A cluster's workers start with an empty cache."""
        return TileCache, (self._compute, self._side, self._capacity)

    def read(self, box: Box) -> np.ndarray:
        parts = {square: self._values(square) for square in snapped(box, self._side).tiles(self._side)}
        first = next(iter(parts.values()))
        whole = np.empty(box.shape + first.shape[2:], first.dtype)
        for square, values in parts.items():
            shared = square.within(box)
            whole[shared.relative_to(box).slices] = values[shared.relative_to(square).slices]
        return whole

    def _values(self, square: Box) -> np.ndarray:
        slot = self._slot(square)
        with slot.lock:
            if slot.values is None:
                slot.values = self._compute(square)
            return slot.values
