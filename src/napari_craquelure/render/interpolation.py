"""Values between pixels that stay within the range of the four around them, and that gaps don't leak into."""

from functools import partial

import cv2
import numpy as np

from napari_craquelure.imaging.pyramid import by_bands, low_pass
from napari_craquelure.render.choices import Interpolation

_CELL = np.ones((2, 2), np.uint8)
_CUBIC_REACH = 2  # px


def interpolate(source: np.ndarray, positions: np.ndarray, method: Interpolation, step: float) -> np.ndarray:
    """Sample at (H, W, 2) float32 (x, y) positions that are `step` pixels apart. The source must be finite."""
    if method == "nearest":
        nearest = np.floor(positions + 0.5).clip(0, np.subtract(source.shape[1::-1], 1)).astype(np.intp)
        return source[nearest[..., 1], nearest[..., 0]]
    sample = partial(_remap, positions=positions, flags=cv2.INTER_LINEAR)
    if method == "cubic":
        sample = partial(_clamped_cubic, positions=positions, cells=np.floor(positions))
    return by_bands(lambda bands: sample(low_pass(bands, step)), source)


def fill_gaps(source: np.ndarray) -> np.ndarray:
    """Normalised convolution: each value that is not finite becomes the mean of its finite neighbours.

    Gaps are filled only as far as interpolation reaches into them.
    """

    def blur(values: np.ndarray) -> np.ndarray:
        return by_bands(lambda bands: cv2.GaussianBlur(bands, (3, 3), 0), values).reshape(values.shape)

    present = np.isfinite(source)
    filled = np.where(present, source, 0)
    for _ in range(_CUBIC_REACH + 1):
        weight = blur(present.astype(source.dtype))
        np.divide(blur(filled), weight, out=filled, where=~present & (weight > 0))
        present = weight > 0
    return filled


def _clamped_cubic(source: np.ndarray, positions: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """A cubic alone overshoots at every edge, which turns a count of 0 beside a count of 9 negative."""
    lowest = _remap(cv2.erode(source, _CELL, anchor=(0, 0)), cells, cv2.INTER_NEAREST)
    highest = _remap(cv2.dilate(source, _CELL, anchor=(0, 0)), cells, cv2.INTER_NEAREST)
    values = _remap(source, positions, cv2.INTER_CUBIC)
    return np.minimum(np.maximum(values, lowest, out=values), highest, out=values)


def _remap(source: np.ndarray, positions: np.ndarray, flags: int) -> np.ndarray:
    return cv2.remap(source, positions, None, flags, borderMode=cv2.BORDER_REPLICATE)
