"""Silence is no consent: clear detail in both images that matches nowhere speaks against an alignment."""

import numpy as np
from scipy.spatial import KDTree

from napari_craquelure.imaging.tiles import Box
from napari_craquelure.registration.bound import BoundMap, Cause
from napari_craquelure.registration.refine.alignment import Alignment
from napari_craquelure.registration.refine.propagation import REACH
from napari_craquelure.registration.verdict.error_bound import distance_to_two, predicted_places

_SILENT_BEND = 0.1  # px for each px from paint that does match
_NARROW_PX = 0.25  # the uncertainty of a match that was only just found
_CLEAR = 0.3  # of the median detail in windows that did match
_FAIL_TOGETHER = 7  # windows
_FALSE_ALARMS = 0.1  # how many voids chance may give in one pair, as in a contrario detection


def with_silence(bound: BoundMap, alignment: Alignment, overlap: Box) -> BoundMap:
    """Widened around silent windows, as far as the next ones that match."""
    confirmed = distance_to_two(alignment.evidence, bound.points)
    is_silent = KDTree(_silent_windows(alignment)).query(bound.points)[0] < confirmed - alignment.finest.spacing / 2
    return bound.widened(is_silent * np.minimum(_SILENT_BEND * confirmed, REACH * max(overlap.shape)), Cause.SILENT)


def _silent_windows(alignment: Alignment) -> np.ndarray:
    """(N, 2) the centres of windows that are clear in both images and match at no level, too many of them together."""
    level = alignment.finest
    windows = alignment.levels[-1].windows
    is_confirmed = KDTree(alignment.evidence).query(windows.centres)[0] < level.spacing / 2
    is_heard = KDTree(predicted_places(alignment)).query(windows.centres)[0] < 0.8 * level.spacing
    for coarser in alignment.fine_levels[:-1]:
        confirming = coarser.confirming(alignment.transform).reference
        is_heard |= KDTree(confirming).query(windows.centres, p=np.inf)[0] < coarser.level.spacing / 2
    if not (is_confirmed & is_heard).any():
        return np.empty((0, 2))
    is_clear = (windows.detail >= _CLEAR * np.median(windows.detail[is_confirmed], axis=0)).all(axis=1)
    silent = windows.centres[is_clear & ~is_heard]
    # How often a clear window fails anyway is seen beside those that are confirmed, and in how narrowly those succeed.
    is_beside = is_clear & (KDTree(alignment.evidence).query(windows.centres)[0] < 2.1 * level.spacing)
    chance = min(_rate(~is_heard[is_beside]), _rate(alignment.confirming.uncertainty > _NARROW_PX * level.step))
    # A void is a disc with no two windows that were heard. Neighbours tend to fail together, so several count as one.
    radii = distance_to_two(windows.centres[is_heard], silent)
    voids = KDTree(silent).query_ball_point(silent, radii)
    false_alarms = len(windows.centres) * chance ** (np.array([len(void) for void in voids]) / _FAIL_TOGETHER)
    return np.asarray(silent[sorted(set().union(*voids[false_alarms < _FALSE_ALARMS]))])


def _rate(events: np.ndarray) -> float:
    """By Laplace's rule of succession, so never 0 or 1."""
    return float((events.sum() + 1) / (len(events) + 2))
