"""Decide which matches to believe, and fit pieces to them.

A bulge rises smoothly out of paint that is already aligned. A plank jumps, along a straight line that reaches an edge.
A hand that the painter moved does neither, and its matches are kept aside as strays.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from napari_craquelure.geometry.fit import NO_SAY, Fit, Trend, fit_transform, local_weights, robust_matrix
from napari_craquelure.geometry.matches import Matches
from napari_craquelure.geometry.partition import Join, clearance, piece_of
from napari_craquelure.registration.refine.alignment import FEWEST_MATCHES
from napari_craquelure.registration.refine.blocks import RADIUS, BlockMatcher, Level
from napari_craquelure.registration.refine.joins import find_joins
from napari_craquelure.registration.refine.periodic import is_periodic
from napari_craquelure.registration.refine.seams import locate_joins

_GATE_PX, _GATE_DEVIATIONS = 2.5, 3  # how far from the prediction a match is believed on its own
_STEEPEST_LINK = 0.08  # px for each px, by which the shifts of neighbours on one surface may differ
SMALLEST_SURFACE = 3  # sure matches


@dataclass(frozen=True, eq=False)
class Consensus:
    """Of one level's candidate matches. Each of its fits comes with the strays that it leaves."""

    matcher: BlockMatcher
    candidates: Matches
    before: Fit  # what predicted them
    cells: int
    is_finest: bool

    def seeking_joins(self, drawn: tuple[Join, ...]) -> tuple[Fit, Matches]:
        """The `drawn` joins are there whatever the matches say."""
        if self._is_anchored.sum() < FEWEST_MATCHES:
            return self.with_joins(drawn)
        voters = self.candidates[self._is_anchored | self._is_backed]
        joins = find_joins(voters, replace(self._trend, joins=drawn), self.matcher.level, self.cells)
        if not (joins and self.is_finest):
            return self.with_joins(joins)
        if (is_stamped := self._on_periodic_pieces(joins, len(drawn))).any():
            return replace(self, candidates=self.candidates[~is_stamped]).seeking_joins(drawn)
        rough, _ = self.with_joins(joins)
        step = self.matcher.level.step * self._trend.scale
        return self.with_joins(locate_joins(self.matcher.reference, self.matcher.moving, rough.transform, step))

    def with_joins(self, joins: tuple[Join, ...]) -> tuple[Fit, Matches]:
        if self._is_anchored.sum() < FEWEST_MATCHES:
            return self.before, self.candidates[self._is_backed]
        level = self.matcher.level
        trend = self._trend
        is_believed = self._is_anchored | self._is_largest_surface_of_a_piece(joins)
        # A window across a join may have followed either side.
        is_clear = clearance(joins, self.candidates.moving) > level.side * level.step * trend.scale / 2
        matches = self.candidates[is_believed]
        weights = None
        if self.is_finest or joins:
            weights = local_weights(matches, trend.shifts(matches)) * np.where(is_clear[is_believed], 1, NO_SAY)
        fit = fit_transform(matches, "spline", trend.box, self.cells, self.before.transform, joins, weights)
        return fit, self.candidates[self._is_backed & ~is_believed & is_clear]

    @cached_property
    def _shifts(self) -> np.ndarray:
        return np.asarray(self.candidates.reference - self.before.transform.moving_to_reference(self.candidates.moving))

    @cached_property
    def _surfaces(self) -> np.ndarray:
        return label_surfaces(self.candidates.reference - self._shifts, self._shifts, self.matcher.level)

    @cached_property
    def _is_anchored(self) -> np.ndarray:
        """On a surface that somewhere lies where it was predicted, as in hysteresis thresholding."""
        doubt = _GATE_DEVIATIONS * self.before.deviation(self.candidates.reference)
        gate = _GATE_PX * self.matcher.level.step + self.candidates.uncertainty + doubt
        return np.isin(self._surfaces, self._surfaces[np.linalg.norm(self._shifts, axis=1) < gate])

    @cached_property
    def _is_backed(self) -> np.ndarray:
        """On a surface that is too large for chance."""
        sizes = np.bincount(self._surfaces, self.matcher.level.is_sure(self.candidates))
        return np.asarray(sizes[self._surfaces] >= SMALLEST_SURFACE)

    @cached_property
    def _trend(self) -> Trend:
        overlap = self.before.transform.overlap(self.matcher.reference.box, self.matcher.moving.box)
        matrix, _ = robust_matrix(self.candidates[self._is_anchored], "spline", overlap, self.before.transform)
        return Trend(matrix, "spline", overlap, ())

    def _is_largest_surface_of_a_piece(self, joins: tuple[Join, ...]) -> np.ndarray:
        pieces = piece_of(joins, self.candidates.moving)
        is_largest = np.zeros(len(pieces), bool)
        for piece in np.unique(pieces[self._is_backed]) if joins else ():
            largest = np.bincount(self._surfaces[self._is_backed & (pieces == piece)]).argmax()
            is_largest |= (pieces == piece) & (self._surfaces == largest)
        return is_largest

    def _on_periodic_pieces(self, joins: tuple[Join, ...], drawn: int) -> np.ndarray:
        """On a far piece that is held only by a pattern, such as watermarks on a dark dress."""
        pieces = piece_of(joins, self.candidates.moving)
        is_sure = self.matcher.level.is_sure(self.candidates)
        # A small step would do no harm, and the test is slow.
        is_far = np.linalg.norm(self._trend.shifts(self.candidates), axis=1) > RADIUS / 2 * self.matcher.level.step
        found = [
            piece for piece in np.unique(pieces[is_sure & (pieces > drawn)]) if is_far[pieces == piece].mean() > 0.5
        ]
        periodic = [piece for piece in found if is_periodic(self.matcher, self.candidates[is_sure & (pieces == piece)])]
        return np.isin(pieces, periodic)


def label_surfaces(points: np.ndarray, shifts: np.ndarray, level: Level) -> np.ndarray:
    """(N,) numbers of the connected groups of neighbours whose shifts differ no more than on a bulge."""
    one, other = KDTree(points).query_pairs(2.1 * level.spacing, output_type="ndarray").T
    apart = np.linalg.norm(points[one] - points[other], axis=1).clip(max=level.spacing)
    is_linked = np.linalg.norm(shifts[one] - shifts[other], axis=1) < level.step + _STEEPEST_LINK * apart
    links = sparse.coo_array((np.ones(is_linked.sum()), (one[is_linked], other[is_linked])), (len(points),) * 2)
    return np.asarray(connected_components(links, directed=False)[1])
