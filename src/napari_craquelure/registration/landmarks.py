"""Registration from a person's clicks alone."""

from dataclasses import replace

import numpy as np

from napari_craquelure.errors import RegistrationError
from napari_craquelure.geometry.choices import Model
from napari_craquelure.geometry.fit import Fit, fit_transform
from napari_craquelure.geometry.matches import Matches
from napari_craquelure.geometry.matrix_fit import PARAMETERS
from napari_craquelure.imaging.image import Image
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.io.images import ImageLike, as_image
from napari_craquelure.registration.assessment import assess
from napari_craquelure.registration.options import Options
from napari_craquelure.registration.result import Registration

FEWEST_LANDMARKS = 3
_CLICK_ERROR_PX = 1.5


def check_landmarks(landmarks: Matches, reference: Image, moving: Image) -> None:
    _check_spread(landmarks)
    for points, image, role in ((landmarks.reference, reference, "reference"), (landmarks.moving, moving, "moving")):
        if len(outside := np.flatnonzero(~Box.of(image.size).grown(2).contains(points))):
            raise RegistrationError(f"Landmark {outside[0] + 1} lies outside the {role} image. Are the images swapped?")


def _check_spread(landmarks: Matches) -> None:
    if len(landmarks) < FEWEST_LANDMARKS:
        raise RegistrationError(
            f"At least {FEWEST_LANDMARKS} landmark pairs are needed, and there are {len(landmarks)}."
        )
    for points in (landmarks.reference, landmarks.moving):
        if not np.isfinite(points).all():
            raise RegistrationError("A landmark has no position.")
        along, across = np.linalg.svd(points - points.mean(axis=0), compute_uv=False)
        if across <= 0.01 * along:
            raise RegistrationError("The landmarks lie on one line. Add one well away from it.")


def fit_landmarks(landmarks: Matches, model: Model = "spline") -> tuple[Fit, int | None]:
    """The fit, in as rich a model as so many pairs allow, and the index of the pair that is wrong, if one is.

    A wrong pair has no say in the fit.
    """
    _check_spread(landmarks)
    box = Box.around(landmarks.reference).grown(1)
    allowed: Model = model if 2 * len(landmarks) >= PARAMETERS[model] else "affine"
    fit = fit_transform(landmarks, allowed, box)
    if len(landmarks) < 5:
        return fit, None

    # Few clicks can bend a rich model round a mistake, so the culprit is the one whose absence helps the most.
    stiff: Model = "affine" if len(landmarks) < 6 and model != "similarity" else allowed
    others = [np.arange(len(landmarks)) != index for index in np.argsort(-fit.distances)[:8]]
    trials = [fit_transform(landmarks[kept], stiff, box).transform for kept in others]
    misses = np.array([trial.misses(landmarks) for trial in trials])
    scatter = [np.sqrt(np.mean(np.square(miss[kept]))) for miss, kept in zip(misses, others, strict=True)]
    best = int(np.argmin(scatter))
    suspect = int(np.flatnonzero(~others[best])[0])
    pixel = max(1, 1 / trials[best].scale(box))
    if misses[best, suspect] < 6 * max(_CLICK_ERROR_PX * pixel, scatter[best]):
        return fit, None
    rest = fit_transform(landmarks[others[best]], allowed, box)
    error = rest.transform.moving_to_reference(landmarks.moving[suspect]) - landmarks.reference[suspect]
    return replace(rest, matches=landmarks, errors=np.insert(rest.errors, suspect, error, axis=0)), suspect


def register_landmarks(
    reference: ImageLike, moving: ImageLike, landmarks: Matches, options: Options | None = None
) -> Registration:
    """A registration from three or more clicked pairs, without looking at the images."""
    reference, moving, options = as_image(reference), as_image(moving), options or Options()
    check_landmarks(landmarks, reference, moving)
    fit, suspect = fit_landmarks(landmarks, options.model)
    doubts = ["Aligned by the landmarks alone, with no evidence from the images."]
    if suspect is not None:
        doubts.append(describe_suspect(fit, suspect))
    return assess(reference, moving, fit, doubts, options, None)


def describe_suspect(fit: Fit, suspect: int) -> str:
    return f"Landmark {suspect + 1} is {fit.distances[suspect]:.0f} px from where the others put it, and was left out."
