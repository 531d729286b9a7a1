"""Where each pixel of a tile lies in the source, for the price of mapping a few of them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from napari_craquelure.imaging.tiles import Box

PointMap = Callable[[np.ndarray], np.ndarray]
"""From (..., 2) points of the new grid to where they lie in the image. It may jump, and is NaN where there is a gap."""

_MARGIN = 2  # knots around a tile: one to interpolate from, and one to tell whether the map is smooth at that one
_INFINITY = 1e9  # px: as good as that, and safe to interpolate
_JUST_INSIDE = 0.001  # px, as `inRange` includes its upper limit
_FAR = 1000  # px beyond the source: nothing further off needs its true position


@dataclass(frozen=True, eq=False)
class TilePositions:
    """The map is interpolated between knots where it is smooth, and evaluated for every pixel where it is not.

    The knots lie on one lattice for all tiles, so that no tiling leaves a seam.
    """

    to_source: PointMap
    box: Box
    spacing: int  # of the knots, in pixels of the tile
    tolerance: float  # in source pixels: a second difference of the knots above this is a jump or a sharp bend
    extent: np.ndarray  # (2, 2): the source's top left and bottom right edges

    @cached_property
    def bounds(self) -> np.ndarray:
        """(2, 2): the least and the greatest position, as far as they are near the source. NaN if there is none."""
        points = self._knots.reshape(-1, 2) if self._exact is None else np.vstack([*self._knots, self._exact[1]])
        bounds = np.array([[reduce(axis) for axis in points.T] for reduce in (np.fmin.reduce, np.fmax.reduce)])
        return bounds.clip(self.extent[0] - _FAR, self.extent[1] + _FAR)

    @property
    def misses_source(self) -> bool:
        return not ((self.bounds[1] >= self.extent[0]) & (self.bounds[0] < self.extent[1])).all()

    def inside(self) -> np.ndarray | None:
        """Which pixels fall on the source; None if all do."""
        if self.misses_source:
            return np.zeros(self.box.shape, bool)
        if self._exact is None and (self.bounds[0] > self.extent[0]).all() and (self.bounds[1] < self.extent[1]).all():
            return None
        first, last = (self.extent - [[0], [_JUST_INSIDE]])[:, ::-1].tolist()
        return cv2.inRange(self.dense(np.zeros(2)), tuple(first), tuple(last)) > 0

    def dense(self, origin: np.ndarray, factor: int = 1) -> np.ndarray:
        """(H, W, 2) float32, as OpenCV's (x, y), counted from `origin` in a copy of the source binned by `factor`."""

        def local(points: np.ndarray) -> np.ndarray:
            known = np.where(np.isnan(points), self.extent[0] - _FAR, points).clip(-_INFINITY, _INFINITY)
            return ((known + 0.5) / factor - 0.5 - origin)[..., ::-1].astype(np.float32)

        positions = self._between_knots(local(self._knots))
        if self._exact is not None:
            positions[self._exact[0]] = local(self._exact[1])
        return positions

    @cached_property
    def _knots(self) -> np.ndarray:
        first = self.box.origin // self.spacing - _MARGIN
        last = (self.box.origin + self.box.shape - 1) // self.spacing + _MARGIN
        cells = np.moveaxis(np.indices(last - first + 1), 0, -1) + first
        return self.to_source((cells + 0.5) * self.spacing - 0.5)

    @cached_property
    def _exact(self) -> tuple[np.ndarray, np.ndarray] | None:
        """Which pixels lie where the map is not smooth, and their (N, 2) positions."""
        smooth = np.ones(self._knots.shape, bool)
        smooth[1:-1] &= np.abs(np.diff(self._knots, 2, axis=0)) <= self.tolerance
        smooth[:, 1:-1] &= np.abs(np.diff(self._knots, 2, axis=1)) <= self.tolerance
        if smooth.all():
            return None
        rough = self._between_knots(np.asarray(~smooth.all(axis=2), np.float32)) > 0
        if not rough.any():
            return None
        return rough, self.to_source(np.argwhere(rough) + self.box.origin.astype(float))

    def _between_knots(self, values: np.ndarray) -> np.ndarray:
        dense = cv2.resize(values, None, fx=self.spacing, fy=self.spacing)
        top, left = self.box.origin % self.spacing + _MARGIN * self.spacing
        return dense[top : top + self.box.shape[0], left : left + self.box.shape[1]]
