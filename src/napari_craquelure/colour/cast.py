"""One change for all of a painting, such as a varnish or a light makes. It carries over to colours not seen."""

from dataclasses import dataclass

import numpy as np

_LEAST_SPREAD = 0.03  # in hundreds of CIELAB units: along a direction in which the samples vary less, the gain stays 1
_OUTLIER = 2.0  # times the median miss
_ROUNDS = 6
# CIELAB is a linear mix of the cube roots of X, Y and Z.
_TO_ROOTS = np.array([[1 / 1.16, 1 / 1.16, 1 / 1.16], [1 / 5, 0, 0], [0, 0, -1 / 2]])
_BLACK = np.array([-0.16, 0, 0])  # where those roots are 0


@dataclass(frozen=True, eq=False)
class Cast:
    """An affine map of CIELAB."""

    matrix: np.ndarray  # (3, 3)
    offset: np.ndarray

    @classmethod
    def of_pairs(cls, before: np.ndarray, after: np.ndarray) -> Cast:
        """From (N, 3) colours of the same spots, by ridge regression with Cauchy weights for retouchings and losses."""
        weights = np.ones(len(before))
        ridge = _LEAST_SPREAD**2 * np.eye(3)
        for _ in range(_ROUNDS):
            weights /= weights.sum()
            here = weights @ before
            there = weights @ after
            weighted = (before - here).T * weights
            matrix = np.linalg.solve(weighted @ (before - here) + ridge, weighted @ (after - there) + ridge)
            cast = cls(matrix, there - here @ matrix)
            misses = np.linalg.norm(cast(before) - after, axis=1)
            weights = 1 / (1 + (misses / (_OUTLIER * np.median(misses) + 1e-6)) ** 2)
        return cast

    @classmethod
    def of_filter(cls, before: np.ndarray, after: np.ndarray) -> Cast:
        """From (N, 3) colours of like spots: the coloured filter (von Kries) that makes their means equal."""
        ours, theirs = ((colours.mean(axis=0) - _BLACK) @ _TO_ROOTS for colours in (before, after))
        matrix = _TO_ROOTS * (theirs / ours) @ np.linalg.inv(_TO_ROOTS)
        return cls(matrix, _BLACK - _BLACK @ matrix)

    def __call__(self, lab: np.ndarray) -> np.ndarray:
        return np.asarray(lab @ self.matrix + self.offset, np.float32)
