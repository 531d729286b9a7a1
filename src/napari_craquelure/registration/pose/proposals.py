"""Rough alignments that the keypoints of a round's views suggest."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from napari_craquelure.features.keypoints import Detector, Keypoints
from napari_craquelure.features.matching import mutual_neighbours
from napari_craquelure.features.symmetry import symmetry_matrix
from napari_craquelure.features.weights import load_network
from napari_craquelure.geometry.matches import Matches
from napari_craquelure.geometry.matrix_fit import homography_inliers
from napari_craquelure.geometry.voting import independent_votes, ransac_motions
from napari_craquelure.imaging.grey import Grey
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.registration.options import Options
from napari_craquelure.registration.pose.shortlist import Hypothesis, shortlist
from napari_craquelure.registration.pose.views import Round, View, between_views

log = logging.getLogger(__name__)

_FEWEST_VOTES = 7
_RIVALS = 3
_BEYOND_CHANCE = 16  # votes
_AVOIDED = 16  # px of a view
_GPU_BATCH = 8
_MOST_COMPARISONS = 2_000_000
_VOTES_IN_A_WINDOW = 4  # that are worth one confirming window

Heartbeat = Callable[[], None]


@dataclass(frozen=True, eq=False)
class Proposal:
    matches: Matches
    backing: float  # how far it is beyond chance, as a number of confirming windows
    step: float  # reference pixels for each pixel of the views


class _Motion(NamedTuple):
    """Matches that agree on one pose."""

    hypothesis: Hypothesis
    votes: int  # those of them that lie apart
    in_target: np.ndarray  # (N, 2)
    in_query: np.ndarray  # (N, 2)


def load_detector(options: Options) -> tuple[Detector, str]:
    """The detector that the options describe, and the checksum of its weights."""
    network, weights = load_network(options.weights, options.device)
    batch_size = _GPU_BATCH if network.stem.filters.is_cuda else 1
    is_rough = options.refine  # the keypoints then only say where to start
    detector = Detector(
        network, options.patch_size, options.keypoints, options.keypoint_threshold, batch_size, is_rough
    )
    return detector, weights


@dataclass
class Proposer:
    """Finds each view's keypoints only once."""

    detector: Detector
    options: Options
    found: dict[View, Keypoints] = field(default_factory=dict)

    def propose(self, round_: Round, reference: Grey, avoiding: np.ndarray, heartbeat: Heartbeat) -> list[Proposal]:
        """The best supported first, ignoring what is near some points of the reference."""

        def usable(view: View) -> Keypoints:
            keypoints = self._keypoints(view, heartbeat)
            if view.grey is not reference or not len(avoiding):
                return keypoints
            return keypoints[KDTree(avoiding).query(view.to_image(keypoints.points))[0] > _AVOIDED * view.step]

        target = usable(round_.target)
        queries = [usable(view) for view in round_.queries]
        motions = [
            motion
            for hypothesis in shortlist(queries, target, self.detector.device)
            for motion in self._motions(hypothesis, queries[hypothesis.query], target)
        ]
        motions.sort(key=lambda motion: -motion.votes - motion.hypothesis.score)
        log.debug(
            "In a view of %s, the best motions have %s votes", round_.target.box.shape, [m.votes for m in motions]
        )
        needed = np.clip(motions[0].votes / 2, _FEWEST_VOTES, _BEYOND_CHANCE) if motions else 0
        proposals = [self._proposal(one, round_, reference) for one in motions[:_RIVALS] if one.votes >= needed]
        return [proposal for proposal in proposals if len(proposal.matches) >= _FEWEST_VOTES]

    def _motions(self, hypothesis: Hypothesis, query: Keypoints, target: Keypoints) -> Iterator[_Motion]:
        """By guided matching: the query is compared only with the part of the target where the votes put it."""
        target = target[hypothesis.footprint.contains(target.points)]
        if self.options.input_size == "automatic":
            query = query[: _MOST_COMPARISONS // max(1, len(target))]
        pairs = mutual_neighbours(target, query, hypothesis.symmetry, self.detector.device)
        in_target = target.points[pairs[:, 0]]
        in_query = query.points[pairs[:, 1]]
        posed = in_query @ symmetry_matrix(hypothesis.symmetry).T
        for inliers in ransac_motions(in_target, posed, self.options.reprojection_threshold, _RIVALS):
            yield _Motion(hypothesis, independent_votes(in_target[inliers]), in_target[inliers], in_query[inliers])

    def _proposal(self, motion: _Motion, round_: Round, reference: Grey) -> Proposal:
        ends = {round_.target: motion.in_target, round_.queries[motion.hypothesis.query]: motion.in_query}
        matches, step = between_views(ends, reference)
        inliers = homography_inliers(matches, self.options.estimator, self.options.reprojection_threshold * step)
        return Proposal(matches[inliers], (motion.votes - _BEYOND_CHANCE) / _VOTES_IN_A_WINDOW, step)

    def _keypoints(self, view: View, heartbeat: Heartbeat) -> Keypoints:
        def read(box: Box) -> np.ndarray:
            heartbeat()  # a large view takes long, and the user may cancel
            return view.read(box)

        if view not in self.found:
            megapixels = view.box.area / 1e6 if self.options.input_size == "automatic" else 1
            detector = replace(self.detector, limit=int(self.detector.limit * np.maximum(1, megapixels)))
            self.found[view] = detector.detect(read, view.box, view.grey.tonal_range)
        return self.found[view]
