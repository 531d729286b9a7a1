"""Take a panel's cradle, or a canvas's stretcher, out of an X-ray."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage, stats

from napari_craquelure.analysis.bars import Bar
from napari_craquelure.analysis.edges import Edge, segments, tone_pairs
from napari_craquelure.analysis.exposure import exposure_lift, fit_tone_curve
from napari_craquelure.analysis.filters import TINY, sample_affine
from napari_craquelure.analysis.members import find_members
from napari_craquelure.analysis.outputs import subtract_excess
from napari_craquelure.analysis.planes import Planes
from napari_craquelure.analysis.suppression import Suppressed, picture_of
from napari_craquelure.analysis.tone import ToneCurve
from napari_craquelure.errors import CraquelureError
from napari_craquelure.imaging.preview import fitted, rescaled
from napari_craquelure.imaging.pyramid import factor_that_fits, shrink
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.io.images import ImageLike
from napari_craquelure.progress import Progress, silent

MOST_MEMBERS = 200
_SEARCH_SIDE = 1000  # px
_STRIP_ROWS = 256  # that are read at once
_BLANK = 0.005  # of the tonal range, from black or white
_COLOURFUL = 0.015  # of the tonal range: the spread of the colours about their main axis
_SAMPLES_AN_EDGE = 200
_LEAST_CONTINUITY = 0.2  # the rank correlation of the tones on the two sides of an edge
_NONE_FOUND = "No cradle or stretcher was found."


def suppress_cradle(
    image: ImageLike, members: Sequence[ArrayLike] | None = None, *, progress: Progress = silent
) -> Suppressed:
    """An X-ray without the bars of its cradle or stretcher. What lay behind them gets its contrast back.

    Args:
        image: An X-ray, in which wood is light.
        members: The four corners (4, 2) of each bar, in order around it, as (row, column). They need only be roughly
            right. By default they are found; to correct them, pass an edited copy of the result's `.members`.
        progress: Told of the search and the measuring. The pixels are only drawn when they are used.

    Returns:
        A lazy Image in the same units, with `.summary`, `.removed` and `.members`. One with none comes back as it is.

    >>> clear = cq.analysis.suppress_cradle("xray.tif")
    >>> clear = cq.analysis.suppress_cradle("xray.tif", clear.members[1:])  # the first was a painted column
    """
    progress(0, "Reading the X-ray")
    planes = Planes(image)
    progress(0.2, "Looking for a cradle")
    outlines = _find(planes) if members is None else _checked(members, planes.box(0))
    if not outlines:
        return Suppressed.of(planes.original, _NONE_FOUND if members is None else "No member is marked.")
    progress(0.4, "Measuring the members")
    copy = _WorkingCopy(planes)
    sides = [_long_edges(copy.from_image(outline), copy.grey) for outline in outlines]
    edges = [edge for pair in sides for edge in pair]
    pairs = _free_tones(copy.grey, edges)
    if members is None and not _is_see_through(pairs):
        return Suppressed.of(planes.original, _NONE_FOUND)
    if not pairs:
        return Suppressed.of(planes.original, "No member has an edge on the picture.")
    curve = fit_tone_curve(pairs)
    lift = exposure_lift(pairs, curve)
    bars: list[Bar] = []
    for index, pair in enumerate(sides):
        progress(0.5 + 0.5 * index / len(sides), "Measuring the members")
        fine = [replace(edge, fineness=copy.factor) for edge in pair]
        if bar := Bar.measure(fine, [copy.fine_strip(edge, curve, bars) for edge in fine], edges):
            bars.append(bar)

    def excess(level: int, box: Box) -> np.ndarray:
        tones = planes.grey(level, box)
        lightening = curve.lightening(tones, copy.wood(bars, level, box) - np.float32(lift))
        # Blank black stays black, and nothing becomes blacker.
        return np.minimum(lightening, tones) * (tones / (4 * _BLANK)).clip(0, 1)

    progress(1, "Measuring the members")
    count = "1 member" if len(bars) == 1 else f"{len(bars)} members"
    summary = f"Suppressed {count} of a cradle or stretcher."
    strongest = 2 * float(np.percentile(np.abs(np.diff(np.concatenate(pairs))), 90)) + TINY
    removed = picture_of(planes, "cradle", excess, strongest)
    return Suppressed.of(subtract_excess(planes, excess, "cradle suppressed"), summary, removed, tuple(outlines))


class _WorkingCopy:
    """The image in memory, binned if it is large, and with a border of NaN. Edges and bars are in its pixels."""

    def __init__(self, planes: Planes):
        self._planes = planes
        self.factor = factor_that_fits(planes.sizes[0])
        self.grey = _measurable(planes.grey(0, planes.box(0, self.factor).grown(1), self.factor))

    def from_image(self, points: np.ndarray) -> np.ndarray:
        return (points + 0.5) / self.factor + 0.5

    def wood(self, bars: list[Bar], level: int, box: Box) -> np.ndarray:
        """The bars' absorbance in a box of one level of the image."""
        size = self._planes.sizes[level]
        full_size = self._planes.sizes[0]
        absorbance = np.zeros(box.shape, np.float32)
        for bar in bars:
            bar.add_to(
                absorbance,
                np.divide(full_size, size) / self.factor,
                self.from_image(rescaled(box.origin, size, full_size)),
            )
        return absorbance

    def fine_strip(self, edge: Edge, curve: ToneCurve, bars: list[Bar]) -> np.ndarray:
        """In absorbance, less the bars so far. From the image itself: a blurred profile leaves a double line."""
        axes = edge.axes * self.factor
        corner = (edge.corner - 0.5) * self.factor - 0.5
        pieces = []
        for top in range(0, edge.length, _STRIP_ROWS):
            piece = Box(top, 0, min(top + _STRIP_ROWS, edge.length), edge.shape[1])
            window = Box.around(corner + piece.corners @ axes.T).grown(2)
            rest = curve.to_absorbance(self._planes.grey(0, window)) - self.wood(bars, 0, window)
            pieces.append(sample_affine(rest, axes, corner + axes @ piece.origin - window.origin, piece.shape))
        return np.concatenate(pieces) + 0 * edge.strip(self.grey)


def _checked(members: Sequence[ArrayLike], whole: Box) -> list[np.ndarray]:
    if len(members) > MOST_MEMBERS:
        raise CraquelureError(f"A cradle can have up to {MOST_MEMBERS} members, not {len(members)}.")
    outlines = [np.array(member, float) for member in members]
    for number, outline in enumerate(outlines, 1):
        is_quadrilateral = outline.shape == (4, 2) and np.isfinite(outline).all()
        if not is_quadrilateral or not cv2.isContourConvex(outline.astype(np.float32)):
            raise CraquelureError(f"Member {number} is not a bar. Give its four corners, in order around it.")
        if not whole.grown(max(whole.shape)).contains(outline).all():
            raise CraquelureError(f"Member {number} reaches far outside the image.")
    return outlines


def _find(planes: Planes) -> list[np.ndarray]:
    if _is_in_colour(planes):
        return []
    level = max(0, planes.coarsest - 1)
    grey = planes.grey(level, planes.box(level))
    overview = shrink(grey, fitted(grey.shape, min(_SEARCH_SIDE, max(grey.shape))))
    return [rescaled(corners, overview.shape, planes.sizes[0]) for corners in find_members(_measurable(overview))]


def _is_in_colour(planes: Planes) -> bool:
    """An X-ray may be tinted, but has only one hue. A photograph's straight bands are its frame, or painted."""
    colours = planes.colours(planes.coarsest, planes.box(planes.coarsest))[::8, ::8]
    known = colours[np.isfinite(colours).all(axis=2)]
    if known.shape[1] == 1 or len(known) < 2:
        return False
    return bool(np.linalg.eigvalsh(np.cov(known.T))[1] > _COLOURFUL**2)


def _measurable(grey: np.ndarray) -> np.ndarray:
    """With NaN for blank areas, such as the black around a plate."""
    square = np.ones((5, 5), np.uint8)
    blank = cv2.morphologyEx(np.asarray(np.abs(grey - 0.5) > 0.5 - _BLANK, np.uint8), cv2.MORPH_OPEN, square)
    grey[cv2.dilate(blank, square) > 0] = np.nan
    return grey


def _long_edges(corners: np.ndarray, grey: np.ndarray) -> tuple[Edge, Edge]:
    lengths = np.linalg.norm(corners - np.roll(corners, -1, axis=0), axis=1)
    if lengths[1::2].sum() > lengths[::2].sum():
        corners = np.roll(corners, -1, axis=0)
    width = min(lengths[1::2].mean(), lengths[::2].mean())
    first, second = (
        Edge.between(start, end, corners.mean(axis=0), width).snapped(grey)
        for start, end in (corners[:2], corners[:1:-1])
    )
    return first, second


def _free_tones(grey: np.ndarray, edges: list[Edge]) -> list[np.ndarray]:
    """For each edge that is seen, a sample (N, 2) of the tones outside and inside it, where no other member crosses."""
    pairs = [
        tone_pairs(edge.strip(grey), segments(edge, edges), False)[:: edge.length // _SAMPLES_AN_EDGE + 1]
        for edge in edges
    ]
    return [seen for seen in pairs if len(seen)]


def _is_see_through(pairs: list[np.ndarray]) -> bool:
    """Whether the painting goes on behind the bands, as it does not behind a frame or a mount."""
    details = [seen - ndimage.gaussian_filter1d(seen, _SAMPLES_AN_EDGE / 8, axis=0) for seen in pairs]
    correlations = [stats.spearmanr(detail).statistic for detail in details if np.ptp(detail, axis=0).all()]
    return bool(correlations) and np.median(correlations) >= _LEAST_CONTINUITY
