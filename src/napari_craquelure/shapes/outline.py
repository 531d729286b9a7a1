"""A silhouette as a vector, which is the same at any size and in a mirror."""

import cv2
import numpy as np
from scipy import ndimage

_LEVELS = 40
LENGTH = 6 * _LEVELS + 1
# Weights beside the outline's 1.
_OPENINGS = 0.75
_KNOBS = 3.0
_SLENDERNESS = 0.5


def shape_vector(mask: np.ndarray) -> np.ndarray:
    """From lip to foot, for the narrower and the wider side: the outline, the opening of the handle, and the knobs.

    All are in units of the mean radius. The sum of two vectors' differences is about their typical difference in those.
    """
    mask = mask[ndimage.find_objects(mask.astype(np.uint8))[0]]
    columns = np.arange(mask.shape[1]) + 0.5
    present = mask.any(axis=1, keepdims=True)
    left = mask.argmax(axis=1)[:, None]
    right = mask.shape[1] - mask[:, ::-1].argmax(axis=1)[:, None]
    axis = np.median((left + right)[present]) / 2
    gaps = ~mask & (columns > left) & (columns < right) & present
    sides = np.hstack([axis - left, right - axis]) * present
    openings = np.column_stack([gaps[:, columns < axis].sum(axis=1), gaps[:, columns > axis].sum(axis=1)])
    outline, openings = (
        cv2.resize(np.sort(both) / sides.mean(), (2, _LEVELS), interpolation=cv2.INTER_AREA)
        for both in (sides, openings)
    )
    knobs = ndimage.gaussian_filter1d(np.abs(outline - ndimage.gaussian_filter1d(outline, 1.5, axis=0)), 3, axis=0)
    slenderness = _SLENDERNESS * _LEVELS * np.log(len(mask) / sides.mean())
    return np.append([outline, _OPENINGS * openings, _KNOBS * knobs], slenderness) / (2 * _LEVELS)
