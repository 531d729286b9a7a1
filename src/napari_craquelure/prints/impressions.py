"""Impressions of a woodcut, and their ink laid one over another."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import cv2
import numpy as np

from napari_craquelure.collection.rigid import RigidMatch, match_rigidly
from napari_craquelure.collection.shortlist import Hypothesis
from napari_craquelure.collection.signature import Budget, Signature, describe
from napari_craquelure.features.symmetry import FIELD
from napari_craquelure.imaging.image import Image, Shape
from napari_craquelure.imaging.preview import fitted, in_grey, rescaled, resized
from napari_craquelure.prints.ink import darkness, ink_threshold

BUDGET: Budget = {2: 500, 3: 250, 4: 120}
_WIDEST_LINE = 14  # px from its middle to the paper
_HEAVIEST_INK = 1.3


@dataclass(frozen=True, eq=False)
class Impression:
    signature: Signature
    size: Shape  # in the scan

    @classmethod
    def of(cls, image: Image) -> Impression:
        return cls(describe(image, BUDGET), image.size)

    @cached_property
    def ink(self) -> np.ndarray:
        """About 1 on a well printed line and 0 on paper, no larger than the scan or its preview."""
        grey = in_grey(self.signature.preview)
        dark = darkness(resized(grey, fitted(grey.shape, min(max(self.size), max(grey.shape)))), _WIDEST_LINE)
        lines = dark[dark > ink_threshold(dark)]
        paper = np.percentile(dark, 25)
        contrast = np.median(lines) - paper if len(lines) else 1
        return np.asarray((dark - paper) / max(0.1, contrast), np.float32).clip(0, _HEAVIEST_INK)


def match_impressions(first: Impression, second: Impression) -> RigidMatch | None:
    """At whichever sizes and in whichever pose they are most alike."""
    best = None
    levels = sorted(product(BUDGET, BUDGET), key=lambda pair: abs(pair[0] - pair[1]))
    for symmetry, (level, query_level) in product(range(FIELD), levels):
        found = match_rigidly(Hypothesis(0, level, query_level, symmetry), first.signature, second.signature)
        if found and (best is None or found.coarse_score > best.coarse_score):
            best = found
        if best and best.is_decisive:
            break
    return best if best and best.is_confirmed else None


def warp_ink(match: RigidMatch, ink: np.ndarray, size: tuple[int, ...]) -> np.ndarray:
    """The second impression's ink on a grid of this size over the first. It is NaN where there is none to compare."""
    here = match.query.grey.box.shape
    there = match.other.grey.box.shape
    knots = fitted(size, 64)
    points = rescaled(np.moveaxis(np.mgrid[-1 : knots[0] + 1, -1 : knots[1] + 1], 0, -1), knots, here)
    coarse = rescaled(match.alignment.transform.reference_to_moving(points), there, ink.shape).astype(np.float32)
    where = (rescaled(np.moveaxis(np.indices(size), 0, -1), size, knots) + 1).astype(np.float32)
    positions = cv2.remap(coarse[..., ::-1].copy(), where[..., ::-1].copy(), None, cv2.INTER_LINEAR)
    return cv2.remap(ink, positions, None, cv2.INTER_LINEAR, borderValue=np.nan)
