"""Put a block's impressions into states, from the least worn to the most, as far as the evidence goes."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from napari_craquelure.prints.wear import shared_wear, wear_between
from napari_craquelure.progress import Progress

_MOST_IN_PAIRS = 12  # impressions. More take too long, and have evidence enough in common.
_STARTS = 5  # of the local search, from the clearest pairs
_SWEEPS = 6  # over all impressions, from each start


@dataclass(frozen=True, eq=False)
class BlockWear:
    states: list[int | None]  # from 1; None if undecided
    lost: np.ndarray  # (K, H, W) bool: what each lacks, whether or not that sufficed for an order


def study_wear(inks: np.ndarray, progress: Progress) -> BlockWear:
    """Of (K, H, W) inks that are aligned."""
    shared = shared_wear(inks)
    lost = shared.lost.copy()
    order_scores = shared.order_scores.copy()
    for first, second in combinations(range(len(inks)), 2) if len(inks) <= _MOST_IN_PAIRS else ():
        progress(0, "Comparing the wear")
        pair = wear_between(inks[first], inks[second])
        if pair.earlier != "undecided":
            order_scores[first, second] += pair.order_score
            order_scores[second, first] -= pair.order_score
        if pair.earlier != "undecided" or len(inks) <= 3:  # so few have no other evidence to show
            lost[first] |= pair.lost_in_first > 0
            lost[second] |= pair.lost_in_second > 0
    return BlockWear(assign_states(order_scores), lost)


def assign_states(order_scores: np.ndarray) -> list[int | None]:
    """The weak order whose pairs have the largest sum of scores beyond 1. An impression that adds nothing is left out.

    States claim an order for every pair that differs, so a pair with no score counts against them.
    """
    gains = order_scores - 1
    clearest = np.transpose(np.unravel_index(np.argsort(-gains, axis=None)[:_STARTS], gains.shape)).tolist()
    orders = [_local_search(gains, earlier, later) for earlier, later in clearest if gains[earlier, later] >= 0]
    ranks = max(orders, key=lambda one: gains[one[:, None] < one].sum(), default=np.full(len(gains), np.nan))
    distinct = np.unique(ranks[np.isfinite(ranks)])
    return [int(np.searchsorted(distinct, rank)) + 1 if np.isfinite(rank) else None for rank in ranks]


def _local_search(gains: np.ndarray, earlier: int, later: int) -> np.ndarray:
    """Ranks, NaN for none. From one pair, each impression in turn moves into a state, between two, or out."""
    ranks = np.full(len(gains), np.nan)
    ranks[[earlier, later]] = 0, 1
    for moved in np.tile(np.arange(len(gains)), _SWEEPS):
        ranks[moved] = np.nan
        taken = np.unique(ranks[np.isfinite(ranks)])
        places = np.concatenate([[np.nan], taken, (taken[1:] + taken[:-1]) / 2, taken[:1] - 1, taken[-1:] + 1])
        totals = (places[:, None] < ranks) @ gains[moved] + (places[:, None] > ranks) @ gains[:, moved]
        ranks[moved] = places[totals.argmax()]
    return ranks
