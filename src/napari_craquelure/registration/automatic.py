"""Register two images: search, refine, and judge the result."""

import numpy as np

from napari_craquelure.errors import RegistrationError
from napari_craquelure.features.keypoints import Keypoints
from napari_craquelure.geometry.fit import Fit, fit_transform
from napari_craquelure.geometry.matches import Matches
from napari_craquelure.imaging.grey import Grey
from napari_craquelure.imaging.image import Image
from napari_craquelure.io.images import ImageLike, as_image
from napari_craquelure.progress import Progress, part, silent
from napari_craquelure.registration.assessment import assess
from napari_craquelure.registration.doubts import doubts_about
from napari_craquelure.registration.landmarks import check_landmarks, register_landmarks
from napari_craquelure.registration.options import Options
from napari_craquelure.registration.proposals import Proposer, load_detector
from napari_craquelure.registration.refinement import Alignment, refine
from napari_craquelure.registration.result import Registration
from napari_craquelure.registration.search import search, search_near
from napari_craquelure.registration.views import View

SMALLEST_SIDE = 32
_CONTESTED = "Parts of the images suggest another alignment. Mask what is not the painting, or add landmarks."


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
    progress(0, "Reading the images")
    moving = as_image(moving)
    return Registrar(reference, options, reference_mask).register(moving, moving_mask, landmarks, progress)


class Registrar:
    """Registers any number of images to one reference, whose pixels and keypoints are prepared once."""

    def __init__(self, reference: ImageLike, options: Options | None = None, mask: ImageLike | None = None):
        self.reference, self.options = as_image(reference), options or Options()
        self._grey = _grey(self.reference, mask, "reference")
        self._detector, self.weights = load_detector(self.options)
        self._keypoints: dict[View, Keypoints] = {}

    def register(
        self,
        moving: ImageLike,
        mask: ImageLike | None = None,
        landmarks: Matches | None = None,
        progress: Progress = silent,
        scale: float | None = None,
        thorough: bool = True,
    ) -> Registration:
        """`scale`, a guess at the moving pixels for each reference pixel, shortens the search.

        Unless `thorough`, it gives up early, without looking for details or faint evidence.
        """
        moving, options = as_image(moving), self.options
        if _same(self.reference, moving):
            raise RegistrationError("The reference and the moving image are the same image. Choose two different ones.")
        if landmarks is not None:
            check_landmarks(landmarks, self.reference, moving)
        if not scale and self.reference.pixel_size_mm and moving.pixel_size_mm:
            scale = self.reference.pixel_size_mm / moving.pixel_size_mm
        greys = self._grey, _grey(moving, mask, "moving")
        proposer, searching = Proposer(self._detector, options, dict(self._keypoints)), part(progress, 0.1, 0.6)
        if landmarks is None:
            found = search(*greys, proposer, scale, searching, thorough)
        elif options.refine and (near := search_near(*greys, landmarks, proposer, searching)):
            found = near
        else:
            return register_landmarks(self.reference, moving, landmarks, options)
        upright = {view: points for view, points in proposer.found.items() if not view.degrees}
        self._keypoints = {view: points for view, points in upright.items() if view.grey is self._grey}

        doubts = [_CONTESTED] if found.contested else []
        if options.refine:
            alignment = refine(*greys, found.alignment, part(progress, 0.6, 0.95))
            doubts += doubts_about(*greys, alignment, self._detector)
            fit = _final_fit(*greys, alignment, options)
        else:
            fit = found.keypoint_fit(options.model, self._grey.box)
        result = assess(self.reference, moving, fit, doubts, options, self.weights)
        progress(1, "Registered")
        return result


def _same(first: Image, second: Image) -> bool:
    one, other = ((image.sources, image.name, image.shape) for image in (first, second))
    return (bool(first.sources) and one == other) or first.levels[0] is second.levels[0]


def _grey(image: Image, mask: ImageLike | None, role: str) -> Grey:
    name = image.name or f"The {role} image"
    if min(image.size) < SMALLEST_SIDE:
        raise RegistrationError(f"{name} is too small to register: it needs {SMALLEST_SIDE} pixels on each side.")
    grey = Grey(image, None if mask is None else as_image(mask))
    if not grey.tonal_range:
        raise RegistrationError(
            f"{name} is blank{'' if mask is None else ' outside its mask'}: there is nothing to match."
        )
    return grey


def _final_fit(reference: Grey, moving: Grey, alignment: Alignment, options: Options) -> Fit:
    """The model that was asked for, with the matches that are sure in both directions and not plainly wrong."""
    fit, pixel = alignment.fit, alignment.surveys[-1].step
    limit = max(1.2 * pixel, float(np.percentile(fit.matches.uncertainty, 20)))
    sure = (fit.matches.uncertainty <= limit) & (fit.distances <= max(4 * limit, float(np.median(fit.distances))))
    overlap = fit.transform.overlap(reference.box, moving.box)
    if options.model != "spline":
        fit = fit_transform(fit.matches, options.model, overlap, start=fit.transform)
    kept = sure if sure.any() else ~sure
    return Fit(fit.transform.snapped(overlap), fit.matches[kept], fit.errors[kept])
