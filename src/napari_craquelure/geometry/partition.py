"""Straight joins that cut the moving image into convex pieces: a binary space partition.

Before any join there is only piece 0. Join i cuts an earlier piece in two, and its far side becomes piece i + 1.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from napari_craquelure.imaging.tiles import Box


@dataclass(frozen=True, eq=False)
class Join:
    line: np.ndarray  # (3,) a unit normal and an offset: its product with (row, column, 1) is positive on the far side
    piece: int  # the one that it cuts
    slack: float = 0  # how far from the line the true join may lie, in moving pixels

    def distances(self, points: np.ndarray) -> np.ndarray:
        return np.asarray(points @ self.line[:2] + self.line[2])


def line_through(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    down, across = (end - start) / np.linalg.norm(end - start)
    normal = np.array([-across, down])
    return np.append(normal, -normal @ start)


def piece_of(joins: Sequence[Join], points: np.ndarray) -> np.ndarray:
    """The number of the piece in which each moving point lies."""
    pieces = np.zeros(points.shape[:-1], int)
    for index, join in enumerate(joins):
        pieces[(pieces == join.piece) & (join.distances(points) > 0)] = index + 1
    return pieces


def walls(joins: Sequence[Join]) -> list[list[Join]]:
    """The joins that bound each piece, turned so that the piece lies on their far side."""
    bounds: list[list[Join]] = [[]]
    for join in joins:
        bounds.append([*bounds[join.piece], join])
        bounds[join.piece].append(Join(-join.line, join.piece, join.slack))
    return bounds


def cut_along(joins: tuple[Join, ...], start: np.ndarray, end: np.ndarray, slack: float) -> tuple[Join, ...]:
    """With each piece that this segment runs through cut right across. Its very ends may overshoot into others."""
    crossed = piece_of(joins, start + np.linspace(0.1, 0.9, 33)[:, None] * (end - start))
    return *joins, *(Join(line_through(start, end), int(piece), slack) for piece in np.unique(crossed))


def clearance(joins: Sequence[Join], points: np.ndarray) -> np.ndarray:
    """How far each moving point is from any place where a join of its piece may lie, given its slack."""
    pieces = piece_of(joins, points)
    room = np.full(len(points), np.inf)
    for piece, bounds in enumerate(walls(joins)):
        for wall in bounds:
            room = np.where(pieces == piece, np.minimum(room, wall.distances(points) - wall.slack), room)
    return room


def segment(joins: Sequence[Join], index: int, box: Box) -> np.ndarray | None:
    """The (2, 2) ends of a join, where it meets earlier ones or the box. None if it passes them by."""
    join = joins[index]
    foot = box.centre - join.distances(box.centre) * join.line[:2]
    along = np.array([join.line[1], -join.line[0]])
    edges = [line_through(start, end) for start, end in zip(box.corners, np.roll(box.corners, 1, axis=0), strict=True)]
    limits = np.array(edges + [wall.line for wall in walls(joins[:index])[join.piece]])
    # Each limit asks that room + rate * t >= 0 at the point foot + t * along.
    room = limits[:, :2] @ foot + limits[:, 2]
    rate = limits[:, :2] @ along
    rate[np.abs(rate) < 1e-12] = 1e-12
    first = (-room / rate)[rate > 0].max()
    last = (-room / rate)[rate < 0].min()
    return foot + np.outer([first, last], along) if first < last else None


def without(joins: Sequence[Join], index: int) -> tuple[Join, ...] | None:
    """The same partition with two pieces merged again. None if a later join cuts either of them."""
    later = joins[index + 1 :]
    if any(join.piece in (joins[index].piece, index + 1) for join in later):
        return None
    return *joins[:index], *(Join(join.line, join.piece - (join.piece > index), join.slack) for join in later)
