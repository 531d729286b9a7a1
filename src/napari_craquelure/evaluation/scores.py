"""Errors at control points, for each method and pair."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import get_args

import numpy as np

from napari_craquelure.errors import FileError, RegistrationError
from napari_craquelure.evaluation.sift import register_with_sift
from napari_craquelure.geometry.choices import Estimator
from napari_craquelure.geometry.transform import Transform
from napari_craquelure.imaging.image import Image
from napari_craquelure.io.images import read_image
from napari_craquelure.io.pair_lists import Pair
from napari_craquelure.progress import Progress, silent
from napari_craquelure.registration.automatic import register
from napari_craquelure.registration.options import Options
from napari_craquelure.registration.point_files import read_control_points


@dataclass(frozen=True)
class Score:
    """Errors are in reference pixels, and infinite if the method refused."""

    pair: Pair
    method: str
    mean_error: float
    max_error: float


def evaluate(pairs: Sequence[Pair], options: Options | None = None, progress: Progress = silent) -> list[Score]:
    """Score the full method, the paper's method (keypoints and a homography) with each estimator, and SIFT."""
    options = options or Options()
    methods: dict[str, Callable[[Image, Image], Transform]] = {"napari-craquelure": partial(_ours, options)}
    for estimator in get_args(Estimator):
        methods[f"keypoints, {estimator}"] = partial(_ours, replace(options, refine=False, estimator=estimator))
    methods["SIFT"] = register_with_sift

    scores = []
    controls = [read_control_points(_points_file(pair)) for pair in pairs]
    for index, (pair, control) in enumerate(zip(pairs, controls, strict=True)):
        reference, moving = read_image(pair.reference), read_image(pair.moving)
        for step, (name, method) in enumerate(methods.items()):
            progress((index + step / len(methods)) / len(pairs), f"Evaluating {moving.name}")
            try:
                errors = method(reference, moving).misses(control)
            except RegistrationError:
                errors = np.array([np.inf])
            scores.append(Score(pair, name, float(errors.mean()), float(errors.max())))
    return scores


def _ours(options: Options, reference: Image, moving: Image) -> Transform:
    return register(reference, moving, options).transform


def _points_file(pair: Pair) -> Path:
    if pair.points is None:
        raise FileError(f"{pair.moving.name} has no control points. Name their file in a column called points.")
    return pair.points
