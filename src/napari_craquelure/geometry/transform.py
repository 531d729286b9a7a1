"""Transforms as values. Points are (row, column), and matrices act on (row, column, 1)."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from napari_craquelure.geometry.matches import Matches, as_points
from napari_craquelure.geometry.partition import Join, piece_of, walls
from napari_craquelure.geometry.scan_lines import ScanLines
from napari_craquelure.geometry.spline import Spline
from napari_craquelure.imaging.tiles import Box

_NARROWEST_GAP = 1.0  # px: a narrower one would only leave stray pixels blank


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
class SmoothMap:
    """The spline shifts a reference point a little, and the matrix then takes it to the moving image."""

    matrix: np.ndarray
    spline: Spline | None = None

    def forward(self, points: np.ndarray) -> np.ndarray:
        return project(self.matrix, points + self.spline(points) if self.spline else points)

    def backward(self, points: np.ndarray) -> np.ndarray:
        shifted = project(np.linalg.inv(self.matrix), points)
        return self.spline.undo(shifted) if self.spline else shifted


@dataclass(frozen=True, eq=False)
class Transform:
    """A reference point is shifted by each correction, mapped by its piece, and shifted as its scan line was.

    `matrix` and `spline` are the smooth map of piece 0, which without joins is the whole image.
    """

    matrix: np.ndarray
    spline: Spline | None = None
    joins: tuple[Join, ...] = ()
    far_pieces: tuple[SmoothMap, ...] = ()  # one for each join
    scan_lines: ScanLines | None = None
    corrections: tuple[Spline, ...] = ()  # from pins, and from other images

    @property
    def pieces(self) -> tuple[SmoothMap, ...]:
        return SmoothMap(self.matrix, self.spline), *self.far_pieces

    def reference_to_moving(self, points: ArrayLike) -> np.ndarray:
        """A point in the gap between two pieces goes with the nearer one."""
        return self._placed(as_points(points))[0]

    def seen_at(self, points: ArrayLike) -> np.ndarray:
        """Where the moving image shows these reference points: NaN in the gap between two pieces."""
        places, depths = self._placed(as_points(points))
        return np.where(depths[..., None] < -_NARROWEST_GAP / 2, np.nan, places) if self.joins else places

    def moving_to_reference(self, points: ArrayLike) -> np.ndarray:
        even = self.scan_lines.to_even(as_points(points)) if self.scan_lines else as_points(points)
        places = np.empty_like(even)
        numbers = piece_of(self.joins, even)
        for number, piece in enumerate(self.pieces):
            places[numbers == number] = piece.backward(even[numbers == number])
        for correction in reversed(self.corrections):
            places = correction.undo(places)
        return places

    def axes(self, points: np.ndarray, span: float = 1.0) -> np.ndarray:
        """(..., 2, 2): the step in the moving image for a step in a point's own piece, averaged over `span` pixels."""
        return np.asarray(self._of_best_piece(self._by_piece(points)[1], self._axes_by_piece(points, span)))

    def jump_near(self, points: np.ndarray) -> np.ndarray:
        """How far off a reference point is if it belongs to another piece, where it may. In moving pixels."""
        places, depths = self._by_piece(points)
        jumps = np.linalg.norm(places - self._of_best_piece(depths, places), axis=-1)
        possible = self._by_piece(points, with_slack=True)[1] > 0
        return np.asarray((jumps * possible).max(axis=0))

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

    def distances_from(self, other: Transform, points: np.ndarray) -> np.ndarray:
        """How far this transform puts the paint that the other one puts at these reference points."""
        return np.asarray(np.linalg.norm(self.moving_to_reference(other.reference_to_moving(points)) - points, axis=-1))

    def snapped(self, box: Box) -> Transform:
        """A shift by whole pixels, perhaps flipped or turned, if this is no more than that. It changes no value."""
        points = box.lattice(max(1, *box.shape) / 8).reshape(-1, 2)
        moved = self.reference_to_moving(points)
        linear = np.rint(self.axes(box.centre))
        whole = Transform(affine(linear, np.rint(np.median(moved - points @ linear.T, axis=0))))
        gaps = np.linalg.norm(whole.reference_to_moving(points) - moved, axis=1)
        return whole if abs(np.linalg.det(linear)) == 1 and gaps.mean() < 0.03 and gaps.max() < 0.1 else self

    def _placed(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where two pieces both show a point, it is taken from the one in which it lies deeper, and so only once."""
        places, depths = self._by_piece(points)
        best = self._of_best_piece(depths, places)
        return self.scan_lines.to_scan(best) if self.scan_lines else best, depths.max(axis=0)

    def _by_piece(self, points: np.ndarray, with_slack: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """Where each piece's map takes the points (pieces, ..., 2), and how deep inside that piece this is."""
        for correction in self.corrections:
            points = points + correction(points)
        places = np.array([piece.forward(points) for piece in self.pieces])
        depths = np.full(places.shape[:-1], np.inf)
        for number, bounds in enumerate(walls(self.joins)):
            for wall in bounds:
                depths[number] = np.minimum(depths[number], wall.distances(places[number]) + with_slack * wall.slack)
        return places, depths

    def _axes_by_piece(self, points: np.ndarray, span: float) -> np.ndarray:
        steps = span / 2 * np.eye(2)
        ahead, behind = (self._by_piece(points[..., None, :] + sign * steps)[0] for sign in (1, -1))
        return np.asarray(np.swapaxes(ahead - behind, -1, -2) / span)

    @staticmethod
    def _of_best_piece(depths: np.ndarray, values: np.ndarray) -> np.ndarray:
        if len(values) == 1:
            return np.asarray(values[0])
        return np.asarray(values[depths.argmax(axis=0), *np.indices(depths.shape[1:], sparse=True)])
