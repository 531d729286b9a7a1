"""Damage to a block only grows, and stays in its place. Bad inking comes and goes.

Inks are of one size and aligned, about 1 on a line and 0 on paper, and NaN where unknown.
"""

from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np
from scipy import ndimage

Order = Literal["first", "second", "undecided"]
_CROSS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))  # the alignment may be a pixel out

# Between two impressions. Amounts of ink are in px of a well printed line.
_NEIGHBOURHOOD = 7  # px over which inking is taken to be even
_SMALLEST_LOSS = 8.0
_ONE_SIDED = 0.7  # a spot with ink on one side only is a smear in the other impression
# The later one's losses must exceed the sum of these three.
_OVER_THE_OTHER = 2.4  # times the other's losses
_OVER_THE_SPECKS = 0.48  # times its own specks
_CHANCE_LOSS = 12.0
_LARGEST_ORDER_SCORE = 2

# Among four or more.
# Inking is evened out so widely, and within such limits, that a lost frame does not pass for light inking.
_WIDE_NEIGHBOURHOOD = 20  # px
_GAINS = 0.6, 1.5
_CLEAR_GAP = 0.35  # the least difference between printing and bare
_BARE = 0.3  # the most ink of bare, as a share of printing
_SMALLEST_SHARED_LOSS = 0.5
_CHANCE_SHARED_LOSS = 3.0
_FULL_SUPPORT = 3 * 3  # printing impressions times bare ones. Fewer coincide by chance more often, and weigh less.
_CLEAR_RATIO = 4.0  # between the shared losses of two. Impressions from within ten years of each other reach 2.5.


@dataclass(frozen=True, eq=False)
class PairWear:
    """What each of two impressions lacks, although the other has it and the lines around print well."""

    lost_in_first: np.ndarray
    lost_in_second: np.ndarray
    order_score: float  # 1 or more if the second is clearly the later, -1 or less if the first is

    @property
    def earlier(self) -> Order:
        if abs(self.order_score) < 1:
            return "undecided"
        return "first" if self.order_score > 0 else "second"


@dataclass(frozen=True, eq=False)
class SharedWear:
    """What several impressions of a block lack in the same place, where all the others print."""

    lost: np.ndarray  # (K, H, W) bool
    order_scores: np.ndarray  # (K, K) 1 or more where the row's impression is clearly earlier than the column's


def wear_between(first: np.ndarray, second: np.ndarray) -> PairWear:
    """Poor printing leaves many specks bare, some of them large by chance. So the specks weigh against the losses."""
    missing = _missing(second, first), _missing(first, second)
    lost = _breaks(missing[0], first), _breaks(missing[1], second)
    later = int(lost[1].sum() > lost[0].sum())
    specks = missing[later].sum() - lost[later].sum()
    needed = _OVER_THE_OTHER * lost[1 - later].sum() + _OVER_THE_SPECKS * specks + _CHANCE_LOSS
    order_score = min(float(lost[later].sum() / needed), _LARGEST_ORDER_SCORE)
    return PairWear(lost[0], lost[1], order_score if later else -order_score)


def shared_wear(inks: np.ndarray) -> SharedWear:
    """At each pixel, the impressions are sorted by their ink. A clear gap in that row parts the earlier from the later.

    Either side needs a quorum: what only one lacks may be a failure to print, and what only one has may be dirt.
    """
    own, nearby = _evenly_inked(inks)
    known = np.isfinite(own).sum(axis=0)
    order = np.argsort(own, axis=0)
    ascending = np.take_along_axis(own, order, axis=0)
    most_so_far = np.fmax.accumulate(np.take_along_axis(nearby, order, axis=0), axis=0)
    quorum = max(2, len(inks) // 4)
    lost = np.zeros(inks.shape, bool)
    losses = np.zeros((len(inks), len(inks)))
    for bare in range(quorum, len(inks) - quorum + 1):
        printed = ascending[bare]
        gap = printed - most_so_far[bare - 1]
        is_split = (gap > _CLEAR_GAP) & (gap > (1 - _BARE) * printed) & (known >= bare + quorum)
        gap = np.where(is_split, gap, 0)
        (sizes,) = _spot_sums(gap > 0, gap)
        spots = sizes > _SMALLEST_SHARED_LOSS
        weight_of_split = min(1, bare * (len(inks) - bare) / _FULL_SUPPORT) ** 2
        weights = weight_of_split * gap[spots] * (1 - _SMALLEST_SHARED_LOSS / sizes[spots])
        lacks = own[:, spots] < printed[spots]
        losses += ((own[:, spots] >= printed[spots]) * weights) @ lacks.T
        lost[:, spots] |= lacks
    evidence = np.log(losses + _CHANCE_SHARED_LOSS)
    return SharedWear(lost, (evidence - evidence.T) / np.log(_CLEAR_RATIO))


def _blurred(pixels: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(pixels, (0, 0), sigma)


def _spot_sums(mask: np.ndarray, *values: np.ndarray) -> list[np.ndarray]:
    """Of each array, at each pixel, the sum over its connected spot of the mask. They are 0 off the mask."""
    spots, count = ndimage.label(mask, np.ones((3, 3)))
    return [np.bincount(spots[mask], one[mask], count + 1)[spots] for one in values]


def _breaks(missing: np.ndarray, ink: np.ndarray) -> np.ndarray:
    """The large spots that interrupt the ink, rather than run along its edge."""
    down, across = np.gradient(_blurred(np.nan_to_num(ink), 2))
    sizes, down, across, slope = _spot_sums(missing > 0, missing, down, across, np.hypot(down, across))
    return np.asarray(missing * ((sizes > _SMALLEST_LOSS) & (np.hypot(down, across) <= _ONE_SIDED * slope)))


def _missing(earlier: np.ndarray, later: np.ndarray) -> np.ndarray:
    shared = cv2.erode(np.isfinite(earlier + later).astype(np.uint8), np.ones((5, 5), np.uint8), borderValue=(0,)) > 0
    earlier, later = (np.where(shared, ink, np.float32(0)) for ink in (earlier, later))
    expected = _as_inked(earlier, later, shared)
    nearest = cv2.dilate(later, _CROSS)
    return np.where(shared & (nearest < 0.5 * expected) & (expected > 0.3), expected - nearest, 0).astype(np.float32)


def _as_inked(ink: np.ndarray, like: np.ndarray, shared: np.ndarray) -> np.ndarray:
    """What one impression would look like with the other's inking: lines as fat, and as dark from place to place."""
    soft, softer = (_blurred(ink, sigma) for sigma in (0.7, 1.6))
    terms = np.dstack([np.ones_like(ink), soft, soft**2, softer, softer**2, soft * softer])
    even = (terms @ np.linalg.lstsq(terms[shared][::3], like[shared][::3])[0]).clip(0)
    both, own = (_blurred(even * other, _NEIGHBOURHOOD) for other in (like, even))
    return np.asarray(np.minimum(even * np.minimum((both + 0.01) / (own + 0.01), 1.2), 1.5 * soft))


def _evenly_inked(inks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each ink with the local strength of their mean, and the same with its lines a pixel fatter."""
    is_known = np.isfinite(inks)
    own = np.array([_blurred(np.nan_to_num(ink), 0.8) for ink in inks])
    nearby = np.empty_like(own)
    mean = own.sum(axis=0) / is_known.sum(axis=0, dtype=np.float32).clip(1)
    for index, known in enumerate(is_known):
        found, usual = (_blurred(ink * mean**2, _WIDE_NEIGHBOURHOOD) + 1e-4 for ink in (own[index], mean * known))
        gain = np.where(cv2.erode(known.astype(np.uint8), _CROSS), (found / usual).clip(*_GAINS), np.nan)
        nearby[index] = cv2.dilate(own[index], _CROSS) / gain
        own[index] /= gain
    return own, nearby
