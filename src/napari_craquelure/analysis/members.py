"""Find the members of a cradle or a stretcher: light stripes whose straight edges run right across the picture."""

from dataclasses import dataclass, replace
from itertools import combinations, starmap

import cv2
import numpy as np
from scipy import ndimage

from napari_craquelure.analysis.filters import TINY, blur, mad_sigma, minmod, or_zero, sample_affine

_EDGE_SIGMA = 0.003  # of the longer side
_GREATEST_TILT = np.tan(np.radians(10))
_GREATEST_SKEW = np.tan(np.radians(1.8))  # of one edge, from the whole cradle's tilt
_TILT_STEP = 2 * _EDGE_SIGMA
_ROWS = 96  # to which the evidence is shrunk along the edges
# A line's agreement runs from 0 for chance to 1 for a clear step all along it.
_LEAST_AGREEMENT = 0.35  # of one edge
_FAIR = 0.5  # of a stripe's two edges, for it to join others
_CLEAR = 0.7  # for it to stand by itself
_UNMISTAKABLE = 0.85  # for it to be broader than the others
_AGREEMENT_SPREAD = 0.3
_FEWEST_BARS = 3  # clear ones: a stripe or two is more likely to be painted
_WIDTH_SPREAD = 1.25
_LEAST_GAP = 0.2  # of a member's width
_LEAST_LENGTH = 0.2  # of the picture, in which a line must be seen
_WIDTHS = 0.02, 0.2  # of the picture's longer side
_SMALLEST_PICTURE = 64  # px


@dataclass(frozen=True)
class _Line:
    """A nearly upright edge."""

    column: float  # at the middle row
    slope: float  # columns per row
    agreement: float  # positive if it is lighter on the right


@dataclass(frozen=True)
class _Stripe:
    left: _Line
    right: _Line

    @property
    def width(self) -> float:
        return self.right.column - self.left.column

    @property
    def agreement(self) -> float:
        return (self.left.agreement - self.right.agreement) / 2

    def corners(self, height: int) -> np.ndarray:
        sides = [(self.left, -0.5), (self.left, height - 0.5), (self.right, height - 0.5), (self.right, -0.5)]
        return np.array([(row, line.column + line.slope * (row - (height - 1) / 2)) for line, row in sides])


@dataclass(frozen=True)
class _Family:
    """The members that run in one direction."""

    whole: list[_Stripe]
    at_sides: list[_Stripe]  # which show only their inner edges

    @property
    def stripes(self) -> list[_Stripe]:
        return sorted(self.whole + self.at_sides, key=lambda stripe: stripe.left.column)


def find_members(overview: np.ndarray) -> list[np.ndarray]:
    """The corners (4, 2) of each member, in the pixels of a grey overview that is NaN off the painting."""
    if min(overview.shape) < _SMALLEST_PICTURE:
        return []
    height, width = overview.shape
    vertical, horizontal = _evidence(overview), _evidence(overview.T)
    slopes = np.arange(-_GREATEST_TILT, _GREATEST_TILT, _TILT_STEP)
    clarity = (_radon(vertical, slopes) ** 4).sum(axis=1) + (_radon(horizontal, -slopes) ** 4).sum(axis=1)
    slopes = slopes[np.argmax(clarity)] + np.arange(-_GREATEST_SKEW, _GREATEST_SKEW, _TILT_STEP / 2)
    posts, rails = _family(vertical, slopes), _family(horizontal, -slopes)
    # Where one member passes through a slot in another, it has no edge. So seek the fainter set between the others.
    if _merit(posts.whole) >= _merit(rails.whole):
        rails = _family(_between(horizontal, posts), -slopes)
    else:
        posts = _family(_between(vertical, rails), slopes)
    is_cradle = any(
        sum(stripe.agreement >= _CLEAR for stripe in family.whole) >= _FEWEST_BARS for family in (posts, rails)
    )
    is_stretcher = len(posts.at_sides + rails.at_sides) >= _FEWEST_BARS
    if not is_cradle and not is_stretcher:
        return []
    post_corners = [stripe.corners(height) for stripe in posts.stripes]
    rail_corners = [stripe.corners(width)[:, ::-1] for stripe in rails.stripes]
    return post_corners + rail_corners


def _evidence(grey: np.ndarray) -> np.ndarray:
    """From -1 to 1: whether there is a step to lighter at the right. A thin line or a slow gradient is none."""
    sigma = max(1.0, _EDGE_SIGMA * max(grey.shape))
    smooth = blur(np.ascontiguousarray(grey), sigma)
    near, far = (_difference(smooth, round(distance * sigma)) for distance in (1.5, 4))
    slow = blur(or_zero(near), 6 * sigma, axis=1)
    usual = mad_sigma(near) / 2 + TINY
    agreement = np.tanh(minmod(near - slow, far) / usual)
    # Where the film is saturated, an edge could not be seen.
    visibility = np.tanh(cv2.dilate(or_zero(np.abs(near)), np.ones((1, 2 * round(2 * sigma) + 1))) / usual)
    return or_zero(np.dstack([agreement, visibility + 0 * agreement]))


def _difference(values: np.ndarray, distance: int) -> np.ndarray:
    padded = np.pad(values, ((0, 0), (distance, distance)), constant_values=np.nan)
    return padded[:, 2 * distance :] - padded[:, : -2 * distance]


def _between(evidence: np.ndarray, crossing: _Family) -> np.ndarray:
    rest = evidence.copy()
    for stripe in crossing.whole:
        cv2.fillConvexPoly(rest, np.rint(stripe.corners(evidence.shape[1])).astype(np.int32), 0)
    return rest


def _family(evidence: np.ndarray, slopes: np.ndarray) -> _Family:
    """The best set of stripes that are parallel, of about one width, and apart."""
    lines = _lines(evidence, slopes)
    narrowest, widest = np.multiply(_WIDTHS, max(evidence.shape))
    candidates = [
        stripe
        for stripe in starmap(_Stripe, combinations(lines, 2))
        if stripe.left.agreement > 0 > stripe.right.agreement
        and narrowest <= stripe.width <= widest
        and stripe.agreement > _FAIR
    ]
    candidates.sort(key=lambda stripe: -stripe.agreement)
    whole = max((_stripes_like(model, candidates) for model in candidates), key=_merit, default=[])
    if len(whole) == 1 and whole[0].agreement < _CLEAR:
        whole = []
    return _Family(whole, _stripes_at_sides(evidence, lines, whole, widest))


def _stripes_like(model: _Stripe, candidates: list[_Stripe]) -> list[_Stripe]:
    least_agreement = candidates[0].agreement - _AGREEMENT_SPREAD
    chosen: list[_Stripe] = []
    for stripe in candidates:
        ratio = stripe.width / model.width
        is_alike = 1 / _WIDTH_SPREAD <= ratio <= _WIDTH_SPREAD and stripe.agreement >= least_agreement
        is_broad = 1 < ratio <= 2 and stripe.agreement >= _UNMISTAKABLE  # as over a join
        if (is_alike or is_broad) and all(
            max(_gap(stripe, other), _gap(other, stripe)) >= _LEAST_GAP * model.width for other in chosen
        ):
            chosen.append(stripe)
    return chosen


def _stripes_at_sides(evidence: np.ndarray, lines: list[_Line], whole: list[_Stripe], widest: float) -> list[_Stripe]:
    height = len(evidence)
    columns = np.flatnonzero(evidence[..., 1].any(axis=0))
    least = _CLEAR if len(whole) > 1 else _FAIR  # a stretcher's sides vouch for each other
    clear = sorted((line for line in lines if abs(line.agreement) >= least), key=lambda line: abs(line.agreement))
    if not clear:
        return []
    left_limit = min([columns[0] + widest, *(stripe.left.column for stripe in whole)])
    right_limit = max([columns[-1] - widest, *(stripe.right.column for stripe in whole)])
    falling = [line for line in clear if line.agreement < 0 and line.column < left_limit]
    rising = [line for line in clear if line.agreement > 0 and line.column > right_limit]
    return [
        *(_Stripe(replace(line, column=columns[0] - _beyond(line, height)), line) for line in falling[-1:]),
        *(_Stripe(line, replace(line, column=columns[-1] + _beyond(line, height))) for line in rising[-1:]),
    ]


def _beyond(line: _Line, height: int) -> float:
    """How far past the last evidence a line must lie, to be off the picture all along."""
    return (abs(line.slope) / 2 + 10 * _EDGE_SIGMA) * height


def _merit(stripes: list[_Stripe]) -> float:
    return sum(stripe.agreement - _FAIR for stripe in stripes)


def _gap(left: _Stripe, right: _Stripe) -> float:
    return right.left.column - left.right.column


def _radon(evidence: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    """The agreement (slopes, columns) along each line through the middle row."""
    height, width = evidence.shape[:2]
    shrunk = np.pad(cv2.resize(evidence, (width, _ROWS), interpolation=cv2.INTER_AREA), ((0, 0), (1, 1), (0, 0)))
    means = []
    for shear in slopes * height / _ROWS:
        start = np.array([0, 1 - shear * (_ROWS - 1) / 2])
        sheared = sample_affine(shrunk, np.array([[1, 0], [shear, 1]]), start, (_ROWS, width), cv2.INTER_LINEAR)
        means.append(sheared.mean(axis=0))
    total, seen = np.moveaxis(np.array(means), -1, 0)
    # A line that is seen for less than most are has less to show for itself.
    return total / np.maximum(seen, max(_LEAST_LENGTH, 0.8 * np.percentile(seen, 90)))


def _lines(evidence: np.ndarray, slopes: np.ndarray) -> list[_Line]:
    """From left to right."""
    agreement = _radon(evidence, slopes)
    spacing = round(8 * max(1.0, _EDGE_SIGMA * max(evidence.shape)))
    lines = []
    for sign in (1, -1):
        best = (sign * agreement).max(axis=0)
        is_peak = (best == ndimage.maximum_filter1d(best, spacing)) & (best >= _LEAST_AGREEMENT)
        for column in np.flatnonzero(is_peak):
            slope = slopes[np.argmax(sign * agreement[:, column])]
            lines.append(_Line(float(column), float(slope), float(sign * best[column])))
    return sorted(lines, key=lambda line: line.column)
