"""Small pictures of where a registration can be trusted, and of how it bends the image."""

from dataclasses import dataclass

import numpy as np

from napari_craquelure.geometry.transform import Transform
from napari_craquelure.registration.quality import TOLERANCE_PX
from napari_craquelure.registration.result import Registration
from napari_craquelure.registration.verdict.error_bound import nearby_mean

_CELLS = 200


@dataclass(frozen=True, eq=False)
class QualityMaps:
    """Cell (i, j) lies at `origin + spacing * (i, j)` in the reference. All are NaN off the painting."""

    origin: np.ndarray
    spacing: float
    bound: np.ndarray  # the error bound, in reference pixels
    coverage: np.ndarray  # 1 where the bound is within the tolerance, and 0 where it is not
    residual: np.ndarray  # the error of the nearest matches, in pixels of the coarser image; NaN where unverified
    deformation: np.ndarray  # how far the image is moved from one homography, in reference pixels


def quality_maps(result: Registration) -> QualityMaps:
    """Maps of a registration's error bound and deformation, 200 cells long.

    >>> worst = np.nanmax(quality_maps(result).bound)
    """
    spacing = max(1, *result.overlap.shape) / _CELLS
    points = result.overlap.lattice(spacing)
    is_shown = result.moving.box.contains(result.reference_to_moving(points)) & result.bound.is_painting(points)
    shown = np.where(is_shown, 1, np.nan)
    bound = result.error_bound(points)
    is_covered = bound <= TOLERANCE_PX * result.coarser_pixel
    residual = np.where(is_covered, nearby_mean(result.matches.reference, result.residuals, points), np.nan)
    bend = Transform(result.transform.matrix).distances_from(result.transform, points)
    return QualityMaps(points[0, 0], spacing, shown * bound, shown * is_covered, shown * residual, shown * bend)
