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
from napari_craquelure.geometry.regression import Posterior, Regression
from napari_craquelure.geometry.spline import STEEPEST, Spline
from napari_craquelure.geometry.transform import SmoothMap, Transform, project
from napari_craquelure.imaging.tiles import Box

_FEWEST_FOR_SPLINE = 12
_NEIGHBOURS = 9
# How far a piece is expected to be shifted, and to be turned or stretched, against the main one.
_PIECE_DEVIATIONS = np.array([0.02] * 2 + [0.003] * 4)
# Beside a spline the matrix may change only a little, or the two would drift apart and cancel each other.
_BENT_DEVIATIONS = np.array([0.02] * 2 + [0.003] * 6)


@dataclass(frozen=True, eq=False)
class Trend:
    """The part of a fit that is linear in few terms: a small change to one matrix, and an affine one for each far piece."""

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
    bends = model == "spline"
    weights = consensus if weights is None else weights
    prior = None
    for is_last in (False, True) if bends or joins else (True,):
        regression = trend.regression(matches, weights, cells)
        posterior = regression.best(prior) if bends else regression.solve(None)
        errors = regression.left_out_errors(posterior)
        if not is_last:
            prior = posterior.prior
            weights = local_weights(matches, errors)
    transform = trend.transform(posterior)
    if posterior.spline is not None:
        # A tilt is linear only to first order, so the spline is solved once more for what the matrices really leave.
        unbent = trend.transform(replace(posterior, spline=None))
        spline = regression.spline_for(unbent.moving_to_reference(matches.moving) - matches.reference, posterior)
        transform = trend.transform(replace(posterior, spline=spline))
    return Fit(transform, matches, errors, weights, trend, posterior)


def bend_pieces_apart(fit: Fit, cells: int) -> Fit:
    """Give each piece a bend of its own, on top of the one that they share, where its matches ask for it."""
    transform, errors = fit.transform, fit.errors.copy()
    numbers = piece_of(transform.joins, fit.matches.moving)
    pieces = list(transform.pieces)
    for number, piece in enumerate(pieces):
        own = numbers == number
        if own.sum() < _FEWEST_FOR_SPLINE:
            continue
        matches = fit.matches[own]
        shared = piece.spline or Spline.flat(fit.trend.box, cells)
        trend = Trend(piece.matrix, "affine", fit.trend.box, ())
        regression = trend.regression(matches, fit.weights[own], cells)
        regression = replace(regression, shifts=regression.shifts - shared(matches.reference))
        posterior = regression.best()
        if posterior.spline is not None:
            spline = shared.with_coefficients(shared.coefficients + posterior.spline.coefficients)
            if spline.slope <= STEEPEST:
                pieces[number] = SmoothMap(trend.transform(posterior).matrix, spline)
                errors[own] = regression.left_out_errors(posterior)
    main, *far = pieces
    transform = replace(transform, matrix=main.matrix, spline=main.spline, far_pieces=tuple(far))
    return replace(fit, transform=transform, errors=errors)


def robust_matrix(
    matches: Matches, model: Model, box: Box, start: Transform | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The matrix that most matches agree on, and their weights."""

    def weights_for(transform: Transform) -> np.ndarray:
        squares = matches.mahalanobis(transform.moving_to_reference(matches.moving) - matches.reference) ** 2
        return _geman_mcclure(squares, np.median(squares))

    weights = weights_for(start) if start else np.ones(len(matches))
    for _ in range(4):
        matrix = fit_matrix(matches, weights, model, box)
        weights = weights_for(Transform(matrix))
    return matrix, weights


def local_weights(matches: Matches, errors: np.ndarray) -> np.ndarray:
    """An error counts against a match only as far as it exceeds its neighbours': what they share is the fit's fault."""
    squares = matches.mahalanobis(errors) ** 2
    return _geman_mcclure(squares, np.median(squares[neighbours(matches.reference)], axis=1))


def median_test_weights(matches: Matches, shifts: np.ndarray) -> np.ndarray:
    """Weights that need no model: the normalised median test of Westerweel and Scarano (2005)."""
    return local_weights(matches, shifts - np.median(shifts[neighbours(matches.reference)], axis=1))


def neighbours(points: np.ndarray, count: int = _NEIGHBOURS) -> np.ndarray:
    """(N, count) the indices of each point's nearest, itself first."""
    return np.asarray(KDTree(points).query(points, range(1, min(count, len(points)) + 1))[1])


def _geman_mcclure(squares: np.ndarray, typical: np.ndarray) -> np.ndarray:
    return np.asarray(1 / (1 + squares / (8 * np.maximum(1.0, typical))) ** 2)
