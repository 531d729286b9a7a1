"""Find what many matches agree on when nearly all are wrong: by a Hough transform, and then by RANSAC (Lowe, 2004)."""

from itertools import product

import numpy as np

_DRAWN_PAIRS, _HYPOTHESES, _VOTERS = 12_000, 400, 600
_LARGEST_STRAY = 0.42  # of a motion's scale and turn from none, as |z - 1| for a complex factor z
_SHORTEST_BASELINE = 16
_CELL = 16  # px: matches closer than this see the same paint, and have one vote between them
_BINS = 2**12  # on each axis of the Hough space


def hough_peaks(groups: np.ndarray, shifts: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct groups among (N,), and for each the most weight that its (N, 2) shifts gather in a bin of size 1."""
    names, members = np.unique(groups, return_inverse=True)
    peaks = np.zeros(len(names))
    for offset in product((0, 0.5), repeat=2):  # so that no cluster of votes is split by every grid
        rows, columns = np.floor(shifts + offset).astype(int).T % _BINS
        bins, voters = np.unique((members * _BINS + rows) * _BINS + columns, return_inverse=True)
        np.maximum.at(peaks, bins // _BINS**2, np.bincount(voters, weights))
    return names, peaks


def common_motions(first: np.ndarray, second: np.ndarray, tolerance: float, count: int) -> list[np.ndarray]:
    """Up to `count` disjoint sets of matches, as indices, that each agree on a shift with a slight turn and zoom.

    The (N, 2) points are in order of trust, best first.
    """
    if len(first) < 4:
        return []
    target, source = ((points @ [1, 1j]).astype(np.complex64) for points in (first, second))
    one, other = (np.random.default_rng(0).random((2, _DRAWN_PAIRS)) ** 2 * min(len(first), _VOTERS)).astype(int)
    wanted, given = target[one] - target[other], source[one] - source[other]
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
    return len(np.unique(np.floor(points / _CELL) @ [1, 1j]))


def _misses(source: np.ndarray, target: np.ndarray, members: np.ndarray) -> np.ndarray:
    """How far each match is from the members' affine map."""
    design = np.column_stack([source, np.ones(len(source))])
    return np.asarray(np.linalg.norm(design @ np.linalg.lstsq(design[members], target[members])[0] - target, axis=1))
