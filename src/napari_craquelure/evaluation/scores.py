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
from napari_craquelure.imaging.grey import Grey
from napari_craquelure.imaging.image import Image
from napari_craquelure.io.images import read_image
from napari_craquelure.io.pair_lists import Pair
from napari_craquelure.progress import Progress, silent
from napari_craquelure.registration.automatic import register
from napari_craquelure.registration.options import Options
from napari_craquelure.registration.point_files import read_control_points
from napari_craquelure.registration.pose.proposals import Proposer, load_detector
from napari_craquelure.registration.pose.search import search


@dataclass(frozen=True)
class Score:
    """Errors are in reference pixels, and infinite if the method refused."""

    pair: Pair
    method: str
    mean_error: float
    max_error: float


def evaluate(pairs: Sequence[Pair], options: Options | None = None, progress: Progress = silent) -> list[Score]:
    """Score the full method, the paper's method (keypoints and a homography) with each estimator, and SIFT.

    Args:
        pairs: As `read_pairs` gives them. Each names a file of control points.
        options: The settings, if not the defaults.
        progress: Is told the share done and the activity, and may raise `Cancelled`.

    >>> scores = evaluate(read_pairs("pairs.csv"))
    """
    options = options or Options()
    scores = []
    controls = [read_control_points(_points_file(pair)) for pair in pairs]
    for index, (pair, control) in enumerate(zip(pairs, controls, strict=True)):
        reference = read_image(pair.reference)
        moving = read_image(pair.moving)
        methods = _methods(reference, moving, options)
        for step, (name, method) in enumerate(methods.items()):
            progress((index + step / len(methods)) / len(pairs), f"Evaluating {moving.name}")
            try:
                errors = method().misses(control)
            except RegistrationError:
                errors = np.array([np.inf])
            scores.append(Score(pair, name, float(errors.mean()), float(errors.max())))
    return scores


def _methods(reference: Image, moving: Image, options: Options) -> dict[str, Callable[[], Transform]]:
    """As in the paper, keypoints are found at the same width, unless another size is chosen. They are found once."""
    as_published = replace(options, input_size="same width") if options.input_size == "automatic" else options
    greys = (Grey(reference), Grey(moving))
    proposer = Proposer(load_detector(options)[0], as_published)

    def keypoints(estimator: Estimator) -> Transform:
        if not all(grey.tonal_range for grey in greys):
            raise RegistrationError("An image is blank.")
        found = search(*greys, replace(proposer, options=replace(as_published, estimator=estimator)), None, silent)
        return found.keypoint_fit(options.model, greys[0].box).transform

    return {
        "napari-craquelure": lambda: register(reference, moving, options).transform,
        **{f"keypoints, {estimator}": partial(keypoints, estimator) for estimator in get_args(Estimator)},
        "SIFT": partial(register_with_sift, reference, moving),
    }


def _points_file(pair: Pair) -> Path:
    if pair.points is None:
        raise FileError(f"{pair.moving.name} has no control points. Name their file in a column called points.")
    return pair.points
