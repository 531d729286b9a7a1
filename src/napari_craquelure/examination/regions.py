"""Areas as rings of points, and their conversions to shapely's geometry and to pixels."""

from collections.abc import Iterable, Sequence
from functools import reduce

import cv2
import numpy as np
import shapely
from numpy.typing import ArrayLike

from napari_craquelure.imaging.image import Shape
from napari_craquelure.imaging.preview import fitted, rescaled

_MASK_SIDE = 2048  # px: a mask covers its image at any resolution, and this is cheap
_POINTS_ON_AN_ELLIPSE = 64
_STROKE_TOLERANCE = 1 / 200  # of a brush's radius


def region_of(rings: Iterable[ArrayLike]) -> shapely.Geometry:
    """What an odd number of the rings go round. A ring that crosses itself counts each loop once."""
    loops = (shapely.make_valid(shapely.Polygon(ring), method="structure", keep_collapsed=False) for ring in rings)
    return reduce(shapely.symmetric_difference, loops, shapely.Polygon())


def rings_of(region: shapely.Geometry) -> list[np.ndarray]:
    return [shapely.get_coordinates(ring)[:-1] for ring in shapely.get_rings(shapely.get_parts(region))]


def stroke(path: ArrayLike, radius: float) -> shapely.Geometry:
    """What a round brush covers along a path of one or more points."""
    points = np.asarray(path, float)
    return shapely.LineString([points[0], *points]).buffer(radius).simplify(_STROKE_TOLERANCE * radius)


def trace_mask(mask: np.ndarray) -> shapely.Geometry:
    """The pixels that are true, along their outer edges, so that the area is their number."""
    rows, columns = np.nonzero(np.diff(mask, axis=1, prepend=False, append=False))
    runs = shapely.box(rows[::2] - 0.5, columns[::2] - 0.5, rows[::2] + 0.5, columns[1::2] - 0.5)
    return shapely.union_all(runs).simplify(0)


def mask_from(regions: Sequence[Sequence[ArrayLike]], size: Shape) -> np.ndarray:
    """True inside any of the regions, each given as rings, over an image of this size."""
    mask = np.zeros(fitted(size, min(_MASK_SIDE, max(size))), np.uint8)
    for rings in regions:
        corners = [np.rint(rescaled(np.array(ring), size, mask.shape)[:, ::-1]).astype(np.int32) for ring in rings]
        cv2.fillPoly(mask, corners, (1,))
    return mask > 0


def shape_outline(vertices: np.ndarray, shape_type: str) -> np.ndarray:
    """The points along one of napari's shapes, which gives an ellipse by the corners of its box."""
    if shape_type != "ellipse":
        return vertices
    angles = np.linspace(0, 2 * np.pi, _POINTS_ON_AN_ELLIPSE, endpoint=False)
    axes = (vertices[[1, 3]] - vertices[0]) / 2
    return np.asarray(vertices.mean(axis=0) + np.column_stack([np.cos(angles), np.sin(angles)]) @ axes)
