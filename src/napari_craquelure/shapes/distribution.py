"""A point distribution model (Cootes et al., 1995): a Gaussian of shapes, in any number of dimensions.

Shapes are (K, D) landmarks. Leading axes, where a function allows them, are several shapes at once.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.spatial.distance import cdist

_MOST_MODES = 40
# Few examples never span all shapes. Smooth bends of this size and reach, in radii, make up for that.
_BENDS = 24
_BEND_SIZE = 0.025
_BEND_REACH = 0.45
# How loosely the pose is held, as standard deviations.
_SHIFT = 1.0  # radii
_TURN_AND_ZOOM = 0.3


@dataclass(frozen=True, eq=False)
class ShapeDistribution:
    mean: np.ndarray  # (..., K, D)
    modes: np.ndarray  # (..., M, K, D): each is a step of one standard deviation

    @classmethod
    def learn(cls, shapes: np.ndarray) -> ShapeDistribution:
        """Principal components of (N, K, D) shapes, after Procrustes alignment. The mean has a radius of 1."""
        mean = shapes[0]
        for _ in range(5):
            mean = (mean - mean.mean(axis=0)) / radius(mean)
            aligned = procrustes_align(shapes, mean)
            mean = aligned.mean(axis=0)
        _, spreads, directions = np.linalg.svd((aligned - mean).reshape(len(shapes), -1), full_matrices=False)
        kept = min(int(np.sum(spreads > 1e-6)), _MOST_MODES)
        modes = directions[:kept] * spreads[:kept, None] / np.sqrt(len(shapes) - 1)
        return cls((mean - mean.mean(axis=0)) / radius(mean), modes.reshape(kept, *mean.shape) / radius(mean))

    def instance(self, amounts: np.ndarray) -> np.ndarray:
        """The mean, with so many standard deviations of each of the first modes."""
        count = amounts.shape[-1]
        return np.asarray(self.mean + np.einsum("...m,...mkd->...kd", amounts, self.modes[..., :count, :, :]))

    def with_bends(self) -> ShapeDistribution:
        """Also allow a Gaussian process of smooth deformations, in a low-rank (Nyström) form."""
        anchors = self.mean[:: len(self.mean) // 200 + 1]
        across, among = (
            np.exp(-cdist(one, anchors, "sqeuclidean") / (2 * _BEND_REACH**2)) for one in (self.mean, anchors)
        )
        values, vectors = (part[..., -_BENDS:] for part in np.linalg.eigh(among))
        fields = _BEND_SIZE * (across @ vectors / np.sqrt(values.clip(1e-6))).T
        bends = np.einsum("mk,ed->mekd", fields, np.eye(self.mean.shape[1])).reshape(-1, *self.mean.shape)
        return ShapeDistribution(self.mean, np.concatenate([self.modes, bends]))

    def placed(self, points: np.ndarray, numbers: np.ndarray | slice = slice(None)) -> ShapeDistribution:
        """Shifted, turned and scaled to put these landmarks on the points, and free to move a little."""
        linear, shift = fit_similarity(self.mean[numbers], points)
        mean = self.mean @ linear + shift
        dimensions = self.mean.shape[1]
        centred = mean - mean.mean(axis=-2, keepdims=True)
        unit = np.eye(dimensions)
        turns = [np.outer(one, other) - np.outer(other, one) for one, other in combinations(unit, 2)]
        pose = [_TURN_AND_ZOOM * centred @ matrix for matrix in (unit, *turns)]
        pose += [_SHIFT * radius(mean)[..., None, None] * np.broadcast_to(axis, mean.shape) for axis in unit]
        return ShapeDistribution(
            mean, np.concatenate([self.modes @ linear[..., None, :, :], np.stack(pose, axis=-3)], axis=-3)
        )

    def regress(self, numbers: np.ndarray, points: np.ndarray, whitening: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Gaussian-process regression: the amounts of the modes, and their precision, given some landmarks.

        `whitening` (..., N, E, D) turns each landmark's offset from its point (..., N, D) into standard deviations.
        """
        design = whitening @ np.moveaxis(self.modes[..., numbers, :], -3, -1)
        design = design.reshape(*design.shape[:-3], -1, design.shape[-1])
        wanted = (whitening @ (points - self.mean[..., numbers, :])[..., None]).reshape(*design.shape[:-1], 1)
        precision = design.mT @ design + np.eye(design.shape[-1])
        return np.linalg.solve(precision, design.mT @ wanted)[..., 0], precision

    def conditioned(self, numbers: np.ndarray, points: np.ndarray, error: float) -> ShapeDistribution:
        """The posterior, when these landmarks lie within about `error` of the points."""
        amounts, precision = self.regress(numbers, points, np.eye(points.shape[1])[None] / error)
        return ShapeDistribution(
            self.instance(amounts), np.tensordot(np.linalg.inv(np.linalg.cholesky(precision)), self.modes, 1)
        )

    def candidates(self, number: int, count: int = 200) -> np.ndarray:
        """(count, D) draws from one landmark's marginal."""
        draws = np.random.default_rng(0).standard_normal((count, len(self.modes)))
        return np.asarray(self.mean[number] + draws @ self.modes[:, number])


def radius(shapes: np.ndarray) -> np.ndarray:
    """The root mean square distance of the landmarks from their centre."""
    return np.asarray(np.sqrt(shapes.var(axis=-2).sum(axis=-1)))


def fit_similarity(source: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The turn and zoom (..., D, D) and the shift for which `source @ linear + shift` is nearest the target."""
    here, there = (points.mean(axis=-2, keepdims=True) for points in (source, target))
    left, _, right = np.linalg.svd((source - here).mT @ (target - there))
    left[..., -1] *= np.sign(np.linalg.det(left @ right))[..., None]  # never a mirror
    linear = left @ right * (radius(target) / radius(source))[..., None, None]
    return linear, there - here @ linear


def procrustes_align(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    linear, shift = fit_similarity(source, target)
    return np.asarray(source @ linear + shift)


def normals(shapes: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """Unit normals at the landmarks. The cells are segments (S, 2) of a contour or triangles (F, 3) of a mesh."""
    edges = shapes[..., cells[:, 1:], :] - shapes[..., cells[:, :1], :]
    own = edges[..., 0, ::-1] * [1, -1] if cells.shape[1] == 2 else np.cross(edges[..., 0, :], edges[..., 1, :])
    summed = np.zeros(np.moveaxis(shapes, -2, 0).shape)
    np.add.at(summed, cells, np.moveaxis(_unit(own), -2, 0)[:, None])
    return _unit(np.moveaxis(summed, 0, -2))


def _unit(vectors: np.ndarray) -> np.ndarray:
    return np.asarray(vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-12))
