"""Register two images: search, refine, and judge the result."""

from functools import lru_cache
from pathlib import Path

import numpy as np

from napari_craquelure.errors import RegistrationError
from napari_craquelure.features.keypoints import Detector
from napari_craquelure.features.network import CraquelureNet
from napari_craquelure.features.weights import SHIPPED_WEIGHTS, choose_device, read_weights
from napari_craquelure.geometry.fit import Fit, fit_transform
from napari_craquelure.geometry.matches import Matches
from napari_craquelure.imaging.grey import Grey
from napari_craquelure.imaging.image import Image
from napari_craquelure.io.files import checksum, reading
from napari_craquelure.io.images import ImageLike, as_image
from napari_craquelure.progress import Progress, part, silent
from napari_craquelure.registration.assessment import assess
from napari_craquelure.registration.doubts import doubts_about
from napari_craquelure.registration.landmarks import check_landmarks, register_landmarks
from napari_craquelure.registration.options import Options
from napari_craquelure.registration.proposals import Proposer
from napari_craquelure.registration.refinement import Alignment, refine
from napari_craquelure.registration.result import Registration
from napari_craquelure.registration.search import search, search_near

SMALLEST_SIDE = 32


def register(
    reference: ImageLike,
    moving: ImageLike,
    options: Options | None = None,
    *,
    reference_mask: ImageLike | None = None,
    moving_mask: ImageLike | None = None,
    landmarks: Matches | None = None,
    progress: Progress = silent,
) -> Registration:
    """Find where each point of `moving` lies in `reference`. Raises `RegistrationError` if they share no evidence.

    The images are `Image` values, paths, or NumPy or dask arrays. What is nonzero in a mask is ignored; a mask covers
    its whole image, at any resolution. Three or more rough `landmarks` take the place of the search.

    >>> result = register("visible.tif", "xray.tif")
    >>> result.quality.verdict
    'good'
    """
    options = options or Options()
    progress(0, "Reading the images")
    first, second = as_image(reference), as_image(moving)
    if first.levels[0] is second.levels[0] or (isinstance(reference, str | Path) and _same_file(first, second)):
        raise RegistrationError("The reference and the moving image are the same image. Choose two different ones.")
    if landmarks is not None:
        check_landmarks(landmarks)
    greys = _grey(first, reference_mask, "reference"), _grey(second, moving_mask, "moving")
    network, weights = _network(options)
    detector = Detector(network, options.patch_size, options.keypoints, options.keypoint_threshold)
    proposer, searching = Proposer(detector, options), part(progress, 0.1, 0.6)

    if landmarks is None:
        found = search(*greys, proposer, searching)
    elif (near := search_near(*greys, landmarks, proposer, searching)) is not None:
        found = near
    else:
        return register_landmarks(first, second, landmarks, options)

    doubts = []
    if found.contested:
        doubts.append("Parts of the images suggest another alignment. Mask what is not the painting, or add landmarks.")
    if options.refine:
        alignment = refine(*greys, found.alignment, part(progress, 0.6, 0.95))
        doubts += doubts_about(*greys, alignment, detector)
        fit = _final_fit(greys[0], greys[1], alignment, options)
    else:
        fit = fit_transform(found.seeds, "homography" if options.model == "spline" else options.model, greys[0].box)
    result = assess(first, second, fit, doubts, options, weights)
    progress(1, "Registered")
    return result


def _same_file(first: Image, second: Image) -> bool:
    return any(one.samefile(other) for one in first.sources for other in second.sources)


def _grey(image: Image, mask: ImageLike | None, role: str) -> Grey:
    name = image.name or f"The {role} image"
    if min(image.size) < SMALLEST_SIDE:
        raise RegistrationError(f"{name} is too small to register: it needs {SMALLEST_SIDE} pixels on each side.")
    grey = Grey(image, None if mask is None else as_image(mask))
    if not grey.tonal_range:
        raise RegistrationError(f"{name} is blank{'' if mask is None else ' outside its mask'}: there is nothing to match.")
    return grey


def _network(options: Options) -> tuple[CraquelureNet, str]:
    with reading(options.weights or SHIPPED_WEIGHTS, "CraquelureNet weights") as path:
        digest = checksum([path])
    return _loaded(path, digest, options.device), digest


@lru_cache(maxsize=2)
def _loaded(path: Path, digest: str, device: str) -> CraquelureNet:
    """The checksum is part of the key, so that a file that was trained further is read again."""
    return read_weights(path).to(choose_device(device))


def _final_fit(reference: Grey, moving: Grey, alignment: Alignment, options: Options) -> Fit:
    """The model that was asked for, with the matches that are sure in both directions and not plainly wrong."""
    fit, pixel = alignment.fit, alignment.surveys[-1].step
    limit = max(1.2 * pixel, float(np.percentile(fit.matches.uncertainty, 20)))
    sure = (fit.matches.uncertainty <= limit) & (fit.distances <= max(4 * limit, float(np.median(fit.distances))))
    if options.model != "spline":
        overlap = fit.transform.overlap(reference.box, moving.box)
        fit = fit_transform(fit.matches, options.model, overlap, start=fit.transform)
    return Fit(fit.transform, fit.matches[sure], fit.errors[sure]) if sure.any() else fit
