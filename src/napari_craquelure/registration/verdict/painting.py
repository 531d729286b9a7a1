"""Which part of the overlap is the painting, and not a wall, a scale bar, a mask or a blank corner.

A plain background counts as painting, unless there is a sign that the painting has ended.
"""

import cv2
import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from napari_craquelure.geometry.partition import piece_of
from napari_craquelure.imaging.grey import Grey
from napari_craquelure.registration.bound import BoundMap
from napari_craquelure.registration.refine.alignment import Alignment

_PLAIN = 0.25  # of the usual contrast where the images match
_EDGE_CELLS, _EDGE_SHARE = 5, 0.8  # how deep an edge is looked for, as it may lean; and how much of a side it spans
_STEADY_PX = 1.0
_DEEPEST_MARGIN = 0.25  # of the side


def find_painting(reference: Grey, moving: Grey, alignment: Alignment, bound: BoundMap) -> np.ndarray:
    """For each cell of a bound that doesn't yet allow for silent windows."""
    shape = bound.radii.shape
    transform = alignment.transform
    scale = transform.scale(transform.overlap(reference.box, moving.box))
    tones = reference.tones(bound.points, bound.spacing).reshape(shape)
    moving_tones = moving.tones(transform.reference_to_moving(bound.points), bound.spacing * scale).reshape(shape)
    # Between neighbouring cells, which is too coarse for the grain of a wall and too fine for its lighting.
    contrast = ndimage.uniform_filter(np.nan_to_num(np.abs(tones - ndimage.gaussian_filter(tones, 1, radius=1))), 3)
    is_picture = contrast > _PLAIN * np.median(bound.with_radii(contrast)(alignment.fit.matches.reference))

    confirming = alignment.confirming
    distances = KDTree(confirming.reference).query(bound.points)[0].reshape(shape)
    main = KDTree(confirming.reference[piece_of(transform.joins, confirming.moving) == 0])
    is_main = main.query(bound.points)[0].reshape(shape) < alignment.finest.spacing / 2
    # Where the fit itself is in doubt, as in the corners of a wide lens, paint may have been lost on all sides.
    is_steady = alignment.fit.deviation(bound.points).reshape(shape) < _STEADY_PX * alignment.finest.step
    wall = _surround(distances < alignment.finest.spacing / 2) & is_steady
    return np.asarray(np.isfinite(tones + moving_tones) & ~_margins(is_picture, is_main) & ~wall)


def _margins(is_picture: np.ndarray, is_confirmed: np.ndarray) -> np.ndarray:
    """The mostly plain strips that lie beyond a straight edge, and don't move with the painting."""
    margins = np.zeros_like(is_picture)
    for turns in range(4):
        picture = np.rot90(is_picture, turns)
        confirmed = np.rot90(is_confirmed, turns)
        edges = ndimage.maximum_filter1d(picture, _EDGE_CELLS, axis=0, mode="constant", origin=_EDGE_CELLS // 2)
        depth = int((edges.mean(axis=1) > _EDGE_SHARE).argmax())
        if 0 < depth < _DEEPEST_MARGIN * len(picture) and max(picture[:depth].mean(), confirmed[:depth].mean()) < 0.5:
            np.rot90(margins, turns)[: depth + _EDGE_CELLS // 2 + 1] = True  # up to the middle of the blurred edge
    return margins


def _surround(is_confirmed: np.ndarray) -> np.ndarray:
    """What lies all round an area that is confirmed throughout: a frame, or the wall behind an oval.

    What fails on one side only may be a plank far out of place.
    """
    nothing = np.zeros_like(is_confirmed)
    solid = ndimage.binary_opening(ndimage.binary_closing(np.pad(is_confirmed, 3), iterations=2), iterations=2)[
        3:-3, 3:-3
    ]
    if not solid.any():
        return nothing
    corners = cv2.convexHull(np.argwhere(solid)[:, ::-1].astype(np.int32))
    hull = cv2.fillConvexPoly(nothing.astype(np.uint8), corners, 1) > 0
    rows, columns = ([length // 16, -1 - length // 16] for length in hull.shape)
    is_enclosed = hull.mean() > 0.5 and solid[hull].mean() > 0.75 and not hull[np.ix_(rows, columns)].any()
    return ~hull if is_enclosed else nothing
