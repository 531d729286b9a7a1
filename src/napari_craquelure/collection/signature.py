"""What a search knows of an image: a preview, and keypoints on a ladder of sizes."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch

from napari_craquelure.features.keypoints import Detector, Keypoints
from napari_craquelure.features.network import DESCRIPTOR_SIZE
from napari_craquelure.features.weights import load_network
from napari_craquelure.imaging.grey import Grey
from napari_craquelure.imaging.image import Image, Shape
from napari_craquelure.imaging.preview import fitted, preview
from napari_craquelure.registration.views import View

Ladder = Mapping[int, int]
"""How many keypoints to keep on each rung. A rung's view has half the area of the one before."""

TOP_SIDE = 600  # px: the view on rung 0 is as large as a square of this side
# A query has every rung, so that one of them is the size of one of the few that are stored.
STORED: Ladder = {0: 1400, 2: 300, 4: 100}
ASKING: Ladder = {1: 200, 2: 200, 3: 250, 4: 400, 5: 350, 6: 200}
_LATTICE_SPACING = 10  # px
_LONGEST = 2000  # px of a preview, however thin the image


@dataclass(frozen=True, eq=False)
class Signature:
    preview: np.ndarray  # uint8
    places: np.ndarray  # (N, 3) int16: the rung, and the row and column in its view. On each rung the best are first.
    descriptors: np.ndarray  # (N, 96) float32

    @cached_property
    def grey(self) -> Grey:
        return Grey(Image((self.preview,), rgb=self.preview.ndim == 3))

    def view(self, rung: int) -> View:
        return View(self.grey, np.sqrt(self.grey.box.area * 2**rung) / TOP_SIDE, longest=_LONGEST)

    def keypoints(self, rung: int) -> Keypoints:
        chosen = self.places[:, 0] == rung
        descriptors = torch.nn.functional.normalize(torch.from_numpy(self.descriptors[chosen]))
        return Keypoints(self.places[chosen, 1:].astype(float), np.ones(chosen.sum()), descriptors)


def preview_size(size: Shape) -> Shape:
    return fitted(size, min(_LONGEST, TOP_SIDE * np.sqrt(max(size) / min(size))))


def describe(image: Image, ladder: Ladder) -> Signature:
    nothing = np.empty((0, 3), np.int16), np.empty((0, DESCRIPTOR_SIZE), np.float32)
    bare = Signature(preview(image, preview_size(image.size)), *nothing)
    if not bare.grey.tonal_range:
        return bare
    network = load_network(None, "auto")[0]
    found = {rung: _keypoints(Detector(network, limit=count), bare.view(rung)) for rung, count in ladder.items()}
    places = np.vstack([np.insert(keypoints.points, 0, rung, axis=1) for rung, keypoints in found.items()])
    descriptors = torch.cat([keypoints.descriptors for keypoints in found.values()])
    return Signature(bare.preview, places.astype(np.int16), descriptors.cpu().numpy())


def _keypoints(detector: Detector, view: View) -> Keypoints:
    spacing = np.sqrt(view.box.area / detector.limit)
    if spacing > _LATTICE_SPACING:
        return detector.detect(view.read, view.box, view.grey.tonal_range)
    # So small a view has few keypoints, and they may not be those that were stored. All of it is described.
    points = np.rint(view.box.lattice(spacing).reshape(-1, 2))
    return detector.describe(view.read, view.box, view.grey.tonal_range, points)
