"""What a search knows of an image: a preview, and keypoints at several scale levels."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import torch

from napari_craquelure.features.keypoints import Detector, Keypoints
from napari_craquelure.features.network import DESCRIPTOR_SIZE
from napari_craquelure.features.weights import load_network
from napari_craquelure.imaging.grey import Grey
from napari_craquelure.imaging.image import Image, Shape
from napari_craquelure.imaging.preview import fitted, preview
from napari_craquelure.imaging.tiles import Box

Budget = Mapping[int, int]
"""How many keypoints to keep at each scale level. A level has half the area of the one before."""

TOP_SIDE = 600  # px: level 0 is as large as a square of this side
STORED: Budget = {0: 1400, 2: 300, 4: 100}
# A query has every level, so that one of them is the size of one of the few that are stored.
QUERY: Budget = {0: 1400, 1: 900, 2: 600, 3: 400, 4: 400, 5: 350, 6: 200}
RIGID_QUERY: Budget = {1: 200, 2: 200, 3: 250, 4: 400, 5: 350, 6: 200}  # enough where one map fits the whole overlap
_LATTICE_SPACING = 10  # px
_LONGEST = 2000  # px of a preview, however thin the image


@dataclass(frozen=True, eq=False)
class Signature:
    preview: np.ndarray  # uint8
    places: np.ndarray  # (N, 3) int16: the level, and the row and column at that level. At each the best are first.
    descriptors: np.ndarray  # (N, 96) float32

    @cached_property
    def grey(self) -> Grey:
        return Grey(Image((self.preview,), rgb=self.preview.ndim == 3))

    def step(self, level: int) -> float:
        """Pixels of the preview for each pixel of a level."""
        return float(np.sqrt(self.grey.box.area * 2**level) / TOP_SIDE)

    def box(self, level: int) -> Box:
        extent = np.divide(self.grey.box.shape, self.step(level)).clip(1, _LONGEST)
        return Box.of(tuple(np.ceil(extent - 1e-6).astype(int).tolist()))

    def to_preview(self, level: int, points: np.ndarray) -> np.ndarray:
        return np.asarray(self.grey.box.centre + (points - self.box(level).centre) * self.step(level))

    def read(self, level: int, box: Box) -> np.ndarray:
        axes = self.step(level) * np.eye(2)
        return np.asarray(self.grey.sample(self.to_preview(level, box.centre)[None], axes[None], box.shape)[0])

    def keypoints(self, level: int) -> Keypoints:
        chosen = self.places[:, 0] == level
        descriptors = torch.nn.functional.normalize(torch.from_numpy(self.descriptors[chosen]))
        return Keypoints(self.places[chosen, 1:].astype(float), np.ones(chosen.sum()), descriptors)

    def best(self, budget: Budget) -> Signature:
        """With only the best keypoints of some levels."""
        kept = np.concatenate([np.flatnonzero(self.places[:, 0] == level)[:most] for level, most in budget.items()])
        return replace(self, places=self.places[kept], descriptors=self.descriptors[kept])


def preview_size(size: Shape) -> Shape:
    return fitted(size, min(_LONGEST, TOP_SIDE * np.sqrt(max(size) / min(size))))


def describe(image: Image, budget: Budget) -> Signature:
    return describe_preview(preview(image, preview_size(image.size)), budget)


def describe_preview(pixels: np.ndarray, budget: Budget) -> Signature:
    bare = Signature(pixels, places=np.empty((0, 3), np.int16), descriptors=np.empty((0, DESCRIPTOR_SIZE), np.float32))
    if not bare.grey.tonal_range:
        return bare
    network = load_network()[0]
    found = {level: _keypoints(Detector(network, limit=count), bare, level) for level, count in budget.items()}
    places = np.vstack([np.insert(keypoints.points, 0, level, axis=1) for level, keypoints in found.items()])
    descriptors = torch.cat([keypoints.descriptors for keypoints in found.values()])
    return Signature(bare.preview, places.astype(np.int16), descriptors.numpy())


def _keypoints(detector: Detector, signature: Signature, level: int) -> Keypoints:
    read = partial(signature.read, level)
    box = signature.box(level)
    spacing = np.sqrt(box.area / detector.limit)
    if spacing > _LATTICE_SPACING:
        return detector.detect(read, box, signature.grey.tonal_range)
    # So small a level has few keypoints, and they may not be those that were stored. All of it is described.
    return detector.describe(read, box, signature.grey.tonal_range, np.rint(box.lattice(spacing).reshape(-1, 2)))
