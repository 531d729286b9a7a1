"""Fit a distribution of shapes to an image, from coarse to fine."""

import numpy as np

from napari_craquelure.progress import Progress
from napari_craquelure.shapes.distribution import Distribution, normals, radius
from napari_craquelure.shapes.profiles import Matcher
from napari_craquelure.shapes.scene import STEPS

# For each level. Fingers and handles lie side by side, and a single start may settle on the wrong one.
_STARTS, _ROUNDS = (24, 8, 3, 1), (7, 6, 5, 6)
_LANDMARKS_IN_ALL_STARTS = 4000
_REACH = 3  # steps to each side
_TEMPERATURE = 4.0  # the samples of a profile, and its neighbours', are far from independent
_CLICK_ERROR = 0.01  # radii


def search(
    prior: Distribution,
    cells: np.ndarray,
    matcher: Matcher,
    start: np.ndarray,
    pinned: dict[int, np.ndarray],
    progress: Progress,
) -> np.ndarray:
    """The best shape near `start`, with the `pinned` landmarks held where they were clicked."""
    shapes = _starts(prior, start, max(1, min(_STARTS[0], _LANDMARKS_IN_ALL_STARTS // len(start))))
    bendable = prior.with_bends()
    for level, (kept, rounds) in enumerate(zip(_STARTS, _ROUNDS, strict=True)):
        progress(level / len(STEPS), "Fitting the shape")
        shapes = shapes[:kept]
        for _ in range(rounds):
            shapes, strain = _improved(bendable if level else prior, cells, matcher, level, shapes, pinned)
        misfit = np.log1p(
            distances_at(matcher, min(level + 1, len(STEPS) - 1), shapes, cells) ** 2 / matcher.typical**2
        )
        shapes = shapes[np.argsort(_TEMPERATURE * misfit.sum(axis=-1) + strain / 2)]
    return np.asarray(shapes[0])


def distances_at(matcher: Matcher, level: int, shapes: np.ndarray, cells: np.ndarray) -> np.ndarray:
    return matcher.distances(level, shapes, steps_of(shapes, cells, level), 0)[..., 0]


def steps_of(shapes: np.ndarray, cells: np.ndarray, level: int) -> np.ndarray:
    return np.asarray(normals(shapes, cells) * STEPS[level] * radius(shapes)[..., None, None])


def _starts(prior: Distribution, start: np.ndarray, count: int) -> np.ndarray:
    placed = prior.placed(start)
    amounts = np.random.default_rng(0).standard_normal((count, len(placed.modes)))
    amounts[:, len(prior.modes) :] *= np.where(
        np.arange(len(placed.modes) - len(prior.modes))[::-1] < start.shape[1], 0.08, 0.4
    )
    amounts[0] = 0
    return np.asarray(placed.instance(amounts) - placed.mean + start)


def _improved(
    prior: Distribution,
    cells: np.ndarray,
    matcher: Matcher,
    level: int,
    shapes: np.ndarray,
    pinned: dict[int, np.ndarray],
) -> tuple[np.ndarray, np.ndarray]:
    """One round: each landmark weighs the candidates along its normal, and the model follows as far as it can."""
    steps, offsets = steps_of(shapes, cells, level), np.arange(-_REACH, _REACH + 1)
    costs = matcher.distances(level, shapes, steps, _REACH) ** 2
    best = costs.min(axis=-1, keepdims=True)
    odds = np.exp((best - costs) / (2 * _TEMPERATURE) - offsets**2 / (2 * _REACH**2))
    odds /= odds.sum(axis=-1, keepdims=True)
    shift = odds @ offsets
    doubt = np.sqrt(odds @ offsets**2 - shift**2 + 0.15 * (1 + best[..., 0] / matcher.typical**2))
    targets, length = shapes + shift[..., None] * steps, np.linalg.norm(steps, axis=-1)[..., None, None] + 1e-9
    # A profile says where the outline is, but hardly where along it the landmark is.
    across = steps[..., :, None] * steps[..., None, :] / length**2
    whitening = (across / doubt[..., None, None] + np.eye(shapes.shape[-1]) / 12) / length
    for number, point in pinned.items():
        targets[:, number] = point
        whitening[:, number] = np.eye(len(point)) / (_CLICK_ERROR * radius(shapes)[:, None, None])
    placed = prior.placed(shapes)
    amounts, _ = placed.regress(np.arange(shapes.shape[1]), targets, whitening)
    return placed.instance(amounts), np.square(amounts).sum(axis=-1)
