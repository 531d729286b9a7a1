"""Weigh the evidence for each image of the shortlist: the very same surface, a look-alike, or neither?"""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy.spatial.distance import cdist

from napari_craquelure.collection.finder import Finder, rigid_lookups
from napari_craquelure.collection.local import THREADS, match_locally
from napari_craquelure.collection.patches import PatchMatches, compare_patches
from napari_craquelure.collection.rigid import RigidMatch
from napari_craquelure.collection.shortlist import Lookup, count_votes
from napari_craquelure.collection.signature import RIGID_QUERY, Budget, Signature
from napari_craquelure.geometry.matches import Matches
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.progress import Progress

_LOCAL_QUERY: Budget = {0: 1400, 1: 450, 2: 300}
_LOCAL_PROBES = 10
_FEWEST_CANDIDATES = 12  # that are verified locally, which takes 0.1 s each
_MOST_CANDIDATES = 40
_RIGID_WEIGHT = 0.1  # of its score: two vases of one shape fit roughly as a whole
_SURE_SCORE = 50
# A patch counts by how far it exceeds a strength, and the patches of an image must reach a sum.
_SAME_STRENGTH = 7
_SAME_SUM = 2.5  # vases from one workshop, and painted copies, reach 1.4
_ALIKE_STRENGTH = 4
_ALIKE_SUM = 2  # unrelated pictures reach 1
_EXACT_WINDOWS = 8  # other vases have up to 3
_EXACT_EXTENT = 0.2  # of the overlap that they must span, as a label does not
# Labels, rulers, frames and backdrops are shared by different objects. They lie near the edge, or are in many images.
_PATCH_MARGIN = 0.1  # of each side
_WINDOW_MARGIN = 0.2
_SHARERS = 3  # images
_SAME_SPOT = 20  # px of the query's preview


@dataclass(frozen=True, eq=False)
class Candidate:
    image: int
    query: Signature
    other: Signature
    rigid: RigidMatch | None
    local_score: float
    patches: PatchMatches
    is_common: np.ndarray  # (N,) which patches show something that several images have

    @cached_property
    def same_surface(self) -> float:
        is_distinctive = _is_central(self.patches.matches, self.query, self.other, _PATCH_MARGIN) & ~self.is_common
        return float((self.patches.strength[is_distinctive] - _SAME_STRENGTH).clip(0).sum())

    @property
    def is_sure(self) -> bool:
        return _is_exact(self.rigid) or self.same_surface > _SAME_SUM

    @property
    def is_alike(self) -> bool:
        return self.rigid is not None or (self.patches.strength - _ALIKE_STRENGTH).clip(0).sum() > _ALIKE_SUM

    @property
    def score(self) -> float:
        evidence = self.local_score + self.same_surface + (_RIGID_WEIGHT * self.rigid.score if self.rigid else 0)
        return _SURE_SCORE + evidence if self.is_sure else _SURE_SCORE * evidence / (_SURE_SCORE + evidence)

    @cached_property
    def overlay(self) -> RigidMatch | None:
        """A vase's outline stays in place when it turns, and only the patches show that its picture has moved."""
        same = self.patches.matches[self.patches.strength > _SAME_STRENGTH]
        has_turned = self.rigid and len(same) and np.median(self.rigid.transform.misses(same)) > _SAME_SPOT
        return None if has_turned else self.rigid

    @cached_property
    def matches(self) -> Matches:
        """Between the previews."""
        if self.overlay:
            return self.overlay.matches
        return self.patches.matches[self.patches.strength > (_SAME_STRENGTH if self.is_sure else _ALIKE_STRENGTH)]

    @property
    def outline(self) -> np.ndarray:
        if self.overlay:
            return self.overlay.transform.reference_to_moving(self.query.grey.box.corners)
        return Box.around(self.matches.moving).grown(_SAME_SPOT).corners


def rank_candidates(finder: Finder, query: Signature, count: int, progress: Progress) -> list[Candidate]:
    """Up to `count` that are sure or alike, best first."""
    finder = finder.caching()
    rigid_query = query.best(RIGID_QUERY)
    lookups = [*rigid_lookups(rigid_query), Lookup(query.best(_LOCAL_QUERY), _LOCAL_PROBES)]
    *rigid_votes, local_votes = count_votes(finder.postings, lookups)
    progress(0.4, "Checking the best images")
    most = max(count, _FEWEST_CANDIDATES)
    rigid = finder.verify(rigid_query, rigid_votes, most)
    images = list(dict.fromkeys([*local_votes.images(min(most, _MOST_CANDIDATES)), *rigid]))
    others = [finder.signature(image) for image in images]
    progress(0.6, "Checking the best images")
    local = match_locally(query, others[:_MOST_CANDIDATES])
    scores = [one.score for one in local] + [0] * (len(images) - len(local))
    seeds = {image: one.seeds for image, one in zip(images, local, strict=False) if not _is_exact(rigid.get(image))}
    with ThreadPoolExecutor(THREADS) as pool:
        patches = list(pool.map(partial(compare_patches, query), others, (seeds.get(image, []) for image in images)))
    candidates = [
        Candidate(image, query, other, rigid.get(image), score, own, _is_common(own, patches))
        for image, other, score, own in zip(images, others, scores, patches, strict=True)
    ]
    return sorted((one for one in candidates if one.is_sure or one.is_alike), key=lambda one: -one.score)[:count]


def _is_exact(match: RigidMatch | None) -> bool:
    if match is None:
        return False
    windows = match.exact_windows
    if _is_central(windows, match.query, match.other, _WINDOW_MARGIN).sum() < _EXACT_WINDOWS:
        return False
    return Box.around(windows.reference).area > _EXACT_EXTENT * match.overlap.area


def _is_central(matches: Matches, query: Signature, other: Signature, margin: float) -> np.ndarray:
    """In either image, since one may be a detail from the edge of the other."""
    ends = (matches.reference, query.grey.box), (matches.moving, other.grey.box)
    return np.any([(abs(points / box.shape - 0.5) < 0.5 - margin).all(axis=1) for points, box in ends], axis=0)


def _is_common(own: PatchMatches, all_images: list[PatchMatches]) -> np.ndarray:
    spots = [one.matches.reference[one.strength > _SAME_STRENGTH] for one in all_images]
    return np.sum([(cdist(own.matches.reference, one) < _SAME_SPOT).any(axis=1) for one in spots], axis=0) >= _SHARERS
