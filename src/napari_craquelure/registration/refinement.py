"""From a rough alignment to a fraction of a pixel, one level of detail at a time."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from napari_craquelure.geometry.fit import Fit, fit_transform
from napari_craquelure.geometry.matches import Matches
from napari_craquelure.geometry.transform import Transform
from napari_craquelure.imaging.grey import Grey
from napari_craquelure.progress import Progress
from napari_craquelure.registration.windows import RADIUS, Survey, survey

_LARGEST_LEAP = 2.9  # from one level to the next
_ROUNDS = 5
_SMALL_VIEW = 400  # px
_SURPRISING_PX, _AGREEING_PX = 2.5, 2.0  # of the level
# Until cracks can be seen, the spline stays too coarse to follow a hand that the painter moved.
_COARSE_CELLS, _FINE_CELLS = 6, 24
_COARSE_WINDOWS, _FINE_WINDOWS = 300, 900
_CLEAR_SIDE, _FAINT_SIDE = 56, 104  # px of a window: large ones are slow, and only needed for faint evidence
_PLENTY = 0.7  # of the windows confirm


@dataclass(frozen=True, eq=False)
class Alignment:
    fit: Fit
    surveys: tuple[Survey, ...]  # coarse to fine

    @property
    def transform(self) -> Transform:
        return self.fit.transform

    @cached_property
    def evidence(self) -> np.ndarray:
        """(N, 2) reference points where a window of the finest level confirms the transform."""
        return self.surveys[-1].matches.reference[self.surveys[-1].confirms(self.transform)]


def first_alignment(reference: Grey, moving: Grey, seeds: Matches, step: float) -> Alignment:
    """Check rough matches against the images, at the level where they were found, and spread out from them."""
    rough = fit_transform(seeds, "homography", reference.box)
    return _level(reference, moving, Alignment(rough, ()), step, _COARSE_CELLS, _COARSE_WINDOWS)


def closer_look(reference: Grey, moving: Grey, alignment: Alignment) -> Alignment:
    """One level finer, if that confirms more. Brushwork often matches where the composition hardly does."""
    step = max(alignment.surveys[-1].step / 2.4, alignment.transform.coarser_pixel(reference.box, moving.box))
    if step > alignment.surveys[-1].step / 1.5:
        return alignment
    closer = _level(reference, moving, alignment, step, _COARSE_CELLS, _COARSE_WINDOWS)
    return closer if len(closer.evidence) > len(alignment.evidence) else alignment


def refine(reference: Grey, moving: Grey, alignment: Alignment, progress: Progress) -> Alignment:
    """Go on to the full resolution of the coarser image."""
    coarsest, finest = alignment.surveys[-1].step, alignment.transform.coarser_pixel(reference.box, moving.box)
    # So small a first view shows too little of a sag to bring the corners within reach after a full leap.
    side = np.sqrt(alignment.transform.overlap(reference.box, moving.box).area)
    steps = [coarsest / 1.9] if side / coarsest < _SMALL_VIEW and coarsest / finest > _LARGEST_LEAP else []
    start = steps[0] if steps else coarsest
    leaps = max(1, int(np.ceil(np.log(start / finest) / np.log(_LARGEST_LEAP))))
    steps += np.geomspace(start, finest, leaps + 1)[1:].tolist()
    count = len(steps)
    for index, step in enumerate(steps, start=1):
        progress((index - 1) / count, "Refining the alignment")
        extent = max(alignment.transform.overlap(reference.box, moving.box).shape) / step
        cells = int(np.clip(extent / (100 if index == count else 400), _COARSE_CELLS, _FINE_CELLS))
        windows = _FINE_WINDOWS if index == count else _COARSE_WINDOWS
        greys = (reference.exact(), moving.exact()) if index == count else (reference, moving)
        alignment = _level(*greys, alignment, step, cells, windows)
    return alignment


def _level(reference: Grey, moving: Grey, earlier: Alignment, step: float, cells: int, windows: int) -> Alignment:
    """Measure and fit again for as long as that brings more of the painting within reach."""
    fit, confirmed = earlier.fit, 0
    is_faint = not earlier.surveys or len(earlier.evidence) < _PLENTY * earlier.surveys[-1].windows
    for _ in range(_ROUNDS):
        before = fit.transform
        found = survey(reference, moving, before, step, windows, _FAINT_SIDE if is_faint else _CLEAR_SIDE)
        overlap = before.overlap(reference.box, moving.box)
        found = _corroborated(found, before) if earlier.surveys else found
        if len(found.matches) < 4:
            break
        fit = fit_transform(found.matches + _unrivalled(earlier.fit.matches, found), "spline", overlap, cells, before)
        probes = overlap.lattice(max(overlap.shape) / 12).reshape(-1, 2)
        moved = fit.transform.misses(Matches.between(probes, before.reference_to_moving(probes)))
        confirmed, previously = int(found.confirms(fit.transform).sum()), confirmed
        if moved.max() < RADIUS / 3 * step or confirmed <= previously:
            break
    return Alignment(fit, (*earlier.surveys, found))


def _corroborated(found: Survey, expected: Transform) -> Survey:
    """Without the matches that ask for a large correction all alone, as a watermark on a bare background does."""
    points = found.matches.reference
    shifts = (points - expected.moving_to_reference(found.matches.moving)) / found.step
    one, other = KDTree(points).query_pairs(1.6 * found.spacing, output_type="ndarray").T
    agree = np.linalg.norm(shifts[one] - shifts[other], axis=1) < _AGREEING_PX
    backers = np.bincount(np.append(one[agree], other[agree]), minlength=len(points))
    surprise = np.linalg.norm(shifts, axis=1) - found.matches.uncertainty / found.step
    return replace(found, matches=found.matches[(surprise < _SURPRISING_PX) | (backers >= 2)])


def _unrivalled(coarse: Matches, found: Survey) -> Matches:
    """The coarser matches that have no sure finer one near them."""
    sure = found.matches.reference[found.is_sure]
    return coarse[KDTree(sure).query(coarse.reference)[0] > 1.5 * found.spacing]
