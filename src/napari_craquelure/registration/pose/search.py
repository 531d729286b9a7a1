"""Find how two images lie on each other, from no hint at all, or refuse."""

import logging
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np

from napari_craquelure.errors import RegistrationError
from napari_craquelure.geometry.choices import Model
from napari_craquelure.geometry.fit import Fit, fit_transform
from napari_craquelure.geometry.matches import Matches
from napari_craquelure.imaging.grey import Grey
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.progress import Progress
from napari_craquelure.registration.pose.coverage import covered_share
from napari_craquelure.registration.pose.proposals import Heartbeat, Proposal, Proposer
from napari_craquelure.registration.pose.sweep import sweep
from napari_craquelure.registration.pose.views import (
    Round,
    at_known_pose,
    close_up_rounds,
    detail_rounds,
    likely_rounds,
)
from napari_craquelure.registration.refine.alignment import Alignment, closer_look, first_alignment
from napari_craquelure.registration.refine.blocks import BlockMatcher
from napari_craquelure.registration.refine.periodic import is_periodic

log = logging.getLogger(__name__)

# In windows that confirm an alignment. Between unrelated images, up to three do so by chance.
_PROMISING = 2
_BELIEVABLE = 7
_DECISIVE = 14
_WIDE = 0.35  # of the overlap: no ruler or colour target is this large
_CLEAR_LEAD = 3.0
_HOLLOW = 0.09  # see `Candidate.centrality`
_CLICK_ERROR = 0.04  # of the overlap's longer side
_NOWHERE = np.empty((0, 2))

Ask = Callable[[np.ndarray, Heartbeat], list[Proposal]]
"""Proposes alignments that don't rest on the given reference points."""


class NothingInCommon(RegistrationError):
    def __str__(self) -> str:
        return (
            "These images have no cracks or brushwork in common that could be found. "
            "If they do show the same object, mark three or four landmarks in both."
        )


@dataclass(frozen=True, eq=False)
class Candidate:
    proposal: Proposal
    alignment: Alignment
    support: float
    centrality: float  # how much of it lies in the middle, away from walls and frames: 0.2 if it is spread evenly

    @property
    def weight(self) -> float:
        return self.support * (self.centrality + 0.02)


@dataclass(frozen=True, eq=False)
class Found:
    seeds: Matches
    alignment: Alignment
    rival: Alignment | None  # another with nearly as much support, if there is one
    is_marginal: bool = False  # nothing but the images speaks for it, and they do so only weakly

    def keypoint_fit(self, model: Model, box: Box) -> Fit:
        """Without refinement. Keypoints are too rough for a spline."""
        return fit_transform(self.seeds, "homography" if model == "spline" else model, box)


def search(
    reference: Grey,
    moving: Grey,
    proposer: Proposer,
    scale: float | None,
    progress: Progress,
    thorough: bool = True,
    avoiding: np.ndarray = _NOWHERE,
) -> Found:
    """`scale` is a guess at the moving pixels for each reference pixel. A wrong one only costs time.

    No pose is proposed from keypoints near the reference points `avoiding`.
    """

    def asks(rounds: Iterable[Round]) -> list[Ask]:
        return [partial(proposer.propose, round_, reference) for round_ in rounds]

    plan = asks(likely_rounds(reference, moving, proposer.options, scale))
    likely = len(plan)
    if thorough and proposer.options.input_size == "automatic":
        plan += asks(detail_rounds(reference, moving, (256, 512, 1024, 2048)))
        plan += asks(detail_rounds(moving, reference, (256, 512)))
        if proposer.options.refine:  # the sweep gives no keypoints to fit
            plan.append(lambda avoiding, _: [] if len(avoiding) else sweep(reference, moving))
        plan += asks(detail_rounds(moving, reference, (1024, 2048)))
        plan += asks(close_up_rounds(reference, moving))
    candidates: list[Candidate] = []
    for index, ask in enumerate(plan):
        activity = "Trying other sizes and angles" if index > 1 else "Matching cracks and brushwork"
        _try(reference, moving, ask, candidates, partial(progress, index / len(plan), activity), avoiding)
        decisive = [candidate for candidate in candidates if _is_decisive(reference, moving, candidate)]
        if any(candidate.centrality > _HOLLOW or index >= likely for candidate in decisive):
            break
    log.info("%d of %d rounds gave %d believable poses", index + 1, len(plan), len(candidates))
    if not candidates:
        raise NothingInCommon
    best, *others = sorted(candidates, key=lambda candidate: -candidate.weight)
    near = (other.alignment for other in others if _CLEAR_LEAD * other.weight > best.weight)
    rival = next((other for other in near if not _explains(best.alignment, other.fit.matches)), None)
    return Found(best.proposal.matches, best.alignment, rival, best.support < _DECISIVE)


def search_near(reference: Grey, moving: Grey, clicks: Matches, proposer: Proposer, progress: Progress) -> Found | None:
    """The best supported alignment that agrees with a person's rough landmarks, if the images confirm any."""
    rough = fit_transform(clicks, "affine" if len(clicks) > 3 else "similarity", reference.box).transform
    overlap = rough.overlap(reference.box, moving.box)
    scale = rough.scale(overlap)
    tolerance = _CLICK_ERROR * max(overlap.shape)
    candidates: list[Candidate] = []
    report = partial(progress, 0, "Matching near the landmarks")
    for round_ in at_known_pose(reference, moving, rough.axes(overlap.centre)):
        _try(reference, moving, partial(proposer.propose, round_, reference), candidates, report)
    for side in (256, 512):  # the coarser level forgives rougher clicks, and the finer one sees more
        report()
        proposal = Proposal(clicks, 0, max(1, 1 / scale, np.sqrt(overlap.area) / side))
        candidates.append(_verified(reference, moving, proposal))
    believable = (one for one in candidates if one.support >= _BELIEVABLE)
    agreeing = [one for one in believable if np.median(one.alignment.transform.misses(clicks)) < tolerance]
    best = max(agreeing, key=lambda candidate: candidate.support, default=None)
    return None if best is None else Found(best.proposal.matches, best.alignment, None)


def _try(
    reference: Grey,
    moving: Grey,
    ask: Ask,
    candidates: list[Candidate],
    report: Heartbeat,
    patterns: np.ndarray = _NOWHERE,
) -> None:
    """Add what is proposed and the images confirm. If a pattern drew the votes, ask again without it."""
    for _ in range(3):
        report()
        known = len(patterns)
        for proposal in ask(patterns, report):
            if any(c.support >= _DECISIVE and _explains(c.alignment, proposal.matches) for c in candidates):
                continue
            candidate = _verified(reference, moving, proposal)
            log.debug(
                "A pose from %d matches at 1/%.2f has a support of %.1f, and needs %d",
                *(len(proposal.matches), proposal.step, candidate.support, _BELIEVABLE),
            )
            if candidate.support < _BELIEVABLE:
                continue
            if _rests_on_a_pattern(reference, moving, candidate.alignment):
                log.debug("It rests on a repeating pattern")
                patterns = np.vstack([patterns, proposal.matches.reference])
            else:
                candidates.append(candidate)
        if len(patterns) == known:
            return


def _verified(reference: Grey, moving: Grey, proposal: Proposal) -> Candidate:
    alignment = first_alignment(reference, moving, proposal.matches, proposal.step)
    if len(alignment.evidence) + max(0, proposal.backing) >= _PROMISING and len(alignment.evidence) < _DECISIVE:
        alignment = closer_look(reference, moving, alignment)
    points = alignment.evidence
    overlap = alignment.transform.overlap(reference.box, moving.box)
    # The proposal vouches for a faint pair too, but never alone.
    support = len(points) + np.clip(proposal.backing, 0, 2 * len(points))
    offsets = (points - overlap.centre) / np.maximum(overlap.shape, 1)
    centrality = np.exp(-np.square(offsets / 0.25).sum(axis=1)).sum() / max(1, len(points))
    return Candidate(proposal, alignment, support, centrality)


def _is_decisive(reference: Grey, moving: Grey, candidate: Candidate) -> bool:
    points = np.vstack([candidate.alignment.evidence, candidate.proposal.matches.reference])
    return (
        candidate.support >= _DECISIVE
        and covered_share(points, candidate.alignment.transform, reference.box, moving.box) > _WIDE
    )


def _rests_on_a_pattern(reference: Grey, moving: Grey, alignment: Alignment) -> bool:
    matcher = BlockMatcher(reference, moving, alignment.transform, alignment.finest)
    return is_periodic(
        matcher, Matches.between(alignment.evidence, alignment.transform.reference_to_moving(alignment.evidence))
    )


def _explains(alignment: Alignment, matches: Matches) -> bool:
    return bool(np.median(alignment.transform.misses(matches)) < 5 * alignment.levels[0].level.step)
