"""What the image looks like across the outline at each landmark, as Gaussians of profiles (Cootes and Taylor)."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import softmax

from napari_craquelure.shapes.experts import ALL, Numbers, Observation
from napari_craquelure.shapes.scale_space import ScaleSpace

_HALF = 5  # samples on each side of the outline
_SLIP = 0.35  # of a step: examples are also taken this far off, because the search never lands quite on the outline
_POOLED_EXAMPLES = (
    12  # examples' worth of the covariance that all landmarks share. It keeps each one's from being singular.
)
_FLOOR = 0.04  # the least standard deviation of a feature
_FLAT = 0.15  # of the tonal range: a profile with less contrast is not stretched to the full
_LEVEL_WEIGHT = 2.0  # gives the level about the range of the other features
_INDEPENDENT = 250  # landmarks. Any more repeat what their neighbours saw, and must not outvote the prior.
_REACH = 3  # steps to each side, in one round
_TEMPERATURE = 4.0  # the samples of a profile, and its neighbours', are far from independent
_LEAST_VARIANCE = 0.15  # square steps


@dataclass(frozen=True, eq=False)
class ProfileModel:
    means: np.ndarray  # (levels, K, F)
    covariances: np.ndarray  # (levels, K, F, F)
    half: int = _HALF

    @classmethod
    def learn(cls, examples: Sequence[np.ndarray]) -> ProfileModel:
        """From what `profile_features` saw in each image, at each level. If any is grey, colour is left out."""
        shared = min(example.shape[-1] for example in examples)
        seen = np.concatenate([example[..., :shared] for example in examples], axis=2)
        means = seen.mean(axis=2, keepdims=True)
        own = (seen - means).mT @ (seen - means) / seen.shape[2]
        pooled = own.mean(axis=1, keepdims=True)
        blend = (len(examples) * own + _POOLED_EXAMPLES * pooled) / (len(examples) + _POOLED_EXAMPLES)
        return cls(means[:, :, 0], blend + _FLOOR**2 * np.eye(shared))

    def expert(self, space: ScaleSpace) -> ProfileExpert:
        """A model that was learnt in colour knows a grey image, such as an X-ray, by its edges alone."""
        edges = 2 * self.half  # the first features, which don't depend on which side is lighter
        in_colour = self.means.shape[-1] > 3 * edges
        count = edges if in_colour and not space.in_colour else self.means.shape[-1]
        return ProfileExpert(space, self.means[..., :count], self.whitening[..., :count, :count], self.half)

    @cached_property
    def whitening(self) -> np.ndarray:
        """Triangular, so that its first rows and columns serve for the first features alone."""
        return np.linalg.inv(np.linalg.cholesky(self.covariances))


@dataclass(frozen=True, eq=False)
class ProfileExpert:
    space: ScaleSpace
    means: np.ndarray
    whitening: np.ndarray
    half: int

    def distances(self, level: int, points: np.ndarray, steps: np.ndarray, numbers: Numbers = ALL) -> np.ndarray:
        return np.asarray(np.sqrt(self._costs(level, points, steps, 0, numbers)[..., 0] / self.means.shape[-1]))

    def observe(self, level: int, points: np.ndarray, steps: np.ndarray) -> Observation:
        offsets = np.arange(-_REACH, _REACH + 1)
        costs = self._costs(level, points, steps, _REACH)
        odds = softmax(-costs / (2 * _TEMPERATURE) - offsets**2 / (2 * _REACH**2), axis=-1)
        shift = odds @ offsets
        variance = odds @ offsets**2 - shift**2 + _LEAST_VARIANCE * (1 + costs.min(axis=-1) / self.means.shape[-1])
        variance *= max(1, points.shape[-2] / _INDEPENDENT)
        # A profile says where the outline is, and nothing of where along it the landmark is.
        across = steps / (np.square(steps).sum(axis=-1, keepdims=True) + 1e-12)
        return Observation(points + shift[..., None] * steps, (across / np.sqrt(variance)[..., None])[..., None, :])

    def _costs(
        self, level: int, points: np.ndarray, steps: np.ndarray, reach: int, numbers: Numbers = ALL
    ) -> np.ndarray:
        """Squared Mahalanobis distances (..., K, 2 * reach + 1) of the profiles at whole `steps` from the points."""
        features = _features(self.space, level, points, steps, reach, self.half)[..., : self.means.shape[-1]]
        whitened = (features - self.means[level, numbers, None]) @ self.whitening[level, numbers].mT
        return np.asarray(np.square(whitened).sum(axis=-1))


def profile_features(space: ScaleSpace, level: int, points: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """(K, 3, F) features of one example."""
    slipped = [_features(space, level, points + slip * steps, steps, 0, _HALF) for slip in (-_SLIP, 0, _SLIP)]
    return np.concatenate(slipped, axis=1)


def _features(
    space: ScaleSpace, level: int, points: np.ndarray, steps: np.ndarray, reach: int, half: int
) -> np.ndarray:
    along = np.arange(-half - reach, half + reach + 1)[:, None]
    line = space.sample(level, points[..., None, :] + along * steps[..., None, :])
    profiles = sliding_window_view(line, 2 * half + 1, axis=-2)  # (..., offsets, channels, samples)
    brightness = profiles[..., 0, :].mean(axis=-1, keepdims=True)
    light = profiles[..., 0, :] - brightness
    light = light / (np.linalg.norm(light, axis=-1, keepdims=True) + _FLAT)  # whatever the exposure
    # A scan has no lighting, so there the level itself says what the material is.
    material = _LEVEL_WEIGHT * brightness if points.shape[-1] == 3 else profiles[..., 1:, :]
    return np.concatenate([np.abs(np.diff(light)), light, material.reshape(*light.shape[:-1], -1)], axis=-1)
