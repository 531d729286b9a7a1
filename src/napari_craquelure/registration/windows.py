"""Measure what is left of the misalignment, in a grid of windows at one level of detail."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from scipy.fft import next_fast_len

from napari_craquelure.features.correlation import BORDER, correlate, edge_directions, find_peaks
from napari_craquelure.geometry.matches import Matches
from napari_craquelure.geometry.transform import Transform
from napari_craquelure.imaging.grey import Grey

RADIUS = 8  # px of the level that a window may be out by
_USABLE = 4.0  # standard deviations of chance
_SMALLEST_SIDE = 24
_AT_ONCE = 48


@dataclass(frozen=True, eq=False)
class Survey:
    matches: Matches
    windows: int  # how many were tried
    step: float  # reference pixels for each pixel of the level
    side: int  # of a window, in pixels of the level
    spacing: float  # between windows, in reference pixels

    @property
    def is_sure(self) -> np.ndarray:
        """(N,) which matches are sure in both directions."""
        return np.asarray(self.matches.uncertainty < 1.2 * self.step)

    def confirms(self, transform: Transform) -> np.ndarray:
        """(N,) which matches are sure, and lie where the transform puts them."""
        misses = transform.misses(self.matches)
        return np.asarray((misses < 1.5 * self.step) & self.is_sure)


def survey(reference: Grey, moving: Grey, transform: Transform, step: float, most: int, largest: int) -> Survey:
    """Windows never overlap, so each is evidence of its own. There are about `most`, of up to `largest` px."""
    overlap = transform.overlap(reference.box, moving.box)
    room = np.sqrt(overlap.area / most) / step
    side = next_fast_len(int(np.clip(room, _SMALLEST_SIDE, largest)) + 2 * RADIUS, real=True) - 2 * RADIUS
    spacing = max(room, side) * step
    lattice = overlap.lattice(spacing)
    inside = moving.box.contains(transform.reference_to_moving(lattice)) & (overlap.area > 0)
    centres, cells = lattice[inside], np.argwhere(inside)
    surfaces = np.zeros((len(centres), 2 * RADIUS + 1, 2 * RADIUS + 1), np.float32)

    def measure(start: int) -> None:
        batch = slice(start, start + _AT_ONCE)
        surfaces[batch] = _correlations(reference, moving, transform, centres[batch], step, side)

    with ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as pool:
        list(pool.map(measure, range(0, len(centres), _AT_ONCE)))

    # Windows too faint to say anything alone may still agree with their neighbours.
    matches = Matches.between([], [])
    faint = np.asarray(surfaces.any(axis=(1, 2)))
    tried = int(faint.sum())
    for block in (1, 2, 4):
        if not faint.any():
            break
        _, group, counts = np.unique(cells[faint] // block @ [1, 1j], return_inverse=True, return_counts=True)
        pooled, middles = np.zeros((len(counts), *surfaces.shape[1:]), np.float32), np.zeros((len(counts), 2))
        np.add.at(pooled, group, surfaces[faint] / np.sqrt(counts[group, None, None], dtype=np.float32))
        np.add.at(middles, group, centres[faint] / counts[group, None])
        peaks = find_peaks(pooled)
        usable = peaks.strength > _USABLE
        found = Matches(
            middles + step * peaks.shifts, transform.reference_to_moving(middles), step**2 * peaks.covariance
        )
        matches += found[usable]
        faint[faint] = ~usable[group]
    return Survey(matches, tried, step, side, spacing)


def window_pairs(
    reference: Grey, moving: Grey, transform: Transform, centres: np.ndarray, step: float, side: int, margin: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """Windows of both images, the moving ones brought into line. The reference's have a margin all round."""
    upright = np.broadcast_to(step * np.eye(2), (len(centres), 2, 2))
    axes = step * transform.axes(centres, side * step / 2)
    return (
        reference.sample(centres, upright, (side + 2 * margin,) * 2),
        moving.sample(transform.reference_to_moving(centres), axes, (side, side)),
    )


def _correlations(
    reference: Grey, moving: Grey, transform: Transform, centres: np.ndarray, step: float, side: int
) -> np.ndarray:
    areas, templates = window_pairs(reference, moving, transform, centres, step, side + 2 * BORDER, RADIUS)
    return correlate(edge_directions(templates), edge_directions(areas))[:, : 2 * RADIUS + 1, : 2 * RADIUS + 1]
