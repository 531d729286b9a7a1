"""From a pose that the search has found to a transform with its bound and doubts."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree

from napari_craquelure.features.keypoints import Detector
from napari_craquelure.geometry.choices import Model
from napari_craquelure.geometry.matches import Matches
from napari_craquelure.imaging.grey import Grey
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.progress import Progress, part
from napari_craquelure.registration.bound import Cause
from napari_craquelure.registration.drawings import drawn_joins
from napari_craquelure.registration.pose.search import Found, NothingInCommon
from napari_craquelure.registration.quality import Doubt
from napari_craquelure.registration.refine.alignment import Alignment
from napari_craquelure.registration.refine.levels import refine
from napari_craquelure.registration.refine.scanner import with_even_lines
from napari_craquelure.registration.verdict.assessment import Estimate
from napari_craquelure.registration.verdict.copies import signs_of_a_copy
from napari_craquelure.registration.verdict.estimate import refined_estimate

log = logging.getLogger(__name__)

_MOSTLY_WRONG = 0.4  # of the painting is silent, so that the rest may lie another way
_REFUTED = 0.8  # is silent, so that a weak pose was only a likeness, as of two icons in one kind of frame
_CLEAR_LEAD = 1.5  # in confirmed area
_EXPLAINED_PX = 2  # of the level at which a rival was found
_CONTESTED = "Parts of the images suggest another alignment. Mask what is not the painting, or add landmarks."

SearchAgain = Callable[[np.ndarray], Alignment | None]
"""Looks for a pose that doesn't rest on the given reference points."""


@dataclass(frozen=True, eq=False)
class _Refined:
    moving: Grey  # with its scan lines evened out
    alignment: Alignment
    estimate: Estimate


@dataclass(frozen=True, eq=False)
class Stages:
    reference: Grey
    moving: Grey
    model: Model
    lines: list[np.ndarray]  # the joins that were drawn
    detector: Detector

    def run(self, found: Found, search_again: SearchAgain, progress: Progress) -> tuple[Estimate, list[Doubt]]:
        rival = found.rival
        # The rival may be a plank that is far out of place, so its matches are worth a try.
        hints = rival.confirming if rival else Matches.none()
        best = self._refined(replace(found.alignment, strays=hints), part(progress, 0, 0.8))
        is_ahead = True
        if _silent_share(best) > _MOSTLY_WRONG:
            log.info("Much of the painting doesn't match, so another pose is tried on the rest")
            if rival := rival or search_again(best.alignment.evidence):
                other, best = sorted(
                    [best, self._refined(rival, part(progress, 0.8, 1))], key=lambda one: _area(one.alignment)
                )
                rival = other.alignment
                is_ahead = _area(best.alignment) > _CLEAR_LEAD * _area(rival)
        if found.is_marginal and _silent_share(best) > _REFUTED:
            raise NothingInCommon
        doubts = list(signs_of_a_copy(self.reference, best.moving, best.alignment, self.detector))
        if rival is None or _is_explained(rival, best.alignment) or _is_outvoted(rival, best.alignment):
            return best.estimate, doubts
        return _contested(best, rival, is_ahead), [Doubt("rival", _CONTESTED, Box.around(rival.evidence)), *doubts]

    def _refined(self, alignment: Alignment, progress: Progress) -> _Refined:
        drawn = drawn_joins(self.lines, alignment.transform, self.moving.box)
        alignment = refine(self.reference, self.moving, alignment, progress, drawn)
        evened, alignment, scan_lines = with_even_lines(self.reference, self.moving, alignment, drawn)
        return _Refined(evened, alignment, refined_estimate(self.reference, evened, alignment, self.model, scan_lines))


def _silent_share(refined: _Refined) -> float:
    """Of the painting: where both images show clear detail, and it doesn't match."""
    bound = refined.estimate.bound
    return float(np.mean(bound.causes[bound.painting] == Cause.SILENT))


def _area(alignment: Alignment) -> float:
    """That its windows confirm."""
    return len(alignment.evidence) * alignment.finest.spacing**2


def _is_explained(rival: Alignment, alignment: Alignment) -> bool:
    misses = alignment.transform.misses(rival.confirming)
    return not len(misses) or bool(np.median(misses) < _EXPLAINED_PX * rival.levels[0].level.step)


def _is_outvoted(rival: Alignment, alignment: Alignment) -> bool:
    """The paint that it claims fits the other way in fine detail, and more besides: a mirrored arch, say."""
    is_claimed = KDTree(alignment.evidence).query(rival.evidence)[0] < alignment.finest.spacing
    return bool(is_claimed.mean() > 0.5 and _area(alignment) > _CLEAR_LEAD * _area(rival))


def _contested(best: _Refined, rival: Alignment, is_ahead: bool) -> Estimate:
    """The rival may be right where it has the nearer matches; and anywhere at all, unless it is clearly behind."""
    bound = best.estimate.bound
    ours, theirs = (KDTree(one.evidence).query(bound.points)[0] for one in (best.alignment, rival))
    apart = best.estimate.transform.distances_from(rival.transform, bound.points)
    apart = np.maximum(apart, rival.transform.distances_from(best.estimate.transform, bound.points))
    radii = 1.1 * apart.clip(max=np.hypot(*bound.radii.shape) * bound.spacing) * ((theirs < ours) | (not is_ahead))
    return replace(best.estimate, bound=bound.widened(radii, Cause.CONTRADICTED))
