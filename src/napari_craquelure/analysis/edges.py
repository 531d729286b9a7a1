"""The long edges of a cradle's members: exactly where they run, and what each does to the tones across it."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
from scipy import ndimage, stats

from napari_craquelure.analysis.filters import TINY, sample_affine

_SEARCH = 0.28  # of a member's width, to either side of where its edge was said to be
_PIECES = 16  # in which an edge is located
_LEAST_SEEN = 0.3  # of a segment, for it to be measured
_SHOULDER = 0.04  # of a member's width beyond an edge's blur, for the dark line of a gap or the light one of glue
_PARALLEL = 0.9  # the cosine above which two edges don't cross
_STEP_SPREAD = 0.08  # of a member's step: how much it may be expected to vary along the member
_EDGE_SPREAD = 0.25  # the same for the steepness of its edge
_PLATEAU = 2  # px at each end of a profile, that stand for the tones on either side


@dataclass(frozen=True)
class Edge:
    """A straight line in a grey copy of the image. A place near it is so far `along` and so far `inward`."""

    start: np.ndarray
    along: np.ndarray  # a unit vector
    inward: np.ndarray  # a unit vector, towards the member's middle
    length: int
    half_width: int  # px: all that the edge does lies this near
    blur: float = 0  # px: the width of its rise
    fineness: int = 1  # samples to a pixel, across it

    @classmethod
    def between(cls, start: np.ndarray, end: np.ndarray, inside: np.ndarray, member_width: float) -> Self:
        length = float(np.linalg.norm(end - start))
        along = (end - start) / length
        normal = np.array([-along[1], along[0]])
        inward = normal if normal @ (inside - start) > 0 else -normal
        return cls(start, along, inward, round(length) + 1, max(2 * _PLATEAU, round(_SEARCH * member_width)))

    @property
    def axes(self) -> np.ndarray:
        """Of its strip."""
        return np.column_stack([self.along, self.inward / self.fineness])

    @property
    def corner(self) -> np.ndarray:
        return self.start - self.half_width * self.inward

    @property
    def shape(self) -> tuple[int, int]:
        return self.length, 2 * self.half_width * self.fineness + 1

    def strip(self, grey: np.ndarray) -> np.ndarray:
        """A row for each pixel along it, from outside the member to inside. `grey` has a border of NaN."""
        return sample_affine(grey, self.axes, self.corner, self.shape)

    def crossing(self, other: Edge) -> float | None:
        """How far along the other edge crosses this one, if it does."""
        if abs(self.along @ other.along) > _PARALLEL:
            return None
        here, there = np.linalg.solve(np.column_stack([self.along, -other.along]), other.start - self.start)
        return float(here) if 0 < here < self.length and 0 <= there <= other.length else None

    def snapped(self, grey: np.ndarray) -> Self:
        """Moved to where the step really is, by Siegel's repeated medians, and no wider than its blur."""
        rows = []
        places = []
        blurs = []
        steps = []
        strip = self.strip(grey)
        is_cut_off = _share_seen(strip) < _share_seen(strip[:, [self.half_width]]) / 2  # by the side of the picture
        if is_cut_off and self.half_width > 2 * _PLATEAU:
            return replace(self, half_width=round(0.7 * self.half_width)).snapped(grey)
        for piece in np.array_split(np.arange(self.length), min(_PIECES, self.length)):
            profile = _profile(strip[piece])
            if profile is None or profile[-1] <= 0:
                continue
            slope = ndimage.gaussian_filter1d(profile, max(0.7, self.half_width / 16), order=1, mode="nearest")
            regions, _ = ndimage.label(slope >= slope.max() / 2)
            steepest = np.flatnonzero(regions == regions[np.argmax(slope)])
            rows.append(piece.mean())
            places.append(np.average(steepest, weights=slope[steepest] - slope.max() / 2 + TINY) - self.half_width)
            blurs.append(len(steepest))
            steps.append(profile[-1])
        clear = np.array(steps) >= np.median(steps or [0]) / 2
        if clear.sum() < 3:
            return self
        rows, places, blurs = (np.array(values)[clear] for values in (rows, places, blurs))
        tilt, offset = stats.siegelslopes(places, rows)
        wander = np.percentile(np.abs(places - offset - tilt * rows), 60)
        blur = float(np.percentile(blurs, 75))
        half_width = round(0.75 * blur + wander + self.half_width * _SHOULDER / _SEARCH) + _PLATEAU
        start = self.start + offset * self.inward
        end = start + (self.length - 1) * (self.along + tilt * self.inward)
        moved = self.between(start, end, start + self.inward, 0)
        return replace(moved, half_width=min(half_width, self.half_width), blur=blur)


def _share_seen(strip: np.ndarray) -> float:
    return float(np.isfinite(strip).all(axis=1).mean())


def plateaus(strip: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The tones just outside and just inside the member, all along an edge."""
    return strip[:, :_PLATEAU].mean(axis=1), strip[:, -_PLATEAU:].mean(axis=1)


class Segment(NamedTuple):
    """A part of an edge that lies between the edges that cross it, and clear of their blur."""

    rows: slice
    is_crossed: bool  # by another member


def segments(edge: Edge, others: list[Edge]) -> list[Segment]:
    crossings = sorted(
        (place, other.blur / 3, bool(other.inward @ edge.along > 0))
        for other in others
        if (place := edge.crossing(other)) is not None
    )
    starts_crossed = bool(crossings) and not crossings[0][2]
    ends = [(0.0, 0.0, starts_crossed), *crossings, (float(edge.length), 0.0, False)]
    found = [
        Segment(slice(round(start + after), round(stop - before)), enters)
        for (start, after, enters), (stop, before, _) in pairwise(ends)
    ]
    return [segment for segment in found if segment.rows.stop > segment.rows.start]


def tone_pairs(strip: np.ndarray, parts: list[Segment], is_crossed: bool) -> np.ndarray:
    """(N, 2): the tones outside and inside, wherever both are seen in the segments of one kind."""
    pairs = np.column_stack(plateaus(_rows_of(strip, parts, is_crossed)))
    return pairs[np.isfinite(pairs).all(axis=1)]


def profiles(strip: np.ndarray, parts: list[Segment], window: float, usual: dict[bool, float]) -> np.ndarray | None:
    """The strip less the painting: 0 outside the member, and its step inside. None if the edge is nowhere seen.

    It is a running median along the edge, which starts afresh in each segment. Where busy paint makes a step
    uncertain, it is drawn towards the member's `usual` step in crossed and in free segments.
    """
    tolerance = _STEP_SPREAD * max(map(abs, usual.values()), default=0)
    rise = np.linspace(-0.5, 1.5, strip.shape[1]).clip(0, 1)
    typical = {}
    for is_crossed, step in usual.items():
        if (profile := _profile(_rows_of(strip, parts, is_crossed), least_seen=0)) is not None:
            typical[is_crossed] = profile + (step - profile[-1]) * rise
    rows = []
    found = []
    for span, is_crossed in parts:
        length = min(max(1, round(window)), span.stop - span.start)
        count = 1 + int(np.ceil(3 * (span.stop - span.start - length) / length))
        knots = []
        for start in np.linspace(span.start, span.stop - length, count).astype(int):
            piece = strip[start : start + length]
            if (profile := _profile(piece)) is not None:
                estimate = _wiener_estimate(profile, typical[is_crossed], _step_variance(piece), tolerance)
                knots.append((start + length / 2, estimate))
        if knots:
            rows += [span.start, *(row for row, _ in knots), span.stop - 1]
            found += [knots[0][1], *(profile for _, profile in knots), knots[-1][1]]
    if not rows:
        return None
    columns = [np.interp(np.arange(len(strip)), rows, column) for column in np.array(found).T]
    return np.column_stack(columns).astype(np.float32)


def _wiener_estimate(profile: np.ndarray, typical: np.ndarray, variance: float, tolerance: float) -> np.ndarray:
    """A Wiener estimate of each pixel's rise. Where the edge itself is steep, a departure is put down to the wood."""
    count = len(profile) - 1
    steepness = ndimage.maximum_filter1d(np.abs(np.diff(typical)), 3)
    expected = tolerance**2 / count + (_EDGE_SPREAD * steepness) ** 2
    wiener_gain = expected / (expected + variance / count + TINY)
    return typical + np.cumsum([0, *(wiener_gain * np.diff(profile - typical))])


def _rows_of(strip: np.ndarray, parts: list[Segment], is_crossed: bool) -> np.ndarray:
    return np.concatenate([strip[:0], *(strip[part.rows] for part in parts if part.is_crossed == is_crossed)])


def _step_variance(piece: np.ndarray) -> float:
    """Paint varies as much across an edge as it does along it, over the same distance."""
    lag = min(piece.shape[1], len(piece) // 2 + 1)
    sides = np.column_stack(plateaus(piece))
    differences = sides[lag:] - sides[:-lag]
    differences = differences[np.isfinite(differences)]
    return float(np.mean(differences**2)) / max(1, len(piece) / lag / 2) if differences.size else 1.0


def _profile(piece: np.ndarray, least_seen: float = _LEAST_SEEN) -> np.ndarray | None:
    seen = piece[np.isfinite(piece).all(axis=1)]
    if len(seen) < max(1, least_seen * len(piece)):
        return None
    profile = np.median(seen - seen.mean(axis=1, keepdims=True), axis=0)
    profile[:_PLATEAU] = profile[:_PLATEAU].mean()
    profile[-_PLATEAU:] = profile[-_PLATEAU:].mean()
    return profile - profile[0]
