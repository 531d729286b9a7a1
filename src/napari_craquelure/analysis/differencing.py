"""How two matched photographs differ, beyond what misalignment and noise could do."""

from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np

from napari_craquelure.analysis.filters import TINY, blur_known, enlarge_map, mad_sigma, or_zero, reach, whole_squares
from napari_craquelure.analysis.normalisation import Lighting, opponent_colours
from napari_craquelure.analysis.planes import FEWEST_SHARED, Planes, sample_boxes
from napari_craquelure.analysis.sharpness import matching_blurs
from napari_craquelure.errors import CraquelureError
from napari_craquelure.imaging.tiles import Box

LARGEST_BOUND = 16  # px: where the alignment is less sure than this, nothing is compared
_SIGMA = 1.4  # px: the smoothing of both, against noise
_LEAST_BOUND = 0.5  # px of any level
_LEAST_NOISE = 0.002  # of the tonal range
_NOISE_CELL = 8  # px
_NOISE_CELLS = 5  # a side of the square whose median is the local noise
_SURROUNDINGS = 24  # px to each side: no less than the other reaches
_EDGE = 3  # px
_STRONG = 0.8  # the quantile above which a contrast is strong
_LEAST_TONE_ERROR = 0.05  # of a contrast that both photographs have: no two cameras render it quite alike
_CLIPPED = 0.98  # of white, in every colour
_PATCH = 96  # px


class Difference(NamedTuple):
    """Arrays for one box. All but `grey` are zero where nothing could be compared."""

    change: np.ndarray  # the distance between the colours, in tonal ranges; negative if it is darker after
    significance: np.ndarray  # of what misalignment can't explain, in standard deviations of the noise
    slope: np.ndarray  # how fast the change itself varies, over the width of the smoothing
    glare: np.ndarray  # of bool: either photograph is burnt out, there or close by
    grey: np.ndarray  # the later photograph, NaN where nothing could be compared

    def part(self, box: Box) -> Difference:
        return Difference(*(values[box.slices] for values in self))


class ChangeDetector:
    def __init__(self, before: Planes, after: Planes, bounds: np.ndarray):
        """`bounds` is a map of the error bound in pixels, of any size, that spans the images."""
        self.before = before
        self.after = after
        self._bounds = np.nan_to_num(bounds, nan=np.inf).clip(max=2 * LARGEST_BOUND).astype(np.float32)
        top = before.coarsest
        overviews = self._read(top, before.box(top))
        is_unsure = enlarge_map(self._bounds, before.box(top), before.sizes[top]) > LARGEST_BOUND
        if np.isfinite(np.add(*overviews)[~is_unsure]).mean(axis=1).sum() < FEWEST_SHARED:
            raise CraquelureError("The alignment is too unsure for these photographs to be compared. Improve it first.")
        overviews[1][is_unsure] = np.nan
        self._lighting = Lighting.fit(*overviews)
        self._blurs = matching_blurs(before, after)
        self._noises = [self._usual_noise(level) for level in range(len(before.sizes))]

    def sigma(self, level: int) -> float:
        """How blurred the compared images are, in pixels of a level."""
        return float(np.hypot(_SIGMA, max(self._blurs) / 2**level))

    def share_compared(self) -> float:
        top = self.before.coarsest
        return float(np.isfinite(self.at(top, self.before.box(top)).grey).mean())

    def at(self, level: int, box: Box) -> Difference:
        margin = reach(self.sigma(level)) + _SURROUNDINGS + _EDGE
        window = whole_squares(box.grown(margin), _NOISE_CELL)
        old, new, glare = self._matched(level, window)
        bounds = self._bounds_in(level, window)
        missing = np.isnan(old[..., 0] + new[..., 0])
        unknown = _dilated(missing, LARGEST_BOUND // 4) | (bounds * 2**level > LARGEST_BOUND)
        grey = np.where(unknown, np.float32(np.nan), new[..., 0])
        difference = or_zero(new - old)
        floor, tone_error = self._noises[level]
        contrast = _shared_contrast(old, new)
        usual = cv2.merge([np.maximum(contrast * share, least) for least, share in zip(floor, tone_error, strict=True)])
        noise = np.maximum(_local_noise(difference), usual.reshape(difference.shape))
        compared = np.asarray(~unknown, np.float32)
        significance = _length(_beyond_misalignment(or_zero(old), or_zero(new), bounds) / noise) * compared
        change = np.copysign(_length(difference), difference[..., 0]) * compared
        slopes = [cv2.Sobel(difference, -1, *order, scale=self.sigma(level) / 8) for order in ((1, 0), (0, 1))]
        slope = np.hypot(*(_length(one.reshape(difference.shape)) for one in slopes))
        near_glare = _dilated(glare, reach(self.sigma(level)))
        return Difference(change, significance, slope, near_glare, grey).part(box.relative_to(window))

    def _read(self, level: int, box: Box) -> tuple[np.ndarray, np.ndarray]:
        """In colour only if both are."""
        if self.before.image.rgb and self.after.image.rgb:
            return self.before.colours(level, box), self.after.colours(level, box)
        return self.before.grey(level, box)[..., None], self.after.grey(level, box)[..., None]

    def _matched(self, level: int, box: Box) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Both photographs in opponent colours, and where either is burnt out."""
        before, after = self._read(level, box)
        relit = self._lighting.relit(before, box, self.before.sizes[level])
        old, new = (
            blur_known(colours, float(np.hypot(_SIGMA, sigma / 2**level)))
            for colours, sigma in zip((relit, opponent_colours(after)), self._blurs, strict=True)
        )
        return old, new, _is_clipped(before, self.before) | _is_clipped(after, self.after)

    def _bounds_in(self, level: int, box: Box) -> np.ndarray:
        return np.maximum(enlarge_map(self._bounds, box, self.before.sizes[level]) / 2**level, _LEAST_BOUND)

    def _usual_noise(self, level: int) -> tuple[np.ndarray, np.ndarray]:
        """For each opponent colour: how far the photographs usually differ, and by what share of a strong contrast."""
        pairs = [self._matched(level, box)[:2] for box in sample_boxes(self.before.box(level), _PATCH, 5)]
        differences = np.concatenate([(new - old)[::3, ::3].reshape(-1, new.shape[2]) for old, new in pairs])
        contrasts = np.concatenate([_shared_contrast(*pair)[::3, ::3].ravel() for pair in pairs])
        strong = contrasts > max(np.quantile(contrasts, _STRONG), _LEAST_NOISE / _LEAST_TONE_ERROR)
        shares = differences[strong] / contrasts[strong, None]
        return (
            np.array([max(_LEAST_NOISE, mad_sigma(channel)) for channel in differences.T], np.float32),
            np.array([max(_LEAST_TONE_ERROR, mad_sigma(channel)) for channel in shares.T], np.float32),
        )


def _beyond_misalignment(old: np.ndarray, new: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """How far each image lies outside the range that the other has within the bound (after Birchfield and Tomasi)."""
    radii = [0, 1]
    while radii[-1] < min(bounds.max(), LARGEST_BOUND):
        radii.append(2 * radii[-1])
    steps = [
        (far - near, _per_colour(((bounds - near) / (far - near)).clip(0, 1), old)) for near, far in pairwise(radii)
    ]
    beyond = np.zeros_like(old)
    for one, other in ((old, new), (new, old), (-old, -new), (-new, -old)):
        np.maximum(beyond, other - _highest_within(one, steps), out=beyond)
    return beyond


def _highest_within(values: np.ndarray, steps: list[tuple[int, np.ndarray]]) -> np.ndarray:
    """Each step widens the search by some pixels, and counts by the share of it that lies within the bound."""
    highest = values.copy()
    for step, share in steps:
        dilated = cv2.dilate(values, np.ones((2 * step + 1,) * 2, np.uint8)).reshape(values.shape)
        cv2.accumulateProduct(dilated - values, share, highest)
        values = dilated
    return highest


def _per_colour(values: np.ndarray, colours: np.ndarray) -> np.ndarray:
    """Repeated for each colour, since NumPy broadcasts slowly over a short last axis."""
    return cv2.merge([values] * colours.shape[2]).reshape(colours.shape)


def _shared_contrast(old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """How far a pixel is from the colour of its surroundings, in both photographs."""
    square = (2 * _SURROUNDINGS + 1,) * 2
    contrasts = []
    for colours in (old, new):
        share = _per_colour(cv2.blur(np.isfinite(colours[..., 0]).astype(np.float32), square) + TINY, colours)
        contrasts.append(_length(colours - cv2.blur(or_zero(colours), square).reshape(colours.shape) / share))
    # Half way up an edge, a pixel has the mean colour of its surroundings.
    return cv2.dilate(or_zero(np.minimum(*contrasts)), np.ones((2 * _EDGE + 1,) * 2, np.uint8))


def _local_noise(difference: np.ndarray) -> np.ndarray:
    """Of the fine detail: impasto, gilding and JPEG differ more from one photograph to the next than flat paint."""
    height, width = difference.shape[:2]
    cells = width // _NOISE_CELL, height // _NOISE_CELL
    mean, square = (cv2.resize(values, cells, interpolation=cv2.INTER_AREA) for values in (difference, difference**2))
    spread = np.sqrt(np.maximum(square - mean**2, 0))
    return cv2.resize(cv2.medianBlur(spread, _NOISE_CELLS), (width, height)).reshape(difference.shape)


def _length(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(cv2.transform(vectors**2, np.ones((1, vectors.shape[2]), np.float32)))


def _is_clipped(colours: np.ndarray, planes: Planes) -> np.ndarray:
    threshold = (_CLIPPED * planes.white - planes.black) / planes.span
    return cv2.inRange(colours, (threshold,) * colours.shape[2], (np.inf,) * colours.shape[2]) > 0


def _dilated(mask: np.ndarray, radius: int) -> np.ndarray:
    return cv2.dilate(mask.view(np.uint8), np.ones((2 * radius + 1,) * 2, np.uint8)) > 0
