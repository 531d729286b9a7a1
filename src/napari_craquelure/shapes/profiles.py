"""What the image looks like across the outline at each landmark, as Gaussians of profiles (Cootes and Taylor)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from napari_craquelure.shapes.distribution import radius
from napari_craquelure.shapes.scene import STEPS, Scene

HALF = 3  # samples on each side of the outline
_EDGES = 2 * HALF  # the first features, which don't depend on which side is lighter
_SLIP = 0.35  # of a step: examples are also taken this far off, because the search never lands quite on the outline
_BORROWED = 12  # examples' worth of the covariance that all landmarks share. It keeps each one's from being singular.
_FLOOR = 0.04


@dataclass(frozen=True, eq=False)
class Profiles:
    means: np.ndarray  # (levels, K, F)
    covariances: np.ndarray  # (levels, K, F, F)

    @classmethod
    def learn(cls, examples: Sequence[np.ndarray]) -> "Profiles":
        """From what `observe` saw in each image. If any is grey, colour is left out."""
        shared = min(example.shape[-1] for example in examples)
        seen = np.concatenate([example[..., :shared] for example in examples], axis=2)
        means = seen.mean(axis=2, keepdims=True)
        own = (seen - means).mT @ (seen - means) / seen.shape[2]
        pooled = own.mean(axis=1, keepdims=True)
        blend = (len(examples) * own + _BORROWED * pooled) / (len(examples) + _BORROWED)
        return cls(means[:, :, 0], blend + _FLOOR**2 * np.eye(shared))

    def seen_in(self, scene: Scene) -> "Matcher":
        """A model that was learnt in colour knows a grey image, such as an X-ray, by its edges alone."""
        in_colour = self.means.shape[-1] > _EDGES + 2 * HALF + 1
        count = _EDGES if in_colour and not scene.in_colour else self.means.shape[-1]
        roots = np.linalg.cholesky(self.covariances[..., :count, :count])
        return Matcher(scene, self.means[..., :count], np.linalg.inv(roots))


@dataclass(frozen=True, eq=False)
class Matcher:
    scene: Scene
    means: np.ndarray
    whitening: np.ndarray

    def distances(
        self, level: int, points: np.ndarray, steps: np.ndarray, reach: int, numbers: np.ndarray | slice = slice(None)
    ) -> np.ndarray:
        """Mahalanobis distances (..., K, 2 * reach + 1) of the profiles at whole `steps` from the points."""
        features = _features(self.scene, level, points, steps, reach)[..., : self.means.shape[-1]]
        return np.asarray(
            np.linalg.norm((features - self.means[level, numbers, None]) @ self.whitening[level, numbers].mT, axis=-1)
        )

    @property
    def typical(self) -> float:
        """The distance of a profile that fits."""
        return float(np.sqrt(self.means.shape[-1]))


def observe(scene: Scene, shape: np.ndarray, normals: np.ndarray) -> np.ndarray:
    """(levels, K, 3, F) features of one example."""
    found = []
    for level, share in enumerate(STEPS):
        steps = normals * share * radius(shape)
        found.append([_features(scene, level, shape + slip * steps, steps, 0)[:, 0] for slip in (-_SLIP, 0, _SLIP)])
    return np.swapaxes(found, 1, 2)


def _features(scene: Scene, level: int, points: np.ndarray, steps: np.ndarray, reach: int) -> np.ndarray:
    along = np.arange(-HALF - reach, HALF + reach + 1)[:, None]
    line = scene.sample(level, points[..., None, :] + along * steps[..., None, :])
    profiles = sliding_window_view(line, 2 * HALF + 1, axis=-2)  # (..., offsets, channels, samples)
    light = profiles[..., 0, :] - profiles[..., 0, :].mean(axis=-1, keepdims=True)
    light = light / (np.linalg.norm(light, axis=-1, keepdims=True) + 0.15)  # whatever the exposure
    hues = profiles[..., 1:, :].reshape(*light.shape[:-1], -1)
    return np.concatenate([np.abs(np.diff(light)), light, hues], axis=-1)
