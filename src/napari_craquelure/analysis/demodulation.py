"""Complex demodulation of a weave.

A weave is modelled as a few harmonics of two waves, whose phases follow the wandering threads and whose amplitudes
change slowly. The model can draw nothing but threads, so it neither rings at an edge nor takes a crack away.

A swatch is an image resampled so that its threads run along the axes, `SAMPLES` pixels apart. A cell is one crossing.
All widths are standard deviations, in cells.
"""

from functools import lru_cache

import numpy as np

from napari_craquelure.analysis.filters import TINY, blur, blur_known, or_zero, reach

SAMPLES = 6
HARMONICS = np.array([(1, 0), (0, 1), (1, 1), (1, -1), (2, 0), (0, 2)])  # the two sets of threads come first

_PAINTING = 0.6  # anything broader is paint
_CLUTTER = 0.6  # over which the strength of cracks and brushwork is measured
_CELL = 0.45  # the least that keeps the harmonics apart
_DENOISING = 0.8
_HEADING = 3.0  # over which a thread's direction is steady
_PHASE = 3.5  # along a thread. Across, each thread has its own
_AMPLITUDE = 2.2
_OVERTONES = 3.5  # weaker, and so averaged over more

DEMODULATION_REACH = -(-reach(_PAINTING * SAMPLES, _CLUTTER * SAMPLES, _CELL * SAMPLES) // SAMPLES)
TRACKING_REACH = reach(_DENOISING, _HEADING, _PHASE, _OVERTONES) + 1
SYNTHESIS_REACH = 3


def split_detail(swatch: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The detail as fine as threads, and its local power. Both are NaN where the swatch is."""
    detail = swatch - blur_known(swatch, _PAINTING * SAMPLES)
    return detail, blur_known(detail**2, _CLUTTER * SAMPLES)


def demodulate(swatch: np.ndarray, least_power: float) -> np.ndarray:
    """For each cell (rows, columns, harmonics + 1): each harmonic's weighted amplitude, and last the weight.

    Pixels count in inverse proportion to the power around them, so strong edges hardly count.
    """
    detail, power = split_detail(swatch)
    weights = or_zero(1 / (power + np.float32(least_power)))
    weighted = or_zero(2 * weights * detail)
    rows, columns = (length // SAMPLES for length in swatch.shape)
    by_row = {order: _real_product(_analyser(rows, order), weighted) for order in set(HARMONICS[:, 0])}
    amplitudes = [by_row[down] @ _analyser(columns, across).T for down, across in HARMONICS]
    return np.dstack([*amplitudes, _analyser(rows, 0).real @ weights @ _analyser(columns, 0).real.T])


def track(cells: np.ndarray) -> np.ndarray:
    """Each harmonic's smooth complex envelope (rows, columns, harmonics)."""
    weights = np.ascontiguousarray(cells[..., -1].real)
    weft, warp = _phase(cells[..., 0], axis=1), _phase(cells[..., 1], axis=0)
    totals = {sigma: blur(weights, sigma) + TINY for sigma in (_AMPLITUDE, _OVERTONES)}
    envelopes = []
    for index, (down, across) in enumerate(HARMONICS):
        angle = int(down) * weft + int(across) * warp
        carrier = _phasor(angle)
        sigma = _AMPLITUDE if index < 2 else _OVERTONES
        envelopes.append(carrier * blur(cells[..., index] * carrier.conj(), sigma) / totals[sigma])
    return np.dstack(envelopes)


def synthesise(envelopes: np.ndarray) -> np.ndarray:
    """The swatch of the weave alone."""
    rows, columns = envelopes.shape[:2]
    by_order: dict[int, np.ndarray] = {}
    for index, (down, across) in enumerate(HARMONICS):
        lines = np.ascontiguousarray(envelopes[..., index]) @ _synthesiser(columns, across).T
        by_order[down] = by_order.get(down, 0) + lines
    left = np.hstack([_synthesiser(rows, order) for order in by_order])
    right = np.vstack(list(by_order.values()))
    return np.hstack([left.real, -left.imag]) @ np.vstack([right.real, right.imag])


def _phase(amplitudes: np.ndarray, axis: int) -> np.ndarray:
    """Smoothed along the threads, which run along `axis` but may slant or be cusped."""
    rough = blur(amplitudes, _DENOISING)
    rough /= np.sqrt(np.abs(rough)) + TINY
    heading = np.angle(blur(rough * np.roll(rough, 1, axis).conj(), _HEADING))
    course = np.cumsum(heading, axis)
    return course + np.angle(blur(amplitudes * _phasor(-course), _PHASE, axis))


def _phasor(angle: np.ndarray) -> np.ndarray:
    return np.stack([np.cos(angle), np.sin(angle)], axis=-1).view(np.complex64)[..., 0]


def _real_product(matrix: np.ndarray, values: np.ndarray) -> np.ndarray:
    real, imaginary = np.split(np.vstack([matrix.real, matrix.imag]) @ values, 2)
    return real + np.complex64(1j) * imaginary


def _distances(cells: int) -> np.ndarray:
    """(cells, samples): from the middle of each cell to each sample, in cells."""
    return np.abs((np.arange(cells * SAMPLES) + 0.5) / SAMPLES - 0.5 - np.arange(cells)[:, None])


def _wave(cells: int, order: int) -> np.ndarray:
    return np.exp(2j * np.pi * order * np.arange(cells * SAMPLES) / SAMPLES)


@lru_cache(maxsize=32)
def _analyser(cells: int, order: int) -> np.ndarray:
    """(cells, samples): shifts a harmonic to zero frequency, and averages it around each cell."""
    distances = _distances(cells)
    window = np.exp(-0.5 * (distances / _CELL) ** 2) * (distances * SAMPLES <= reach(_CELL * SAMPLES))
    return (window * _wave(cells, -order) / SAMPLES).astype(np.complex64)


@lru_cache(maxsize=64)
def _synthesiser(cells: int, order: int) -> np.ndarray:
    """(samples, cells): interpolates an envelope with Lanczos's kernel, and puts it back on its wave."""
    distances = _distances(cells)
    window = np.sinc(distances) * np.sinc(distances / 2) * (distances < 2)
    return (window * _wave(cells, order)).T.astype(np.complex64)
