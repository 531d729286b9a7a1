"""Seed and grow: look again, further afield, where a window finds nothing near the predicted place.

A few of those windows are searched widely. Whatever offset one window finds, its neighbours then try too.
"""

import numpy as np
from scipy.fft import next_fast_len
from scipy.spatial import KDTree

from napari_craquelure.features.correlation import RIVAL
from napari_craquelure.geometry.matches import Matches
from napari_craquelure.geometry.transform import Transform
from napari_craquelure.registration.refine.blocks import RADIUS, USABLE, BlockMatcher, BlockMatches, Windows
from napari_craquelure.registration.refine.consensus import SMALLEST_SURFACE, label_surfaces
from napari_craquelure.registration.refine.periodic import is_periodic

REACH = 0.035  # of the longer side: the largest step at a join that is looked for
_WIDEST = 64  # px of the level
_WIDE_SHARE = 0.3  # of the pixels of the first look, which wide searches may cost on top
_CONVINCING = 5.0  # standard deviations of chance, for a match that is not where it was expected
_NEAR_PX, _MOAT_PX = 1.2, 2.5  # a distinct peak lies within the first, and has fallen away at the second
_NEAR_SHARE = 0.3  # of the highest peak
_SOURCES, _SOURCE_REACH = 4, 2.5  # how many neighbours a window asks, and within how many spacings


def grow_matches(
    matcher: BlockMatcher, centres: np.ndarray, hints: Matches, flat: Transform, search_widely: bool = False
) -> BlockMatches:
    """`hints` are matches from elsewhere, such as a coarser level, whose offsets are worth a try.

    `flat` is the matrix that most of the painting follows.
    """
    surfaces, windows = matcher.correlate(centres)
    unbent = (flat.moving_to_reference(matcher.transform.reference_to_moving(centres)) - centres) / matcher.level.step
    found, strengths = matcher.peaks(centres, _favouring(_favouring(surfaces, unbent), np.zeros_like(unbent)))
    is_usable = strengths > USABLE
    is_open = windows.is_filled & ~(is_usable & matcher.level.is_sure(found))
    hints = found[~is_open & (strengths > _CONVINCING)] + hints
    if search_widely:
        hints += _searched_widely(matcher, windows, is_open)
    grown, is_grown = _propagated(matcher, centres, found, np.where(is_open, strengths, np.inf), hints)

    # Where paint is faint, a wide search readily finds the watermarks.
    far = is_grown & (np.abs(grown.reference - centres).max(axis=1) > RADIUS * matcher.level.step)
    is_grown[far] = ~on_a_pattern(matcher, grown[far], centres[far])
    faint = windows.is_filled & ~is_grown & ~is_usable
    matches = grown[is_grown] + found[is_usable & ~is_grown] + matcher.pooled(centres[faint], surfaces[faint])
    return BlockMatches(matcher.level, windows, matches)


def _propagated(
    matcher: BlockMatcher, centres: np.ndarray, found: Matches, to_beat: np.ndarray, seeds: Matches
) -> tuple[Matches, np.ndarray]:
    """The windows' matches, and which of them are new. A new one is sure, and stronger than `to_beat`."""
    places = matcher.transform.moving_to_reference(seeds.moving)
    offsets = seeds.reference - places
    is_telling = np.linalg.norm(offsets, axis=1) > 3 * seeds.uncertainty
    places = places[is_telling]
    offsets = offsets[is_telling]
    grown = Matches(found.reference.copy(), found.moving, found.covariance.copy())
    is_grown = np.zeros(len(centres), bool)
    tried = np.zeros((len(centres), 1, 2))
    while True:
        chosen, guesses = _untried(matcher, centres, np.isfinite(to_beat) & ~is_grown, tried, places, offsets)
        if not len(chosen):
            return grown, is_grown
        tried = np.pad(tried, [(0, 0), (0, 1), (0, 0)])
        tried[chosen, -1] = guesses
        again, strengths = matcher.peaks(centres[chosen], matcher.correlate(centres[chosen], guesses)[0], guesses)
        is_better = (strengths > np.maximum(to_beat[chosen], USABLE)) & matcher.level.is_sure(again)
        is_grown[chosen[is_better]] = True
        grown.reference[chosen[is_better]] = again.reference[is_better]
        grown.covariance[chosen[is_better]] = again.covariance[is_better]
        sources = chosen[is_better & (strengths > _CONVINCING)]
        places = np.vstack([places, centres[sources]])
        offsets = np.vstack([offsets, grown.reference[sources] - centres[sources]])


def on_a_pattern(matcher: BlockMatcher, matches: Matches, predicted: np.ndarray) -> np.ndarray:
    """(N,) which of these matches, which were predicted elsewhere, belong to a watermark or a weave."""
    surfaces = label_surfaces(predicted, matches.reference - predicted, matcher.level)
    large = np.flatnonzero(np.bincount(surfaces) >= SMALLEST_SURFACE)
    return np.isin(surfaces, [surface for surface in large if is_periodic(matcher, matches[surfaces == surface])])


def _favouring(surfaces: np.ndarray, places: np.ndarray) -> np.ndarray:
    """A distinct peak at its surface's favoured place (N, 2) is taken before a higher one elsewhere.

    If it is clear, the cracks stayed and the painter's hand moved. If not, the other stays as a rival, as in a weave.
    """
    rows, columns = np.arange(-RADIUS, RADIUS + 1) - places.T[..., None]
    distances = np.hypot(rows[:, :, None], columns[:, None, :])
    near, moat = (
        np.where(ring, surfaces, 0).max(axis=(1, 2))
        for ring in (distances <= _NEAR_PX, np.abs(distances - _MOAT_PX) <= 0.5)
    )
    share = near / (surfaces.max(axis=(1, 2)) + 1e-9)
    is_distinct = near > 1.5 * moat
    ceiling = np.where(is_distinct & (share > RIVAL), 0.99 * near, np.inf)
    ceiling[is_distinct & (near > _CONVINCING) & (share > _NEAR_SHARE)] = 0
    return np.where(distances > _MOAT_PX, np.minimum(surfaces, ceiling[:, None, None]), surfaces)


def _searched_widely(matcher: BlockMatcher, windows: Windows, is_open: np.ndarray) -> Matches:
    """From the most detailed windows that have no settled one beside them."""
    level = matcher.level
    overlap = matcher.transform.overlap(matcher.reference.box, matcher.moving.box)
    wanted = min(_WIDEST, REACH * max(overlap.shape) / level.step)
    radius = (next_fast_len(level.side + 2 * int(wanted), real=True) - level.side) // 2
    is_remote = KDTree(windows.centres[~is_open]).query(windows.centres)[0] > 1.1 * level.spacing
    remote = windows.take(is_remote)
    if radius <= RADIUS + 2 or not len(remote.centres):
        return Matches.none()
    centres = remote.centres[np.argsort(-remote.detail.prod(axis=1))]
    _, first_of_patch = np.unique((centres // (2 * level.spacing)) @ [1, 1j], return_index=True)
    budget = _WIDE_SHARE * len(windows.centres) * ((level.side + 2 * RADIUS) / (level.side + 2 * radius)) ** 2
    centres = centres[np.sort(first_of_patch)[: int(budget) + 1]]
    found, strengths = matcher.peaks(centres, matcher.correlate(centres, radius=radius)[0])
    return found[(strengths > _CONVINCING) & level.is_sure(found)]


def _untried(
    matcher: BlockMatcher,
    centres: np.ndarray,
    is_open: np.ndarray,
    tried: np.ndarray,
    places: np.ndarray,
    offsets: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The open windows near an offset that they have not tried yet, and the nearest such offset for each."""
    is_far = np.abs(offsets).max(axis=1) > RADIUS / 2 * matcher.level.step
    chosen = np.flatnonzero(is_open)
    reach = _SOURCE_REACH * matcher.level.spacing
    distances, nearest = KDTree(places[is_far]).query(centres[chosen], _SOURCES, distance_upper_bound=reach)
    guesses = np.vstack([offsets[is_far], [0, 0]])[nearest]
    novelty = np.abs(guesses[:, :, None] - tried[chosen, None]).max(axis=3).min(axis=2)
    is_new = np.isfinite(distances) & (novelty > RADIUS / 2 * matcher.level.step)
    has_one = is_new.any(axis=1)
    return chosen[has_one], guesses[has_one, is_new[has_one].argmax(axis=1)]
