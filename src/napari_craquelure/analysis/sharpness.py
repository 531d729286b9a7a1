"""Blur the sharper of two photographs until it is like the other."""

import numpy as np

from napari_craquelure.analysis.filters import TINY, blur, blur_known, or_zero
from napari_craquelure.analysis.planes import Planes, sample_boxes

_BLURS = 0.5, 0.8, 1.2, 1.8, 2.7, 4.0, 6.0  # px
_PASS_BAND = 1.0, 4.0  # px: the detail by which sharpness is judged
_PATCH = 128  # px


def matching_blurs(before: Planes, after: Planes) -> tuple[float, float]:
    """The blur in pixels that each needs, for their detail to agree best. The less sharp one needs none."""
    boxes = sample_boxes(before.box(0), _PATCH, 4)
    old, new = (np.hstack([_band_pass(planes.grey(0, box)) for box in boxes]) for planes in (before, after))

    def agreement(sigmas: tuple[float, float]) -> float:
        one, other = blur(old, sigmas[0]), blur(new, sigmas[1])
        return float(np.vdot(one, other) / np.sqrt(np.vdot(one, one) * np.vdot(other, other) + TINY))

    return max([(0.0, 0.0), *((sigma, 0.0) for sigma in _BLURS), *((0.0, sigma) for sigma in _BLURS)], key=agreement)


def _band_pass(grey: np.ndarray) -> np.ndarray:
    return or_zero(blur_known(grey, _PASS_BAND[0]) - blur_known(grey, _PASS_BAND[1]))
