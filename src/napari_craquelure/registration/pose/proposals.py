"""Rough alignments that the keypoints of two views suggest."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.spatial import KDTree

from napari_craquelure.features.keypoints import Detector, Keypoints
from napari_craquelure.features.matching import mutual_neighbours
from napari_craquelure.features.symmetry import FIELD, symmetry_matrix
from napari_craquelure.features.weights import load_network
from napari_craquelure.geometry.matches import Matches
from napari_craquelure.geometry.matrix_fit import homography_inliers
from napari_craquelure.geometry.voting import common_motions, independent_votes
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.registration.options import Options
from napari_craquelure.registration.pose.views import Attempt, View

_FEWEST_VOTES = 6
_RIVALS = 3
_BEYOND_CHANCE = 16  # votes
_AVOIDED = 16  # px of a view
_GPU_BATCH = 8
_MOST_COMPARISONS = 2_000_000


@dataclass(frozen=True, eq=False)
class Proposal:
    matches: Matches
    backing: float  # how far it is beyond chance, as a number of confirming windows
    step: float  # reference pixels for each pixel of the views


def load_detector(options: Options) -> tuple[Detector, str]:
    """The detector that the options describe, and the checksum of its weights."""
    network, weights = load_network(options.weights, options.device)
    batch_size = _GPU_BATCH if network.stem.filters.is_cuda else 1
    return Detector(network, options.patch_size, options.keypoints, options.keypoint_threshold, batch_size), weights


@dataclass
class Proposer:
    """Finds each view's keypoints only once."""

    detector: Detector
    options: Options
    found: dict[View, Keypoints] = field(default_factory=dict)

    def propose(self, attempt: Attempt, avoiding: np.ndarray, heartbeat: Callable[[], None]) -> list[Proposal]:
        """The best supported first, over all flips and quarter turns, ignoring what is near some reference points."""
        first, second = (self._keypoints(view, heartbeat) for view in attempt)
        if len(avoiding):
            first = first[KDTree(avoiding).query(attempt[0].to_image(first.points))[0] > _AVOIDED * attempt[0].step]
        if self.options.input_size == "automatic":
            enough = max(400, _MOST_COMPARISONS // max(len(first), len(second), 1))
            first, second = (first[:enough], second) if len(first) < len(second) else (first, second[:enough])
        tolerance, groups, best_votes = self.options.reprojection_threshold, [], []
        for symmetry in range(FIELD):
            pairs = mutual_neighbours(first, second, symmetry)
            here, there = first.points[pairs[:, 0]], second.points[pairs[:, 1]]
            motions = common_motions(here, there @ symmetry_matrix(symmetry).T, tolerance, _RIVALS)
            votes = [independent_votes(here[members]) for members in motions]
            groups += [(count, here[members], there[members]) for count, members in zip(votes, motions, strict=True)]
            best_votes.append(max(votes, default=0))
            if best_votes[-1] > 4 * _BEYOND_CHANCE:
                break
        # Seven of the eight poses are wrong, so they show how many votes chance gives to these two views.
        needed = np.clip(max(1.3 * np.median(best_votes) + 2, max(best_votes) / 2), _FEWEST_VOTES, _BEYOND_CHANCE)
        step, proposals = attempt[0].step, []
        for count, here, there in sorted(groups, key=lambda group: -group[0])[:_RIVALS]:
            if count >= needed:
                matches = Matches.between(attempt[0].to_image(here), attempt[1].to_image(there), 1.5 * step)
                inliers = homography_inliers(matches, self.options.estimator, tolerance * step)
                if inliers.sum() >= _FEWEST_VOTES:
                    proposals.append(Proposal(matches[inliers], (count - _BEYOND_CHANCE) / 4, step))
        return proposals

    def _keypoints(self, view: View, heartbeat: Callable[[], None]) -> Keypoints:
        def read(box: Box) -> np.ndarray:
            heartbeat()  # a large view takes long, and the user may cancel
            return view.read(box)

        if view not in self.found:
            megapixels = view.box.area / 1e6 if self.options.input_size == "automatic" else 1
            detector = replace(self.detector, limit=int(self.detector.limit * np.maximum(1, megapixels)))
            self.found[view] = detector.detect(read, view.box, view.grey.tonal_range)
        return self.found[view]
