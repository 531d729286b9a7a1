"""Complex demodulation of a weave.

A weave is modelled as a few harmonics of two waves, whose phases follow the wandering threads and whose amplitudes
change slowly. The model can draw nothing but threads, so it neither rings at an edge nor takes a crack away.

A swatch is an image resampled so that its threads run along the axes, `SAMPLES` pixels apart. A cell is one crossing.
All widths are standard deviations, in cells.
"""

from functools import reduce

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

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

DEMODULATION_REACH = -(-reach(_PAINTING * SAMPLES, _CLUTTER * SAMPLES) // SAMPLES) + 1
TRACKING_REACH = reach(_DENOISING, _HEADING, _PHASE, _OVERTONES) + 1
SYNTHESIS_REACH = 3

_ORDERS = range(3)  # of the harmonics down a swatch
_WAVES = {order: np.exp(2j * np.pi * order * np.arange(SAMPLES) / SAMPLES) for order in range(-2, 3)}
_PLACES = (np.arange(SAMPLES) + 0.5) / SAMPLES - 0.5  # of the samples, from the middle of their cell
_GAUSSIAN = np.exp(-0.5 * ((np.arange(-1, 2)[:, None] + _PLACES) / _CELL) ** 2)
_DISTANCES = np.abs(_PLACES[:, None] - np.arange(-2, 3))
_LANCZOS = np.sinc(_DISTANCES) * np.sinc(_DISTANCES / 2) * (_DISTANCES < 2)
# One shifts a harmonic to zero frequency and averages three cells of samples. The other undoes that, from five cells.
_ANALYSERS = {
    order: np.asarray(_GAUSSIAN * wave.conj() / SAMPLES, np.complex64).ravel() for order, wave in _WAVES.items()
}
_SYNTHESISERS = {order: np.asarray(_LANCZOS * wave[:, None], np.complex64) for order, wave in _WAVES.items()}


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
    lines = {}
    for order in _ORDERS:
        kernels = np.array([_ANALYSERS[order].real, _ANALYSERS[order].imag])
        lines[order] = _as_complex(_down_columns(kernels, weighted, SAMPLES).transpose(2, 0, 1))
    amplitudes = [_down_columns(_ANALYSERS[across], lines[down], SAMPLES).T for down, across in HARMONICS]
    mean = np.ascontiguousarray(_ANALYSERS[0].real)
    return np.dstack([*amplitudes, _down_columns(mean, _down_columns(mean, weights, SAMPLES).T, SAMPLES).T])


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
    rows = len(envelopes)
    swatch = np.zeros((rows, SAMPLES, envelopes.shape[1] * SAMPLES), np.float32)
    for order in _ORDERS:
        parts = [
            _down_columns(_SYNTHESISERS[across], envelopes[..., index].T, 1).reshape(-1, rows).T
            for index, (down, across) in enumerate(HARMONICS)
            if down == order
        ]
        lines = reduce(np.add, parts)
        kernels = _SYNTHESISERS[order]
        swatch += _down_columns(kernels.real.copy(), np.real(lines), 1)
        swatch -= _down_columns(kernels.imag.copy(), np.imag(lines), 1)
    return swatch.reshape(rows * SAMPLES, -1)


def _phase(amplitudes: np.ndarray, axis: int) -> np.ndarray:
    """Smoothed along the threads, which run along `axis` but may slant or be cusped."""
    rough = blur(amplitudes, _DENOISING)
    rough /= np.sqrt(np.abs(rough)) + TINY
    heading = np.angle(blur(rough * np.roll(rough, 1, axis).conj(), _HEADING))
    course = np.cumsum(heading, axis)
    return course + np.angle(blur(amplitudes * _phasor(-course), _PHASE, axis))


def _phasor(angle: np.ndarray) -> np.ndarray:
    return _as_complex(np.stack([np.cos(angle), np.sin(angle)], axis=-1))


def _as_complex(pairs: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(pairs).view(np.complex64)[..., 0]


def _down_columns(kernels: np.ndarray, values: np.ndarray, stride: int) -> np.ndarray:
    """A polyphase filter: (rows / stride, kernels, columns), with zeros beyond the ends."""
    taps = kernels.shape[-1]
    margin = (taps - stride) // 2
    padded = np.zeros((len(values) + 2 * margin, values.shape[1]), values.dtype)
    padded[margin:-margin] = values
    return kernels @ sliding_window_view(padded, taps, axis=0)[::stride].swapaxes(1, 2)
