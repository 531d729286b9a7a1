"""An alignment with its evidence, and the first one, which spreads out from a few rough matches."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from napari_craquelure.geometry.fit import Fit, fit_transform
from napari_craquelure.geometry.matches import Matches
from napari_craquelure.geometry.transform import Transform
from napari_craquelure.imaging.grey import Grey
from napari_craquelure.registration.refine.blocks import RADIUS, BlockMatches, Level, match_blocks

# Until cracks can be seen, the spline stays too coarse to follow a hand that the painter moved.
COARSE_CELLS = 6
COARSE_WINDOWS = 300
FEWEST_MATCHES = 4
_ROUNDS = 5
_CLEAR_SIDE, _FAINT_SIDE = 56, 104  # px of a window: large ones are slow, and only needed for faint evidence
_PLENTY = 0.7  # of the windows confirm


@dataclass(frozen=True, eq=False)
class Alignment:
    fit: Fit
    levels: tuple[BlockMatches, ...]  # coarse to fine
    strays: Matches = field(default_factory=Matches.none)  # they agree with each other, but not with the fit

    @property
    def transform(self) -> Transform:
        return self.fit.transform

    @property
    def finest(self) -> Level:
        return self.levels[-1].level

    @property
    def fine_levels(self) -> list[BlockMatches]:
        """The finest, and those less than three times as coarse."""
        return [found for found in self.levels if found.level.step < 3 * self.finest.step]

    @cached_property
    def confirming(self) -> Matches:
        """The windows of the finest level that confirm the transform."""
        return self.levels[-1].confirming(self.transform)

    @property
    def evidence(self) -> np.ndarray:
        """(N, 2) where they lie in the reference."""
        return self.confirming.reference

    @property
    def confirmed_share(self) -> float:
        """Of the finest level's windows that show anything."""
        return float(len(self.evidence) / max(1, self.levels[-1].windows.is_filled.sum())) if self.levels else 0

    @property
    def is_clear(self) -> bool:
        return self.confirmed_share >= _PLENTY

    @property
    def next_side(self) -> int:
        """The largest window that the next level needs."""
        return _CLEAR_SIDE if self.is_clear else _FAINT_SIDE


def first_alignment(reference: Grey, moving: Grey, seeds: Matches, step: float) -> Alignment:
    """Check rough matches against the images, at the level where they were found, and spread out from them."""
    rough = fit_transform(seeds, "homography", reference.box)
    return _spread(reference, moving, Alignment(rough, ()), step)


def closer_look(reference: Grey, moving: Grey, alignment: Alignment) -> Alignment:
    """One level finer, if that confirms more. Brushwork often matches where the composition hardly does."""
    step = max(alignment.finest.step / 2.4, alignment.transform.coarser_pixel(reference.box, moving.box))
    if step > alignment.finest.step / 1.5:
        return alignment
    closer = _spread(reference, moving, alignment, step)
    return closer if len(closer.evidence) > len(alignment.evidence) else alignment


def _spread(reference: Grey, moving: Grey, earlier: Alignment, step: float) -> Alignment:
    """Measure and fit again for as long as that brings more of the painting within reach."""
    fit = earlier.fit
    confirmed = 0
    for _ in range(_ROUNDS):
        before = fit.transform
        found = match_blocks(reference, moving, before, step, COARSE_WINDOWS, earlier.next_side)
        if len(found.matches) < FEWEST_MATCHES:
            break
        overlap = before.overlap(reference.box, moving.box)
        fit = fit_transform(found.filled_in_from(earlier.fit.matches), "spline", overlap, COARSE_CELLS, before)
        moved = fit.transform.distances_from(before, overlap.lattice(max(overlap.shape) / 12))
        previously = confirmed
        confirmed = len(found.confirming(fit.transform))
        if moved.max() < RADIUS / 3 * step or confirmed <= previously:
            break
    return Alignment(fit, (*earlier.levels, found))
