"""The error bound as a value: a small map over the reference, with the cause of each part of it."""

from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property

import numpy as np
import scipy  # which imports `ndimage` on first use: applying a saved registration never needs it

from napari_craquelure.imaging.tiles import Box

_CELLS = 96  # along the longer side
_GROWTH_OUTSIDE = 0.05  # px for each px beyond the map


class Cause(IntEnum):
    """What most of the bound at a place is due to. These numbers are stored."""

    OFF_THE_PAINTING = 0
    UNVERIFIED = 1  # there is little to compare nearby
    UNEVEN = 2  # the matches there don't follow any smooth map closely
    CONTRADICTED = 3  # paint matches, but somewhere else
    SILENT = 4  # both images show clear detail, and it doesn't match
    MODEL = 5  # the model that was asked for can't follow
    LOOP = 6  # the way by another image ends elsewhere


@dataclass(frozen=True, eq=False)
class BoundMap:
    """Cell (i, j) lies at `origin + spacing * (i, j)` in the reference."""

    origin: np.ndarray
    spacing: float
    radii: np.ndarray  # in reference pixels
    causes: np.ndarray

    @classmethod
    def over(cls, box: Box) -> BoundMap:
        """With no error anywhere, yet."""
        spacing = max(1, *box.shape) / _CELLS
        points = box.lattice(spacing)
        return cls(points[0, 0], spacing, np.zeros(points.shape[:2]), np.full(points.shape[:2], Cause.UNVERIFIED))

    @cached_property
    def points(self) -> np.ndarray:
        """(rows * columns, 2), in the order of `radii.ravel()`."""
        return np.asarray(self.origin + self.spacing * np.indices(self.radii.shape).reshape(2, -1).T)

    @property
    def painting(self) -> np.ndarray:
        return np.asarray(self.causes != Cause.OFF_THE_PAINTING)

    def __call__(self, points: np.ndarray) -> np.ndarray:
        cells = (points.reshape(-1, 2) - self.origin) / self.spacing
        beyond = np.linalg.norm(cells - cells.clip(-0.5, np.subtract(self.radii.shape, 0.5)), axis=1) * self.spacing
        radii = scipy.ndimage.map_coordinates(self.radii, cells.T, order=1, mode="nearest") + _GROWTH_OUTSIDE * beyond
        return np.asarray(radii.reshape(points.shape[:-1]))

    def is_painting(self, points: np.ndarray) -> np.ndarray:
        cells = np.moveaxis((points - self.origin) / self.spacing, -1, 0)
        return np.asarray(scipy.ndimage.map_coordinates(self.painting, cells, order=0, mode="nearest"))

    def widened(self, radii: np.ndarray, cause: Cause) -> BoundMap:
        """With another, independent error at each of `points`."""
        radii = radii.reshape(self.radii.shape)
        causes = np.where(self.painting & (radii > self.radii), cause, self.causes)
        return replace(self, radii=np.hypot(self.radii, radii), causes=causes)

    def with_radii(self, radii: np.ndarray) -> BoundMap:
        return replace(self, radii=radii.reshape(self.radii.shape))

    def on(self, is_painting: np.ndarray) -> BoundMap:
        return replace(self, causes=np.where(is_painting.reshape(self.causes.shape), self.causes, 0))

    def box_around(self, cells: np.ndarray) -> Box:
        """The part of the reference that holds the cells that are set."""
        return Box.around(self.points[cells.ravel()]).grown(int(self.spacing / 2))
