"""Keypoints and their descriptors, found a patch at a time so that the image may have any size."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import chain, groupby, islice
from typing import Any

import cv2
import numpy as np
import torch

from napari_craquelure.features.contrast import CONTRAST_REACH, standard_contrast
from napari_craquelure.features.devices import CPU, device_of, infer, using
from napari_craquelure.features.network import ALIGNMENT, REACH, STRIDE, CraquelureNet, Prediction
from napari_craquelure.features.weights import build_network, placed_network
from napari_craquelure.imaging.lazy import cluster_is_active
from napari_craquelure.imaging.tiles import Box

SUPPRESSION_RADIUS = 3
_PATCHES_AT_ONCE = 8
_SMALLEST_PATCH = 128
_MARGIN = 16  # of no data around an image, or the network's padding would make all borders match each other
OVERLAP = REACH + CONTRAST_REACH  # with this much around it, a patch gives what the whole image would


@dataclass(frozen=True, eq=False)
class Keypoints:
    """The best come first."""

    points: np.ndarray  # (N, 2)
    scores: np.ndarray  # (N,) from 0 to 1
    descriptors: torch.Tensor  # (N, 96), of unit length

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, chosen: np.ndarray | slice) -> Keypoints:
        return Keypoints(self.points[chosen], self.scores[chosen], self.descriptors[chosen])


@dataclass(frozen=True)
class Detector:
    network: CraquelureNet
    patch_size: int = 1024
    limit: int = 8000
    threshold: float = 0.0
    batch_size: int = 1  # patches of one shape that the network sees together. Only a graphics card gains from more.
    is_rough: bool = False  # a CPU may then use half precision, as a graphics card always does

    def __getstate__(self) -> dict[str, Any]:
        """A cluster's worker has devices of its own, so only the weights travel, and are placed on arrival."""
        return vars(self) | {"network": {name: one.cpu() for name, one in self.network.state_dict().items()}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, network=placed_network(build_network(state["network"])))

    @property
    def device(self) -> torch.device:
        return device_of(self.network)

    def predict(self, windows: np.ndarray, tonal_range: float) -> Prediction:
        """The maps of (N, H, W) grey windows, on the device. They may run on a little past the bottom and right."""
        inputs = self._inputs(windows, tonal_range)
        with using(self.device, half_precision=self.is_rough or self.device != CPU):
            return Prediction(*(maps.float() for maps in self.network(inputs.to(self.device))))

    def cracks(self, windows: np.ndarray, tonal_range: float) -> np.ndarray:
        """For (N, H, W) grey windows, how likely each pixel is to lie on a crack."""
        (logits,) = infer(self.network.cracks, self._inputs(windows, tonal_range))
        return np.asarray(logits[:, 0, : windows.shape[1], : windows.shape[2]].sigmoid())

    def _inputs(self, windows: np.ndarray, tonal_range: float) -> torch.Tensor:
        inputs = np.stack([standard_contrast(window, tonal_range) for window in windows])
        inputs = np.pad(inputs, [(0, 0), *((0, -side % ALIGNMENT) for side in inputs.shape[1:])])
        return torch.from_numpy(inputs)[:, None]

    def detect(self, read: Callable[[Box], np.ndarray], whole: Box, tonal_range: float) -> Keypoints:
        """The best keypoints of an image, of which `read` gives any box, with NaN outside it."""
        try:
            return self._detect(read, whole, tonal_range)
        except torch.OutOfMemoryError:
            if self.batch_size == 1 and self.patch_size <= _SMALLEST_PATCH:
                raise
        if self.batch_size > 1:
            return replace(self, batch_size=self.batch_size // 2).detect(read, whole, tonal_range)
        return replace(self, patch_size=self.patch_size // 2).detect(read, whole, tonal_range)

    def describe(
        self, read: Callable[[Box], np.ndarray], whole: Box, tonal_range: float, points: np.ndarray
    ) -> Keypoints:
        """Given points of an image that is no larger than a patch."""
        prediction = self.predict(read(whole.grown(_MARGIN))[None], tonal_range)
        return Keypoints(points, np.ones(len(points)), self._descriptors(prediction, points + _MARGIN))

    def _detect(self, read: Callable[[Box], np.ndarray], whole: Box, tonal_range: float) -> Keypoints:
        patches = whole.tiles(self.patch_size // ALIGNMENT * ALIGNMENT)
        best = list[Keypoints]()
        while batch := list(islice(patches, _PATCHES_AT_ONCE)):
            places = [(patch, patch.grown(OVERLAP).within(whole.grown(_MARGIN))) for patch in batch]
            tasks = []
            for _, alike in groupby(places, lambda place: place[1].shape):
                while together := list(islice(alike, self.batch_size)):
                    greys = np.stack([read(context) for _, context in together])
                    tasks.append(partial(self._in_patches, greys, together, tonal_range))
            best = [reduce(self._best_of, chain(best, *_run(tasks)))]
        return best[0]

    def _in_patches(self, greys: np.ndarray, places: list[tuple[Box, Box]], tonal_range: float) -> list[Keypoints]:
        predictions = (
            Prediction(*maps) for maps in zip(*(one.split(1) for one in self.predict(greys, tonal_range)), strict=True)
        )
        return [
            self._in_patch(prediction, grey, *place)
            for prediction, grey, place in zip(predictions, greys, places, strict=True)
        ]

    def _in_patch(self, prediction: Prediction, grey: np.ndarray, patch: Box, context: Box) -> Keypoints:
        with using(self.device):
            cells = (prediction.corners.sigmoid() * prediction.matchability.sigmoid()).sqrt()[0, 0].cpu().numpy()
        heat = cv2.resize(cells, None, fx=STRIDE, fy=STRIDE, interpolation=cv2.INTER_CUBIC)[Box.of(grey.shape).slices]
        highest = cv2.dilate(heat, np.ones((2 * SUPPRESSION_RADIUS + 1,) * 2, np.uint8))
        is_peak = (heat == highest) & (heat > self.threshold) & np.isfinite(grey)
        points = np.column_stack(np.divmod(np.flatnonzero(is_peak), grey.shape[1]))
        points = points[patch.relative_to(context).contains(points)]
        scores = heat[tuple(points.T)]
        best = np.argsort(-scores, kind="stable")[: self.limit]
        return Keypoints(
            points[best] + context.origin.astype(float), scores[best], self._descriptors(prediction, points[best])
        )

    def _descriptors(self, prediction: Prediction, points: np.ndarray) -> torch.Tensor:
        with using(self.device):
            places = torch.from_numpy(points)[None].float().to(self.device)
            return self.network.describe(prediction, places)[0].cpu()

    def _best_of(self, first: Keypoints, second: Keypoints) -> Keypoints:
        scores = np.concatenate([first.scores, second.scores])
        points = np.vstack([first.points, second.points])
        both = Keypoints(points, scores, torch.cat([first.descriptors, second.descriptors]))
        return both[np.argsort(-scores, kind="stable")[: self.limit]]


def _run(tasks: list[partial[list[Keypoints]]]) -> Iterable[list[Keypoints]]:
    """On a cluster if there is one. Otherwise one at a time, because torch already uses every core."""
    if not cluster_is_active():
        return (task() for task in tasks)
    import dask  # slow to load

    return list(dask.compute(*(dask.delayed(task.func, pure=False)(*task.args) for task in tasks)))
