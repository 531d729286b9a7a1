"""Which of two impressions of a block is the later? Breaks, losses and wormholes only grow, while inking varies."""

from typing import Literal

import cv2
import numpy as np
from scipy import ndimage

Order = Literal["first", "second", "undecided"]
_NEIGHBOURHOOD = 7  # px over which inking is taken to be even
_SMALLEST_LOSS = 8.0  # px of full ink
_ENOUGH, _CLEAR_LEAD = 4.0, 1.8


def losses(earlier: np.ndarray, later: np.ndarray) -> np.ndarray:
    """Spots that print in `earlier` and are bare in `later`, although the lines around them print well there."""
    shared = cv2.erode(np.isfinite(earlier + later).astype(np.uint8), np.ones((5, 5), np.uint8), borderValue=(0,)) > 0
    earlier, later = (np.where(shared, ink, np.float32(0)) for ink in (earlier, later))
    expected = _as_inked(earlier, later, shared)
    nearest = cv2.dilate(later, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3)))
    missing = np.where(shared & (nearest < 0.5 * expected) & (expected > 0.3), expected - nearest, 0)
    spots, count = ndimage.label(missing > 0, np.ones((3, 3)))
    sizes = np.bincount(spots.ravel(), missing.ravel(), count + 1)
    return np.asarray(missing * (sizes > _SMALLEST_LOSS)[spots], np.float32)


def earlier_of(lost_in_first: np.ndarray, lost_in_second: np.ndarray) -> Order:
    first, second = float(lost_in_first.sum()), float(lost_in_second.sum())
    if abs(first - second) < _ENOUGH or max(first, second) < _CLEAR_LEAD * min(first, second):
        return "undecided"
    return "first" if second > first else "second"


def _as_inked(ink: np.ndarray, like: np.ndarray, shared: np.ndarray) -> np.ndarray:
    """What one impression would look like with the other's inking: lines as fat, and as dark from place to place."""
    soft, softer = (cv2.GaussianBlur(ink, (0, 0), sigma) for sigma in (0.7, 1.6))
    terms = np.dstack([np.ones_like(ink), soft, soft**2, softer, softer**2, soft * softer])
    even = (terms @ np.linalg.lstsq(terms[shared][::3], like[shared][::3])[0]).clip(0)
    both, own = (cv2.GaussianBlur(even * other, (0, 0), _NEIGHBOURHOOD) for other in (like, even))
    return np.asarray(np.minimum(even * np.minimum((both + 0.01) / (own + 0.01), 1.2), 1.5 * soft))
