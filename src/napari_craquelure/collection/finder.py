"""Retrieval with spatial verification: a shortlist from the inverted file, and an affine fit for each on it."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import cache

from napari_craquelure.collection.postings import InvertedFile
from napari_craquelure.collection.rigid import RigidMatch, match_rigidly
from napari_craquelure.collection.shortlist import Hypothesis, Lookup, Votes, count_votes
from napari_craquelure.collection.signature import Signature
from napari_craquelure.features.symmetry import FIELD

_HYPOTHESES_FOR_EACH_HIT = 4
_FEWEST_HYPOTHESES = 40
_PROBES = 24  # an X-ray's descriptor is seldom in its partner's word
# The seven mirrored and turned poses are rare, and get less effort.
_POSED_PROBES = 4
_POSED_STRIDE = 6
_POSED_HYPOTHESES = 4


def rigid_lookups(query: Signature) -> list[Lookup]:
    """Upright first, and then mirrored or turned by quarters."""
    return [
        Lookup(query, _PROBES),
        *(Lookup(query, _POSED_PROBES, symmetry, _POSED_STRIDE) for symmetry in range(1, FIELD)),
    ]


@dataclass(frozen=True)
class Finder:
    postings: InvertedFile
    signature: Callable[[int], Signature]  # of the image with this number

    def caching(self) -> Finder:
        """One that decodes each image once. It is for a single query, since it forgets nothing."""
        return replace(self, signature=cache(self.signature))

    def rigid_matches(self, query: Signature, count: int, skip: Collection[int] = ()) -> dict[int, RigidMatch]:
        """Up to `count` images that one affine map fits, by their numbers, best first."""
        return self.caching().verify(query, count_votes(self.postings, rigid_lookups(query), skip), count)

    def verify(self, query: Signature, votes: list[Votes], count: int) -> dict[int, RigidMatch]:
        """The same, from the votes of the `rigid_lookups`."""
        upright = votes[0].hypotheses(max(_FEWEST_HYPOTHESES, _HYPOTHESES_FOR_EACH_HIT * count))
        posed = sorted((one for own in votes[1:] for one in own.hypotheses(_POSED_HYPOTHESES)), reverse=True)
        best = self._best_of_each(query, [hypothesis for _, hypothesis in upright + posed[:_POSED_HYPOTHESES]])
        promising = sorted(best, key=lambda image: -best[image].coarse_score)[:count]
        confirmed = sorted((image for image in promising if best[image].is_confirmed), key=lambda i: -best[i].score)
        return {image: best[image] for image in confirmed}

    def _best_of_each(self, query: Signature, hypotheses: list[Hypothesis]) -> dict[int, RigidMatch]:
        best: dict[int, RigidMatch] = {}
        for hypothesis in hypotheses:
            known = best.get(hypothesis.image)
            if known and known.is_decisive and hypothesis.query_level >= known.query_level:
                continue
            found = match_rigidly(hypothesis, query, self.signature(hypothesis.image))
            if found and (known is None or found.coarse_score > known.coarse_score):
                best[hypothesis.image] = found
        return best
