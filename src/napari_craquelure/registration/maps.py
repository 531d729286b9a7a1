"""Small pictures of where a registration can be trusted, and of how it bends the image."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from napari_craquelure.registration.coverage import reach
from napari_craquelure.registration.result import Registration

_CELLS = 200
_NEIGHBOURS = 3


@dataclass(frozen=True, eq=False)
class QualityMaps:
    """Cell (i, j) lies at `origin + spacing * (i, j)` in the reference. All are NaN outside the overlap."""

    origin: np.ndarray
    spacing: float
    coverage: np.ndarray  # 1 near evidence, 0 where the alignment is unverified
    residual: np.ndarray  # the error of the nearest matches, in pixels of the coarser image; NaN where unverified
    deformation: np.ndarray  # how far the spline moves the image, in reference pixels


def quality_maps(result: Registration) -> QualityMaps:
    transform, boxes = result.transform, (result.reference.box, result.moving.box)
    overlap = result.overlap
    spacing = max(1, *overlap.shape) / _CELLS
    points = overlap.lattice(spacing)
    shown = np.where(result.moving.box.contains(transform.reference_to_moving(points)), 1, np.nan)
    distances, nearest = KDTree(result.matches.reference).query(
        points, range(1, min(_NEIGHBOURS, len(result.matches)) + 1)
    )
    covered = distances[..., 0] < reach(transform, *boxes)
    residual = np.average(result.residuals[nearest], axis=-1, weights=1 / (distances + spacing) ** 2)
    bend = np.linalg.norm(transform.spline(points), axis=-1) if transform.spline else 0
    return QualityMaps(
        points[0, 0], spacing, shown * covered, shown * np.where(covered, residual, np.nan), shown * bend
    )
