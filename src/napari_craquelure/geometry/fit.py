"""One robust fit for every kind of match, by iteratively reweighted least squares (IRLS)."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from napari_craquelure.geometry.choices import Model
from napari_craquelure.geometry.matches import Matches
from napari_craquelure.geometry.matrix_fit import (
    PARAMETERS,
    PRIOR_DEVIATIONS,
    fit_matrix,
    generated,
    motions,
    to_unit,
)
from napari_craquelure.geometry.partition import Join, piece_of
from napari_craquelure.geometry.regression import Posterior, Prior, Regression
from napari_craquelure.geometry.spline import Spline
from napari_craquelure.geometry.transform import SmoothMap, Transform, project
from napari_craquelure.imaging.tiles import Box

_FEWEST_FOR_SPLINE = 12
_FEWEST_FOR_A_PIECE = 40
_WORTHWHILE_GAIN = 0.06  # a spline must predict left-out matches this much better than none
NO_SAY = 1e-4  # a weight
_NEIGHBOURS = 9
_CHI_SQUARE_MEDIAN = 1.39  # with two degrees of freedom
# How far a piece is expected to be shifted, and to be turned or stretched, against the main one.
_PIECE_DEVIATIONS = np.array([0.02] * 2 + [0.003] * 4)
# Beside a spline the matrix may change only a little, or the two would drift apart and cancel each other.
_BENT_DEVIATIONS = np.array([0.02] * 2 + [0.003] * 6)


@dataclass(frozen=True, eq=False)
class Trend:
    """The part of a fit with few terms: a small change to one matrix, and an affine one for each far piece."""

    matrix: np.ndarray
    model: Model
    box: Box
    joins: tuple[Join, ...]

    @property
    def deviations(self) -> np.ndarray:
        shared = _BENT_DEVIATIONS if self.model == "spline" else PRIOR_DEVIATIONS[: PARAMETERS[self.model]]
        return np.concatenate([shared, *[_PIECE_DEVIATIONS] * len(self.joins)])

    @property
    def scale(self) -> float:
        return Transform(self.matrix).scale(self.box)

    def shifts(self, matches: Matches) -> np.ndarray:
        """(N, 2) what the matrix leaves to be explained, in reference pixels."""
        return np.asarray(project(np.linalg.inv(self.matrix), matches.moving) - matches.reference)

    def terms(self, moving: np.ndarray) -> np.ndarray:
        """(N, 2, terms) at these moving points."""
        unit = project(to_unit(self.box) @ np.linalg.inv(self.matrix), moving)
        moves = -max(self.box.shape) / 2 * motions(unit, unit)
        pieces = piece_of(self.joins, moving)[:, None, None]
        own = [moves[..., : len(_PIECE_DEVIATIONS)] * (pieces == far + 1) for far in range(len(self.joins))]
        return np.dstack([moves[..., : PARAMETERS[self.model]], *own])

    def regression(self, matches: Matches, weights: np.ndarray, cells: int) -> Regression:
        precision = matches.precision * weights[:, None, None]
        terms = self.terms(matches.moving)
        grid = Spline.flat(self.box, cells)
        return Regression(grid, matches.reference, self.shifts(matches), precision, terms, self.deviations)

    def transform(self, posterior: Posterior) -> Transform:
        shared, own = np.split(posterior.amounts, [PARAMETERS[self.model]])
        changes = [generated(shared)]
        changes += [changes[0] + generated(piece) - np.eye(3) for piece in own.reshape(-1, len(_PIECE_DEVIATIONS))]
        unit = to_unit(self.box)
        main, *far = (self.matrix @ np.linalg.inv(change @ unit) @ unit for change in changes)
        return Transform(main, posterior.spline, self.joins, tuple(SmoothMap(one, posterior.spline) for one in far))


@dataclass(frozen=True, eq=False)
class Fit:
    transform: Transform
    matches: Matches
    errors: np.ndarray  # (N, 2) in reference pixels: what each match missed by while it was left out
    weights: np.ndarray  # (N,) the say that each had, up to 1
    trend: Trend
    posterior: Posterior

    @property
    def distances(self) -> np.ndarray:
        return np.asarray(np.linalg.norm(self.errors, axis=1))

    @cached_property
    def misfit(self) -> np.ndarray:
        """(N,) the part of each match's error that its neighbours share. That is the fit's fault; the rest is noise."""
        nearest = neighbours(self.matches.reference, _NEIGHBOURS // 2 + 1)
        precisions = self.matches.precision * self.weights[:, None, None] + 1e-12 * np.eye(2)
        pulls = precisions @ self.errors[..., None]
        shared = np.linalg.solve(precisions[nearest].sum(axis=1), pulls[nearest].sum(axis=1))
        return np.asarray(np.linalg.norm(shared, axis=(1, 2)))

    def deviation(self, points: np.ndarray) -> np.ndarray:
        """(N,) the root mean square error at reference points, if the model is right."""
        return self.posterior.deviation(points, self.trend.terms(self.transform.reference_to_moving(points)))


def fit_transform(
    matches: Matches,
    model: Model,
    box: Box,
    cells: int = 6,
    start: Transform | None = None,
    joins: tuple[Join, ...] = (),
    weights: np.ndarray | None = None,
) -> Fit:
    """Fit over `box` of the reference, with a spline of so many `cells` along its side.

    Matches far from the consensus, or from `start`, get little say at first, unless their `weights` are given.
    """
    matrix, consensus = robust_matrix(matches, model, box, start)
    if model == "spline" and len(matches) < _FEWEST_FOR_SPLINE:
        model = "homography"
    trend = Trend(matrix, model, box, joins)
    weights = consensus if weights is None else weights
    flat = _solved(trend, matches, weights if joins else consensus, cells, bends=False)
    if joins:
        flat = _solved(trend, matches, _consensus_weights(matches, flat.errors), cells, bends=False)
    if model != "spline":
        return flat
    bent = _solved(trend, matches, weights, cells, bends=True)
    if bent.posterior.spline is None:
        return flat
    bent = _solved(trend, matches, local_weights(matches, bent.errors), cells, bends=True, near=bent.posterior.prior)
    return bent if _predicts_better(matches, bent.errors, flat.errors) else flat


def _solved(
    trend: Trend, matches: Matches, weights: np.ndarray, cells: int, bends: bool, near: Prior | None = None
) -> Fit:
    regression = trend.regression(matches, weights, cells)
    posterior = regression.best(near) if bends else regression.solve(None)
    transform = trend.transform(replace(posterior, spline=None))
    if posterior.spline is not None:
        # A tilt is linear only to first order, so the spline is solved once more for what the matrices really leave.
        spline = regression.spline_for(transform.moving_to_reference(matches.moving) - matches.reference, posterior)
        transform = trend.transform(replace(posterior, spline=spline))
    return Fit(transform, matches, regression.left_out_errors(posterior), weights, trend, posterior)


def _predicts_better(matches: Matches, errors: np.ndarray, simpler: np.ndarray) -> bool:
    """By the Cauchy loss of left-out errors. The Gaussian likelihood is misled by matches one thread of a weave off."""
    loss, simpler_loss = (np.log1p(matches.mahalanobis(one) ** 2 / 4).mean() for one in (errors, simpler))
    return bool(loss < (1 - _WORTHWHILE_GAIN) * simpler_loss)


def bend_pieces_apart(fit: Fit, chosen: np.ndarray, cells: int) -> Fit:
    """Give each chosen piece a smooth map of its own, in place of the shared bend, if that predicts better."""
    transform = fit.transform
    errors = fit.errors.copy()
    numbers = piece_of(transform.joins, fit.matches.moving)
    pieces = list(transform.pieces)
    for number in chosen[np.bincount(numbers)[chosen] >= _FEWEST_FOR_A_PIECE]:
        own = numbers == number
        matches = fit.matches[own]
        box = Box.around(matches.reference).grown(max(fit.trend.box.shape) // cells)
        own_cells = max(1, round(cells * max(box.shape) / max(fit.trend.box.shape)))
        weights = local_weights(matches, Trend(pieces[number].matrix, "spline", box, ()).shifts(matches))
        alone = fit_transform(matches, "spline", box, own_cells, transform, weights=weights)
        if _predicts_better(matches, alone.errors, errors[own]):
            pieces[number] = alone.transform.pieces[0]
            errors[own] = alone.errors
    main, *far = pieces
    transform = replace(transform, matrix=main.matrix, spline=main.spline, far_pieces=tuple(far))
    return replace(fit, transform=transform, errors=errors)


def robust_matrix(
    matches: Matches, model: Model, box: Box, start: Transform | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The matrix that most matches agree on, and their weights."""
    weights = np.ones(len(matches))
    if start:
        weights = _consensus_weights(matches, start.moving_to_reference(matches.moving) - matches.reference)
    for _ in range(4):
        matrix = fit_matrix(matches, weights, model, box)
        weights = _consensus_weights(matches, project(np.linalg.inv(matrix), matches.moving) - matches.reference)
    return matrix, weights


def _consensus_weights(matches: Matches, errors: np.ndarray) -> np.ndarray:
    squares = matches.mahalanobis(errors) ** 2
    return _geman_mcclure(squares, np.median(squares))


def local_weights(matches: Matches, errors: np.ndarray) -> np.ndarray:
    """Weights that need no model, by the normalised median test of Westerweel and Scarano (2005).

    What neighbours' errors share is the fit's fault. The rest is noise, and where that is large all have less say.
    """
    nearest = neighbours(matches.reference)
    squares = matches.mahalanobis(errors - np.median(errors[nearest], axis=1)) ** 2
    typical = np.median(squares[nearest], axis=1)
    return np.asarray(_geman_mcclure(squares, typical) / np.maximum(1, typical / _CHI_SQUARE_MEDIAN))


def neighbours(points: np.ndarray, count: int = _NEIGHBOURS) -> np.ndarray:
    """(N, count) the indices of each point's nearest, itself first."""
    return np.asarray(KDTree(points).query(points, range(1, min(count, len(points)) + 1))[1])


def _geman_mcclure(squares: np.ndarray, typical: np.ndarray) -> np.ndarray:
    return np.asarray(1 / (1 + squares / (8 * np.maximum(1.0, typical))) ** 2)
