"""Sub-pixel shifts between windows, from the direction of their edges, whichever side of an edge is the lighter."""

from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np
from scipy import fft

BORDER = 3  # px of a window that the gradient filters use up
_LOUDEST = 12  # times the mean of a cross-spectrum
_PEAK_RADIUS, RIVAL = 2.5, 0.75  # another peak beyond so many px, of this share of the height, may be the true one
_SYSTEMATIC_ERROR = 0.12  # px: two modalities never show quite the same edge


class Peaks(NamedTuple):
    shifts: np.ndarray  # (N, 2)
    covariance: np.ndarray  # (N, 2, 2)
    strength: np.ndarray  # (N,) in standard deviations of chance


def edge_directions(windows: np.ndarray) -> np.ndarray:
    """Complex (N, H - 6, W - 6), with the gradient's angle doubled. Faint edges count nearly as much as bold ones."""
    smooth = cv2.GaussianBlur(windows.reshape(-1, windows.shape[2]), (5, 5), 0.55)
    slopes = cv2.patchNaNs(cv2.merge([cv2.Sobel(smooth, -1, *order) for order in ((0, 1), (1, 0))]), 0)
    gradient = slopes.view(np.complex64).reshape(windows.shape)[:, BORDER:-BORDER, BORDER:-BORDER]
    doubled = np.square(gradient)
    energy = np.abs(doubled)
    typical = np.square(np.sqrt(energy[:, ::4, ::4]).mean(axis=(1, 2), keepdims=True))
    energy += 0.5 * typical + 1e-30
    doubled *= np.reciprocal(energy, out=energy)
    return doubled


def correlate(templates: np.ndarray, areas: np.ndarray) -> np.ndarray:
    """How well each template fits its area at each offset, in standard deviations of chance. Offsets wrap around."""
    return correlate_spectra(template_spectra(templates, areas.shape[1:]), area_spectra(areas))


def template_spectra(templates: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Conjugated, for areas of this shape."""
    padded = np.zeros((len(templates), *shape), np.complex64)
    corner = padded[:, : templates.shape[1], : templates.shape[2]]
    np.subtract(templates, templates.mean(axis=(1, 2), keepdims=True), out=corner)
    return np.asarray(np.conjugate(_fourier_transform(padded), out=padded))


def area_spectra(areas: np.ndarray) -> np.ndarray:
    spectra = _fourier_transform(areas.astype(np.complex64, order="C"))
    spectra *= _high_pass(*areas.shape[1:])
    return spectra


def correlate_spectra(templates: np.ndarray, areas: np.ndarray) -> np.ndarray:
    """As `correlate`, for spectra that are used more than once."""
    spectra = templates * areas
    # A weave or a cradle puts its power into a few frequencies, and fits as well one period on. None may dominate.
    power = np.abs(spectra)
    cap = _LOUDEST * power.mean(axis=(1, 2), keepdims=True) + 1e-30
    spectra *= np.divide(cap, np.maximum(power, cap, out=power), out=power)
    surfaces = power
    np.copyto(surfaces, _fourier_transform(spectra, cv2.DFT_INVERSE | cv2.DFT_SCALE).real)
    flat = surfaces.reshape(len(surfaces), -1)
    chance = np.sqrt(np.vecdot(flat, flat) / flat.shape[1])
    surfaces /= chance[:, None, None] + 1e-12
    return np.asarray(surfaces)


def _fourier_transform(windows: np.ndarray, flags: int = 0) -> np.ndarray:
    """In place. OpenCV's takes half the time of SciPy's."""
    for window in windows.view(np.float32).reshape(*windows.shape, 2):
        cv2.dft(window, window, flags)
    return windows


@lru_cache(maxsize=4)
def _high_pass(rows: int, columns: int) -> np.ndarray:
    """Broad likeness, such as hatching that runs the same way, says nothing about position."""
    down, across = (np.exp(-np.square(fft.fftfreq(side) / 0.05), dtype=np.float32) for side in (rows, columns))
    return 1 - np.outer(down, across)


def find_peaks(surfaces: np.ndarray) -> Peaks:
    """The best shift from the centre of each square surface. Ridges and rival peaks widen its covariance."""
    count, side = surfaces.shape[:2]
    best = np.column_stack(np.divmod(surfaces.reshape(count, side**2).argmax(axis=1), side))
    cell = best.clip(1, side - 2)
    rows, columns = cell.T[..., None] + [-1, 0, 1]
    near = surfaces[np.arange(count)[:, None, None], rows[:, :, None], columns[:, None, :]].astype(float)
    strength = np.where((best == cell).all(axis=1), near[:, 1, 1], 0)  # the real peak may lie beyond the edge

    # A Gaussian through the peak and its neighbours, which unlike a parabola is not drawn to whole pixels.
    top = np.maximum(near[:, 1:2, 1:2], 1e-6)
    logs = np.log(np.maximum(near / top, -0.2) + 0.3)
    slope = np.column_stack([logs[:, 2, 1] - logs[:, 0, 1], logs[:, 1, 2] - logs[:, 1, 0]]) / 2
    bends = 2 * logs[:, 1, 1] - logs[:, 0, 1] - logs[:, 2, 1], 2 * logs[:, 1, 1] - logs[:, 1, 0] - logs[:, 1, 2]
    twist = (logs[:, 0, 2] + logs[:, 2, 0] - logs[:, 0, 0] - logs[:, 2, 2]) / 4
    values, vectors = np.linalg.eigh(np.stack([bends[0], twist, twist, bends[1]], axis=1).reshape(-1, 2, 2))
    width = (vectors / np.maximum(values, 0.05)[:, None]) @ vectors.mT
    shifts = cell - (side - 1) / 2 + (width @ slope[..., None])[..., 0].clip(-0.7, 0.7)

    likelihood = np.exp(0.4 * (np.square(surfaces.clip(0, top)) - top**2), dtype=np.float32)
    likelihood /= likelihood.sum(axis=(1, 2), keepdims=True)
    down, across = (np.arange(side) - cell.T[..., None]).astype(np.float32)
    mixed = (down[:, None] @ likelihood @ across[..., None]).ravel()
    spread = [
        (likelihood.sum(axis=2) * down**2).sum(axis=1),
        mixed,
        mixed,
        (likelihood.sum(axis=1) * across**2).sum(axis=1),
    ]
    covariance = np.stack(spread, axis=1).reshape(-1, 2, 2) + width / np.maximum(top, 1) ** 2
    far = np.square(down)[:, :, None] + np.square(across)[:, None, :] > _PEAK_RADIUS**2
    others = np.where(far, surfaces, 0).reshape(count, side**2)
    rival = np.column_stack(np.divmod(others.argmax(axis=1), side)) - cell
    doubt = np.clip((others.max(axis=1) / top.ravel() - RIVAL) / (1 - RIVAL), 0, 1)
    covariance += 0.5 * doubt[:, None, None] * rival[:, :, None] * rival[:, None, :]
    return Peaks(shifts, covariance + _SYSTEMATIC_ERROR**2 * np.eye(2), strength)
