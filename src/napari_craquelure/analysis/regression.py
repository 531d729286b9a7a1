"""Predict one image from another: by one curve for the whole picture, or by weights that change from place to place."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from napari_craquelure.analysis.filters import TINY, blur, mad_sigma, or_zero, reach

CELL = 4  # px: local weights are solved once for each square of this side
_WINDOW = 1.0  # cells
LOCAL_REACH = CELL * (reach(_WINDOW) + 1)
_RIDGE = 0.01  # of the predictors' mean power
_FAINTEST = 0.003  # of the target's power: a fainter predictor would only fit by chance
_POLYNOMIAL_RIDGE = 1e-6
_INLIER_WIDTH = 2.5  # robust standard deviations
_ROUNDING = 0.002  # of the tonal range


def local_prediction(target: np.ndarray, predictors: list[np.ndarray]) -> np.ndarray:
    """Ridge regression in a sliding window. The arrays have no NaN, a mean of zero, and sides of whole cells."""
    height, width = target.shape

    def moment(one: np.ndarray, other: np.ndarray) -> np.ndarray:
        return blur(cv2.resize(one * other, (width // CELL, height // CELL), interpolation=cv2.INTER_AREA), _WINDOW)

    count = len(predictors)
    columns = [*predictors, target]
    system = np.zeros((count, count + 1, height // CELL, width // CELL), np.float32)
    for row in range(count):
        for column in range(row, count + 1):
            system[row, column] = moment(columns[row], columns[column])
    diagonal = np.arange(count)
    system[diagonal, diagonal] += (
        _RIDGE * system[diagonal, diagonal].mean(axis=0) + _FAINTEST * moment(target, target) + TINY
    )
    weights = _solve_symmetric(system)
    prediction = np.zeros_like(target)
    for weight, predictor in zip(weights, predictors, strict=True):
        cv2.accumulateProduct(cv2.resize(weight, (width, height)), predictor, prediction)
    return prediction


def _solve_symmetric(system: np.ndarray) -> np.ndarray:
    """Gaussian elimination for all cells at once, which is ten times as fast as LAPACK on each.

    `system` is (n, n + 1, rows, columns), of which only the upper triangle is read. It is overwritten.
    """
    count = len(system)
    for pivot in range(count):
        for row in range(pivot + 1, count):
            system[row, row:] -= system[pivot, row] / system[pivot, pivot] * system[pivot, row:]
    solution = system[:, count]
    for row in reversed(range(count)):
        solution[row] -= (system[row, row + 1 : count] * solution[row + 1 :]).sum(axis=0)
        solution[row] /= system[row, row]
    return solution


def irls_weights(residuals: np.ndarray, leeway: np.ndarray | float = 0.0) -> np.ndarray:
    """Geman and McClure's IRLS weights for residuals (..., channels): an outlier counts for next to nothing."""
    distances = np.sqrt(np.mean(residuals**2, axis=-1))
    width = _INLIER_WIDTH * mad_sigma(distances) + _ROUNDING + leeway
    return or_zero(1 / (1 + (distances / np.asarray(width, np.float32)) ** 2) ** 2)


@dataclass(frozen=True)
class ColourPolynomial:
    """A polynomial from one image's colours to another's grey. Beyond black and white, it is linear."""

    degree: int
    coefficients: np.ndarray

    @classmethod
    def fit(cls, colours: np.ndarray, targets: np.ndarray, weights: np.ndarray, degree: int) -> Self:
        """Weighted least squares, on samples (N, 1, channels) and (N, 1)."""
        terms = np.array(list(_monomials(colours, degree)), float)[..., 0]
        weighted = terms * (weights / weights.sum())
        normal = weighted @ terms.T + _POLYNOMIAL_RIDGE * np.eye(len(terms))
        return cls(degree, np.linalg.solve(normal, weighted @ targets[:, 0]).astype(np.float32))

    def __call__(self, colours: np.ndarray) -> np.ndarray:
        """From (H, W, channels) to (H, W)."""
        total = np.zeros(colours.shape[:2], np.float32)
        for term, coefficient in zip(_monomials(colours, self.degree), self.coefficients.tolist(), strict=True):
            cv2.scaleAdd(term, coefficient, total, total)
        return total


def _monomials(colours: np.ndarray, degree: int) -> Iterator[np.ndarray]:
    centred = [band - np.float32(0.5) for band in cv2.split(colours)]
    bounded = [band.clip(-0.5, 0.5) for band in centred]
    yield np.ones_like(centred[0])
    yield from centred
    terms = list(enumerate(bounded))  # each with its last factor, so that no product comes twice
    for _ in range(degree - 1):
        terms = [(index, term * bounded[index]) for last, term in terms for index in range(last, len(bounded))]
        yield from (term for _, term in terms)
