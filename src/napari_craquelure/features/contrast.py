"""What the network is shown: local detail at a standard contrast, whatever the exposure or the modality."""

import cv2
import numpy as np

CONTRAST_REACH = 24
_DETAIL_SIGMA = 3.0
_CONTRAST_SIGMA = 4.0
_NOISE_FLOOR = 0.004  # of the tonal range: flat areas stay quiet instead of being stretched into noise


def _blur(values: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(values, (2 * int(2.5 * sigma) + 1,) * 2, sigma)


def standard_contrast(grey: np.ndarray, tonal_range: float) -> np.ndarray:
    """Normalise a float32 image for local contrast. Pixels with no data (NaN) become flat, and leave no edge."""
    known = np.isfinite(grey)
    if known.all():
        detail = grey - _blur(grey, _DETAIL_SIGMA)
    else:
        filled = np.where(known, grey, np.float32(0))
        weight = known.astype(np.float32)
        detail = (filled - _blur(filled, _DETAIL_SIGMA) / np.maximum(_blur(weight, _DETAIL_SIGMA), 1e-3)) * weight
    detail /= np.float32(tonal_range)
    return detail / (_blur(np.abs(detail), _CONTRAST_SIGMA) * 1.25 + _NOISE_FLOOR)
