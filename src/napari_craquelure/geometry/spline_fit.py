"""Fit a spline to shifts, as stiff as predicts the left-out ones best."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import solveh_banded

from napari_craquelure.geometry.spline import STEEPEST, Spline

FOLDS = 4
STIFFNESSES = 5.0 ** np.arange(5, -5, -1)
_WORTHWHILE_GAIN = 0.06  # a spline must predict this much better than none, or a flat panel would not stay flat


class SplineFit(NamedTuple):
    spline: Spline
    errors: np.ndarray  # (N, 2) of each shift, while it was left out
    stiffness: float


def surprise(offsets: np.ndarray, whitening: np.ndarray) -> np.ndarray:
    """(N,) squared offsets, in standard deviations."""
    return np.asarray(np.square(whitening @ offsets[..., None]).sum(axis=(1, 2)))


def folds(count: int) -> np.ndarray:
    """A fixed, scattered assignment of matches to the sets that are left out in turn."""
    return np.random.default_rng(0).permutation(count) % FOLDS


def fit_spline(
    grid: Spline,
    points: np.ndarray,
    shifts: np.ndarray,
    whitening: np.ndarray,
    weights: np.ndarray,
    stiffnesses: np.ndarray = STIFFNESSES,
) -> SplineFit | None:
    """The stiffnesses are tried from the stiffest down. None if no spline is better than none."""
    indices, basis = grid.support(points)
    design = sparse.kron(
        sparse.csr_array(
            (basis.ravel(), indices.ravel(), np.arange(len(points) + 1) * 16),
            (len(points), grid.coefficients.size // 2),
        ),
        sparse.eye_array(2),
        "csr",
    )
    scaled = whitening * np.sqrt(weights)[:, None, None]
    weighted = sparse.bsr_array((scaled, np.arange(len(points)), np.arange(len(points) + 1))).tocsr() @ design
    wanted = (scaled @ shifts[..., None]).ravel()
    fold = folds(len(points)).repeat(2)
    roughness = _roughness(*grid.coefficients.shape[:2]) * np.square(scaled).sum() / grid.coefficients.size
    parts = [weighted[fold == index] for index in range(FOLDS)]
    normals = [_banded(part.T @ part, len(roughness)) for part in parts]
    pulls = [part.T @ wanted[fold == index] for index, part in enumerate(parts)]
    normal, pull = np.sum(normals, axis=0), np.sum(pulls, axis=0)

    def loss(errors: np.ndarray) -> float:
        return float(np.log1p(surprise(errors, whitening) / 4).mean())

    best, best_loss, previous = None, (1 - _WORTHWHILE_GAIN) * loss(shifts) - 0.005, np.inf
    for stiffness in stiffnesses:
        system = normal + stiffness * roughness
        predicted = [design @ _solve(system - normals[index], pull - pulls[index]) for index in range(FOLDS)]
        errors = shifts - np.choose(fold, predicted).reshape(-1, 2)
        current = loss(errors)
        if current < best_loss * 0.99:
            spline = grid.with_coefficients(_solve(system, pull))
            if spline.slope > STEEPEST:
                break
            best, best_loss = SplineFit(spline, errors, stiffness), current
        elif current > previous * 1.01:
            break
        previous = min(previous, current)
    return best


def _solve(system: np.ndarray, pull: np.ndarray) -> np.ndarray:
    return np.asarray(solveh_banded(system, pull, lower=True, check_finite=False))


def _banded(matrix: sparse.sparray, bands: int) -> np.ndarray:
    lower = sparse.tril(matrix, format="coo")
    banded = np.zeros((bands, matrix.shape[0]), order="F")
    banded[lower.row - lower.col, lower.col] = lower.data
    return banded


@lru_cache(maxsize=8)
def _roughness(rows: int, columns: int) -> np.ndarray:
    """The bending energy of a thin plate, and a little tension that brings it to rest far from any match."""

    def energy(down: int, across: int) -> sparse.sparray:
        first, second = np.diff(np.eye(rows), down, axis=0), np.diff(np.eye(columns), across, axis=0)
        return sparse.kron(sparse.csr_array(first.T @ first), sparse.csr_array(second.T @ second))

    tension = (2 / max(rows, columns)) ** 2
    total = (
        energy(2, 0)
        + 2 * energy(1, 1)
        + energy(0, 2)
        + tension * (energy(1, 0) + energy(0, 1) + tension * energy(0, 0))
    )
    return _banded(sparse.kron(total, sparse.eye_array(2), "csr"), 2 * (3 * columns + 4))
