"""What an infrared image, an X-ray or an element map shows that the photograph does not."""

from functools import partial

import cv2
import numpy as np

from napari_craquelure.analysis.filters import (
    TINY,
    blur,
    blur_known,
    mad_sigma,
    or_zero,
    reach,
    sample_affine,
    shrink_known,
    trimmed,
    whole_squares,
)
from napari_craquelure.analysis.outputs import about_mid_grey, common_data, derive_processed, lazy_levels
from napari_craquelure.analysis.planes import Planes, aligned_planes, sample_boxes, to_grey
from napari_craquelure.analysis.regression import CELL, LOCAL_REACH, ColourPolynomial, irls_weights, local_prediction
from napari_craquelure.analysis.tile_cache import TileCache
from napari_craquelure.imaging.image import Image, Shape
from napari_craquelure.imaging.preview import rescaled
from napari_craquelure.imaging.pyramid import binned_size
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.io.images import ImageLike
from napari_craquelure.progress import Progress, silent

_OCTAVE = 1.9  # px: anything broader is left to the next level
_SMOOTHING = 1.1  # px, which hides the facets of an enlarged level
_BUSY_SIGMA = 6.0  # px, over which an octave's power is measured
_BUSY = 1.4  # times the usual power: busier areas are turned down to this
_LEAST_GAIN = 0.4  # but no further: a strong spot that loses its fine octaves is left with a glow
_MISFIT = 0.2  # of the power that was explained: a residual weaker than this may be the prediction's own error
_MISFIT_SIGMAS = 1.5, 4.0  # px, over which the explained and the residual power are measured
_FADE = 0.83  # for each octave below the overview, so that broad differences of pigment do not drown lines
_SMALLEST = 40  # px on the longer side: broader than this, one polynomial explains the whole picture
_WHITE = 5.0  # robust standard deviations
_FAINTEST = 0.004  # of the tonal range: a residual as faint as rounding is not stretched into a pattern
_MARGIN = CELL * -(-(reach(_OCTAVE, _OCTAVE, _MISFIT_SIGMAS[1]) + LOCAL_REACH) // CELL)
_SAMPLE_SIDE = 96  # px
_COLOUR_SAMPLES = 20_000
_REWEIGHTINGS = 5
_CACHED_SIDE = 288  # px: out of step with the tiles, whose margins would otherwise all reach into further squares
_CACHED_SQUARES = 150  # three rows of the largest images


def unexplained(technical: ImageLike, visible: ImageLike, *, progress: Progress = silent) -> Image:
    """A technical image less what the visible colours predict: underdrawing, pentimenti and old losses are left.

    Args:
        technical: An infrared image, an X-ray or one element's map, aligned with the photograph.
        visible: The photograph. Colour explains more than grey.
        progress: Told of the fitting. The pixels are only drawn when they are used.

    Returns:
        A lazy eight-bit Image. Mid-grey is explained; darker or lighter is darker or lighter than predicted.

    >>> infrared = cq.warp("infrared.tif", cq.register("visible.tif", "infrared.tif"))
    >>> cq.write_image("hidden.tif", cq.analysis.unexplained(infrared, "visible.tif"))
    """
    progress(0, "Reading the images")
    target, colours = aligned_planes(technical, visible)
    progress(0.5, "Learning what the colours predict")
    residual = _Residual(target, colours)
    progress(1, "Learning what the colours predict")
    return derive_processed(
        target.image,
        lazy_levels(residual.draw, target.sizes, np.uint8),
        f"less what {colours.image.name or 'the photograph'} explains",
        also=[colours.image],
        has_data=common_data(target, colours),
        icc_profile=None,
    )


class _Residual:
    """A Laplacian pyramid: each level is the next coarser one, enlarged, plus its own octave's unexplained part."""

    def __init__(self, target: Planes, colours: Planes):
        self._target = target
        self._colours = colours
        top = target.coarsest
        self._polynomial = _fit_polynomial(target.grey(top, target.box(top)), colours.colours(top, target.box(top)))
        self._overview = _overview_residual(*self._read(top, target.box(top)))
        if top == 0:  # as smooth as an enlarged level
            self._overview = blur_known(self._overview, _SMOOTHING)
        self._usual_powers = {
            level: _usual_power([self._octave(level, box) for box in sample_boxes(target.box(level), _SAMPLE_SIDE, 3)])
            for level in range(1, top)
        }
        self._caches = {
            level: TileCache(partial(self._level, level), _CACHED_SIDE, _CACHED_SQUARES) for level in range(1, top)
        }
        spread = np.sqrt(mad_sigma(self._overview[::2, ::2]) ** 2 + sum(self._usual_powers.values()))
        self._white = np.float32(_WHITE * max(spread, _FAINTEST))
        self._overview = or_zero(self._overview)

    def draw(self, level: int, box: Box) -> np.ndarray:
        residual = self._overview[box.slices] if level == self._target.coarsest else self._level(level, box)
        return about_mid_grey(np.tanh(residual / self._white))

    def _level(self, level: int, box: Box) -> np.ndarray:
        sizes = self._target.sizes[level : level + 2]
        if level + 1 == self._target.coarsest:
            window = Box.of(sizes[1])
            coarser = self._overview
        else:
            window = Box.around(rescaled(box.corners, *sizes)).grown(3)
            coarser = self._caches[level + 1].read(window)
        residual = _enlarged(coarser, window, box, *sizes)
        if level == 0:  # whose own octave is mostly noise, and what is left of the misalignment
            return residual
        own = _evened(self._octave(level, box.grown(reach(_BUSY_SIGMA))), self._usual_powers[level])
        return residual + or_zero(trimmed(own, reach(_BUSY_SIGMA)))

    def _octave(self, level: int, box: Box) -> np.ndarray:
        window = whole_squares(box, CELL).grown(_MARGIN)
        return _unexplained_octave(*self._read(level, window))[box.relative_to(window).slices]

    def _read(self, level: int, box: Box) -> tuple[np.ndarray, np.ndarray]:
        """The target, and the colours with what they predict as a last band. Both are NaN where either is."""
        target = self._target.grey(level, box)
        colours = self._colours.colours(level, box)
        missing = np.isnan(target + to_grey(colours))
        if missing.any():
            target[missing] = colours[missing] = np.nan
        return target, cv2.merge([*cv2.split(colours), self._polynomial(colours)])


def _fit_polynomial(target: np.ndarray, colours: np.ndarray) -> ColourPolynomial:
    """By iteratively reweighted least squares."""
    known = np.flatnonzero(np.isfinite(target + to_grey(colours)))
    chosen = np.unravel_index(known[:: len(known) // _COLOUR_SAMPLES + 1], target.shape)
    samples = colours[chosen][:, None]
    values = target[chosen][:, None]
    weights = np.ones(len(samples))
    for _ in range(_REWEIGHTINGS):
        polynomial = ColourPolynomial.fit(samples, values, weights, degree=3)
        weights = np.sqrt(irls_weights(values - polynomial(samples)))
    return polynomial


def _overview_residual(target: np.ndarray, colours: np.ndarray) -> np.ndarray:
    size = binned_size(target.shape, 2)
    if max(target.shape) < _SMALLEST or min(size) < CELL:
        return target - colours[..., -1]
    coarser = or_zero(_overview_residual(shrink_known(target, size), shrink_known(colours, size)))
    padding = [(0, -side % CELL) for side in target.shape]
    own = _unexplained_octave(np.pad(target, padding, "edge"), np.pad(colours, [*padding, (0, 0)], "edge"))
    own = own[Box.of(target.shape).slices]
    enlarged = _enlarged(coarser, Box.of(size), Box.of(target.shape), target.shape, size)
    return _FADE * enlarged + _evened(own, _usual_power([own]))


def _unexplained_octave(target: np.ndarray, colours: np.ndarray) -> np.ndarray:
    detail = or_zero(target - blur_known(target, _OCTAVE))
    details = cv2.split(or_zero(colours - blur_known(colours, _OCTAVE)))
    grey = details[-1]
    # With these, a slight shift or a difference in sharpness is explained too.
    slopes = [cv2.Sobel(grey, -1, *direction, scale=1 / 8) for direction in ((1, 0), (0, 1))]
    explained = local_prediction(detail, [*details, *slopes, blur(grey, _OCTAVE)])
    residual = detail - explained
    residual /= 1 + _MISFIT * blur(explained**2, _MISFIT_SIGMAS[0]) / (blur(residual**2, _MISFIT_SIGMAS[1]) + TINY)
    # Never more than the image itself has there, or the photograph's own lines would be printed into it.
    limit = cv2.dilate(np.abs(detail), np.ones((3, 3), np.uint8))
    return np.minimum(np.maximum(residual, -limit), limit) + 0 * target


def _usual_power(octaves: list[np.ndarray]) -> float:
    powers = np.concatenate([blur_known(octave**2, _BUSY_SIGMA)[::4, ::4].ravel() for octave in octaves])
    textured = powers[powers > TINY]
    return float(np.median(textured)) if textured.size else 0.0


def _evened(octave: np.ndarray, usual_power: float) -> np.ndarray:
    ceiling = np.float32(_BUSY * usual_power + (_FAINTEST / 4) ** 2)
    return octave * np.sqrt(ceiling / (blur(or_zero(octave) ** 2, _BUSY_SIGMA) + TINY)).clip(_LEAST_GAIN, 1)


def _enlarged(coarser: np.ndarray, window: Box, box: Box, size: Shape, coarser_size: Shape) -> np.ndarray:
    """A box of a level, from a window of the next coarser one."""
    grown = box.grown(reach(_SMOOTHING))
    start = rescaled(grown.origin, size, coarser_size) - window.origin
    linear = sample_affine(coarser, np.diag(np.divide(coarser_size, size)), start, grown.shape, cv2.INTER_LINEAR)
    return blur(linear, _SMOOTHING)[box.relative_to(grown).slices]
