"""Block matching: measure what is left of the misalignment in small windows, at one level of detail."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.fft import next_fast_len
from scipy.spatial import KDTree

from napari_craquelure.features.correlation import BORDER, correlate, edge_directions, find_peaks
from napari_craquelure.geometry.matches import Matches
from napari_craquelure.geometry.transform import Transform
from napari_craquelure.imaging.grey import Grey
from napari_craquelure.imaging.tiles import Box

RADIUS = 8  # px of the level that a window may be out by
USABLE = 4.0  # standard deviations of chance
SURE_PX = 1.2  # of the level, in a match's least certain direction
THREADS = min(8, os.cpu_count() or 1)
_CONFIRMING_PX = 1.5
_SMALLEST_SIDE = 24
_PIXELS_AT_ONCE = 200_000


class Windows(NamedTuple):
    centres: np.ndarray  # (N, 2) in the reference
    detail: np.ndarray  # (N, 2) the mean slope in the reference and in the moving image; 0 where blank or masked

    @property
    def is_filled(self) -> np.ndarray:
        """(N,) which show anything at all in both images."""
        return np.asarray((self.detail > 0).all(axis=1))

    def take(self, chosen: np.ndarray) -> Windows:
        return Windows(self.centres[chosen], self.detail[chosen])


@dataclass(frozen=True)
class Level:
    """Windows of one level never overlap, so each is evidence of its own."""

    step: float  # reference pixels for each pixel of the level
    side: int  # of a window, in pixels of the level
    spacing: float  # between windows, in reference pixels

    @classmethod
    def over(cls, overlap: Box, step: float, most: int, largest: int) -> Level:
        """With about `most` windows, of up to `largest` px."""
        room = np.sqrt(overlap.area / most) / step
        side = next_fast_len(int(np.clip(room, _SMALLEST_SIDE, largest)) + 2 * RADIUS, real=True) - 2 * RADIUS
        return cls(step, side, max(room, side) * step)

    def is_sure(self, matches: Matches) -> np.ndarray:
        return np.asarray(matches.uncertainty < SURE_PX * self.step)


@dataclass(frozen=True, eq=False)
class BlockMatches:
    level: Level
    windows: Windows  # all that were tried
    matches: Matches

    @cached_property
    def sure(self) -> Matches:
        """The matches that are sure in both directions."""
        return self.matches[self.level.is_sure(self.matches)]

    def confirming(self, transform: Transform) -> Matches:
        """The sure matches that lie where the transform puts them."""
        return self.sure[transform.misses(self.sure) < _CONFIRMING_PX * self.level.step]

    def filled_in_from(self, coarser: Matches) -> Matches:
        """These matches, and the coarser ones that have no sure one near them."""
        return (
            self.matches + coarser[KDTree(self.sure.reference).query(coarser.reference)[0] > 1.5 * self.level.spacing]
        )

    def updated(self, newer: BlockMatches) -> BlockMatches:
        """With more windows, and with new matches in place of the old for windows that were measured again."""
        again = KDTree(newer.windows.centres).query(self.windows.centres)[0] == 0
        windows = Windows(*map(np.concatenate, zip(self.windows.take(~again), newer.windows, strict=True)))
        is_outdated = KDTree(newer.matches.reference).query(self.matches.reference)[0] < 0.5 * self.level.spacing
        return BlockMatches(self.level, windows, self.matches[~is_outdated] + newer.matches)


@dataclass(frozen=True, eq=False)
class BlockMatcher:
    reference: Grey
    moving: Grey
    transform: Transform  # says where to look
    level: Level

    def lattice(self) -> np.ndarray:
        """(N, 2) the centres of the level's windows, wherever both images reach."""
        overlap = self.transform.overlap(self.reference.box, self.moving.box)
        centres = overlap.lattice(self.level.spacing).reshape(-1, 2)
        return centres[self.moving.box.contains(self.transform.reference_to_moving(centres)) & (overlap.area > 0)]

    def match(self, centres: np.ndarray) -> BlockMatches:
        surfaces, windows = self.correlate(centres)
        matches, strengths = self.peaks(centres, surfaces)
        faint = (strengths <= USABLE) & surfaces.any(axis=(1, 2))
        return BlockMatches(
            self.level, windows, matches[strengths > USABLE] + self.pooled(centres[faint], surfaces[faint])
        )

    def correlate(
        self, centres: np.ndarray, offsets: np.ndarray | float = 0, radius: int = RADIUS
    ) -> tuple[np.ndarray, Windows]:
        """How well each moving window fits the reference within `radius` of its centre plus its offset."""
        step = self.level.step
        side = self.level.side + 2 * BORDER
        surfaces = np.zeros((len(centres), 2 * radius + 1, 2 * radius + 1), np.float32)
        detail = np.zeros((len(centres), 2))
        places = self.transform.reference_to_moving(centres)
        axes = step * self.transform.axes(centres, side * step / 2)
        targets = centres + offsets
        at_once = _PIXELS_AT_ONCE // (side + 2 * radius) ** 2 + 1

        def measure(start: int) -> None:
            batch = slice(start, start + at_once)
            areas = upright_windows(self.reference, targets[batch], step, side + 2 * radius)
            templates = self.moving.sample(places[batch], axes[batch], (side, side))
            fits = correlate(edge_directions(templates), edge_directions(areas))
            surfaces[batch] = fits[:, : 2 * radius + 1, : 2 * radius + 1]
            detail[batch] = np.column_stack([_slope(areas[:, radius:-radius, radius:-radius]), _slope(templates)])

        with ThreadPoolExecutor(THREADS) as pool:
            list(pool.map(measure, range(0, len(centres), at_once)))
        return surfaces, Windows(centres, detail)

    def peaks(
        self, centres: np.ndarray, surfaces: np.ndarray, offsets: np.ndarray | float = 0
    ) -> tuple[Matches, np.ndarray]:
        """Each window's best match, and its strength in standard deviations of chance."""
        step = self.level.step
        peaks = find_peaks(surfaces)
        here = centres + offsets + step * peaks.shifts
        return Matches(here, self.transform.reference_to_moving(centres), step**2 * peaks.covariance), peaks.strength

    def pooled(self, centres: np.ndarray, surfaces: np.ndarray) -> Matches:
        """Windows too faint to say anything alone may still agree with their neighbours, in twos and fours a side."""
        matches = Matches.none()
        if not len(centres):
            return matches
        corner = self.transform.overlap(self.reference.box, self.moving.box).lattice(self.level.spacing)[0, 0]
        for block in (2, 4):
            cells = ((centres - corner) / self.level.spacing + 0.25) // block
            _, group, counts = np.unique(cells @ [1, 1j], return_inverse=True, return_counts=True)
            pooled = np.zeros((len(counts), *surfaces.shape[1:]), np.float32)
            middles = np.zeros((len(counts), 2))
            np.add.at(pooled, group, surfaces / np.sqrt(counts[group, None, None], dtype=np.float32))
            np.add.at(middles, group, centres / counts[group, None])
            found, strengths = self.peaks(middles, pooled)
            matches += found[strengths > USABLE]
            centres, surfaces = (values[strengths[group] <= USABLE] for values in (centres, surfaces))
        return matches


def match_blocks(
    reference: Grey, moving: Grey, transform: Transform, step: float, most: int, largest: int
) -> BlockMatches:
    """Over the whole overlap, in about `most` windows of up to `largest` px."""
    level = Level.over(transform.overlap(reference.box, moving.box), step, most, largest)
    matcher = BlockMatcher(reference, moving, transform, level)
    return matcher.match(matcher.lattice())


def upright_windows(grey: Grey, centres: np.ndarray, step: float, side: int) -> np.ndarray:
    return grey.sample(centres, np.broadcast_to(step * np.eye(2), (len(centres), 2, 2)), (side, side))


def aligned_windows(moving: Grey, transform: Transform, centres: np.ndarray, step: float, side: int) -> np.ndarray:
    """Windows of the moving image, brought into line with the reference's around these centres."""
    axes = step * transform.axes(centres, side * step / 2)
    return moving.sample(transform.reference_to_moving(centres), axes, (side, side))


def _slope(windows: np.ndarray) -> np.ndarray:
    """Across a diagonal of two pixels, which is less swayed by noise than next neighbours are."""
    slopes = np.abs(windows[:, 2::3, 2::3] - windows[:, :-2:3, :-2:3])
    return np.asarray(np.nan_to_num(slopes).mean(axis=(1, 2)))
