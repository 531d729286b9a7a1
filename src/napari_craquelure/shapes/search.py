"""The search of an active shape model (Cootes et al., 1995): from several starts, and from coarse to fine."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from napari_craquelure.progress import Progress, silent
from napari_craquelure.shapes.distribution import ShapeDistribution, fit_similarity, normals, radius
from napari_craquelure.shapes.experts import Expert
from napari_craquelure.shapes.scale_space import STEPS

Pins = Mapping[int, np.ndarray]  # landmarks that are held where they were clicked

# For each level. Fingers and handles lie side by side, and a single start may settle on the wrong one.
_STARTS = 48, 8, 3, 1
_ROUNDS = 6, 5, 4, 3
_SCALES = (0,), (1,), (2,), (1, 2, 3)  # whose evidence counts: the finest alone would follow every speck
_LANDMARKS_IN_ALL_STARTS = 4000
_START_SHIFT = 0.08  # of the pose's own standard deviation
_START_TURN = 0.4  # the same, for the turn and the zoom
_MISFIT_WEIGHT = 4.0  # beside the shape's own log probability
_INERTIA = 12  # steps: how loosely a landmark is held where it was, so that one with no evidence doesn't drift
CLICK_ERROR = 0.01  # radii


@dataclass(frozen=True, eq=False)
class Search:
    prior: ShapeDistribution
    cells: np.ndarray
    experts: Sequence[Expert]  # the quickest first
    pinned: Pins

    def run(self, start: np.ndarray, levels: int = len(STEPS), progress: Progress = silent) -> np.ndarray:
        """The best shape near `start`, after so many levels."""
        shapes = self._starts(start)
        for level in range(levels):
            progress(level / levels, "Fitting the shape")
            shapes = shapes[: _STARTS[level]]
            for _ in range(_ROUNDS[level]):
                placed, amounts, _ = self.regress(level, shapes)
                shapes = placed.instance(amounts)
            misfit = np.log1p(self.distances(min(level + 1, len(STEPS) - 1), shapes) ** 2).mean(axis=0).sum(axis=-1)
            shapes = shapes[np.argsort(_MISFIT_WEIGHT * misfit + np.square(amounts).sum(axis=-1) / 2)]
        return np.asarray(shapes[0])

    def posterior(self, shape: np.ndarray) -> tuple[np.ndarray, float]:
        """Each landmark's root mean square spread (K,), and the shape's squared Mahalanobis distance from the mean."""
        placed, amounts, precision = self.regress(len(STEPS) - 1, shape)
        modes = np.tensordot(np.linalg.inv(np.linalg.cholesky(precision)), placed.modes, 1)
        return np.sqrt(np.square(modes).sum(axis=(0, 2))), float(np.square(amounts).sum())

    def distances(self, level: int, shapes: np.ndarray) -> np.ndarray:
        """(experts, ..., K)"""
        steps = steps_of(shapes, self.prior, self.cells, level)
        return np.array([expert.distances(level, shapes, steps) for expert in self.experts])

    def regress(self, level: int, shapes: np.ndarray) -> tuple[ShapeDistribution, np.ndarray, np.ndarray]:
        """One round, in which the model follows the experts as far as it can.

        Gives the prior at the pose of the shapes, the amounts of its modes, and their precision.
        """
        size = radius(shapes)[..., None, None, None]
        unit = np.broadcast_to(np.eye(shapes.shape[-1]), (*shapes.shape, shapes.shape[-1]))
        information = unit / (_INERTIA * STEPS[level] * size) ** 2
        pull = information @ shapes[..., None]
        for expert, scale in product(self._asked(level), _SCALES[level]):
            points, whitening = expert.observe(scale, shapes, steps_of(shapes, self.prior, self.cells, scale))
            own = whitening.mT @ whitening
            information = information + own
            pull = pull + own @ points[..., None]
        targets = np.linalg.solve(information, pull)[..., 0]
        whitening = np.linalg.cholesky(information).mT
        for number, point in self.pinned.items():
            targets[..., number, :] = point
            whitening[..., number, :, :] = (unit / (CLICK_ERROR * size))[..., number, :, :]
        placed = (self._bendable if level else self.prior).placed(shapes)
        return placed, *placed.regress(np.arange(shapes.shape[-2]), targets, whitening)

    def _asked(self, level: int) -> Sequence[Expert]:
        """The coarsest level has many shapes to move, so only the quickest expert does that."""
        return self.experts if level else self.experts[:1]

    @cached_property
    def _bendable(self) -> ShapeDistribution:
        return self.prior.with_bends()

    def _starts(self, start: np.ndarray) -> np.ndarray:
        count = np.clip(_LANDMARKS_IN_ALL_STARTS // len(start), 1, _STARTS[0])
        placed = self.prior.placed(start)
        dimensions = start.shape[1]
        amounts = np.random.default_rng(0).standard_normal((count, len(placed.modes)))
        amounts[:, len(self.prior.modes) : -dimensions] *= _START_TURN
        amounts[:, -dimensions:] *= _START_SHIFT
        amounts[0] = 0
        return np.asarray(placed.instance(amounts) - placed.mean + start)


def steps_of(shapes: np.ndarray, prior: ShapeDistribution, cells: np.ndarray, level: int) -> np.ndarray:
    """One step from each landmark: across the outline, or where there is none, along an axis of the whole shape."""
    across = normals(shapes, cells) * radius(shapes)[..., None, None]
    has_normal = across.any(axis=-1, keepdims=True)
    return np.where(has_normal, across, axis_of(shapes, prior)[..., None, :]) * STEPS[level]


def axis_of(shapes: np.ndarray, prior: ShapeDistribution) -> np.ndarray:
    """A vector one radius long, which turns with the shape."""
    return fit_similarity(prior.mean, shapes)[0][..., 0, :]
