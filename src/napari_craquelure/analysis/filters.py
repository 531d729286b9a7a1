"""Smoothing with a known reach, so that tiles join exactly, and other small operations on arrays."""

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
    support = blur(np.asarray(~missing, np.float32), sigma) + TINY
    smooth = blur(np.where(missing, np.float32(0), values), sigma) / support
    smooth[missing] = np.nan
    return smooth


def shrink_known(values: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """The mean of what is known in each new pixel; NaN if that is less than half of it."""
    total, share = (
        cv2.resize(part, size[::-1], interpolation=cv2.INTER_AREA).reshape(size + values.shape[2:])
        for part in (or_zero(values), np.isfinite(values).astype(np.float32))
    )
    return total / np.where(share >= 0.5, share, np.float32(np.nan))


def sample_affine(
    values: np.ndarray, axes: np.ndarray, start: np.ndarray, shape: tuple[int, int], order: int = cv2.INTER_CUBIC
) -> np.ndarray:
    """Pixel p of the result is the value at `start + axes @ p`. The outermost values go on for ever."""
    matrix = np.column_stack([axes[::-1, ::-1], start[::-1]])
    flags = order | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(values, matrix, shape[::-1], flags=flags, borderMode=cv2.BORDER_REPLICATE)


def enlarge_map(values: np.ndarray, box: Box, size: tuple[int, int]) -> np.ndarray:
    """A box of a small map, as if that had been enlarged to this size."""
    start = rescaled(box.origin, size, values.shape[:2])
    return sample_affine(values, np.diag(np.divide(values.shape[:2], size)), start, box.shape, cv2.INTER_LINEAR)


def minmod(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Whichever is nearer to zero, or zero where their signs differ."""
    return np.maximum(np.minimum(first, second), np.minimum(np.maximum(first, second), 0))


def or_zero(values: np.ndarray) -> np.ndarray:
    """A copy with 0 for NaN."""
    return cv2.patchNaNs(values.copy(), 0).reshape(values.shape)


def mad_sigma(values: np.ndarray) -> float:
    """A robust standard deviation, from the median absolute deviation about zero; 0 if no value is known."""
    known = np.abs(values[np.isfinite(values)])
    return MAD_TO_SIGMA * float(np.median(known)) if known.size else 0.0


def whole_squares(box: Box, side: int) -> Box:
    """The least box around it that is made of whole squares."""
    return Box(box.top // side, box.left // side, -(-box.bottom // side), -(-box.right // side)).scaled(side)


def trimmed(values: np.ndarray, margin: int) -> np.ndarray:
    return values[margin : len(values) - margin, margin : values.shape[1] - margin]
