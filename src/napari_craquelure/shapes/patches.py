"""What the image looks like all round each landmark, as the patch experts of a constrained local model.

A profile tells where an edge is, but not where along it a landmark lies. A patch also finds corners and junctions.
Each expert is a linear discriminant between its landmark's patch and patches in general (Hariharan et al., 2012).
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage
from scipy.special import softmax

from napari_craquelure.shapes.experts import ALL, Numbers, Observation
from napari_craquelure.shapes.scale_space import ScaleSpace, frames

SIDE = 9  # samples, a step apart
CHANNELS = 3
_REACH = 4  # steps that a patch is moved in one round
_OFFSETS = np.moveaxis(np.indices((2 * _REACH + 1,) * 2) - _REACH, 0, -1).reshape(-1, 2)
_FAINT = 0.01  # of the tonal range in a step: a weaker slope is mostly noise
_SHRINKAGE = 1.0  # of the mean variance, which is added to the covariance of patches
_BACKGROUND_PATCHES = 3000
_FAR = 0.2  # of a typical score: what a place at the limit of the reach must make up for
_SHARPNESS = 5.0  # log odds for a typical score, by which the samples around a peak are weighed
_LEAST_MISS = 0.2  # steps
_UNSEEN_MISS = 1.0  # steps: counted as one more example, since a few may all be lucky
_LEAST_SPREAD = 0.12  # of a typical score: a few examples may happen to be more alike than the next will be
_DISTANCE_PER_SPREAD = 0.2  # so that a score three spreads too low is poor


@dataclass(frozen=True, eq=False)
class PatchModel:
    """Filters are scaled so that a typical example, left out of the learning, scores 1, and any other place 0."""

    filters: np.ndarray  # (levels, K, CHANNELS, SIDE, SIDE)
    biases: np.ndarray  # (levels, K)
    spreads: np.ndarray  # (levels, K): of the examples' scores
    whitening: np.ndarray  # (levels, K, 2, 2): turns a miss, in steps, into standard deviations

    @classmethod
    def learn(cls, examples: Sequence[np.ndarray]) -> PatchModel:
        """From what `patch_features` saw in each image: (levels, K, CHANNELS, side, side)."""
        levels = [_learn_level(np.array(level)) for level in zip(*examples, strict=True)]
        return cls(*(np.array(part, np.float32) for part in zip(*levels, strict=True)))

    def expert(self, space: ScaleSpace) -> PatchExpert:
        return PatchExpert(self, space)


@dataclass(frozen=True, eq=False)
class PatchExpert:
    patches: PatchModel
    space: ScaleSpace

    def distances(self, level: int, points: np.ndarray, steps: np.ndarray, numbers: Numbers = ALL) -> np.ndarray:
        return self._distances(level, self._scores(level, points, steps, 0, numbers)[..., 0], numbers)

    def observe(self, level: int, points: np.ndarray, steps: np.ndarray) -> Observation:
        scores = self._scores(level, points, steps, _REACH)
        axes = frames(steps)
        doubt = self._distances(level, scores.max(axis=-1)).clip(1)[..., None, None] ** 2
        whitening = self.patches.whitening[level] @ np.linalg.inv(axes).mT / doubt
        return Observation(points + (_peaks(scores)[..., None, :] @ axes)[..., 0, :], whitening)

    def _scores(
        self, level: int, points: np.ndarray, steps: np.ndarray, reach: int, numbers: Numbers = ALL
    ) -> np.ndarray:
        features = patch_features(self.space, level, points, steps, reach)
        return _correlated(features, self.patches.filters[level, numbers]) + self.patches.biases[level, numbers, None]

    def _distances(self, level: int, scores: np.ndarray, numbers: Numbers = ALL) -> np.ndarray:
        return np.asarray(1 + _DISTANCE_PER_SPREAD * (1 - scores) / self.patches.spreads[level, numbers]).clip(0)


def patch_features(
    space: ScaleSpace, level: int, points: np.ndarray, steps: np.ndarray, reach: int = _REACH
) -> np.ndarray:
    """(..., CHANNELS, side, side) around each point: the strength and direction of edges, whichever side is lighter."""
    light = space.patches(level, points, steps, SIDE + 2 * reach + 3)
    # Roberts' cross, which is centred between the samples.
    slopes = light[..., 1:, 1:] - light[..., :-1, :-1] + 1j * (light[..., 1:, :-1] - light[..., :-1, 1:])
    strength = np.abs(slopes)
    contrast = ndimage.uniform_filter(strength, 3, axes=(-2, -1)) + _FAINT
    doubled = slopes**2 / (strength + 1e-9)
    features = np.stack([strength, doubled.real, doubled.imag], axis=-3) / contrast[..., None, :, :]
    return np.asarray(features[..., 1:-1, 1:-1], np.float32)


def _correlated(features: np.ndarray, filters: np.ndarray) -> np.ndarray:
    """(..., offsets) of features (..., CHANNELS, side, side), for every whole shift of the filters within them."""
    side = features.shape[-1]
    count = side - SIDE + 1
    # Each row of the filter slides along each row of the features in one product. Then the rows are summed.
    rows = np.moveaxis(sliding_window_view(features, SIDE, axis=-1), -4, -2)
    rows = rows.reshape(*features.shape[:-3], side * count, CHANNELS * SIDE)
    products = rows @ filters.mT.reshape(*filters.shape[:-3], CHANNELS * SIDE, SIDE)
    products = products.reshape(*products.shape[:-2], side, count, SIDE)
    scores = sum(products[..., row : row + count, :, row] for row in range(SIDE))
    return np.reshape(scores, (*products.shape[:-3], -1))


def _learn_level(seen: np.ndarray) -> tuple[np.ndarray, ...]:
    """The fields of `PatchModel`, from features (N, K, CHANNELS, side, side)."""
    windows = sliding_window_view(seen, (SIDE, SIDE), axis=(-2, -1))
    example, number, row, column = (
        np.random.default_rng(0).integers((*seen.shape[:2], *windows.shape[3:5]), size=(_BACKGROUND_PATCHES, 4)).T
    )
    background = windows[example, number, :, row, column].reshape(_BACKGROUND_PATCHES, -1)
    usual = background.mean(axis=0)
    covariance = np.cov(background.T)
    covariance += (_SHRINKAGE * covariance.diagonal().mean() + 1e-6) * np.eye(len(usual))
    own = (windows[:, :, :, _REACH, _REACH].reshape(*seen.shape[:2], -1) - usual) @ np.linalg.inv(covariance)
    left_out = (own.sum(axis=0) - own) / (len(own) - 1)
    as_filters = -1, *seen.shape[1:3], SIDE, SIDE
    scores = _correlated(seen, left_out.reshape(as_filters).astype(np.float32)) - (left_out @ usual)[..., None]
    at_landmark = scores[..., len(_OFFSETS) // 2]
    typical = np.maximum(at_landmark.mean(axis=0), at_landmark.std(axis=0) + 1e-6)
    filters = own.mean(axis=0) / typical[:, None]
    spreads = np.hypot(at_landmark.std(axis=0, ddof=1) / typical, _LEAST_SPREAD)
    misses = _peaks(scores / typical[:, None]).swapaxes(0, 1)
    covariances = (misses.mT @ misses + _UNSEEN_MISS**2 * np.eye(2)) / len(seen) + _LEAST_MISS**2 * np.eye(2)
    return filters.reshape(as_filters)[0], -filters @ usual, spreads, np.linalg.inv(np.linalg.cholesky(covariances))


def _peaks(scores: np.ndarray) -> np.ndarray:
    """(..., 2): the offset of the best of the scores (..., offsets), between samples, and the nearer of equals."""
    scores = scores - _FAR * np.square(_OFFSETS / _REACH).sum(axis=1)
    best = _OFFSETS[scores.argmax(axis=-1)]
    is_near = np.abs(_OFFSETS - best[..., None, :]).max(axis=-1) <= 1
    return np.asarray(softmax(np.where(is_near, _SHARPNESS * scores, -np.inf), axis=-1) @ _OFFSETS)
