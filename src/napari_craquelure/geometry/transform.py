"""Transforms as values. Points are (row, column), and matrices act on (row, column, 1)."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from napari_craquelure.geometry.matches import Matches, as_points
from napari_craquelure.geometry.spline import Spline
from napari_craquelure.imaging.tiles import Box


def affine(linear: ArrayLike, offset: ArrayLike = (0, 0)) -> np.ndarray:
    return np.vstack([np.column_stack([np.asarray(linear), np.asarray(offset)]), [0.0, 0.0, 1.0]])


def scaling(factor: float) -> np.ndarray:
    """From an image whose pixels are `factor` times as large, and which has the same outer corner, to this one."""
    return stretching((1, 1), (factor, factor))


def stretching(size: tuple[float, ...], new_size: tuple[float, ...]) -> np.ndarray:
    """From an image to a copy of another size."""
    steps = np.divide(new_size, size)
    return affine(np.diag(steps), (steps - 1) / 2)


def rotation(degrees: float) -> np.ndarray:
    """(2, 2), anticlockwise on the screen."""
    cosine, sine = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return np.array([[cosine, -sine], [sine, cosine]])


def project(matrix: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Apply a homography. Points beyond its horizon go far away, rather than coming back from the other side."""
    mapped = matrix[:, :2] @ points.reshape(-1, 2).T + matrix[:, 2:]
    return np.asarray(mapped[:2] / np.maximum(mapped[2], 1e-9)).T.reshape(points.shape)


@dataclass(frozen=True, eq=False)
class Transform:
    """The spline shifts a reference point a little, and the matrix then takes it to the moving image."""

    matrix: np.ndarray
    spline: Spline | None = None

    def reference_to_moving(self, points: ArrayLike) -> np.ndarray:
        points = as_points(points)
        return project(self.matrix, points + self.spline(points) if self.spline else points)

    def moving_to_reference(self, points: ArrayLike) -> np.ndarray:
        shifted = project(np.linalg.inv(self.matrix), as_points(points))
        return self.spline.undo(shifted) if self.spline else shifted

    def axes(self, points: np.ndarray, span: float = 1.0) -> np.ndarray:
        """(..., 2, 2): the step in the moving image for a step in the reference, averaged over `span` pixels."""
        steps = span / 2 * np.eye(2)
        ahead, behind = (self.reference_to_moving(points[..., None, :] + sign * steps) for sign in (1, -1))
        return np.asarray(np.swapaxes(ahead - behind, -1, -2) / span)

    def scale(self, box: Box) -> float:
        """Moving pixels for each reference pixel, in the middle of a box of the reference."""
        return float(np.sqrt(abs(np.linalg.det(Transform(self.matrix).axes(box.centre)))))

    def overlap(self, reference: Box, moving: Box) -> Box:
        """The box of the reference that holds all that both images show."""
        return Box.around(self.moving_to_reference(moving.corners).clip(-1e9, 1e9)).within(reference)

    def coarser_pixel(self, reference: Box, moving: Box) -> float:
        """A pixel of the coarser image, in reference pixels."""
        return max(1.0, 1 / self.scale(self.overlap(reference, moving)))

    def misses(self, matches: Matches) -> np.ndarray:
        """(N,) how far each match is from where this transform puts it, in reference pixels."""
        return np.asarray(np.linalg.norm(self.moving_to_reference(matches.moving) - matches.reference, axis=1))

    def snapped(self, box: Box) -> "Transform":
        """A shift by whole pixels, perhaps flipped or turned, if this is no more than that. It changes no value."""
        points = box.lattice(max(1, *box.shape) / 8).reshape(-1, 2)
        moved, linear = self.reference_to_moving(points), np.rint(self.axes(box.centre))
        whole = Transform(affine(linear, np.rint(np.median(moved - points @ linear.T, axis=0))))
        gaps = np.linalg.norm(whole.reference_to_moving(points) - moved, axis=1)
        return whole if abs(np.linalg.det(linear)) == 1 and gaps.mean() < 0.03 and gaps.max() < 0.1 else self
