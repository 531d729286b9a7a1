"""A smooth field of small shifts: a cubic B-spline on a square grid."""

from dataclasses import dataclass, replace

import numpy as np

from napari_craquelure.imaging.tiles import Box

STEEPEST = 0.4  # A shift whose slope stays below 1 can't fold the image, and can be undone by iteration.
_BASIS = np.array([[1, 4, 1, 0], [-3, 0, 3, 0], [3, -6, 3, 0], [-1, 3, -3, 1]]) / 6


@dataclass(frozen=True, eq=False)
class Spline:
    """Beyond its grid, the shift stays as it is at the edge."""

    origin: np.ndarray  # the corner of the first cell
    spacing: float
    coefficients: np.ndarray  # (cells down + 3, cells across + 3, 2)

    @classmethod
    def flat(cls, box: Box, cells: int) -> Spline:
        """No shift, on a grid with this many cells along the longer side of the box."""
        spacing = max(box.shape) / cells
        counts = np.ceil(np.divide(box.shape, spacing) - 1e-9).astype(int)
        return cls(box.centre - counts * spacing / 2, spacing, np.zeros((*(counts + 3), 2)))

    @property
    def knots(self) -> np.ndarray:
        """(N, 2) where each coefficient has its greatest effect."""
        return np.asarray(self.origin + self.spacing * (np.indices(self.coefficients.shape[:2]).reshape(2, -1).T - 1))

    def support(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For (N, 2) points, the flat indices of the 16 coefficients that act on each, and their weights."""
        rows, columns = self.coefficients.shape[:2]
        position = np.nan_to_num((points - self.origin) / self.spacing).clip(0, [rows - 3 - 1e-9, columns - 3 - 1e-9])
        cell = position.astype(int)
        down, across = (_weights(fraction) for fraction in (position - cell).T)
        indices = (cell @ [columns, 1])[:, None] + (np.arange(4)[:, None] * columns + np.arange(4)).ravel()
        return indices, (down[:, :, None] * across[:, None, :]).reshape(-1, 16)

    def __call__(self, points: np.ndarray) -> np.ndarray:
        indices, weights = self.support(points.reshape(-1, 2))
        return np.asarray(weights[:, None] @ self.coefficients.reshape(-1, 2).take(indices, axis=0)).reshape(
            points.shape
        )

    def undo(self, shifted: np.ndarray) -> np.ndarray:
        """The points that are shifted onto these."""
        points = shifted
        for _ in range(50):
            previous = points
            points = shifted - self(points)
            if not (np.abs(points - previous) > 1e-5).any():
                break
        return points

    @property
    def slope(self) -> float:
        """An upper bound on how fast the shift changes, in pixels per pixel."""
        steepest = [np.linalg.norm(np.diff(self.coefficients, axis=axis), axis=-1).max() for axis in range(2)]
        return float(np.hypot(*steepest) / self.spacing)

    def with_coefficients(self, flat: np.ndarray) -> Spline:
        return replace(self, coefficients=flat.reshape(self.coefficients.shape))


def _weights(fraction: np.ndarray) -> np.ndarray:
    square = fraction * fraction
    return np.asarray(np.array([np.ones_like(fraction), fraction, square, square * fraction]).T @ _BASIS)
