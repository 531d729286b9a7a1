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
from napari_craquelure.registration.options import Options
from napari_craquelure.registration.quality import Doubt
from napari_craquelure.registration.result import Registration
from napari_craquelure.registration.verdict.assessment import assess
from napari_craquelure.registration.verdict.estimate import unchecked_estimate

FEWEST_LANDMARKS = 3
CLICK_ERROR_PX = 1.5
_CORNER = 0.05  # of the sides: centimetres or inches that were taken for pixels


def check_landmarks(landmarks: Matches, reference: Image, moving: Image) -> None:
    _check_spread(landmarks)
    if all(
        (points < _CORNER * np.array(image.size)).all()
        for points, image in ((landmarks.reference, reference), (landmarks.moving, moving))
    ):
        raise RegistrationError(
            "All landmarks lie in the top left corner. If they come from BigWarp, remove the images' scale in Fiji and "
            "place them again."
        )
    check_inside(landmarks, Box.of(reference.size), Box.of(moving.size), "Landmark")


def check_inside(pairs: Matches, reference: Box, moving: Box, noun: str) -> None:
    for points, box, role in ((pairs.reference, reference, "reference"), (pairs.moving, moving, "moving")):
        if len(outside := np.flatnonzero(~box.grown(2).contains(points))):
            raise RegistrationError(f"{noun} {outside[0] + 1} lies outside the {role} image. Are the images swapped?")


def _check_spread(landmarks: Matches) -> None:
    if len(landmarks) < FEWEST_LANDMARKS:
        raise RegistrationError(
            f"At least {FEWEST_LANDMARKS} landmark pairs are needed, and there are {len(landmarks)}."
        )
    for points in (landmarks.reference, landmarks.moving):
        if not np.isfinite(points).all():
            raise RegistrationError("A landmark has no position.")
        along, across = np.linalg.svd(points - points.mean(axis=0), compute_uv=False)
        if across <= min(0.01 * along, 10 * np.sqrt(len(points))):
            raise RegistrationError("The landmarks lie on one line. Add one well away from it.")


def fit_landmarks(landmarks: Matches, model: Model = "spline") -> tuple[Fit, int | None]:
    """The fit, in as rich a model as so many pairs allow, and the index of the pair that is wrong, if one is.

    A wrong pair has no say in the fit.
    """
    _check_spread(landmarks)
    box = Box.around(landmarks.reference).grown(1)
    allowed: Model = model if 2 * len(landmarks) >= PARAMETERS[model] else "affine"
    fit = fit_transform(landmarks, allowed, box)
    # A rich model can bend round a mistake in a few clicks, so a plain one is asked first.
    judges: list[Model] = [judge for judge in ("affine", "homography") if 2 * len(landmarks) >= PARAMETERS[judge] + 4]
    suspects = (_suspect(fit, judge, box) for judge in judges)
    if (suspect := next((index for index in suspects if index is not None), None)) is None:
        return fit, None
    rest = fit_transform(landmarks[np.arange(len(landmarks)) != suspect], allowed, box)
    error = rest.transform.moving_to_reference(landmarks.moving[suspect]) - landmarks.reference[suspect]
    errors = np.insert(rest.errors, suspect, error, axis=0)
    weights = np.insert(rest.weights, suspect, 0)
    return replace(rest, matches=landmarks, errors=errors, weights=weights), suspect


def _suspect(fit: Fit, model: Model, box: Box) -> int | None:
    """The pair without which the others agree best, if it is far from where they put it."""
    landmarks = fit.matches
    candidates = np.argsort(-fit.distances)[:8]
    others: np.ndarray = np.arange(len(landmarks)) != candidates[:, None]
    misses = np.array([fit_transform(landmarks[kept], model, box).transform.misses(landmarks) for kept in others])
    scatter = np.sqrt(np.square(misses).mean(axis=1, where=others))
    best = scatter.argmin()
    pixel = max(1, 1 / fit.transform.scale(box))
    return (
        int(candidates[best])
        if misses[best, candidates[best]] > 6 * max(CLICK_ERROR_PX * pixel, scatter[best])
        else None
    )


def register_landmarks(
    reference: ImageLike, moving: ImageLike, landmarks: Matches, options: Options | None = None
) -> Registration:
    """A registration from three or more clicked pairs, without looking at the images.

    Args:
        reference: The image that stays as it is.
        moving: The image to align with it.
        landmarks: The pairs. To have the images improve on them, give them to `register` instead.
        options: Only the model counts.

    >>> result = register_landmarks("visible.tif", "xray.tif", read_landmarks("landmarks.csv"))
    """
    reference = as_image(reference)
    moving = as_image(moving)
    options = options or Options()
    check_landmarks(landmarks, reference, moving)
    fit, suspect = fit_landmarks(landmarks, options.model)
    doubts = [Doubt("landmarks", "Aligned by the landmarks alone, and not checked against the images.")]
    if suspect is not None:
        place = Box.around(landmarks.reference[[suspect]]).grown(int(fit.distances[suspect]))
        doubts.append(Doubt("landmarks", describe_suspect(fit, suspect), place))
    estimate = unchecked_estimate(Box.of(reference.size), Box.of(moving.size), fit)
    return assess(reference, moving, estimate, doubts, options, None)


def describe_suspect(fit: Fit, suspect: int) -> str:
    return f"Landmark {suspect + 1} is {fit.distances[suspect]:.0f} px from where the others put it, and was left out."
