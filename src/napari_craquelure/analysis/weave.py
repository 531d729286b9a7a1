"""Take a canvas's threads out of an image."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from scipy import ndimage

from napari_craquelure.analysis import demodulation
from napari_craquelure.analysis.demodulation import HARMONICS, SAMPLES
from napari_craquelure.analysis.filters import TINY, blur, blur_known, reach, sample_affine, trimmed
from napari_craquelure.analysis.outputs import subtract_excess
from napari_craquelure.analysis.planes import Planes, sample_boxes
from napari_craquelure.analysis.suppression import Suppressed, picture_of
from napari_craquelure.analysis.threads import FINEST_PERIOD, find_threads
from napari_craquelure.analysis.tile_cache import TileCache
from napari_craquelure.analysis.tone import LINEAR, ToneCurve
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.io.images import ImageLike
from napari_craquelure.progress import Progress, silent

_WORKING_PERIOD = 5  # px: coarser threads are analysed in a binned copy
_CACHED_CELLS = 64  # a side of each square
_CACHED_SQUARES = 700  # a few rows of the largest images, in 160 MB
_CELLS_AT_ONCE = 220  # a side
_TRIAL_CELLS = 40  # a side of each swatch on which the tone curve is measured
_TRIALS_A_SIDE = 4
_TONE_BINS = 32
_LEAST_CONTRAST = 0.05  # of the greatest, in the tone curve
_QUIETEST = 0.3  # of the usual power of the detail: flatter areas count no more than this
_MOIRE_SIGMA = 0.3  # periods


def suppress_weave(image: ImageLike, *, progress: Progress = silent) -> Suppressed:
    """An X-ray, or any image, without the threads of its canvas. Cracks and brushwork stay.

    Args:
        image: A grey or colour image, in which the threads are 2.5 to 200 pixels apart.
        progress: Told of the search for threads. The pixels are only drawn when they are used.

    Returns:
        A lazy Image in the same units, with `.summary` and `.removed`. One with no weave comes back as it is.

    >>> clear = cq.analysis.suppress_weave("xray.tif")
    >>> cq.write_image("xray_no_weave.tif", clear)
    """
    progress(0, "Looking for threads")
    planes = Planes(image)
    threads = find_threads(planes)
    if threads is None:
        return Suppressed.of(planes.original, "No canvas weave was found.")
    progress(0.6, "Measuring the weave")
    finest = 1 / np.linalg.norm(threads, axis=1).max()
    resolved = [level for level in range(len(planes.sizes)) if level == 0 or finest / 2**level >= FINEST_PERIOD]
    sharp_enough = [level for level in resolved if level == 0 or finest / 2**level >= _WORKING_PERIOD]
    response = _measure_response(_ThreadGrid(planes, sharp_enough[-1], threads))
    weaves = [_Weave(_ThreadGrid(planes, level, threads), response) for level in resolved]

    def excess(level: int, box: Box) -> np.ndarray:
        return weaves[level].excess(box) if level < len(weaves) else np.zeros(box.shape, np.float32)

    def excess_or_moire(level: int, box: Box) -> np.ndarray:
        return _moire(planes, level, box, finest / 2**level) if level == len(weaves) else excess(level, box)

    progress(1, "Measuring the weave")
    removed = picture_of(planes, "weave", excess, 4 * response.strength)
    return Suppressed.of(
        subtract_excess(planes, excess_or_moire, "weave suppressed"), _summary(threads, planes), removed
    )


@dataclass(frozen=True)
class _ThreadGrid:
    """Resamples one level of an image to swatches and back."""

    planes: Planes
    level: int
    threads: np.ndarray  # in threads per pixel at full resolution

    @cached_property
    def to_cells(self) -> np.ndarray:
        """(2, 2): from this level's pixels."""
        return np.asarray(self.threads * np.divide(self.planes.sizes[0], self.planes.sizes[self.level]))

    @cached_property
    def period(self) -> float:
        """Of the finer threads, in this level's pixels."""
        return float(1 / np.linalg.norm(self.to_cells, axis=1).max())

    @cached_property
    def binning(self) -> int:
        return int(2 ** max(0, np.floor(np.log2(self.period / _WORKING_PERIOD))))

    @cached_property
    def damping(self) -> np.ndarray:
        """How much of each harmonic is left by the binning."""
        frequencies = HARMONICS @ self.to_cells
        return np.prod(np.sinc(frequencies * self.binning) / np.sinc(frequencies), axis=1).astype(np.float32)

    def cells_under(self, box: Box) -> Box:
        return Box.around(box.corners @ self.to_cells.T - 0.5)

    def swatch(self, cells: Box, curve: ToneCurve = LINEAR) -> np.ndarray:
        to_binned = np.linalg.inv(self.to_cells) / self.binning
        shift = 0.5 / self.binning - 0.5
        window = Box.around((cells.corners + 0.5) @ to_binned.T + shift).grown(3)
        grey = curve.to_absorbance(self.planes.grey(self.level, window, self.binning))
        start = to_binned @ cells.origin + shift - window.origin
        return sample_affine(grey, to_binned / SAMPLES, start, cells.scaled(SAMPLES).shape)

    def pixels(self, swatch: np.ndarray, cells: Box, box: Box) -> np.ndarray:
        start = (self.to_cells @ box.origin - cells.origin) * SAMPLES
        return sample_affine(swatch, self.to_cells * SAMPLES, start, box.shape)


@dataclass(frozen=True)
class _Response:
    """How the image renders its weave."""

    curve: ToneCurve
    least_power: float  # of the detail, in absorbance
    strength: float  # the weave's root mean square, as a share of the tonal range


def _measure_response(grid: _ThreadGrid) -> _Response:
    """The same threads lie under every tone, so their contrast at each tone is the slope of the tone curve."""
    boxes = sample_boxes(grid.planes.box(grid.level), round(_TRIAL_CELLS * grid.period), _TRIALS_A_SIDE)
    corners = [np.rint(grid.to_cells @ box.centre - _TRIAL_CELLS / 2).astype(int).tolist() for box in boxes]
    swatches = [grid.swatch(Box(top, left, top + _TRIAL_CELLS, left + _TRIAL_CELLS)) for top, left in corners]
    usual_power = _usual_power(swatches, LINEAR)
    products, squares = np.zeros((2, _TONE_BINS))
    powers = []
    for swatch in swatches:
        weave = demodulation.synthesise(demodulation.track(demodulation.demodulate(swatch, usual_power)))
        pattern = weave / np.sqrt(blur(weave**2, SAMPLES) + TINY)
        detail, _ = demodulation.split_detail(swatch)
        _, clutter = demodulation.split_detail(swatch - weave)
        known = np.isfinite(swatch)
        bins = np.rint((swatch - weave)[known].clip(0, 1) * (_TONE_BINS - 1)).astype(int)
        weighted = (pattern / (clutter + _QUIETEST * usual_power))[known]
        products += np.bincount(bins, weighted * detail[known], _TONE_BINS)
        squares += np.bincount(bins, weighted * pattern[known], _TONE_BINS)
        powers.append(np.mean(weave**2))
    seen = squares > 0.01 * squares.mean()
    contrast = np.ones(_TONE_BINS)
    if (products[seen] > 0).any():
        measured = np.interp(np.arange(_TONE_BINS), np.flatnonzero(seen), products[seen] / squares[seen])
        smooth = ndimage.gaussian_filter1d(measured.clip(0), 1, mode="nearest")
        contrast = (smooth / smooth.max()).clip(_LEAST_CONTRAST)
    curve = ToneCurve.with_contrast(contrast)
    return _Response(curve, _QUIETEST * _usual_power(swatches, curve), float(np.sqrt(np.max(powers)) + TINY))


def _usual_power(swatches: list[np.ndarray], curve: ToneCurve) -> float:
    powers = np.array([demodulation.split_detail(curve.to_absorbance(swatch))[1][::4, ::4] for swatch in swatches])
    textured = powers[powers > TINY]
    return float(np.median(textured)) if textured.size else 1.0


class _Weave:
    """The weave in one level. Its cells are cached, since threads are followed far beyond each tile."""

    def __init__(self, grid: _ThreadGrid, response: _Response):
        self._grid = grid
        self._response = response
        self._cells = TileCache(self._demodulate, _CACHED_CELLS, _CACHED_SQUARES)

    def excess(self, box: Box) -> np.ndarray:
        weave = np.empty(box.shape, np.float32)
        for part in box.tiles(round(_CELLS_AT_ONCE * self._grid.period)):
            cells = self._grid.cells_under(part).grown(demodulation.SYNTHESIS_REACH)
            swatch = demodulation.synthesise(self._track(cells))
            weave[part.relative_to(box).slices] = self._grid.pixels(swatch, cells, part)
        grey = self._grid.planes.grey(self._grid.level, box)
        return self._response.curve.lightening(grey, weave)

    def _demodulate(self, cells: Box) -> np.ndarray:
        swatch = self._grid.swatch(cells.grown(demodulation.DEMODULATION_REACH), self._response.curve)
        return trimmed(demodulation.demodulate(swatch, self._response.least_power), demodulation.DEMODULATION_REACH)

    def _track(self, cells: Box) -> np.ndarray:
        envelopes = demodulation.track(self._cells.read(cells.grown(demodulation.TRACKING_REACH)))
        return trimmed(envelopes, demodulation.TRACKING_REACH) / self._grid.damping


def _moire(planes: Planes, level: int, box: Box, period: float) -> np.ndarray:
    """What a level has that is too coarse for its threads, and would not have if it had been smoothed first."""
    sigma = 2 * period * _MOIRE_SIGMA
    margin = reach(sigma)
    finer = planes.grey(level - 1, box.scaled(2).grown(margin))
    threads = trimmed(finer - blur_known(finer, sigma), margin)
    return cv2.resize(threads, box.shape[::-1], interpolation=cv2.INTER_AREA)


def _summary(threads: np.ndarray, planes: Planes) -> str:
    counts = np.sort(np.linalg.norm(threads, axis=1))
    if pixel_mm := planes.image.pixel_size_mm:
        return "Suppressed a weave of {:.1f} by {:.1f} threads a centimetre.".format(*counts * 10 / pixel_mm)
    return "Suppressed a weave with threads {:.1f} and {:.1f} pixels apart.".format(*1 / counts)
