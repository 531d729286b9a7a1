"""The absorbance of one member of a cradle."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from napari_craquelure.analysis.edges import Edge, Segment, profiles, segments, tone_pairs
from napari_craquelure.analysis.filters import TINY, blur, sample_affine
from napari_craquelure.imaging.tiles import Box

_ONE_SIDED = 0.15  # of a member's step: how far one edge may depart from both the other and the usual
_WINDOW = 2.0  # member widths, along which a step is measured


@dataclass(frozen=True)
class Bar:
    """It rises across each edge as measured there, and changes evenly between them."""

    edges: list[Edge]
    tables: list[np.ndarray]  # each edge's profiles

    @classmethod
    def measure(cls, pair: list[Edge], strips: list[np.ndarray], all_edges: list[Edge]) -> Self | None:
        """From the absorbance along its two edges. None if neither is on the picture."""
        width = abs((pair[1].start - pair[0].start) @ pair[0].inward)
        parts = [segments(edge, all_edges) for edge in pair]
        sides = list(zip(strips, parts, strict=True))
        usual = {}
        for is_crossed in (False, True):
            steps = np.concatenate([np.diff(tone_pairs(*side, is_crossed)) for side in sides])
            if steps.size:
                usual[is_crossed] = float(np.median(steps))
        tables = [profiles(*side, _WINDOW * width, usual) for side in sides]
        seen = [table for table in tables if table is not None]
        if not seen:
            return None
        if len(seen) == 2:
            return cls(pair, [_corroborated(*one, usual) for one in zip(pair, seen, seen[::-1], parts, strict=True)])
        # An edge that is off the picture is given the other's step.
        steps = seen[0][:, -1:]
        return cls(
            pair,
            [
                np.tile(steps, edge.shape[1]) if table is None else table
                for edge, table in zip(pair, tables, strict=True)
            ],
        )

    def add_to(self, values: np.ndarray, step: np.ndarray, first: np.ndarray) -> None:
        """Pixel p of `values` lies at `first + step * p` in the copy that was measured."""
        outline = [edge.corner + along * edge.along for edge in self.edges for along in (0, edge.length)]
        box = Box.around((np.array(outline) - first) / step).grown(1).within(Box.of(values.shape))
        if not box.area:
            return
        origin = first + step * box.origin
        rows, columns = np.indices(box.shape, np.float32, sparse=True)
        rises = []
        heights = []
        depths = []
        for edge, table in zip(self.edges, self.tables, strict=True):
            to_table = np.linalg.inv(edge.axes)
            axes = to_table * step
            footprint = float(step.mean()) * edge.fineness  # a coarse level's pixel is the mean of this many samples
            softened = blur(table, np.sqrt(max(0, round(footprint) ** 2 - 1) / 12), axis=1)
            softened[:, [0, -1]] = table[:, [0, -1]]
            bounded = np.pad(softened, ((1, 1), (0, 0)))  # nothing beyond its ends
            start = to_table @ (origin - edge.corner) + np.array([1, 0])
            rises.append(sample_affine(bounded, axes, start, box.shape))
            heights.append(sample_affine(bounded[:, -1:], axes, start, box.shape, cv2.INTER_LINEAR))
            down, across, offset = np.array([*axes[1], start[1] - (table.shape[1] - 1)], np.float32)
            depths.append(np.maximum(down * rows + across * columns + offset, 0))
        share = depths[0] / (depths[0] + depths[1] + TINY)
        values[box.slices] += rises[0] + rises[1] - share * heights[0] - (1 - share) * heights[1]


def _corroborated(
    edge: Edge, table: np.ndarray, opposite: np.ndarray, parts: list[Segment], usual: dict[bool, float]
) -> np.ndarray:
    """Thicker or thinner wood shows at both edges. A step that departs at one alone is a painted contour's."""
    ends = [(row, usual.get(part.is_crossed, 0)) for part in parts for row in (part.rows.start, part.rows.stop - 1)]
    expected = np.interp(np.arange(len(table)), *np.transpose(ends))
    other = np.interp(np.linspace(0, 1, len(table)), np.linspace(0, 1, len(opposite)), opposite[:, -1])
    leeway = _ONE_SIDED * max(map(abs, usual.values()))
    steps = table[:, -1].clip(np.minimum(expected, other) - leeway, np.maximum(expected, other) + leeway)
    places = np.linspace(-edge.half_width, edge.half_width, table.shape[1])
    rise = (0.5 + places / np.clip(edge.blur, 1, edge.half_width)).clip(0, 1)
    return np.asarray(table + np.outer(steps - table[:, -1], rise), np.float32)
