"""Find the straight lines along which the images jump against each other, as between planks or X-ray plates.

Neighbouring matches vote in a Hough transform: for the lines between them if their shifts jump, and against if not.
"""

from dataclasses import replace

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial import Delaunay, KDTree

from napari_craquelure.geometry.fit import NO_SAY, Trend, local_weights, neighbours
from napari_craquelure.geometry.matches import Matches
from napari_craquelure.geometry.partition import Join, clearance, piece_of, without
from napari_craquelure.geometry.regression import Posterior, Prior, Regression
from napari_craquelure.geometry.transform import Transform
from napari_craquelure.registration.refine.blocks import SURE_PX, Level

_MOST_JOINS = 24
_FEWEST_IN_A_PIECE = 4
_JUMP_DEVIATIONS = 3.0
_SMALLEST_JUMP_PX = 1.3
_LEAST_VOTES = 5
_SURROUNDINGS = 30  # triangles or edges that say what is usual at a place
_ANGLES = np.radians(np.arange(0, 180, 1.0))
_SQUARE_WITHIN = np.radians(4)
_STRETCHES = 8  # into which a line is divided, as a join may end at another one
_FEWEST_CELLS = 12  # of the spline that a join must outdo
_DECISIVE = 40  # in deviance: what a join must gain over a spline that bends there instead


def find_joins(matches: Matches, trend: Trend, level: Level, cells: int) -> tuple[Join, ...]:
    """The trend's own joins, and any others that the matches show."""
    drawn = trend.joins
    matches = matches[matches.uncertainty < 2 * SURE_PX * level.step]
    moving_spacing = level.spacing * trend.scale
    if len(matches) < _SURROUNDINGS:
        return drawn
    shifts = trend.shifts(matches)
    turn = np.arctan2(*Transform(trend.matrix).axes(trend.box.centre)[::-1, 0])
    edges, votes = _jumps(matches, shifts, level)
    joins = drawn
    waiting = list(range(len(drawn) + 1))
    while waiting and len(joins) < _MOST_JOINS:
        piece = waiting.pop(0)
        inside = piece_of(joins, matches.moving) == piece
        own = inside[edges].all(axis=1)
        line = _best_line(matches.moving[edges[own]], votes[own], moving_spacing, turn)
        if line is None:
            continue
        is_far = Join(line, piece).distances(matches.moving[inside]) > 0
        if min(is_far.sum(), (~is_far).sum()) >= _FEWEST_IN_A_PIECE:
            # The larger part keeps its number, so that piece 0 is the main one.
            joins += (Join(-line if is_far.mean() > 0.5 else line, piece, moving_spacing / 4),)
            waiting += [piece, len(joins)]
    return (
        joins
        if joins == drawn
        else _pruned(joins, matches, trend, local_weights(matches, shifts), max(_FEWEST_CELLS, cells))
    )


def _jumps(matches: Matches, shifts: np.ndarray, level: Level) -> tuple[np.ndarray, np.ndarray]:
    """(E, 2) pairs of neighbours, and their votes from -1 (smooth) to 1 (a jump)."""
    points = matches.reference + shifts  # as the moving image has them, where no piece overlaps another
    triangles = Delaunay(points, qhull_options="QJ").simplices
    sides, changes = (values[triangles[:, 1:]] - values[triangles[:, :1]] for values in (points, shifts))
    is_plump = np.abs(np.linalg.det(sides)) > 0.1 * np.square(sides).sum(axis=2).max(axis=1)
    if is_plump.sum() < _SURROUNDINGS:
        return np.empty((0, 2), int), np.empty(0)
    strains = np.linalg.solve(sides[is_plump], changes[is_plump])
    nearest = KDTree(points[triangles[is_plump]].mean(axis=1)).query(points, _SURROUNDINGS)[1]
    strain = np.median(strains[nearest], axis=1)

    pairs = np.sort(triangles[is_plump][:, [[0, 1], [1, 2], [2, 0]]].reshape(-1, 2), axis=1)
    edges = np.column_stack(np.divmod(np.unique(pairs @ [len(points), 1]), len(points)))
    one, other = edges.T
    spans = points[other] - points[one]
    expected = np.einsum("ni,nij->nj", spans, strain[edges].mean(axis=1))
    sizes = np.linalg.norm(shifts[other] - shifts[one] - expected, axis=1)
    lengths = np.maximum(1, np.linalg.norm(spans, axis=1) / (1.5 * level.spacing))
    usual = np.median((sizes / lengths)[neighbours(points[edges].mean(axis=1), _SURROUNDINGS)], axis=1) * lengths
    noise = np.maximum(usual, np.linalg.norm(matches.uncertainty[edges], axis=1))
    limit = np.maximum(_JUMP_DEVIATIONS * noise, _SMALLEST_JUMP_PX * level.step)
    return edges, np.clip(np.square(sizes / limit) - 1, -1, 1)


def _best_line(ends: np.ndarray, votes: np.ndarray, spacing: float, turn: float) -> np.ndarray | None:
    """The line that gets most votes from the (E, 2, 2) edges that it crosses, in a run that starts at one of its ends.

    A run that touches neither end would be the side of an island, such as a hand that the painter moved.
    """
    if votes.clip(0).sum() < _LEAST_VOTES:
        return None
    centre = ends.mean(axis=(0, 1))
    resolution = spacing / 4
    normals = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)]).astype(np.float32)
    places = ((ends - centre) / resolution).astype(np.float32)
    middle = int(np.linalg.norm(places, axis=2).max()) + 2
    first, second = ((normals @ places[:, end].T + middle + 1).astype(np.int32) for end in (0, 1))
    along = (normals @ [[0, 1], [-1, 0]]).astype(np.float32) @ places.mean(axis=1).T
    along -= along.min(axis=1, keepdims=True)
    stretch = (along * (_STRETCHES / (along.max(axis=1, keepdims=True) + 1))).astype(np.int32)
    shape = len(_ANGLES), _STRETCHES, 2 * middle + 1
    rows = (np.arange(len(_ANGLES))[:, None] * _STRETCHES + stretch) * shape[2]
    weights = np.broadcast_to(votes, rows.shape).ravel()
    begins, stops = (
        np.bincount((rows + end(first, second)).ravel(), weights, int(np.prod(shape)))
        for end in (np.minimum, np.maximum)
    )
    tallies = (begins - stops).reshape(shape).cumsum(axis=2)
    runs = np.maximum(tallies.cumsum(axis=1).max(axis=1), tallies[:, ::-1].cumsum(axis=1).max(axis=1))
    # Most joins run along the edges of one image or the other. A slanting one must run right across, and be plain.
    is_square = np.maximum(np.cos(4 * _ANGLES), np.cos(4 * (_ANGLES - turn))) > np.cos(4 * _SQUARE_WITHIN)
    runs = np.where(is_square[:, None], runs - _LEAST_VOTES, tallies.sum(axis=1) - 3 * _LEAST_VOTES)
    if runs.max() < 0:
        return None
    # Many lines pass between the same matches. Take the middle one.
    ranks = runs + gaussian_filter1d(runs, 2, axis=1) / 4 + np.cos(4 * _ANGLES[:, None]) / 2
    angle, offset = np.unravel_index(ranks.argmax(), ranks.shape)
    normal = np.array([np.cos(_ANGLES[angle]), np.sin(_ANGLES[angle])])
    return np.append(normal, -normal @ centre - (offset - middle) * resolution)


def _pruned(
    joins: tuple[Join, ...], matches: Matches, trend: Trend, weights: np.ndarray, cells: int
) -> tuple[Join, ...]:
    """Without the joins that a spline explains about as well, by marginal likelihood. The trend's own stay."""
    weights = weights * np.where(clearance(joins, matches.moving) > 0, 1, NO_SAY)
    best = replace(trend, joins=joins).regression(matches, weights, cells).best()
    for index in reversed(range(len(trend.joins), len(joins))):
        if (fewer := without(joins, index)) is not None:
            regression = replace(trend, joins=fewer).regression(matches, weights, cells)
            simpler = _about_as_stiff(regression, best.prior)
            if simpler.deviance < best.deviance + _DECISIVE:
                joins = fewer
                best = simpler
    return joins


def _about_as_stiff(regression: Regression, prior: Prior | None) -> Posterior:
    """Without a join the spline must bend more, but a full search for its stiffness seldom changes the outcome."""
    if prior is None:
        return regression.best()
    suppler = prior._replace(stiffness=prior.stiffness - 1)
    return min(regression.solve(prior), regression.solve(suppler), key=lambda posterior: posterior.deviance)
