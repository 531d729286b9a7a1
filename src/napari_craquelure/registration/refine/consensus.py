"""Decide which matches to believe, and fit pieces to them.

A bulge rises smoothly out of paint that is already aligned. A plank jumps, along a straight line that reaches an edge.
A hand that the painter moved does neither, and its matches are kept aside as strays.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from napari_craquelure.geometry.fit import Fit, Trend, fit_transform, local_weights, robust_matrix
from napari_craquelure.geometry.matches import Matches
from napari_craquelure.geometry.partition import Join, clearance, piece_of
from napari_craquelure.registration.refine.alignment import FEWEST_MATCHES
from napari_craquelure.registration.refine.blocks import BlockMatcher, Level
from napari_craquelure.registration.refine.joins import find_joins
from napari_craquelure.registration.refine.periodic import is_periodic
from napari_craquelure.registration.refine.seams import locate_joins

_GATE_PX, _GATE_DEVIATIONS = 2.5, 3  # how far from the prediction a match is believed on its own
_STEEPEST_LINK = 0.08  # px for each px, by which the shifts of neighbours on one surface may differ
SMALLEST_SURFACE = 3  # sure matches


def fit_pieces(
    matcher: BlockMatcher,
    candidates: Matches,
    before: Fit,
    given: tuple[Join, ...],
    cells: int,
    is_finest: bool,
    seek: bool,
) -> tuple[Fit, Matches]:
    """The fit, and the strays. The `given` joins are there whatever the matches say; `seek` looks for more."""
    level = matcher.level
    overlap = before.transform.overlap(matcher.reference.box, matcher.moving.box)
    shifts = candidates.reference - before.transform.moving_to_reference(candidates.moving)
    surfaces = label_surfaces(candidates.reference - shifts, shifts, level)
    gate = _GATE_PX * level.step + candidates.uncertainty + _GATE_DEVIATIONS * before.deviation(candidates.reference)
    is_expected = np.linalg.norm(shifts, axis=1) < gate
    is_believed = np.isin(surfaces, surfaces[is_expected])
    is_backed = np.bincount(surfaces, level.is_sure(candidates))[surfaces] >= SMALLEST_SURFACE
    if is_believed.sum() < FEWEST_MATCHES:
        return before, candidates[is_backed]

    matrix, _ = robust_matrix(candidates[is_believed], "spline", overlap, before.transform)
    trend = Trend(matrix, "spline", overlap, given)
    joins = find_joins(candidates[is_believed | is_backed], trend, level, cells) if seek else given
    if is_finest and seek and (is_stamped := _on_periodic_pieces(matcher, candidates, joins, len(given))).any():
        return fit_pieces(matcher, candidates[~is_stamped], before, given, cells, is_finest, seek)
    pieces = piece_of(joins, candidates.moving)
    for piece in np.unique(pieces[is_backed]) if joins else ():
        is_believed |= (pieces == piece) & (surfaces == np.bincount(surfaces[is_backed & (pieces == piece)]).argmax())
    matches = candidates[is_believed]

    def is_clear_of(joins: tuple[Join, ...], matches: Matches) -> np.ndarray:
        """A window across a join may have followed either side."""
        return np.asarray(clearance(joins, matches.moving) > level.side * level.step * trend.scale / 2)

    def fit_with(joins: tuple[Join, ...]) -> Fit:
        if not is_finest and not joins:
            return fit_transform(matches, "spline", overlap, cells, before.transform)
        weights = local_weights(matches, trend.shifts(matches)) * np.where(is_clear_of(joins, matches), 1, 1e-4)
        return fit_transform(matches, "spline", overlap, cells, before.transform, joins, weights)

    fit = fit_with(joins)
    if joins and is_finest and seek:
        fit = fit_with(locate_joins(matcher.reference, matcher.moving, fit.transform, level.step * trend.scale))
    return fit, candidates[is_backed & ~is_believed & is_clear_of(fit.transform.joins, candidates)]


def _on_periodic_pieces(matcher: BlockMatcher, matches: Matches, joins: tuple[Join, ...], drawn: int) -> np.ndarray:
    """(N,) which matches lie on a far piece that is held only by a pattern, such as watermarks on a dark dress."""
    pieces = piece_of(joins, matches.moving)
    sure = matcher.level.is_sure(matches)
    far = np.unique(pieces[sure & (pieces > drawn)])
    return np.isin(pieces, [piece for piece in far if is_periodic(matcher, matches[sure & (pieces == piece)])])


def label_surfaces(points: np.ndarray, shifts: np.ndarray, level: Level) -> np.ndarray:
    """(N,) numbers of the connected groups of neighbours whose shifts differ no more than on a bulge."""
    one, other = KDTree(points).query_pairs(2.1 * level.spacing, output_type="ndarray").T
    apart = np.linalg.norm(points[one] - points[other], axis=1).clip(max=level.spacing)
    is_linked = np.linalg.norm(shifts[one] - shifts[other], axis=1) < level.step + _STEEPEST_LINK * apart
    links = sparse.coo_array((np.ones(is_linked.sum()), (one[is_linked], other[is_linked])), (len(points),) * 2)
    return np.asarray(connected_components(links, directed=False)[1])
