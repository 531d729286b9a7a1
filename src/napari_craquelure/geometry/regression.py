"""Gaussian process regression of shifts: a linear trend, plus a B-spline with a Matérn prior.

The prior's precision is that of a stochastic differential equation (Lindgren, Rue and Lindström, 2011), so the normal
equations are banded, and one Cholesky factor gives the fit, its marginal likelihood and its posterior.
"""

from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from itertools import product
from math import comb
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import cho_solve_banded, cholesky_banded, lapack, solve_triangular
from threadpoolctl import ThreadpoolController

from napari_craquelure.geometry.spline import STEEPEST, Spline

FOLDS = 4
_ORDER = 3  # of the highest derivative that is penalised; it is also how far a cubic B-spline's coefficients interact
_RANGES = (0.1, 0.3, 1.0)  # of the grid's side: a bulge, a sag, a lens
_SHORTEST_RANGE = 2.4  # cells: below it the coefficients are independent, and the spline extrapolates nothing
_STIFFNESS_STEP = 4.0
_DECISIVE = 20  # in deviance: what a spline must gain over none, so that a flat panel stays flat
_DRAWS = 32
_PAIRS = np.tril_indices(16)

# These systems are so small that BLAS's threads cost more than they save: up to twice the time of a registration.
on_one_thread = ThreadpoolController().wrap(limits=1, user_api="blas")


class Prior(NamedTuple):
    """Indices into the ladders of stiffnesses and ranges."""

    stiffness: int
    range: int


@dataclass(frozen=True, eq=False)
class Posterior:
    prior: Prior | None  # None if there is no spline
    spline: Spline | None
    amounts: np.ndarray  # of each term of the trend
    deviance: float  # -2 log marginal likelihood
    noise: float  # the shifts' scatter, as a multiple of what they claim
    trend_factor: np.ndarray  # Cholesky factors of the precision, with the spline eliminated first
    spline_factor: np.ndarray | None = None
    coupling: np.ndarray | None = None

    @on_one_thread
    def deviation(self, points: np.ndarray, trend: np.ndarray) -> np.ndarray:
        """(N,) the root mean square error at these points, estimated from draws."""
        rng = np.random.default_rng(0)
        amounts = solve_triangular(self.trend_factor.T, rng.standard_normal((len(self.amounts), _DRAWS)))
        draws = trend @ amounts
        if self.spline is not None and self.coupling is not None:
            white = rng.standard_normal((len(self.coupling), _DRAWS)) - self.coupling @ amounts
            coefficients = lapack.dtbtrs(self.spline_factor, white, uplo="L", trans="T")[0]
            draws += (_design(self.spline, points) @ coefficients.reshape(-1, 2 * _DRAWS)).reshape(draws.shape)
        return np.asarray(self.noise * np.sqrt(np.square(draws).sum(axis=1).mean(axis=1)))


@dataclass(frozen=True, eq=False)
class Regression:
    grid: Spline
    points: np.ndarray  # (N, 2)
    shifts: np.ndarray  # (N, 2)
    precision: np.ndarray  # (N, 2, 2) of each shift
    trend: np.ndarray  # (N, 2, terms)
    trend_deviations: np.ndarray  # (terms,) a priori

    @on_one_thread
    def best(self, near: Prior | None = None) -> Posterior:
        """By marginal likelihood, climbing from a guess. The spline never folds, and is left out unless needed."""
        solve = cache(self.solve)

        def cost(prior: Prior) -> float:
            spline = solve(prior).spline
            if spline is not None and spline.slope > STEEPEST:
                return 1e18 * (1 - prior.stiffness / 100)  # stiffer is the way out
            return solve(prior).deviance

        prior = near or Prior(round(np.log(self.precision[:, 0, 0].mean()) / np.log(_STIFFNESS_STEP)), 1)
        flat = solve(None)
        while cost(better := min(_around(prior), key=cost)) < cost(prior) - 1:
            prior = better
        return solve(prior) if cost(prior) < flat.deviance - _DECISIVE else flat

    @on_one_thread
    def solve(self, prior: Prior | None) -> Posterior:
        # The last row and column stand for the shifts, so one Schur complement gives the pull and the residual too.
        gram = self._gram
        log_determinant = 0.0
        factor = None
        coupled = None
        if prior is not None:
            penalty, log_penalty = self._penalty(prior)
            factor = _factor(self._normal + penalty)
            coupled = lapack.dtbtrs(factor, self._crossed, uplo="L")[0]
            gram = gram - coupled.T @ coupled
            log_determinant = 2 * np.log(factor[0]).sum() - log_penalty
        trend_factor = np.linalg.cholesky(gram[:-1, :-1] + np.diag(self.trend_deviations**-2))
        pull = solve_triangular(trend_factor, gram[:-1, -1], lower=True)
        amounts = solve_triangular(trend_factor.T, pull)
        log_determinant += 2 * np.log(np.diag(trend_factor) * self.trend_deviations).sum()
        squares = gram[-1, -1] - pull @ pull
        variance = max(1.0, squares / self.shifts.size)
        deviance = squares / variance + self.shifts.size * np.log(variance) + log_determinant
        if coupled is None:
            return Posterior(None, None, amounts, deviance, np.sqrt(variance), trend_factor)
        coefficients = lapack.dtbtrs(factor, coupled @ np.append(-amounts, 1), uplo="L", trans="T")[0]
        spline = self.grid.with_coefficients(coefficients)
        return Posterior(prior, spline, amounts, deviance, np.sqrt(variance), trend_factor, factor, coupled[:, :-1])

    def spline_for(self, shifts: np.ndarray, posterior: Posterior) -> Spline:
        """As stiff as the posterior's, for other shifts at the same points, with no trend."""
        return self.grid.with_coefficients(self._coefficients(posterior.spline_factor, shifts))

    @on_one_thread
    def left_out_errors(self, posterior: Posterior) -> np.ndarray:
        """(N, 2) by k-fold cross-validation: of the spline if there is one, and otherwise of the trend."""
        count = len(self.points)
        folds = np.arange(count) if count < 3 * FOLDS else np.random.default_rng(0).permutation(count) % FOLDS
        errors = self.shifts - self.trend @ posterior.amounts
        detrended = errors.copy()
        for out in folds == np.unique(folds)[:, None]:
            if posterior.prior is None:
                gram = self._gram - self._gram_of(out)
                amounts = np.linalg.solve(gram[:-1, :-1] + np.diag(self.trend_deviations**-2), gram[:-1, -1])
                errors[out] = self.shifts[out] - self.trend[out] @ amounts
            else:
                factor = _factor(self._normal - self._normal_of(out) + self._penalty(posterior.prior)[0])
                errors[out] -= (self._design @ self._coefficients(factor, detrended * ~out[:, None]))[out]
        return np.asarray(errors)

    def _coefficients(self, factor: np.ndarray | None, shifts: np.ndarray) -> np.ndarray:
        pull = self._design.T @ (self.precision @ shifts[..., None])[..., 0]
        return np.asarray(cho_solve_banded((factor, True), pull.ravel(), check_finite=False).reshape(-1, 2))

    @cached_property
    def _columns(self) -> np.ndarray:
        return np.dstack([self.trend, self.shifts])

    @cached_property
    def _gram(self) -> np.ndarray:
        return self._gram_of(slice(None))

    def _gram_of(self, chosen: np.ndarray | slice) -> np.ndarray:
        columns = self._columns[chosen]
        return np.tensordot(columns, self.precision[chosen] @ columns, ((0, 1), (0, 1)))

    @cached_property
    def _design(self) -> sparse.csr_array:
        return _design(self.grid, self.points)

    @cached_property
    def _crossed(self) -> np.ndarray:
        weighted = (self.precision @ self._columns).reshape(len(self.points), -1)
        return np.asfortranarray((self._design.T @ weighted).reshape(self.grid.coefficients.size, -1))

    @cached_property
    def _normal(self) -> np.ndarray:
        return self._normal_of(slice(None))

    def _normal_of(self, chosen: np.ndarray | slice) -> np.ndarray:
        indices, basis = (part.reshape(-1, 16)[chosen] for part in (self._design.indices, self._design.data))
        rows, columns = self.grid.coefficients.shape[:2]
        later, earlier = indices[:, _PAIRS[0]], indices[:, _PAIRS[1]]
        places = (earlier * _bands(columns) + later - earlier).ravel()
        products = basis[:, _PAIRS[0]] * basis[:, _PAIRS[1]]

        def band(first: int, second: int) -> np.ndarray:
            values = products * self.precision[chosen, first, second, None]
            return np.bincount(places, values.ravel(), rows * columns * _bands(columns)).reshape(rows * columns, -1)

        return _interleaved(band(0, 0), band(1, 1), band(0, 1))

    def _penalty(self, prior: Prior) -> tuple[np.ndarray, float]:
        """The prior's banded precision, and the log of its determinant."""
        matern, log_determinant = _matern(*self.grid.coefficients.shape[:2], _RANGES[prior.range])
        stiffness = _STIFFNESS_STEP**prior.stiffness
        return stiffness * matern, log_determinant + self.grid.coefficients.size * np.log(stiffness)


def _around(prior: Prior) -> list[Prior]:
    """A longer range frees the broad bends, and so goes with more stiffness for the fine ones."""
    steps = [(1, 0), (-1, 0), (1, 1), (-1, -1)]
    priors = [Prior(prior.stiffness + stiffer, prior.range + longer) for stiffer, longer in steps]
    return [prior for prior in priors if 0 <= prior.range < len(_RANGES)]


def _design(grid: Spline, points: np.ndarray) -> sparse.csr_array:
    indices, basis = grid.support(points)
    starts = np.arange(len(points) + 1) * 16
    return sparse.csr_array((basis.ravel(), indices.ravel(), starts), (len(points), grid.coefficients.size // 2))


def _factor(banded: np.ndarray) -> np.ndarray:
    return np.asarray(cholesky_banded(banded, overwrite_ab=True, lower=True, check_finite=False))


def _bands(columns: int) -> int:
    return _ORDER * (columns + 1) + 1


def _interleaved(down: np.ndarray, across: np.ndarray, mixed: np.ndarray | None = None) -> np.ndarray:
    """LAPACK's lower band storage for a shift's two parts together, from (coefficients, bands) for each."""
    banded = np.zeros((2 * len(down), 2 * down.shape[1]))
    banded[::2, ::2] = down
    banded[1::2, ::2] = across
    if mixed is not None:
        banded[::2, 1::2] = mixed
        banded[1::2, 1:-1:2] = mixed[:, 1:]
    return banded.T


@lru_cache(maxsize=12)
def _matern(rows: int, columns: int, share: float) -> tuple[np.ndarray, float]:
    """The banded precision (κ² - Δ)³ with free edges, for this range, and the log of its determinant."""
    kappa = 4 / max(share * (max(rows, columns) - 3), _SHORTEST_RANGE)
    stencil = np.zeros((rows, columns, _ORDER + 1, 2 * _ORDER + 1))
    for down, across in product(range(_ORDER + 1), repeat=2):
        if (order := down + across) <= _ORDER:
            weight = comb(_ORDER, order) * comb(order, down) * kappa ** (2 * (_ORDER - order))
            stencil += weight * _energy(rows, down)[:, None, _ORDER:, None] * _energy(columns, across)[:, None]
    bands = np.zeros((rows * columns, _bands(columns)))
    for down, across in product(range(_ORDER + 1), range(-_ORDER, _ORDER + 1)):
        if (offset := down * columns + across) >= 0:
            bands[:, offset] += stencil[:, :, down, across + _ORDER].ravel()
    bands /= (1 + kappa**2) ** _ORDER
    return _interleaved(bands, bands), 4 * np.log(_factor(bands.T.copy(order="F"))[0]).sum()


def _energy(length: int, order: int) -> np.ndarray:
    """(length, 7): the diagonals of the sum of squared differences of this order."""
    differences = np.diff(np.eye(length), order, axis=0)
    padded = np.pad(differences.T @ differences, [(0, 0), (_ORDER, _ORDER)])
    return np.take_along_axis(padded, np.arange(length)[:, None] + np.arange(2 * _ORDER + 1), axis=1)
