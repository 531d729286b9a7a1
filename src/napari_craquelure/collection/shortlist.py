"""The few images of a large collection that are worth a close look.

Each keypoint of the query finds its nearest neighbours among all stored ones. They vote for an image and a pose.
"""

from collections.abc import Collection, Iterable
from itertools import chain, islice, product
from typing import NamedTuple

import numpy as np

from napari_craquelure.collection.signature import Signature
from napari_craquelure.collection.vocabulary import calm_threads, empty_index, faiss, for_quick_scans
from napari_craquelure.features.network import DESCRIPTOR_SIZE
from napari_craquelure.features.symmetry import channel_order, symmetry_matrix

_NEIGHBOURS, _WORDS_SEARCHED = 12, 24
_CELL = 32  # px of rung 0: shifts this near vote together
_RIVAL, _TURNOUT = 3, 0.02  # the neighbour to stand out from, and the vote of one that doesn't
_IMAGES_IN_A_SHARD = 10_000
_LABELS = 2**30, 8, 2048, 2048  # the image, the rung, the row and the column share one number
_BALLOTS = 2**30, 8, 8, 1024, 1024


class Lead(NamedTuple):
    image: int
    rung: int
    query_rung: int
    symmetry: int  # that the query needs


class Shortlist:
    def __init__(self, images: Iterable[tuple[int, np.ndarray, np.ndarray]]):
        """Each image is its number, its keypoints' places and their codes."""
        # faiss copies an index to lay it out for quick scans, so a very large one is made a shard at a time.
        self._shards, images = faiss.IndexShards(DESCRIPTOR_SIZE, False, False), iter(images)
        for first in images:
            index = empty_index()
            for number, places, codes in chain([first], islice(images, _IMAGES_IN_A_SHARD - 1)):
                index.add_sa_codes(codes, np.ravel_multi_index((number, *places.T), _LABELS))
            self._shards.add_shard(for_quick_scans(index))

    def leads(
        self, query: Signature, symmetry: int, count: int, skip: Collection[int], haste: int = 1
    ) -> list[tuple[float, Lead]]:
        """With their votes, best first. In `haste`, only one in so many keypoints and words is used."""
        places, descriptors = query.places[::haste], query.descriptors[::haste]
        if not self._shards.ntotal or not len(places):
            return []
        calm_threads()
        posed = np.ascontiguousarray(descriptors[:, channel_order(symmetry, DESCRIPTOR_SIZE)])
        effort = faiss.SearchParametersIVF(nprobe=_WORDS_SEARCHED // haste)
        distances, labels = self._shards.search(posed, _NEIGHBOURS, params=effort)
        # A neighbour that stands out from the others counts most. Letters and ornaments have many as near.
        distances = distances.clip(max=4)
        counted = (labels >= 0) & ~np.isin(labels // np.prod(_LABELS[1:]), list(skip))
        margins = (distances[:, _RIVAL, None] - distances).clip(0, 0.3)
        votes = (margins + _TURNOUT / np.arange(1, _NEIGHBOURS + 1))[counted]
        asking, (image, rung, *there) = places[np.nonzero(counted)[0]], np.unravel_index(labels[counted], _LABELS)
        shifts = np.column_stack(there) - asking[:, 1:] @ symmetry_matrix(symmetry).T
        shifts = shifts / (_CELL / 1.15 ** asking[:, :1]) + _BALLOTS[-1] / 2
        best: dict[Lead, float] = {}
        for offset in product((0, 0.5), repeat=2):  # so that no cluster of votes is split by every grid
            ballots = np.ravel_multi_index((image, rung, asking[:, 0], *(shifts + offset).astype(int).T), _BALLOTS)
            cast, which = np.unique(ballots, return_inverse=True)
            totals = np.bincount(which, votes)
            top = np.argsort(-totals)[: 8 * count]
            for total, choice in zip(
                totals[top], np.transpose(np.unravel_index(cast[top], _BALLOTS)).tolist(), strict=True
            ):
                lead = Lead._make([*choice[:3], symmetry])
                best[lead] = max(best.get(lead, 0), total)
        return sorted(((total, lead) for lead, total in best.items()), reverse=True)[:count]
