"""The few images of a large collection that are worth a close look.

Each keypoint of the query finds its nearest neighbours among all stored ones. They vote for an image, and in a Hough
transform (Lowe, 2004) also for where the query lies in it.
"""

from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from napari_craquelure.collection.postings import LABELS, NEIGHBOURS, NOTHING, InvertedFile, find_neighbours
from napari_craquelure.collection.signature import Signature
from napari_craquelure.features.network import DESCRIPTOR_SIZE
from napari_craquelure.features.symmetry import channel_order, symmetry_matrix
from napari_craquelure.geometry.voting import hough_peaks

_BIN = 32  # px of level 0: shifts this near vote together
_BIN_SHRINKAGE = 1.15  # for each level, since a smaller query has less room to stray
_GROUPS = 2**30, 8, 8  # votes only add up for one image, one of its levels, and one of the query's
# A neighbour counts by how much nearer it is than the fourth. Letters and ornaments have many as near.
_BASELINE_RANK = 3
_LARGEST_MARGIN = 0.3  # in squared distance
_BASE_VOTE = 0.02  # that the nearest has even with no margin


class Hypothesis(NamedTuple):
    image: int
    level: int
    query_level: int
    symmetry: int  # that the query needs


class Lookup(NamedTuple):
    """Keypoints to look up in one pose."""

    query: Signature
    probes: int  # words that each looks among
    symmetry: int = 0
    stride: int = 1  # one keypoint in so many is used


@dataclass(frozen=True, eq=False)
class Votes:
    symmetry: int
    weights: np.ndarray  # (N,)
    voters: np.ndarray  # (N, 3) places in the query
    neighbours: np.ndarray  # (N, 4) images, and places in them

    def images(self, count: int) -> list[int]:
        """Those with the most votes, wherever the votes lie."""
        images, which = np.unique(self.neighbours[:, 0], return_inverse=True)
        return list(images[np.argsort(-np.bincount(which, self.weights))[:count]].tolist())

    def hypotheses(self, count: int) -> list[tuple[float, Hypothesis]]:
        """With their votes, best first."""
        levels = self.voters[:, 0]
        shifts = self.neighbours[:, 2:] - self.voters[:, 1:] @ symmetry_matrix(self.symmetry).T
        groups = np.ravel_multi_index((*self.neighbours[:, :2].T, levels), _GROUPS)
        peaks = hough_peaks(groups, shifts * _BIN_SHRINKAGE ** levels[:, None] / _BIN, self.weights)
        best = np.transpose(np.unravel_index(peaks.groups[:count], _GROUPS)).tolist()
        return [
            (votes, Hypothesis(image, level, query_level, self.symmetry))
            for votes, (image, level, query_level) in zip(peaks.votes[:count].tolist(), best, strict=True)
        ]


def count_votes(inverted_file: InvertedFile, lookups: list[Lookup], skip: Collection[int] = ()) -> list[Votes]:
    """The votes of each lookup, from one pass over the postings. The images in `skip` get none."""
    posed = [
        lookup.query.descriptors[:: lookup.stride, channel_order(lookup.symmetry, DESCRIPTOR_SIZE)]
        for lookup in lookups
    ]
    sizes = [len(descriptors) for descriptors in posed]
    probes = np.repeat([lookup.probes for lookup in lookups], sizes)
    found = find_neighbours(inverted_file, np.ascontiguousarray(np.vstack(posed)), probes)
    distances, labels = (np.split(array, np.cumsum(sizes)[:-1]) for array in found)
    return [_votes(*own, skip) for own in zip(lookups, distances, labels, strict=True)]


def _votes(lookup: Lookup, distances: np.ndarray, labels: np.ndarray, skip: Collection[int]) -> Votes:
    counted = (labels != NOTHING) & ~np.isin(labels // np.prod(LABELS[1:]), list(skip))
    margins = (distances[:, _BASELINE_RANK, None] - distances).clip(0, _LARGEST_MARGIN)
    weights = margins + _BASE_VOTE / np.arange(1, NEIGHBOURS + 1)
    voters = lookup.query.places[:: lookup.stride][np.nonzero(counted)[0]]
    return Votes(lookup.symmetry, weights[counted], voters, np.transpose(np.unravel_index(labels[counted], LABELS)))
