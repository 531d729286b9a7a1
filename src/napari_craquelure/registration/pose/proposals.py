"""Rough alignments that the keypoints of two views suggest."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.spatial import KDTree

from napari_craquelure.features.keypoints import Detector, Keypoints
from napari_craquelure.features.matching import mutual_neighbours
from napari_craquelure.features.symmetry import symmetry_matrix
from napari_craquelure.features.weights import load_network
from napari_craquelure.geometry.matches import Matches
from napari_craquelure.geometry.matrix_fit import homography_inliers
from napari_craquelure.geometry.voting import common_motions, independent_votes
from napari_craquelure.imaging.grey import Grey
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.registration.options import Options
from napari_craquelure.registration.pose.shortlist import shortlist
from napari_craquelure.registration.pose.views import Round, View

log = logging.getLogger(__name__)

_FEWEST_VOTES = 7
_RIVALS = 3
_BEYOND_CHANCE = 16  # votes
_AVOIDED = 16  # px of a view
_GPU_BATCH = 8
_MOST_COMPARISONS, _FEWEST_COMPARED = 2_000_000, 400
_SHORTLISTED = 6
_WORTH_MATCHING = 0.8  # a hypothesis's score
_CLEAR_LEAD = 3

Heartbeat = Callable[[], None]


@dataclass(frozen=True, eq=False)
class Proposal:
    matches: Matches
    backing: float  # how far it is beyond chance, as a number of confirming windows
    step: float  # reference pixels for each pixel of the views


def load_detector(options: Options) -> tuple[Detector, str]:
    """The detector that the options describe, and the checksum of its weights."""
    network, weights = load_network(options.weights, options.device)
    batch_size = _GPU_BATCH if network.stem.filters.is_cuda else 1
    is_rough = options.refine  # the keypoints then only say where to start
    detector = Detector(network, options.patch_size, options.keypoints, options.keypoint_threshold, batch_size, is_rough)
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
        hypotheses = shortlist(queries, target, self.detector.device)[:_SHORTLISTED]
        log.debug("Votes at %s: %s", round_.target.box.shape, [(round(h.score,1), round_.queries[h.query].box.shape[0], h.symmetry) for h in hypotheses])
        motions = []
        for score, query, symmetry, footprint in hypotheses:
            if score > max(_WORTH_MATCHING, hypotheses[0].score / _CLEAR_LEAD):
                found = self._motions(target[footprint.contains(target.points)], queries[query], symmetry)
                motions += [(votes + score, votes, matches, round_.queries[query]) for votes, matches in found]
        motions.sort(key=lambda motion: -motion[0])
        log.debug("Motions %s", [m[1] for m in motions[:4]])
        proposals = []
        for _, votes, matches, view in motions[:_RIVALS]:
            if votes >= np.clip(motions[0][1] / 2, _FEWEST_VOTES, _BEYOND_CHANCE):
                ends = {round_.target: matches.reference, view: matches.moving}
                proposals.append(self._proposal(ends, reference, votes))
        return [proposal for proposal in proposals if len(proposal.matches) >= _FEWEST_VOTES]

    def _motions(self, target: Keypoints, query: Keypoints, symmetry: int) -> Iterator[tuple[int, Matches]]:
        """Sets of mutual nearest neighbours, from the query to the target, that agree; and their independent votes."""
        if self.options.input_size == "automatic":
            query = query[: max(_FEWEST_COMPARED, _MOST_COMPARISONS // max(1, len(target)))]
        pairs = mutual_neighbours(target, query, symmetry, self.detector.device)
        matches = Matches.between(target.points[pairs[:, 0]], query.points[pairs[:, 1]])
        posed = matches.moving @ symmetry_matrix(symmetry).T
        for inliers in common_motions(matches.reference, posed, self.options.reprojection_threshold, _RIVALS):
            yield independent_votes(matches.reference[inliers]), matches[inliers]

    def _proposal(self, ends: dict[View, np.ndarray], reference: Grey, votes: int) -> Proposal:
        """From the matched points of two views."""
        first, second = sorted(ends, key=lambda view: view.grey is not reference)
        matches = Matches.between(first.to_image(ends[first]), second.to_image(ends[second]), 1.5 * first.step)
        inliers = homography_inliers(matches, self.options.estimator, self.options.reprojection_threshold * first.step)
        return Proposal(matches[inliers], (votes - _BEYOND_CHANCE) / 4, first.step)

    def _keypoints(self, view: View, heartbeat: Heartbeat) -> Keypoints:
        def read(box: Box) -> np.ndarray:
            heartbeat()  # a large view takes long, and the user may cancel
            return view.read(box)

        if view not in self.found:
            megapixels = view.box.area / 1e6 if self.options.input_size == "automatic" else 1
            detector = replace(self.detector, limit=int(self.detector.limit * np.maximum(1, megapixels)))
            self.found[view] = detector.detect(read, view.box, view.grey.tonal_range)
        return self.found[view]
