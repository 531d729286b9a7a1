"""Which of a round's many poses are worth a close look.

One nearest-neighbour search serves all sizes, angles and mirrors. Each match then votes, in a Hough transform, for
where its query lies in the target.
"""

from typing import NamedTuple

import numpy as np
import torch

from napari_craquelure.features.keypoints import Keypoints
from napari_craquelure.features.matching import nearest_in_every_symmetry
from napari_craquelure.features.symmetry import FIELD, symmetry_matrix
from napari_craquelure.geometry.transform import rotation
from napari_craquelure.geometry.voting import hough_peaks
from napari_craquelure.imaging.tiles import Box

_VOTER_SPACING, _MOST_VOTERS = 12, 300  # px; nearer keypoints see the same paint
_BIN, _SMALLEST_BIN = 0.11, 12  # of the query's side, and in px
# (8, 9, 2, 2): each symmetry, with the slight zooms and turns that descriptors don't notice.
_POSES = np.array(
    [
        [zoom * rotation(degrees) @ symmetry_matrix(symmetry) for zoom in (0.89, 1, 1.12) for degrees in (-10, 0, 10)]
        for symmetry in range(FIELD)
    ]
)


class Hypothesis(NamedTuple):
    score: float  # standard deviations above the votes that chance gives
    query: int
    symmetry: int  # that the query needs


def shortlist(queries: list[Keypoints], target: Keypoints, device: torch.device) -> list[Hypothesis]:
    """Each query in each symmetry, the likeliest first."""
    voters = {index: _spread_out(query) for index, query in enumerate(queries) if len(query) and len(target)}
    if not voters:
        return []
    descriptors = torch.cat([keypoints.descriptors for keypoints in voters.values()])
    partners = target.points[nearest_in_every_symmetry(descriptors, target.descriptors, device)]
    ends = np.cumsum([len(keypoints) for keypoints in voters.values()])
    hypotheses = []
    for (index, keypoints), places in zip(voters.items(), np.split(partners, ends[:-1]), strict=True):
        votes = _votes(keypoints.points, places)
        chance = np.median(votes)  # at most one of the eight is right
        scores = (votes - chance) / np.sqrt(chance)
        hypotheses += [Hypothesis(score, index, symmetry) for symmetry, score in enumerate(scores.tolist())]
    return sorted(hypotheses, reverse=True)


def _spread_out(keypoints: Keypoints) -> Keypoints:
    """The best of each cell of a grid."""
    _, best = np.unique((keypoints.points // _VOTER_SPACING) @ [1, 1j], return_index=True)
    return keypoints[np.sort(best)[:_MOST_VOTERS]]


def _votes(points: np.ndarray, partners: np.ndarray) -> np.ndarray:
    """(8,) how many of (N, 2) points agree on one place, in each symmetry, given their partners (N, 8, 2)."""
    box = Box.around(points)
    size = max(_SMALLEST_BIN, _BIN * np.sqrt(box.area))
    centres = partners.swapaxes(0, 1)[:, None] - (points - box.centre) @ _POSES.mT
    poses = np.arange(centres[..., 0].size) // len(points)
    _, peaks = hough_peaks(poses, centres.reshape(-1, 2) / size, np.ones(len(poses)))
    return np.asarray(peaks.reshape(FIELD, -1).max(axis=1))
