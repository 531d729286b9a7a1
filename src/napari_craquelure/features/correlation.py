"""Sub-pixel shifts between windows, from the direction of their edges, whichever side of an edge is the lighter."""

from typing import NamedTuple

import cv2
import numpy as np
import torch

BORDER = 3  # px of a window that the gradient filters use up
_SMOOTH = cv2.getGaussianKernel(2 * BORDER + 1, 0.8, cv2.CV_32F)
_SLOPE = _SMOOTH * np.arange(-BORDER, BORDER + 1, dtype=np.float32)[:, None]
_SYSTEMATIC_ERROR = 0.12  # px: two modalities never show quite the same edge


class Peaks(NamedTuple):
    shifts: np.ndarray  # (N, 2)
    covariance: np.ndarray  # (N, 2, 2)
    strength: np.ndarray  # (N,) in standard deviations of chance


def edge_directions(windows: np.ndarray) -> torch.Tensor:
    """Complex (N, H - 6, W - 6), with the gradient's angle doubled. Faint edges count nearly as much as bold ones."""
    stacked, inner = windows.reshape(-1, windows.shape[2]), np.s_[:, BORDER:-BORDER, BORDER:-BORDER]
    down, across = (
        torch.from_numpy(cv2.sepFilter2D(stacked, -1, *kernels).reshape(windows.shape))[inner].nan_to_num(0)
        for kernels in ((_SMOOTH, _SLOPE), (_SLOPE, _SMOOTH))
    )
    energy = down * down + across * across
    typical = energy[:, ::4, ::4].sqrt().mean(dim=(1, 2), keepdim=True).square()
    weight = energy.add_(0.5 * typical + 1e-30).reciprocal_()
    return torch.complex((down * down - across * across) * weight, 2 * down * across * weight)


def correlate(templates: torch.Tensor, areas: torch.Tensor) -> np.ndarray:
    """How well each template fits its area at each offset, in standard deviations of chance. Offsets wrap around."""
    shape = areas.shape[1:]
    spectrum = (
        torch.fft.fft2(areas) * torch.fft.fft2(templates - templates.mean(dim=(1, 2), keepdim=True), shape).conj()
    )
    # Broad likeness, such as hatching that runs the same way, says nothing about position.
    frequency = torch.fft.fftfreq(shape[0])[:, None] ** 2 + torch.fft.fftfreq(shape[1]) ** 2
    surfaces = torch.fft.ifft2(spectrum * (1 - torch.exp(-frequency / 0.05**2))).real
    chance = torch.linalg.vector_norm(surfaces, dim=(1, 2), keepdim=True) / np.sqrt(shape.numel())
    return (surfaces / (chance + 1e-12)).numpy()


def find_peaks(surfaces: np.ndarray) -> Peaks:
    """The best shift from the centre of each square surface. Ridges and rival peaks widen its covariance."""
    count, side = surfaces.shape[:2]
    best = np.column_stack(np.divmod(surfaces.reshape(count, -1).argmax(axis=1), side))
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
    return Peaks(shifts, covariance + _SYSTEMATIC_ERROR**2 * np.eye(2), strength)
