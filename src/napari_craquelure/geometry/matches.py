"""Points that correspond, whether the computer found them or a person clicked them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike


@dataclass(frozen=True, eq=False)
class Matches:
    """Row i of `reference` shows the same spot as row i of `moving`. Both are (N, 2), as (row, column).

    >>> Matches.between([[120, 80], [900, 640]], [[101, 75], [843, 611]])
    """

    reference: np.ndarray
    moving: np.ndarray
    covariance: np.ndarray  # (N, 2, 2) in reference pixels: a match on a straight edge is only sure across it

    @classmethod
    def between(cls, reference: ArrayLike, moving: ArrayLike, error: float = 1.0) -> Matches:
        """Matches that are all good to about `error` reference pixels."""
        first, second = as_points(reference), as_points(moving)
        if first.shape != second.shape or first.ndim != 2:
            raise ValueError(f"Matches need two (N, 2) arrays of one length, not {first.shape} and {second.shape}.")
        return cls(first, second, np.tile(error**2 * np.eye(2), (len(first), 1, 1)))

    @classmethod
    def none(cls) -> Matches:
        return cls.between([], [])

    def __len__(self) -> int:
        return len(self.reference)

    def __getitem__(self, chosen: np.ndarray | slice) -> Matches:
        return Matches(self.reference[chosen], self.moving[chosen], self.covariance[chosen])

    def __add__(self, other: Matches) -> Matches:
        return Matches(
            np.concatenate([self.reference, other.reference]),
            np.concatenate([self.moving, other.moving]),
            np.concatenate([self.covariance, other.covariance]),
        )

    @cached_property
    def uncertainty(self) -> np.ndarray:
        """(N,) standard deviations in each match's least certain direction."""
        return np.sqrt(np.linalg.eigvalsh(self.covariance)[:, 1])

    @cached_property
    def whitening(self) -> np.ndarray:
        """(N, 2, 2) matrices that turn an offset into standard deviations."""
        return np.linalg.inv(np.linalg.cholesky(self.covariance))

    @cached_property
    def precision(self) -> np.ndarray:
        return np.linalg.inv(self.covariance)

    def mahalanobis(self, offsets: np.ndarray) -> np.ndarray:
        """(N,) the length of each match's offset (N, 2), in its standard deviations."""
        return np.sqrt(np.einsum("ni,nij,nj->n", offsets, self.precision, offsets))


def as_points(points: ArrayLike) -> np.ndarray:
    array = np.asarray(points, np.float64)
    if array.size and array.shape[-1:] != (2,):
        raise ValueError(f"Points must be (row, column) pairs, not an array of shape {array.shape}.")
    return array if array.size else array.reshape(0, 2)
