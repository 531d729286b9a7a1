"""Local verification, for an object that has turned: no one map fits, but neighbouring matches move together.

These are semi-local constraints (Schmid and Mohr, 1997). CraquelureNet ignores which side of an edge is the lighter,
and RootSIFT does not. They miss different things, so the matches of both count.
"""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from napari_craquelure.collection.patches import Seed
from napari_craquelure.collection.signature import Signature
from napari_craquelure.imaging.preview import in_grey

THREADS = min(4, os.cpu_count() or 1)  # SIFT takes about 100 MB in each
_QUERY_LEVELS = 0, 1, 2, 3
_STORED_LEVELS = 0, 2
_SIFT_KEYPOINTS = 2000
_ZOOMS = -1, -0.5, 0, 0.5, 1  # octaves between two SIFT keypoints
_ZOOM_TOLERANCE = 0.6  # octaves
_LARGEST_TURN = 35  # degrees between two SIFT keypoints
_NEAREST = 8  # px: matches nearer than this see the same spot, and don't support each other
_SLACK = 3  # px by which two matches may disagree
_STRETCH = 0.3  # and the share of their distance by which they may, besides
_BASELINE_RANK = 4  # a match counts by how much it beats its keypoint's best in the candidate of this rank, from 0


class _Feature(NamedTuple):
    chance: float  # the similarity that a keypoint reaches in nearly any image
    reach: float  # px within which matches support each other
    weight: float  # RootSIFT's similarities span half the range


_NETWORK = _Feature(chance=0.52, reach=40, weight=1)
_SIFT = _Feature(chance=0.87, reach=60, weight=2)


@dataclass(frozen=True, eq=False)
class _Group:
    """Mutual nearest neighbours that have about the same zoom."""

    keypoints: np.ndarray  # (N,) their numbers in the query
    similarity: np.ndarray  # (N,)
    here: np.ndarray  # (N, 2) in the query's preview
    there: np.ndarray  # (N, 2) in the other's
    steps: tuple[float, float]  # px of each preview for one px of the scale at which they are alike


class _Matching(NamedTuple):
    best: np.ndarray  # each query keypoint's highest similarity
    groups: list[_Group]


@dataclass(frozen=True, eq=False)
class LocalMatch:
    score: float
    seeds: list[Seed]  # best first


def match_locally(query: Signature, others: Sequence[Signature]) -> list[LocalMatch]:
    """One for each of the others. They compete: an ornament that many of them have adds to no score."""
    with ThreadPoolExecutor(THREADS) as pool:
        own, *theirs = pool.map(_root_sift, [query, *others])
        by_sift = list(pool.map(lambda other: _match_sift(own, other), theirs))
    by_network = [_match_network(query, other) for other in others]
    parts = zip(_verify(by_network, _NETWORK), _verify(by_sift, _SIFT), strict=True)
    return [LocalMatch(one.score + other.score, sorted(one.seeds + other.seeds, key=_rank)) for one, other in parts]


def _rank(seed: Seed) -> float:
    return -seed.support


def _root_sift(signature: Signature) -> tuple[np.ndarray, np.ndarray]:
    """(N, 4) row, column, octave and degrees, and descriptors (N, 128) (Arandjelović and Zisserman, 2012)."""
    keypoints, descriptors = cv2.SIFT.create(_SIFT_KEYPOINTS).detectAndCompute(in_grey(signature.preview), None)
    if not keypoints:
        return np.empty((0, 4)), np.empty((0, 128), np.float32)
    frames = np.array([(*one.pt[::-1], np.log2(one.size), one.angle) for one in keypoints])
    return frames, np.sqrt(descriptors / descriptors.sum(axis=1, keepdims=True).clip(1))


def _mutual_neighbours(ours: np.ndarray, theirs: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each of our descriptors' highest similarity; which of ours have a mutual partner; and those partners."""
    if not len(ours) or not len(theirs):
        return np.zeros(len(ours)), np.empty(0, int), np.empty(0, int)
    similarity = ours @ theirs.T
    partners = similarity.argmax(axis=1)
    best = similarity[np.arange(len(ours)), partners]
    mutual = np.flatnonzero(best >= similarity.max(axis=0)[partners])
    return best, mutual, partners[mutual]


def _match_sift(query: tuple[np.ndarray, np.ndarray], other: tuple[np.ndarray, np.ndarray]) -> _Matching:
    best, ours, theirs = _mutual_neighbours(query[1], other[1])
    here = query[0][ours]
    there = other[0][theirs]
    zooms, turns = (there - here)[:, 2:].T
    is_upright = np.abs((turns + 180) % 360 - 180) < _LARGEST_TURN
    groups = []
    for zoom in _ZOOMS:
        chosen = is_upright & (np.abs(zooms - zoom) < _ZOOM_TOLERANCE)
        groups.append(_Group(ours[chosen], best[ours[chosen]], here[chosen, :2], there[chosen, :2], (2**-zoom, 1)))
    return _Matching(best, groups)


def _match_network(query: Signature, other: Signature) -> _Matching:
    stored = np.isin(other.places[:, 0], _STORED_LEVELS)
    descriptors = other.descriptors[stored] / np.linalg.norm(other.descriptors[stored], axis=1, keepdims=True)
    highest = np.zeros(len(query.places))
    groups = []
    for query_level in _QUERY_LEVELS:
        at_level = np.flatnonzero(query.places[:, 0] == query_level)
        highest[at_level], mutual, partners = _mutual_neighbours(query.descriptors[at_level], descriptors)
        places = other.places[stored][partners]
        for level in _STORED_LEVELS:
            chosen = places[:, 0] == level
            ours = at_level[mutual[chosen]]
            here = query.to_preview(query_level, query.places[ours, 1:])
            there = other.to_preview(level, places[chosen, 1:])
            groups.append(_Group(ours, highest[ours], here, there, (query.step(query_level), other.step(level))))
    return _Matching(highest, groups)


def _verify(matchings: list[_Matching], feature: _Feature) -> Iterator[LocalMatch]:
    """Each candidate's score is that of its best zoom."""
    if not matchings:
        return
    chance = np.full((_BASELINE_RANK + 1, len(matchings[0].best)), feature.chance)
    baseline = np.sort(np.vstack([chance, *(one.best for one in matchings)]), axis=0)[-1 - _BASELINE_RANK]
    for matching in matchings:
        found = [_score_group(group, baseline[group.keypoints], feature) for group in matching.groups]
        yield LocalMatch(max(one.score for one in found), [seed for one in found for seed in one.seeds])


def _score_group(group: _Group, baseline: np.ndarray, feature: _Feature) -> LocalMatch:
    here = (group.here @ [1, 1j] / group.steps[0]).astype(np.complex64)
    there = (group.there @ [1, 1j] / group.steps[1]).astype(np.complex64)
    distances = abs(here[:, None] - here)
    disagreements = abs((there - here)[:, None] - (there - here))
    supports = (distances > _NEAREST) & (distances < feature.reach) & (disagreements < _SLACK + _STRETCH * distances)
    priority = _support(feature.weight * (group.similarity - feature.chance).clip(0), supports)
    zoom = group.steps[1] / group.steps[0]
    pairs = np.stack([group.here, group.there], axis=1)
    seeds = [
        Seed(priority[one], group.here[one], group.there[one], pairs[supports[one]], zoom)
        for one in np.flatnonzero((priority > 0) & (supports.sum(axis=1) >= 2))
    ]
    return LocalMatch(float(_support(feature.weight * (group.similarity - baseline).clip(0), supports).sum()), seeds)


def _support(weights: np.ndarray, supports: np.ndarray) -> np.ndarray:
    """The geometric mean of each match's weight and that of all its supporters."""
    return np.asarray(np.sqrt(weights * (supports @ weights)))
