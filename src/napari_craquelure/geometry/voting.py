"""Find what many matches agree on when nearly all are wrong: by a Hough transform, and then by RANSAC (Lowe, 2004)."""

from itertools import product
from typing import NamedTuple

import numpy as np

_DRAWN_PAIRS = 12_000
_HYPOTHESES = 400
_VOTERS = 600
_LARGEST_STRAY = 0.42  # of a motion's scale and turn from none, as |z - 1| for a complex factor z
_SHORTEST_BASELINE = 16
CELL = 16  # px: matches closer than this see the same paint, and have one vote between them
_BINS = 2**12  # on each axis of the Hough space


class HoughPeaks(NamedTuple):
    """The best bin of each group, the highest first."""

    groups: np.ndarray  # (G,)
    votes: np.ndarray  # (G,)
    shifts: np.ndarray  # (G, 2) the middle of the bin


def hough_peaks(groups: np.ndarray, shifts: np.ndarray, weights: np.ndarray) -> HoughPeaks:
    """Where, within each of the (N,) groups, the (N, 2) shifts gather most weight in a bin of size 1."""
    found = []
    for offset in product((0, 0.5), repeat=2):  # so that no cluster of votes is split by every grid
        rows, columns = np.floor(shifts + offset).astype(int).T + _BINS // 2
        bins, voters = np.unique((groups * _BINS + rows) * _BINS + columns, return_inverse=True)
        votes = np.bincount(voters, weights)
        owners, places = np.divmod(bins, _BINS**2)
        best = _best_of_each(owners, votes)
        middles = np.column_stack(np.divmod(places[best], _BINS)) - _BINS // 2 + 0.5 - offset
        found.append((owners[best], votes[best], middles))
    owners, votes, middles = map(np.concatenate, zip(*found, strict=True))
    order = np.argsort(-votes, kind="stable")
    best = order[np.sort(np.unique(owners[order], return_index=True)[1])]
    return HoughPeaks(owners[best], votes[best], middles[best])


def _best_of_each(owners: np.ndarray, votes: np.ndarray) -> np.ndarray:
    """Which have the most votes of their owner. The owners are sorted."""
    starts = np.flatnonzero(np.diff(owners, prepend=-1))
    highest = np.repeat(np.maximum.reduceat(votes, starts), np.diff(starts, append=len(votes)))
    return np.asarray(votes == highest)


def ransac_motions(first: np.ndarray, second: np.ndarray, tolerance: float, count: int) -> list[np.ndarray]:
    """Up to `count` disjoint sets of matches, as indices, that each agree on a shift with a slight turn and zoom.

    The (N, 2) points are in order of trust, best first.
    """
    if len(first) < 4:
        return []
    target, source = ((points @ [1, 1j]).astype(np.complex64) for points in (first, second))
    one, other = (np.random.default_rng(0).random((2, _DRAWN_PAIRS)) ** 2 * min(len(first), _VOTERS)).astype(int)
    wanted = target[one] - target[other]
    given = source[one] - source[other]
    plausible = (abs(given) > _SHORTEST_BASELINE) & (abs(wanted - given) < _LARGEST_STRAY * abs(given))
    chosen = np.flatnonzero(plausible)[:_HYPOTHESES]
    factors = (wanted[chosen] / given[chosen])[:, None]
    shifts = target[one[chosen], None] - factors * source[one[chosen], None]
    agrees = abs(factors * source[:_VOTERS] + shifts - target[:_VOTERS]) < tolerance

    motions: list[np.ndarray] = []
    free = np.ones(len(first), bool)
    while len(motions) < count and len(chosen):
        votes = agrees & free[:_VOTERS]
        members = np.flatnonzero(votes[np.count_nonzero(votes, axis=1).argmax()])
        if len(members) < 4:
            break
        for _ in range(3):
            misses = _misses(second, first, members)
            members = np.flatnonzero(free & (misses < tolerance))
        if len(members) < 4:
            break
        motions.append(members)
        free &= misses > 3 * tolerance
    return motions


def independent_votes(points: np.ndarray) -> int:
    return len(np.unique(np.floor(points / CELL) @ [1, 1j]))


def _misses(source: np.ndarray, target: np.ndarray, members: np.ndarray) -> np.ndarray:
    """How far each match is from the members' affine map."""
    design = np.column_stack([source, np.ones(len(source))])
    return np.asarray(np.linalg.norm(design @ np.linalg.lstsq(design[members], target[members])[0] - target, axis=1))
