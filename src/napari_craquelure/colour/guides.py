"""Where the colours come from: for each level, a guidance image laid out as the source, and how far to trust it."""

from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

import cv2
import numpy as np
import torch

from napari_craquelure.colour.backbone import LEVELS, Backbone
from napari_craquelure.colour.cast import Cast
from napari_craquelure.colour.cielab import from_lab
from napari_craquelure.colour.patch_match import FeatureMap, nearest_neighbour_field, project_features, vote
from napari_craquelure.colour.working_image import WorkingImage
from napari_craquelure.errors import CraquelureError
from napari_craquelure.imaging.image import Shape
from napari_craquelure.imaging.preview import rescaled, resized
from napari_craquelure.registration.result import Registration

_CHANNELS = 8, 16, 32, 96, 128  # that are compared, from the finest level to the coarsest
_FINEST_DISTINCTIVE = 2  # finer levels see so little that they find a good match for anything
_ONE_TO_ONE = 0.6
_SAME_PAINT = 0.35, 0.5  # coherence: up to 0.3 between unlike things, and about 0.6 for the same paint
_UNCOVERED_ODDS = 1.0  # that the cast is right where the reference shows nothing
_SEMANTIC_CHANNELS = 3  # of the coarsest features, which say what a pixel shows
_SEMANTIC_WEIGHT = 0.1  # beside its colour


class Guidance(NamedTuple):
    lab: np.ndarray  # (h, w, 3)
    odds: np.ndarray  # (h, w) that it is right
    semantics: np.ndarray  # (h, w, C): pixels are only non-local neighbours if these are near


def level_size(size: tuple[int, ...], level: int) -> Shape:
    return -(-size[0] // 2**level), -(-size[1] // 2**level)


@dataclass
class RelatedWork:
    """Matches deep features both ways. Ask for the levels from the coarsest down."""

    source: WorkingImage
    reference: WorkingImage
    backbone: Backbone
    completeness: float
    _coarser: list[tuple[torch.Tensor, FeatureMap, FeatureMap] | None] = field(default_factory=lambda: [None, None])

    def __post_init__(self) -> None:
        self._features = list(self.backbone.features(from_lab(self.reference.lab)))

    @torch.inference_mode()
    def __call__(self, level: int, so_far: np.ndarray) -> Guidance:
        """Features are taken from the result so far, which at each level looks more like the reference."""
        maps = next(islice(self.backbone.features(from_lab(so_far)), level, None)), self._features[level]
        used = _used(self.source, level), _used(self.reference, level)
        here, there = project_features(maps, used, _CHANNELS[level])
        forth = nearest_neighbour_field(here, there, self._coarser[0])
        back = nearest_neighbour_field(there, here, self._coarser[1])
        self._coarser = [(forth, here, there), (back, there, here)]
        colours = torch.from_numpy(_colours(self.reference, there.size)).flatten(0, 1)
        voted = vote(torch.cat([colours, there.features], dim=1), here, there, forth, back, self.completeness)
        similarity = (voted[:, 3:] * here.features).sum(dim=1).clamp(0.1, 1).view(here.size).numpy()
        if level == LEVELS - 1:
            self._semantics = _SEMANTIC_WEIGHT * here.features[:, -_SEMANTIC_CHANNELS:].unflatten(0, here.size).numpy()
        if level >= _FINEST_DISTINCTIVE:  # the same paint matches one to one, and things that are only alike seldom do
            self._mutual = float((back[forth] == torch.arange(len(forth)))[here.used].float().mean())
            self._coherence = float((forth.diff() == 1)[here.used[1:]].float().mean())  # neighbours stay neighbours
        odds = similarity / (1.02 - similarity) * np.clip((self._mutual / _ONE_TO_ONE) ** 2, 0.2, 1) * used[0]
        return Guidance(
            voted[:, :3].unflatten(0, here.size).numpy(), odds.astype(np.float32), resized(self._semantics, here.size)
        )

    @property
    def sameness(self) -> float:
        """Once all levels are done: from 0 for things that are only alike, to 1 for the same paint rearranged."""
        return float(np.interp(self._coherence, _SAME_PAINT, (0, 1)))


@dataclass
class SameObject:
    """Takes each spot's colour from the same spot of the reference. The source is the registration's reference.

    What the reference doesn't cover gets the cast of what it does.
    """

    source: WorkingImage
    reference: WorkingImage
    registration: Registration

    def __post_init__(self) -> None:
        size = self.source.used.shape
        result = self.registration
        points = rescaled(np.moveaxis(np.indices(size), 0, -1), size, result.reference.size)
        there = rescaled(result.reference_to_moving(points), result.moving.size, self.reference.used.shape)
        positions = there[..., ::-1].astype(np.float32)
        layers = np.dstack([self.reference.lab, self.reference.used.astype(np.float32)])
        warped = cv2.remap(layers, positions, None, cv2.INTER_LINEAR)
        self._covered = covered = (warped[..., 3] > 0.999) & self.source.used
        if not covered.any():
            raise CraquelureError("Outside their masks, the two images show no part of the object in common.")
        cast = Cast.of_pairs(self.source.lab[covered], warped[covered, :3])
        self._lab = np.where(covered[..., None], warped[..., :3], cast(self.source.lab))

    def __call__(self, level: int, so_far: np.ndarray) -> Guidance:
        size = level_size(so_far.shape, level)
        lab = resized(self._lab, size)
        ours = resized(so_far, size)
        # Where one image has detail that the other lacks, such as a scratch, the two are not of the same thing.
        detail = np.linalg.norm(ours - lab - cv2.medianBlur(ours - lab, 5), axis=2)
        is_covered = resized(self._covered.astype(np.float32), size) > 0.99
        odds = np.where(is_covered, 1 / (0.03 + (detail / 0.04) ** 2), _UNCOVERED_ODDS * _used(self.source, level))
        place = np.moveaxis(np.indices(size), 0, -1) / max(size)
        return Guidance(lab, odds.astype(np.float32), (0.3 * place).astype(np.float32))


def _used(image: WorkingImage, level: int) -> np.ndarray:
    share = resized(image.used.astype(np.float32), level_size(image.used.shape, level))
    return np.asarray(share > 0.5 * share.max())


def _colours(image: WorkingImage, size: Shape) -> np.ndarray:
    """With nothing of what is masked mixed in."""
    used = image.used.astype(np.float32)
    return np.asarray(resized(image.lab * used[..., None], size) / (resized(used, size)[..., None] + np.float32(1e-6)))
