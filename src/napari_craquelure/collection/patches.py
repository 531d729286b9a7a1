"""Is it the very same surface? Small patches are each fitted by an affine map, and their finest detail is compared.

Two vases by one painter share outlines and ornaments. They don't share scratches, specks and the lie of each stroke.
"""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from napari_craquelure.collection.signature import Signature
from napari_craquelure.features.correlation import correlate, edge_directions
from napari_craquelure.geometry.matches import Matches
from napari_craquelure.imaging.preview import in_grey

_PATCHES = 40  # at most are tried
_SPACING = 12  # px between them, at least
_RADIUS = 14  # px of a patch
_ROOM = 10  # px by which the fit may move it
_SEED_ERROR = 3  # px
_STIFFNESS = 100  # px²: neighbours must spread this much to overrule the plain zoom
_STOP = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 15, 1e-3
_RING = np.rint(3 * np.sin(np.arange(16) * np.pi / 8 + [[0], [np.pi / 2]])).astype(int)  # offsets of 3 px


class Seed(NamedTuple):
    """A match between the previews, and the matches around it that agree."""

    support: float
    here: np.ndarray  # (2,)
    there: np.ndarray
    around: np.ndarray  # (N, 2, 2): here, then there
    zoom: float

    @property
    def axes(self) -> np.ndarray:
        """(2, 2) steps there for a step here, by ridge regression."""
        ours = self.around[:, 0] - self.here
        theirs = self.around[:, 1] - self.there
        prior = _STIFFNESS * np.eye(2) / self.zoom**2
        return np.linalg.solve(ours.T @ ours + prior, ours.T @ theirs + self.zoom * prior).T


@dataclass(frozen=True, eq=False)
class PatchMatches:
    matches: Matches  # their centres, with the query's preview as the reference
    strength: np.ndarray  # (N,) how sharply their edges fit, in standard deviations of chance


def compare_patches(query: Signature, other: Signature, seeds: Iterable[Seed]) -> PatchMatches:
    """Around the best seeds."""
    first, second = (in_grey(one.preview).astype(np.float32) for one in (query, other))
    fitted = []
    for seed in _spread_out(seeds):
        with suppress(cv2.error):  # the fit diverged
            fitted.append((seed.here, seed.there, *_fitted_pair(first, second, seed)))
    if not fitted:
        return PatchMatches(Matches.between([], []), np.empty(0))
    here, there, ours, theirs = map(np.array, zip(*fitted, strict=True))
    surfaces = correlate(edge_directions(ours), edge_directions(theirs))
    # A bare outline fits nearly as well a little further along.
    return PatchMatches(
        Matches.between(here, there, _SEED_ERROR), surfaces[:, 0, 0] - surfaces[:, *_RING].max(axis=1) / 2
    )


def _spread_out(seeds: Iterable[Seed]) -> list[Seed]:
    chosen: list[Seed] = []
    taken = np.full((_PATCHES, 2), np.inf)
    for seed in seeds:
        if np.abs(taken - seed.there).max(axis=1).min() > _SPACING:
            taken[len(chosen)] = seed.there
            chosen.append(seed)
            if len(chosen) == _PATCHES:
                break
    return chosen


def _fitted_pair(query: np.ndarray, other: np.ndarray, seed: Seed) -> tuple[np.ndarray, np.ndarray]:
    """At the resolution of the coarser image, and aligned by ECC (Evangelidis and Psarakis, 2008)."""
    axes = seed.axes
    step = max(1, 1 / np.sqrt(abs(np.linalg.det(axes)) + 1e-6))
    ours = _cut(query, seed.here, step * np.eye(2), _RADIUS)
    area = _cut(other, seed.there, step * axes, _RADIUS + _ROOM)
    start = np.array([[1, 0, _ROOM], [0, 1, _ROOM]], np.float32)
    everywhere = np.ones(area.shape, np.uint8)
    _, matrix = cv2.findTransformECC(_high_pass(ours), _high_pass(area), start, cv2.MOTION_AFFINE, _STOP, everywhere, 3)
    return ours, _warped(area, matrix, len(ours))


def _high_pass(patch: np.ndarray) -> np.ndarray:
    """Shading and reflections move when an object turns."""
    return patch - cv2.GaussianBlur(patch, (0, 0), 4)


def _cut(grey: np.ndarray, centre: np.ndarray, axes: np.ndarray, radius: int) -> np.ndarray:
    corner = centre - axes @ [radius, radius]
    return _warped(grey, np.column_stack([axes[::-1, ::-1], corner[::-1]]), 2 * radius + 1)


def _warped(grey: np.ndarray, matrix: np.ndarray, side: int) -> np.ndarray:
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(grey, matrix, (side, side), flags=flags, borderMode=cv2.BORDER_REPLICATE)
