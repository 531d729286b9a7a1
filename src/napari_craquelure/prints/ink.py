"""Ink and paper."""

import cv2
import numpy as np
from scipy import ndimage


def darkness(grey: np.ndarray, reach: int) -> np.ndarray:
    """How much darker each pixel is than the paper within `reach` px, from 0 to 1. A stain counts as paper."""
    smooth = cv2.GaussianBlur(grey.astype(np.float32), (0, 0), 0.6)
    paper = cv2.blur(cv2.morphologyEx(smooth, cv2.MORPH_CLOSE, np.ones((2 * reach + 1,) * 2, np.uint8)), (reach,) * 2)
    return np.asarray((1 - smooth / np.maximum(paper, 1)).clip(0, 1))


def ink_threshold(dark: np.ndarray) -> float:
    """The darkness that best parts ink from paper, by Otsu's rule."""
    level, _ = cv2.threshold(np.rint(255 * dark).astype(np.uint8).reshape(1, -1), 0, 1, cv2.THRESH_OTSU)
    return max(float(level) / 255, 0.12)  # bare paper has a grain, and no ink


def paper_mask(grey: np.ndarray) -> np.ndarray:
    """Where the paper is: the table or the scanner's lid around it is darker, if it shows at all."""
    side = max(grey.shape) // 50 | 1
    closed = cv2.morphologyEx(grey, cv2.MORPH_CLOSE, np.ones((side, side), np.uint8))
    light = cv2.morphologyEx(
        (closed > 0.45 * np.percentile(closed, 90)).astype(np.uint8), cv2.MORPH_OPEN, np.ones((side, side))
    )
    parts, _ = ndimage.label(light)
    areas = np.bincount(parts.ravel(), minlength=2)[1:]
    inside = np.zeros(grey.shape, np.uint8)
    for part in np.flatnonzero(areas > 0.3 * areas.max()):  # an open book has two
        cv2.fillConvexPoly(inside, cv2.convexHull(cv2.findNonZero((parts == part + 1).astype(np.uint8))), (1,))
    return inside > 0
