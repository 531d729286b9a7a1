"""Which part of the overlap is the painting, and not a wall, a scale bar, a mask or a blank corner."""

import cv2
import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from napari_craquelure.geometry.partition import piece_of
from napari_craquelure.imaging.grey import Grey
from napari_craquelure.registration.bound import BoundMap, Cause
from napari_craquelure.registration.refine.alignment import Alignment

_PLAIN = 0.25  # of the usual contrast where the images match
_EDGE_CELLS, _EDGE_SHARE = 5, 0.8  # how deep an edge is looked for, as it may lean; and how much of a side it spans
_SMALLEST_PART = 0.2  # of the largest: a wing of a triptych is one, and a colour target is not


def find_painting(reference: Grey, moving: Grey, alignment: Alignment, bound: BoundMap) -> np.ndarray:
    """For each cell of the map. A plain background counts, unless there is a sign that the painting has ended."""
    shape = bound.radii.shape
    transform = alignment.transform
    tones = reference.tones(bound.points, bound.spacing).reshape(shape)
    moving_spacing = bound.spacing * transform.scale(transform.overlap(reference.box, moving.box))
    has_data = np.isfinite(
        tones + moving.tones(transform.reference_to_moving(bound.points), moving_spacing).reshape(shape)
    )
    # Between neighbouring cells, which is too coarse for the grain of a wall and too fine for its lighting.
    contrast = ndimage.uniform_filter(np.nan_to_num(np.abs(tones - ndimage.gaussian_filter(tones, 1, radius=1))), 3)
    is_picture = contrast > _PLAIN * np.median(bound.with_radii(contrast)(alignment.fit.matches.reference))
    picture = _hull_of_large_parts(ndimage.binary_opening(is_picture, np.ones((3, 3))))
    confirming = alignment.confirming
    main = confirming.reference[piece_of(transform.joins, confirming.moving) == 0]
    is_confirmed = KDTree(main).query(bound.points)[0].reshape(shape) < alignment.finest.spacing / 2
    painting = ~_margins(is_picture, is_confirmed)

    # Plain detail that doesn't match is a wall if it lies all round, but on one side it may be a plank out of place.
    silent = bound.causes == Cause.SILENT
    if len(np.unique(2 * np.argwhere(silent & ~picture) // shape, axis=0)) > 2:
        painting &= ~ndimage.binary_dilation(silent & ~picture, iterations=3, mask=silent)
    else:
        painting |= silent
    return np.asarray(has_data & painting)


def _margins(is_picture: np.ndarray, is_confirmed: np.ndarray) -> np.ndarray:
    """The mostly plain strips that lie beyond a straight edge, and don't move with the painting."""
    margins = np.zeros_like(is_picture)
    for turns in range(4):
        picture, confirmed = np.rot90(is_picture, turns), np.rot90(is_confirmed, turns)
        has_edge = (
            ndimage.maximum_filter1d(picture, _EDGE_CELLS, axis=0, origin=_EDGE_CELLS // 2).mean(axis=1) > _EDGE_SHARE
        )
        depth = int(has_edge.argmax())
        if depth and picture[:depth].mean() < 0.5 and confirmed[:depth].mean() < 0.5:
            np.rot90(margins, turns)[:depth] = True
    return margins


def _hull_of_large_parts(cells: np.ndarray) -> np.ndarray:
    parts, count = ndimage.label(cells)
    if not count:
        return np.ones_like(cells)
    sizes = np.bincount(parts.ravel())
    large = np.argwhere(cells & (sizes[parts] >= _SMALLEST_PART * sizes[1:].max()))
    return np.asarray(
        cv2.fillConvexPoly(np.zeros(cells.shape, np.uint8), cv2.convexHull(large[:, ::-1].astype(np.int32)), 1) > 0
    )
