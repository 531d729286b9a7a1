"""Pixels of any type as the eight bits that a screen shows."""

import cv2
import numpy as np

from napari_craquelure.imaging.image import Image
from napari_craquelure.imaging.lazy import load
from napari_craquelure.imaging.pyramid import for_opencv
from napari_craquelure.imaging.tiles import Box

Limits = tuple[float, float]
_SAMPLED_WHOLE = 20_000_000  # values
_SPOTS = 6  # along the longer side of a lazy image that is too large for that
_SPOT_RADIUS = 24  # px


def default_limits(image: Image) -> Limits:
    """Colours are never stretched. Grey values of more than eight bits are, from darkest to lightest."""
    if image.dtype.kind == "b":
        return 0, 1
    if image.dtype.kind == "u" and (image.dtype.itemsize == 1 or image.rgb):
        return 0, np.iinfo(image.dtype).max
    smallest = image.levels[-1]
    whole = Box.of(smallest.shape)
    if isinstance(smallest, np.ndarray):
        stride = int(np.sqrt(smallest.size / _SAMPLED_WHOLE)) + 1
        parts = [smallest[::stride, ::stride]]
    elif smallest.size <= _SAMPLED_WHOLE:
        parts = [load(smallest, whole)]
    else:
        spots = whole.lattice(max(whole.shape) / _SPOTS).reshape(-1, 1, 2)
        parts = [load(smallest, Box.around(spot).grown(_SPOT_RADIUS).within(whole)) for spot in spots]
    values = np.concatenate([part[np.isfinite(part)] if part.dtype.kind == "f" else part.ravel() for part in parts])
    low, high = (float(values.min()), float(values.max())) if values.size else (0.0, 1.0)
    if image.rgb:
        return 0, max(1, high)
    return low, high if high > low else low + 1


def to_eight_bits(pixels: np.ndarray, limits: Limits, gamma: float = 1.0) -> np.ndarray:
    """The limits become 0 and 255."""
    low, high = limits
    if pixels.dtype != np.uint8 or (low, high) != (0, 255):
        values = for_opencv(pixels)
        gain = 255 / (high - low)
        pixels = cv2.addWeighted(values, gain, values, 0, -low * gain, dtype=cv2.CV_8U)
    return pixels if gamma == 1 else cv2.LUT(pixels, np.rint(255 * np.linspace(0, 1, 256) ** gamma).astype(np.uint8))
