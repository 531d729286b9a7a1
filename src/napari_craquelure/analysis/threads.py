"""Whether an image shows a canvas, and the spacing and direction of its two sets of threads."""

import numpy as np
from scipy import fft, ndimage

from napari_craquelure.analysis.filters import TINY, blur, blur_known, or_zero
from napari_craquelure.analysis.planes import Planes, sample_boxes

FINEST_PERIOD = 2.5  # px: finer threads can't be interpolated
_WINDOW = 128  # px
_WINDOWS_A_SIDE = 6
_PERIODS = 5, 14  # px, sought at each halving. Finer peaks in a binned copy could be aliases
_LARGEST_BINNING = 16
_FEWEST_WINDOWS = 2  # across a binned copy, so that a cradle's dozen bars are not taken for threads
_QUIET = 0.002  # of the tonal range: flat areas are not stretched into noise
_FLANKS = 0.7, 1.35  # of a peak's frequency. Wood grain and straight cracks are as strong there; threads are not
_LEAST_PROMINENCE = np.log(2)  # of both peaks' power over their surroundings
_GREATEST_SKEW = np.radians(20)  # from a right angle
_GREATEST_RATIO = 2.2  # of the two thread counts
_CANDIDATES = 12

_FREQUENCIES = np.stack(np.meshgrid(*[fft.fftshift(fft.fftfreq(_WINDOW))] * 2, indexing="ij"), axis=-1)
_RADII = np.linalg.norm(_FREQUENCIES, axis=-1)


def find_threads(planes: Planes) -> np.ndarray | None:
    """The two wave vectors (2, 2) as rows, in threads per pixel down and across; None if there is no weave."""
    best: float = _LEAST_PROMINENCE
    threads = None
    size = planes.sizes[0]
    for halvings in range(_LARGEST_BINNING.bit_length()):
        if min(size) >> halvings < _WINDOW * (_FEWEST_WINDOWS if halvings else 1):
            break
        level = min(halvings, planes.coarsest)
        spectrum = _log_spectrum(planes, level, 2 ** (halvings - level))
        prominence, pair = _best_pair(spectrum, _PERIODS[0] if halvings else FINEST_PERIOD)
        if prominence > best:
            best = prominence
            threads = pair / 2**halvings
    return threads


def _log_spectrum(planes: Planes, level: int, factor: int) -> np.ndarray:
    """Welch's estimate, at a standard local contrast so that impasto does not drown the threads."""
    taper = np.outer(np.hanning(_WINDOW), np.hanning(_WINDOW)).astype(np.float32)
    power = np.zeros((_WINDOW, _WINDOW), np.float32)
    for box in sample_boxes(planes.box(level, factor), _WINDOW, _WINDOWS_A_SIDE):
        grey = planes.grey(level, box, factor)
        detail = or_zero(grey - blur_known(grey, _PERIODS[1] / 2))
        detail /= np.sqrt(blur(detail**2, _PERIODS[1] / 2)) + _QUIET
        power += np.abs(fft.fft2(detail * taper)) ** 2
    return np.log(blur(fft.fftshift(power), 0.7) + TINY)


def _best_pair(spectrum: np.ndarray, finest_period: float) -> tuple[float, np.ndarray]:
    """The two peaks, nearly at right angles, of which the weaker stands out most."""
    rings = np.rint(_RADII * _WINDOW).astype(int)
    medians = ndimage.median(spectrum, rings, np.arange(rings.max() + 1))
    excess = spectrum - np.interp(_RADII * _WINDOW, np.arange(len(medians)), medians)
    highest_near = ndimage.maximum_filter(excess, 3)
    is_peak = (excess == highest_near) & (1 / _PERIODS[1] <= _RADII) & (1 / finest_period >= _RADII)
    peaks = _FREQUENCIES[is_peak]
    flanks = [
        ndimage.map_coordinates(highest_near, (peaks.T * share + 0.5) * _WINDOW, order=1, mode="grid-wrap")
        for share in _FLANKS
    ]
    prominences = excess[is_peak] - np.max(flanks, axis=0).clip(0)
    order = np.argsort(-prominences)[: 2 * _CANDIDATES]  # each peak has a mirror image
    peaks = peaks[order]
    prominences = prominences[order]

    counts = np.linalg.norm(peaks, axis=1)
    cosines = peaks @ peaks.T / np.outer(counts, counts)
    ratios = np.divide.outer(counts, counts)
    fits = (np.abs(cosines) < np.sin(_GREATEST_SKEW)) & (np.maximum(ratios, ratios.T) < _GREATEST_RATIO)
    scores = np.where(fits, np.minimum.outer(prominences, prominences), 0)
    if not (scores > 0).any():
        return 0.0, np.eye(2)
    # The crossings make peaks of their own, on the diagonals. The threads' own peaks hold more power.
    powers = spectrum[is_peak][order]
    convincing = scores >= min(scores.max(), _LEAST_PROMINENCE)
    chosen = np.unravel_index(np.argmax(np.where(convincing, np.add.outer(powers, powers), -np.inf)), scores.shape)
    return float(scores.max()), np.array([_centroid(spectrum, peaks[index]) for index in chosen])


def _centroid(spectrum: np.ndarray, peak: np.ndarray) -> np.ndarray:
    near = np.linalg.norm(_FREQUENCIES - peak, axis=-1) <= 2.5 / _WINDOW
    return np.asarray(
        np.average(_FREQUENCIES[near], axis=0, weights=np.exp(2 * (spectrum[near] - spectrum[near].max())))
    )
