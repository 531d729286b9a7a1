"""The last pixel for separate points, by supervised descent (Xiong and De la Torre, 2013).

People don't put a landmark on the middle of a junction, but where the lines around it lead them. A ridge regression
from the surroundings of displaced landmarks to the way back learns which of those they follow.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from napari_craquelure.imaging.image import Image
from napari_craquelure.imaging.volume import Volume
from napari_craquelure.shapes.scale_space import ScaleSpace, frames

_STEPS = 1 / 36, 1 / 72, 1 / 144  # radii
_SIDE = 9  # samples
FEATURES = len(_STEPS) * _SIDE**2
_DISPLACEMENT = 0.011  # radii
_DISPLACED = 8  # pairs of opposite displacements of each example
_RIDGE = 0.8  # of the variance that one example has in all
_FLAT = 0.01  # of the tonal range
_ROUNDS = 8


@dataclass(frozen=True, eq=False)
class SupervisedDescent:
    """An `axis` is a vector one radius long, which turns with the shape."""

    usual: np.ndarray  # (K, FEATURES)
    moves: np.ndarray  # (K, FEATURES, 2), in radii

    @classmethod
    def learn(cls, examples: Sequence[tuple[np.ndarray, np.ndarray]]) -> SupervisedDescent:
        """From what `displaced_views` saw in each image."""
        views, displacements = zip(*examples, strict=True)
        seen = np.concatenate(views).swapaxes(0, 1)
        ways_back = -np.concatenate(displacements).swapaxes(0, 1)
        usual = seen.mean(axis=1)
        seen -= usual[:, None]
        scatter = seen.mT @ seen
        ridge = _RIDGE * np.trace(scatter, axis1=1, axis2=2) / len(examples) + 1e-6
        moves = np.linalg.solve(scatter + ridge[:, None, None] * np.eye(FEATURES), seen.mT @ ways_back)
        return cls(usual, moves.astype(np.float32))

    def refined(self, raster: Image | Volume, points: np.ndarray, axis: np.ndarray) -> np.ndarray:
        space = ScaleSpace.around(raster, points, _STEPS)
        for _ in range(_ROUNDS):
            features = _features(space, points, axis)
            features *= np.sign(np.vdot(features, self.usual))  # an X-ray may be a negative of the examples
            points = points + np.einsum("kf,kfd->kd", features - self.usual, self.moves) @ frames(axis)
        return points


def displaced_views(
    raster: Image | Volume, points: np.ndarray, axis: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Features (N, K, FEATURES) of one example, and the displacements (N, K, 2) at which they were seen."""
    draws = rng.normal(0, _DISPLACEMENT, (_DISPLACED, *points.shape))
    displacements = np.concatenate([draws, -draws])
    space = ScaleSpace.around(raster, points, _STEPS)
    return _features(space, points + displacements @ frames(axis), axis), displacements


def _features(space: ScaleSpace, points: np.ndarray, axis: np.ndarray) -> np.ndarray:
    patches = np.stack([space.patches(level, points, step * axis, _SIDE) for level, step in enumerate(_STEPS)], -3)
    patches -= patches.mean(axis=(-2, -1), keepdims=True)
    patches /= patches.std(axis=(-2, -1), keepdims=True) + _FLAT
    return patches.reshape(*points.shape[:-1], FEATURES)
