"""The landmarks of a model's examples: whether they will do, and how they are joined."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from napari_craquelure.errors import CraquelureError
from napari_craquelure.shapes.appearance import MOST_PATCHES
from napari_craquelure.shapes.distribution import radius

_FEWEST_EXAMPLES = 3
_MOST_LANDMARKS = 20_000
_SHARPEST_OUTLINE = np.radians(40)  # the median turn from one segment to the next. Separate points turn about 90°.


def check_count(images: int, others: int, kind: str) -> None:
    if others != images:
        raise CraquelureError(f"There are {images} images, but {others} {kind}.")
    if images < _FEWEST_EXAMPLES:
        raise CraquelureError(f"A model needs at least {_FEWEST_EXAMPLES} examples, and there are {images}.")


def checked_landmarks(landmarks: Sequence[ArrayLike]) -> np.ndarray:
    """(N, K, D)"""
    examples = [np.asarray(points, float) for points in landmarks]
    for number, points in enumerate(examples, start=1):
        if points.shape[1:] not in ((2,), (3,)) or not 3 <= len(points) <= _MOST_LANDMARKS:
            raise CraquelureError(
                f"Example {number} needs from 3 to {_MOST_LANDMARKS} landmarks, each of 2 or 3 numbers."
            )
        if points.shape != examples[0].shape:
            raise CraquelureError(
                f"Example {number} has {len(points)} landmarks, but the first has {len(examples[0])}."
            )
        if not np.isfinite(points).all() or radius(points) < 1:
            raise CraquelureError(f"The landmarks of example {number} lie on one spot, or one of them is missing.")
    return np.array(examples)


def likely_cells(examples: np.ndarray) -> np.ndarray:
    """Segments from each landmark to the next, if those trace an outline. None if they zigzag, as junctions do."""
    count = examples.shape[1]
    segments = np.diff(examples[..., :2] @ [1, 1j])
    turns = np.abs(np.angle(segments[:, 1:] * segments[:, :-1].conj()))
    if examples.shape[2] == 3 or (count <= MOST_PATCHES and np.median(turns) > _SHARPEST_OUTLINE):
        return np.empty((0, 2), np.int64)
    return np.column_stack([np.arange(count - 1), np.arange(1, count)])


def checked_cells(faces: ArrayLike, landmarks: int, dimensions: int) -> np.ndarray:
    cells = np.asarray(faces, np.int64)
    if not cells.size and dimensions == 2:
        if landmarks > MOST_PATCHES:
            raise CraquelureError(f"A model can have up to {MOST_PATCHES} separate points, and this has {landmarks}.")
        return cells.reshape(0, 2)
    if cells.shape[1:] != (dimensions,) or not cells.size or cells.min() < 0 or cells.max() >= landmarks:
        raise CraquelureError(
            f"The faces must be rows of {dimensions} numbers of landmarks, from 0 to {landmarks - 1}."
        )
    return cells
