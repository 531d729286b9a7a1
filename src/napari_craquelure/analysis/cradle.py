"""Take a panel's cradle, or a canvas's stretcher, out of an X-ray."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
from numpy.typing import ArrayLike
from scipy import optimize

from napari_craquelure.analysis.drawing import darkened
from napari_craquelure.analysis.edges import Edge, profiles, stretches, tone_pairs
from napari_craquelure.analysis.filters import TINY, resampled, robust_spread
from napari_craquelure.analysis.members import find_members
from napari_craquelure.analysis.planes import Planes
from napari_craquelure.analysis.suppression import Suppressed, picture_of
from napari_craquelure.analysis.tone import LINEAR, ToneCurve
from napari_craquelure.errors import CraquelureError
from napari_craquelure.imaging.preview import fitted, rescaled
from napari_craquelure.imaging.pyramid import factor_that_fits, shrink
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.io.images import ImageLike
from napari_craquelure.progress import Progress, silent

MOST_MEMBERS = 200
_SEARCH_SIDE = 1000  # px
_BLANK = 0.005  # of the tonal range, from black or white
_WINDOW = 2.0  # member widths, along which a step is measured
_LEAST_CONTRAST = 0.12  # of the greatest, in the tone curve: noise is never raised more than eightfold
_CURVE_KNOTS = np.linspace(-1, 1, 33)
_CURVE_PRIOR = 0.1  # how firmly the tone curve is held straight where the edges say little
_BETTER_EXPOSED = 1.5  # times the contrast
_SAMPLES_AN_EDGE = 200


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
    outlines = None if members is None else _checked(members)
    progress(0, "Reading the X-ray")
    planes = Planes(image)
    if outlines is None:
        progress(0.2, "Looking for a cradle")
        outlines = _find(planes)
    if not outlines:
        return Suppressed.of(planes.original, "No cradle or stretcher was found, so the image is as it was.")
    progress(0.4, "Measuring the members")
    factor = factor_that_fits(planes.sizes[0])
    grey = _measurable(planes.grey(0, planes.box(0, factor).grown(1), factor))
    to_copy = 0.5 / factor + 0.5  # after dividing by the factor; the copy has a border of one pixel
    sides = [_long_edges(outline / factor + to_copy, grey) for outline in outlines]
    edges = [edge for pair in sides for edge in pair]
    pairs = _free_tones(grey, edges)
    curve = _fit_tone_curve(pairs)
    lift = _exposure_lift(pairs, curve)
    absorbance = curve.to_absorbance(grey)
    bars = []
    for index, pair in enumerate(sides):
        progress(0.5 + 0.5 * index / len(sides), "Measuring the members")
        if bar := _Bar.measure(pair, edges, absorbance):
            bar.add_to(absorbance, np.ones(2), np.zeros(2), -1)
            bars.append(bar)
    if not bars:
        return Suppressed.of(planes.original, "No member has an edge on the picture, so the image is as it was.")

    def excess(level: int, box: Box) -> np.ndarray:
        step = np.divide(planes.sizes[0], planes.sizes[level])
        first = rescaled(box.origin, planes.sizes[level], planes.sizes[0])
        wood = np.full(box.shape, -lift, np.float32)
        for bar in bars:
            bar.add_to(wood, step / factor, first / factor + to_copy)
        tones = planes.grey(level, box)
        # Blank black stays black, and nothing becomes blacker.
        return np.minimum(curve.lightening(tones, wood), tones) * (tones / (4 * _BLANK)).clip(0, 1)

    progress(1, "Measuring the members")
    summary = f"Suppressed {len(bars)} member{'s' * (len(bars) > 1)} of a cradle or stretcher."
    strongest = float(np.nanpercentile(np.abs(grey - curve.to_tone(absorbance))[::8, ::8], 99.9)) + TINY
    removed = picture_of(planes, "cradle", excess, strongest)
    return Suppressed.of(darkened(planes, excess, "cradle suppressed"), summary, removed, tuple(outlines))


def _checked(members: Sequence[ArrayLike]) -> list[np.ndarray]:
    if len(members) > MOST_MEMBERS:
        raise CraquelureError(f"A cradle can have up to {MOST_MEMBERS} members, not {len(members)}.")
    outlines = [np.array(member, float) for member in members]
    for number, outline in enumerate(outlines, 1):
        is_quadrilateral = outline.shape == (4, 2) and np.isfinite(outline).all()
        if not is_quadrilateral or not cv2.isContourConvex(np.float32(outline)):
            raise CraquelureError(f"Member {number} is not a bar. Give its four corners, in order around it.")
    return outlines


def _find(planes: Planes) -> list[np.ndarray]:
    level = max(0, planes.coarsest - 1)
    grey = planes.grey(level, planes.box(level))
    overview = shrink(grey, fitted(grey.shape, min(_SEARCH_SIDE, max(grey.shape))))
    return [rescaled(corners, overview.shape, planes.sizes[0]) for corners in find_members(_measurable(overview))]


def _measurable(grey: np.ndarray) -> np.ndarray:
    """With NaN for blank areas, such as the black around a plate."""
    square = np.ones((5, 5), np.uint8)
    blank = cv2.morphologyEx(np.uint8(np.abs(grey - 0.5) > 0.5 - _BLANK), cv2.MORPH_OPEN, square)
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
        tone_pairs(edge.strip(grey), stretches(edge, edges), False)[:: edge.length // _SAMPLES_AN_EDGE + 1]
        for edge in edges
    ]
    return [seen for seen in pairs if len(seen)]


def _exposure_lift(pairs: list[np.ndarray], curve: ToneCurve) -> float:
    """The absorbance to add everywhere, if the film was exposed for what lies behind the members.

    The gaps are then nearly black, and making the rest as dark would throw its detail away.
    """
    if not pairs:
        return 0.0
    tones = np.float32(np.median(np.concatenate(pairs), axis=0))
    outside, inside = curve.contrast(tones)
    return float(np.diff(curve.to_absorbance(tones))[0]) if inside > _BETTER_EXPOSED * outside else 0.0


def _fit_tone_curve(pairs: list[np.ndarray]) -> ToneCurve:
    """The curve under which each edge makes the same step in absorbance, whatever paint lies over it."""
    if not pairs:
        return LINEAR
    tones = np.concatenate(pairs)
    starts = np.cumsum([len(seen) for seen in pairs])[:-1]

    def contrast_of(coefficients: np.ndarray) -> np.ndarray:
        logarithm = np.polynomial.legendre.legval(_CURVE_KNOTS, [0, *coefficients])
        return np.exp(logarithm - logarithm.max()).clip(_LEAST_CONTRAST)

    def misfits(coefficients: np.ndarray) -> np.ndarray:
        """Orthogonal regression: both sides are as noisy as each other."""
        gains = 1 / contrast_of(coefficients)
        knots = np.linspace(0, 1, len(gains))
        absorbances = np.interp(tones, knots, (np.cumsum(gains) - gains / 2) * knots[1])
        steps = np.split(absorbances[:, 1] - absorbances[:, 0], starts)
        deviations = np.concatenate([step - np.median(step) for step in steps])
        return deviations / np.linalg.norm(np.interp(tones, knots, gains), axis=1)

    noise = robust_spread(misfits(np.zeros(3))) + TINY

    def residuals(coefficients: np.ndarray) -> np.ndarray:
        errors = np.tanh(misfits(coefficients) / (2 * noise))
        return np.concatenate([errors / np.sqrt(len(errors)), _CURVE_PRIOR * coefficients])

    fit = optimize.least_squares(residuals, np.zeros(3), diff_step=1e-3, max_nfev=12, ftol=1e-3)
    return ToneCurve.with_contrast(contrast_of(fit.x))


@dataclass(frozen=True)
class _Bar:
    """The absorbance of one member: it rises across each edge as measured there, and changes evenly between them."""

    edges: tuple[Edge, Edge]
    tables: tuple[np.ndarray, np.ndarray]  # each edge's profiles

    @classmethod
    def measure(cls, pair: tuple[Edge, Edge], edges: list[Edge], absorbance: np.ndarray) -> Self | None:
        width = abs((pair[1].start - pair[0].start) @ pair[0].inward)
        sides = [(edge.strip(absorbance), stretches(edge, edges)) for edge in pair]
        usual = {}
        for is_crossed in (False, True):
            steps = np.concatenate([np.diff(tone_pairs(*side, is_crossed)) for side in sides])
            if steps.size:
                usual[is_crossed] = float(np.median(steps))
        first, second = (profiles(*side, _WINDOW * width, usual) for side in sides)
        if first is None and second is None:
            return None
        # An edge that is off the picture is given the other's step.
        if first is None:
            first = np.tile(second[:, -1:], 2 * pair[0].half_width + 1)
        if second is None:
            second = np.tile(first[:, -1:], 2 * pair[1].half_width + 1)
        return cls(pair, (first, second))

    def add_to(self, values: np.ndarray, step: np.ndarray, first: np.ndarray, sign: int = 1) -> None:
        """Pixel p of `values` lies at `first + step * p` in the copy that was measured."""
        outline = [
            edge.start + along * edge.along - edge.half_width * edge.inward
            for edge in self.edges
            for along in (0, edge.length)
        ]
        box = Box.around((np.array(outline) - first) / step).grown(1).within(Box.of(values.shape))
        if not box.area:
            return
        origin = first + step * box.origin
        rows, columns = np.float32(np.arange(box.shape[0]))[:, None], np.float32(np.arange(box.shape[1]))
        rises, heights, depths = [], [], []
        for edge, table in zip(self.edges, self.tables, strict=True):
            axes = edge.axes.T * step
            bounded = np.pad(table, ((1, 1), (0, 0)))  # nothing beyond its ends
            start = edge.axes.T @ (origin - edge.start) + np.array([1, edge.half_width])
            rises.append(resampled(bounded, axes, start, box.shape))
            heights.append(resampled(bounded[:, -1:], axes, start, box.shape, cv2.INTER_LINEAR))
            down, across, offset = np.float32([*axes[1], start[1] - 2 * edge.half_width])
            depths.append(np.maximum(down * rows + across * columns + offset, 0))
        share = depths[0] / (depths[0] + depths[1] + TINY)
        values[box.slices] += sign * (rises[0] + rises[1] - share * heights[0] - (1 - share) * heights[1])
