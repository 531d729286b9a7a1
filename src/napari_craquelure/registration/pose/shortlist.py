"""Which of a round's many poses are worth a close look.

One nearest-neighbour search serves all sizes, angles and mirrors. Each match then votes, in a Hough transform, for
where its query lies in the target.
"""

from typing import NamedTuple

import numpy as np
import torch
from scipy.special import softmax

from napari_craquelure.features.keypoints import Keypoints
from napari_craquelure.features.matching import neighbours_in_every_symmetry
from napari_craquelure.features.symmetry import FIELD, symmetry_matrix
from napari_craquelure.geometry.transform import rotation
from napari_craquelure.geometry.voting import CELL, HoughPeaks, hough_peaks
from napari_craquelure.imaging.tiles import Box

_VOTER_SPACING, _MOST_VOTERS = 12, 300  # px; nearer keypoints see the same paint
_NEIGHBOURS, _VOTES = 4, 8  # of each voter: in each symmetry, and the nearest of them all
_TEMPERATURE = 0.1  # a neighbour whose cosine is lower by this has 1/e of the say
_BIN, _SMALLEST_BIN = 0.11, 12  # of the query's side, and in px
_FOOTPRINT = 1.3  # times the query's size
_SHORTLISTED = 24
_CLEAR_LEAD = 3  # times the score, beyond which the best needs no rival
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
    footprint: Box  # where the query lies in the target, with room to spare


def shortlist(queries: list[Keypoints], target: Keypoints, device: torch.device) -> list[Hypothesis]:
    """The likeliest few of all queries in all symmetries, the best first."""
    voters = {index: _spread_out(query) for index, query in enumerate(queries) if len(query)}
    if not voters or len(target) < _NEIGHBOURS:
        return []
    descriptors = torch.cat([keypoints.descriptors for keypoints in voters.values()])
    neighbours, cosines = neighbours_in_every_symmetry(descriptors, target.descriptors, _NEIGHBOURS, device)
    hypotheses = []
    start = 0
    for index, keypoints in voters.items():
        own = slice(start, start + len(keypoints))
        start = own.stop
        peaks = _peaks(keypoints.points, target.points[neighbours[own]], cosines[own])
        chance = np.median(peaks.votes)  # at most one of the eight is right
        reach = int(_FOOTPRINT * np.ptp(keypoints.points, axis=0).max() / 2) + _SMALLEST_BIN
        for symmetry, votes, centre in zip(*peaks, strict=True):
            footprint = Box.around(centre[None]).grown(reach)
            hypotheses.append(Hypothesis((votes - chance) / np.sqrt(chance), index, symmetry, footprint))
    best = sorted(hypotheses, reverse=True)[:_SHORTLISTED]
    return [one for one in best if one.score * _CLEAR_LEAD >= best[0].score]


def _spread_out(keypoints: Keypoints) -> Keypoints:
    """The best of each cell of a grid."""
    _, best = np.unique((keypoints.points // _VOTER_SPACING) @ [1, 1j], return_index=True)
    return keypoints[np.sort(best)[:_MOST_VOTERS]]


def _peaks(points: np.ndarray, partners: np.ndarray, cosines: np.ndarray) -> HoughPeaks:
    """The best place for the middle of (N, 2) points in each symmetry, by their partners (N, 8, K, 2)."""
    odds = softmax(cosines / _TEMPERATURE, axis=(1, 2))
    nearest = np.argpartition(-odds.reshape(len(points), -1), _VOTES)[:, :_VOTES]
    voters = np.arange(len(points)).repeat(_VOTES)
    symmetries, ranks = np.divmod(nearest.ravel(), _NEIGHBOURS)
    places = partners[voters, symmetries, ranks]
    weights = _without_bursts(FIELD * odds[voters, symmetries, ranks], symmetries, places)

    box = Box.around(points)
    size = max(_SMALLEST_BIN, _BIN * np.sqrt(box.area))
    offsets = ((points - box.centre) @ _POSES.mT)[symmetries, :, voters]  # (votes, slight poses, 2)
    slight = _POSES.shape[1]
    poses = symmetries[:, None] * slight + np.arange(slight)
    centres = (places[:, None] - offsets) / size
    peaks = hough_peaks(poses.ravel(), centres.reshape(-1, 2), weights.repeat(slight))
    seen, best = np.unique(peaks.groups // slight, return_index=True)
    return HoughPeaks(seen, peaks.votes[best], size * peaks.shifts[best])


def _without_bursts(weights: np.ndarray, symmetries: np.ndarray, places: np.ndarray) -> np.ndarray:
    """A spot that is near to many descriptors still has one vote in each symmetry (Jégou et al., 2009)."""
    _, spots = np.unique((places // CELL) @ [2**32, FIELD] + symmetries, return_inverse=True)
    return np.asarray(weights / np.maximum(1, np.bincount(spots, weights))[spots])
