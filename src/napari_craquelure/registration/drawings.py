"""What a person draws on the reference to guide a registration: joins, and the outline of what counts."""

from collections.abc import Sequence
from itertools import pairwise

import cv2
import numpy as np
from numpy.typing import ArrayLike

from napari_craquelure.errors import RegistrationError
from napari_craquelure.geometry.matches import as_points
from napari_craquelure.geometry.partition import Join, cut_along
from napari_craquelure.geometry.transform import Transform, project, stretching
from napari_craquelure.imaging.image import Shape
from napari_craquelure.imaging.tiles import Box

_MASK_SIDE = 2048
_MOST_SEGMENTS = 32
_SLACK = 0.004  # of the longer side: how roughly a join is drawn


def mask_outside(outline: ArrayLike, size: Shape) -> np.ndarray:
    points = as_points(outline)
    if points.ndim != 2 or len(points) < 3 or not np.isfinite(points).all():
        raise RegistrationError("The outline of what to keep needs at least three points.")
    shape = tuple(np.ceil(np.multiply(size, min(1, _MASK_SIDE / max(size)))).astype(int).tolist())
    corners = np.rint(project(stretching(size, shape), points)[:, ::-1]).clip(-1e6, 1e6).astype(np.int32)
    return np.asarray(cv2.fillPoly(np.ones(shape, np.uint8), [corners], 0))


def drawn_lines(paths: Sequence[ArrayLike], reference: Box) -> list[np.ndarray]:
    """The (2, 2) ends of each straight stretch. Points that hardly bend a path are dropped."""
    lines = []
    for number, path in enumerate(map(as_points, paths), start=1):
        if path.ndim != 2 or not np.isfinite(path).all() or not np.ptp(path, axis=0).any():
            raise RegistrationError(f"Join {number} needs two different points.")
        corners = cv2.approxPolyDP(path.astype(np.float32), _SLACK * max(reference.shape), closed=False)[:, 0]
        corners = np.vstack([corners, path[-1]]) if np.array_equal(path[0], path[-1]) else corners
        lines += [np.array(ends, float) for ends in pairwise(corners) if not np.allclose(*ends)]
    if len(lines) > _MOST_SEGMENTS:
        raise RegistrationError(
            f"The joins have {len(lines)} straight stretches. At most {_MOST_SEGMENTS} can be used."
        )
    return lines


def drawn_joins(lines: list[np.ndarray], transform: Transform, moving: Box) -> tuple[Join, ...]:
    joins: tuple[Join, ...] = ()
    for ends in lines:
        start, end = transform.reference_to_moving(ends)
        joins = cut_along(joins, start, end, _SLACK * max(moving.shape))
    return joins
