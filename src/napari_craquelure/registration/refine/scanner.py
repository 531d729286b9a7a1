"""Follow a scanner whose rows, or columns, each lie a little out of place. No spline is fine enough for that.

Whole lines are compared at once, in strips across the image. Half of the strips find the shifts, and the other half
must bear them out.
"""

import logging
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np
from scipy import fft
from scipy.ndimage import gaussian_filter1d, median_filter

from napari_craquelure.features.correlation import BORDER, edge_directions, find_peaks
from napari_craquelure.geometry.fit import fit_transform
from napari_craquelure.geometry.matches import Matches
from napari_craquelure.geometry.partition import Join
from napari_craquelure.geometry.scan_lines import ScanLines
from napari_craquelure.geometry.transform import Transform
from napari_craquelure.imaging.grey import Grey
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.registration.refine.alignment import COARSE_CELLS, Alignment
from napari_craquelure.registration.refine.blocks import THREADS
from napari_craquelure.registration.refine.levels import refine_level

log = logging.getLogger(__name__)

_STRIPS = 8
_WIDTH, _BLOCK, _RADIUS = 80, 64, 8  # px of the level: of a strip, of the lines read together, and of the search
_PROBED_SHARES = 0.2, 0.4, 0.6, 0.8  # of the way through the lines that have matches
_SMOOTHING = 1.5  # lines
_CLEAR = 4.0  # standard deviations of chance
_AGREEING_PX = 1.0
_WORTH_FOLLOWING_PX = 0.9
_AGREEING_SHARE = 1 / 3  # of the lines
_RUN = 9  # lines
_STEEPEST = 0.8  # change of shift for each line, beyond which lines would swap places


@dataclass(frozen=True, eq=False)
class _LineFits:
    """How well each line fits the reference at each shift, in standard deviations of chance."""

    lines: np.ndarray  # (N,) in the moving image
    halves: np.ndarray  # (2, N, shifts across the lines, shifts along them)

    @property
    def wobble(self) -> float:
        """The upper quartile of the lines' shifts, in pixels of the level; 0 unless the halves often agree."""
        one, other = (find_peaks(half) for half in self.halves)
        is_clear = np.minimum(one.strength, other.strength) > _CLEAR / np.sqrt(2)
        agree = is_clear & (np.linalg.norm(one.shifts - other.shifts, axis=1) < _AGREEING_PX)
        squares = np.sum(one.shifts * other.shifts, axis=1)[agree]
        return float(np.sqrt(np.percentile(squares, 75).clip(0))) if agree.mean() > _AGREEING_SHARE else 0


def with_even_lines(
    reference: Grey, moving: Grey, alignment: Alignment, drawn: tuple[Join, ...]
) -> tuple[Grey, Alignment, ScanLines | None]:
    """The moving image as an even scan would show it, its alignment, and how the real scan differs, if it does."""
    for axis in (0, 1):
        if evened := _evened(reference.exact(), moving, alignment, drawn, axis):
            return evened
    return moving, alignment, None


def _evened(
    reference: Grey, moving: Grey, alignment: Alignment, drawn: tuple[Join, ...], axis: int
) -> tuple[Grey, Alignment, ScanLines] | None:
    step = alignment.finest.step
    probe = _line_fits(reference, moving.exact(), alignment.transform, step, axis, alignment.confirming.moving)
    if probe.wobble < _WORTH_FOLLOWING_PX:
        return None
    # The fine spline has bent toward the jitter here and there, which a stiff one has not.
    overlap = alignment.transform.overlap(reference.box, moving.box)
    stiff = fit_transform(alignment.fit.matches, "spline", overlap, COARSE_CELLS, alignment.transform)
    better = Alignment(replace(stiff, matches=Matches.none()), alignment.levels)
    for _ in range(2):
        fits = _line_fits(reference, moving.exact(), better.transform, step, axis)
        if fits.wobble < _WORTH_FOLLOWING_PX:  # the few lines of the probe were not typical
            return None
        scan_lines = _scan_lines(fits, axis, step * better.transform.scale(overlap))
        evened = moving.seen_through(scan_lines.to_scan, np.abs(scan_lines.shifts).max())
        coarser = replace(better, levels=alignment.levels[:-1])
        better = refine_level(reference, evened.exact(), coarser, step, drawn, is_finest=True)
    left = _line_fits(reference, evened.exact(), better.transform, step, axis, better.confirming.moving).wobble
    log.debug("The lines of axis %d wobble by %.2f px, and by %.2f once evened out", axis, probe.wobble, left)
    is_borne_out = left < probe.wobble / 2 and better.confirmed_share >= alignment.confirmed_share
    return (evened, better, scan_lines) if is_borne_out else None


def _line_fits(
    reference: Grey, moving: Grey, transform: Transform, step: float, axis: int, probed: np.ndarray | None = None
) -> _LineFits:
    """For all lines, or for a few blocks among the `probed` moving points. `step` is in reference pixels."""
    overlap = transform.overlap(reference.box, moving.box)
    shared = Box.around(transform.reference_to_moving(overlap.corners)).within(moving.box)
    pitch = step * transform.scale(overlap)
    swap = slice(None, None, -1 if axis else 1)
    top, left = shared.origin[swap]
    height, width = np.array(shared.shape)[swap]
    starts = np.arange(top, top + height, _BLOCK * pitch)
    if probed is not None and len(probed):
        starts = np.quantile(probed[:, axis], _PROBED_SHARES) - _BLOCK * pitch / 2
    across = left + width * (np.arange(_STRIPS) + 0.5) / _STRIPS
    axes = np.broadcast_to(pitch * np.eye(2)[swap], (_STRIPS, 2, 2))
    shape = _BLOCK + 2 * BORDER, _WIDTH + 2 * BORDER

    def block(start: float) -> np.ndarray:
        centres = np.column_stack([np.full(_STRIPS, start + (_BLOCK - 1) / 2 * pitch), across])[:, swap]
        places = transform.moving_to_reference(centres)
        back = np.linalg.solve(transform.axes(places, _BLOCK * step), axes)
        areas = fft.fft(
            edge_directions(reference.sample(places, back, (shape[0] + 2 * _RADIUS, shape[1] + 2 * _RADIUS)))
        )
        seen = edge_directions(moving.sample(centres, axes, shape))
        spectra = fft.fft(seen - seen.mean(axis=2, keepdims=True), areas.shape[2]).conj()
        products = [
            (spectra * areas[:, shift : shift + _BLOCK]).reshape(-1, 2, *spectra.shape[1:]).sum(axis=0)
            for shift in range(2 * _RADIUS + 1)
        ]
        fits = gaussian_filter1d(fft.ifft(np.stack(products, axis=2)).real, _SMOOTHING, axis=1)
        return np.asarray(fits[..., : 2 * _RADIUS + 1] / (fits.std() + 1e-12))

    lines = (starts[:, None] + pitch * np.arange(_BLOCK)).ravel()
    with ThreadPoolExecutor(THREADS) as pool:
        return _LineFits(lines, np.concatenate(list(pool.map(block, starts)), axis=1))


def _scan_lines(fits: _LineFits, axis: int, pitch: float) -> ScanLines:
    """Only the lines whose shift is clear. The others are interpolated."""
    peaks = find_peaks(fits.halves.sum(axis=0) / np.sqrt(2, dtype=np.float32))
    strength = median_filter(peaks.strength, _RUN)  # among hundreds of lines, a few are clear by chance
    is_clear = strength >= min(_CLEAR, np.quantile(strength, 1 - _AGREEING_SHARE))
    lines = fits.lines[is_clear]
    to_even = pitch * median_filter(peaks.shifts[is_clear], (5, 1), mode="nearest")
    spare = (1 - _STEEPEST) * lines
    even_lines = np.maximum.accumulate(lines + to_even[:, 0] - spare) + spare
    to_even[:, 0] = even_lines - lines
    return ScanLines(axis, even_lines, -to_even[:, :: -1 if axis else 1])
