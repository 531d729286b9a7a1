"""Rectangles of pixels."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np


class Box(NamedTuple):
    """As in a slice, `bottom` and `right` lie just outside."""

    top: int
    left: int
    bottom: int
    right: int

    @classmethod
    def of(cls, shape: tuple[int, ...]) -> Box:
        return cls(0, 0, shape[0], shape[1])

    @classmethod
    def around(cls, points: np.ndarray) -> Box:
        """The pixels that hold the (N, 2) points."""
        return cls(*np.rint([*points.min(axis=0), *points.max(axis=0) + 1]).astype(int).tolist())

    @property
    def shape(self) -> tuple[int, int]:
        return max(0, self.bottom - self.top), max(0, self.right - self.left)

    @property
    def area(self) -> int:
        return self.shape[0] * self.shape[1]

    @property
    def origin(self) -> np.ndarray:
        return np.array([self.top, self.left])

    @property
    def centre(self) -> np.ndarray:
        return self.origin + np.subtract(self.shape, 1) / 2

    @property
    def corners(self) -> np.ndarray:
        """The outer corners (4, 2), clockwise from the top left."""
        return np.array([[0, 0], [0, 1], [1, 1], [1, 0]]) * self.shape + self.origin - 0.5

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.bottom), slice(self.left, self.right)

    def grown(self, margin: int) -> Box:
        return Box(self.top - margin, self.left - margin, self.bottom + margin, self.right + margin)

    def scaled(self, factor: int) -> Box:
        return Box(self.top * factor, self.left * factor, self.bottom * factor, self.right * factor)

    def within(self, other: Box) -> Box:
        """The part that lies inside `other`, which may be empty."""
        top = max(self.top, other.top)
        left = max(self.left, other.left)
        return Box(top, left, max(top, min(self.bottom, other.bottom)), max(left, min(self.right, other.right)))

    def relative_to(self, other: Box) -> Box:
        return Box(self.top - other.top, self.left - other.left, self.bottom - other.top, self.right - other.left)

    def contains(self, points: np.ndarray) -> np.ndarray:
        offsets = points - self.origin + 0.5
        return np.asarray(((offsets >= 0) & (offsets < self.shape)).all(axis=-1))

    def tiles(self, height: int, width: int | None = None) -> Iterator[Box]:
        """Row by row. They are square unless a width is given."""
        width = width or height
        for top, left in product(range(self.top, self.bottom, height), range(self.left, self.right, width)):
            yield Box(top, left, top + height, left + width).within(self)

    def lattice(self, spacing: float) -> np.ndarray:
        """Points (rows, columns, 2), `spacing` apart and centred in the box."""
        counts = np.maximum(np.rint(np.divide(self.shape, spacing)).astype(int), 1)
        return self.centre + spacing * (np.moveaxis(np.indices(tuple(counts)), 0, -1) - (counts - 1) / 2)
