"""How far off each point may be, 95 times in 100.

The fit's posterior says how well the matches pin it down. Around that go what no posterior knows: errors that
neighbouring matches share, bends that no match has seen, and paint that matches elsewhere.
"""

import numpy as np
from scipy.spatial import ConvexHull, KDTree

from napari_craquelure.geometry.fit import Fit, neighbours
from napari_craquelure.geometry.matches import Matches
from napari_craquelure.geometry.partition import piece_of
from napari_craquelure.geometry.transform import Transform
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.registration.bound import BoundMap, Cause
from napari_craquelure.registration.refine.alignment import Alignment

# benchmarks/accuracy.py calibrates these against known truth.
_DEVIATIONS = 1.85  # root mean square errors
_MISFITS = 2.0  # times the error of left-out matches nearby
_FLOOR_PX = 0.4  # two modalities never show quite the same edge
_USUAL_BEND, _BEND_LENGTH = 0.005, 0.3  # of the side: how far a canvas sags, and over what distance
_BENDS = 4  # times the bend that was seen
_UNSEEN_BEND = 0.003  # px for each px from the nearest match
_UNCHECKED_BEND = 0.02  # the same, where nothing has looked between the matches
_HIDES_A_PIECE = 1.3  # window spacings
_BESIDE = 2.1  # window spacings
_NEIGHBOURS = 3
_PREDICTED_PX = 2.5  # the left-out error of a match that vouches for its place


def bound_of_alignment(alignment: Alignment, overlap: Box) -> BoundMap:
    fit = alignment.fit
    level = alignment.finest
    anchors = predicted_places(alignment)
    bound = _bound_of_fit(fit, anchors, overlap, level.step, _UNSEEN_BEND)
    # Errors beyond the matches' own noise are detail that is finer than the spline, shared by neighbours or not.
    excess = (fit.distances - fit.matches.uncertainty).clip(0)[neighbours(fit.matches.reference)]
    scatter = nearby_mean(fit.matches.reference, np.median(excess, axis=1), bound.points)
    bound = bound.widened(_MISFITS * scatter, Cause.UNEVEN)
    transform = alignment.transform
    if transform.joins:
        steps = _possible_steps(transform, alignment.evidence, bound, level.spacing)
        bound = bound.widened(steps / transform.scale(overlap), Cause.UNVERIFIED)
    confirmed = KDTree(alignment.evidence).query(bound.points)[0]
    return _contradicted(bound, transform, alignment.strays, np.minimum(confirmed, level.spacing))


def bound_of_unchecked_fit(fit: Fit, overlap: Box, pixel: float) -> BoundMap:
    """For landmarks or keypoints alone. `pixel` is one of the coarser image, in reference pixels."""
    return _bound_of_fit(fit, fit.matches.reference[fit.weights > 0], overlap, pixel, _UNCHECKED_BEND)


def bound_of_residuals(points: np.ndarray, residuals: np.ndarray, overlap: Box, pixel: float) -> BoundMap:
    """When all that is left of a fit is the left-out errors of the matches that agreed with it."""
    bound = BoundMap.over(overlap)
    bound = bound.with_radii(_FLOOR_PX * pixel + _UNCHECKED_BEND * KDTree(points).query(bound.points)[0])
    return bound.widened(_MISFITS * nearby_mean(points, residuals, bound.points), Cause.UNEVEN)


def _contradicted(bound: BoundMap, transform: Transform, strays: Matches, reach: np.ndarray) -> BoundMap:
    """Within `reach` of a match that was not followed, either it or the transform may be right."""
    if not len(strays):
        return bound
    distances, nearest = KDTree(strays.reference).query(bound.points)
    return bound.widened(1.1 * transform.misses(strays)[nearest] * (distances < reach), Cause.CONTRADICTED)


def _bound_of_fit(fit: Fit, anchors: np.ndarray, overlap: Box, pixel: float, bend: float) -> BoundMap:
    bound = BoundMap.over(overlap)
    distances = distance_to_two(anchors, bound.points)
    # Far from any match, a painting may bend as much as paintings do, or as this one is seen to do elsewhere.
    side = max(overlap.shape)
    seen = np.sqrt(np.mean(Transform(fit.trend.matrix).distances_from(fit.transform, anchors) ** 2))
    remoteness = np.minimum(1, distances / (_BEND_LENGTH * side))
    unseen = bend * distances + (_USUAL_BEND * side + _BENDS * seen) * remoteness**2
    measured = np.hypot(_FLOOR_PX * pixel, _DEVIATIONS * fit.deviation(bound.points))
    misfit = nearby_mean(fit.matches.reference, fit.misfit, bound.points)
    return bound.with_radii(np.hypot(measured, unseen)).widened(_MISFITS * misfit, Cause.UNEVEN)


def nearby_mean(places: np.ndarray, values: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The values at the places nearest to each point, by inverse distance weighting."""
    distances, nearest = KDTree(places).query(points, range(1, min(_NEIGHBOURS, len(places)) + 1))
    return np.asarray(np.average(values[nearest], axis=-1, weights=1 / (distances + 1e-6) ** 2))


def _possible_steps(transform: Transform, anchors: np.ndarray, bound: BoundMap, spacing: float) -> np.ndarray:
    """In moving pixels. Beyond the outermost matches of a painting that has joins, there may be one more."""
    places = np.array([piece.forward(bound.points) for piece in transform.pieces])
    usual = np.median(np.linalg.norm(places[1:] - places[0], axis=2))
    # A match on its own may be chance, and vouches for nothing between itself and the others.
    anchors = anchors[distance_to_two(anchors, anchors) < _BESIDE * spacing]
    pieces, anchored = (
        piece_of(transform.joins, transform.reference_to_moving(points)) for points in (bound.points, anchors)
    )
    beyond = np.full(len(pieces), np.inf)
    for piece in np.flatnonzero(np.bincount(anchored) > 3):
        edges = ConvexHull(anchors[anchored == piece], qhull_options="QJ").equations
        beyond[pieces == piece] = (bound.points[pieces == piece] @ edges[:, :2].T + edges[:, 2]).max(axis=1)
    steps = usual * (beyond > _HIDES_A_PIECE * spacing)
    # `Registration.error_bound` adds the exact band along each join. One wider than a cell counts for the verdict too.
    is_vague = any(join.slack > bound.spacing * transform.scale(Box.around(bound.points)) for join in transform.joins)
    return np.asarray(np.maximum(steps, transform.jump_near(bound.points) * is_vague))


def distance_to_two(places: np.ndarray, points: np.ndarray) -> np.ndarray:
    """To the second nearest place: among a thousand windows, one may agree by chance."""
    return np.asarray(KDTree(places).query(points, [2 if len(places) > 1 else 1])[0][:, 0])


def predicted_places(alignment: Alignment) -> np.ndarray:
    """(N, 2) where a match lay close to where the others put it. The spline may have bent to a chance match alone."""
    fit = alignment.fit
    is_close = fit.distances <= max(_PREDICTED_PX * alignment.finest.step, np.percentile(fit.distances, 25))
    return np.asarray(fit.matches.reference[is_close])
