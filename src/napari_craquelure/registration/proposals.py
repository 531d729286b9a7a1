"""Rough alignments that the keypoints of two views suggest."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy.spatial import KDTree

from napari_craquelure.features.keypoints import Detector, Keypoints
from napari_craquelure.features.matching import mutual_neighbours
from napari_craquelure.features.symmetry import FIELD, symmetry_matrix
from napari_craquelure.geometry.matches import Matches
from napari_craquelure.geometry.matrix_fit import homography_inliers
from napari_craquelure.geometry.voting import common_motions, independent_votes
from napari_craquelure.registration.options import Options
from napari_craquelure.registration.views import Attempt, View

_FEWEST_VOTES = 6
_RIVALS = 3
_BEYOND_CHANCE = 16  # votes
_AVOIDED = 16  # px of a view
_MOST_COMPARISONS = 4_000_000


@dataclass(frozen=True, eq=False)
class Proposal:
    matches: Matches
    votes: int
    step: float  # reference pixels for each pixel of the views


@dataclass
class Proposer:
    """Finds each view's keypoints only once."""

    detector: Detector
    options: Options
    _found: dict[View, Keypoints] = field(default_factory=dict)

    def propose(self, attempt: Attempt, avoiding: np.ndarray) -> list[Proposal]:
        """The best supported first, over all flips and quarter turns, ignoring what is near some reference points."""
        first, second = map(self._keypoints, attempt)
        if len(avoiding):
            first = first[KDTree(avoiding).query(attempt[0].to_image(first.points))[0] > _AVOIDED * attempt[0].step]
        if self.options.input_size == "automatic":
            enough = max(400, _MOST_COMPARISONS // max(len(first), len(second), 1))
            first, second = (first[:enough], second) if len(first) < len(second) else (first, second[:enough])
        tolerance, groups = self.options.reprojection_threshold, []
        for symmetry in range(FIELD):
            pairs = mutual_neighbours(first, second, symmetry)
            here, there = first.points[pairs[:, 0]], second.points[pairs[:, 1]]
            for members in common_motions(here, there @ symmetry_matrix(symmetry).T, tolerance, _RIVALS):
                groups.append((independent_votes(here[members]), here[members], there[members]))
            if groups and max(group[0] for group in groups) > 4 * _BEYOND_CHANCE:
                break
        groups.sort(key=lambda group: -group[0])
        step, proposals = attempt[0].step, []
        for votes, here, there in groups[:_RIVALS]:
            if votes >= np.clip(groups[0][0] / 2, _FEWEST_VOTES, _BEYOND_CHANCE):
                matches = Matches.between(attempt[0].to_image(here), attempt[1].to_image(there), 1.5 * step)
                inliers = homography_inliers(matches, self.options.estimator, tolerance * step)
                if inliers.sum() >= _FEWEST_VOTES:
                    proposals.append(Proposal(matches[inliers], votes, step))
        return proposals

    def _keypoints(self, view: View) -> Keypoints:
        if view not in self._found:
            megapixels = view.box.area / 1e6 if self.options.input_size == "automatic" else 1
            detector = replace(self.detector, limit=int(self.detector.limit * np.maximum(1, megapixels)))
            self._found[view] = detector.detect(view.read, view.box, view.grey.tonal_range)
        return self._found[view]
