"""Register two images: find the pose, refine it, and judge the result."""

import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from napari_craquelure.errors import RegistrationError
from napari_craquelure.features.keypoints import Keypoints
from napari_craquelure.geometry.matches import Matches
from napari_craquelure.imaging.grey import Grey
from napari_craquelure.imaging.image import Image
from napari_craquelure.io.images import ImageLike, as_image
from napari_craquelure.progress import Progress, part, silent
from napari_craquelure.registration.drawings import drawn_lines, mask_outside
from napari_craquelure.registration.landmarks import check_landmarks, register_landmarks
from napari_craquelure.registration.options import Options
from napari_craquelure.registration.pins import pin
from napari_craquelure.registration.pose.proposals import Proposer, load_detector
from napari_craquelure.registration.pose.search import Found, NothingInCommon, search, search_near
from napari_craquelure.registration.pose.views import View
from napari_craquelure.registration.quality import Doubt
from napari_craquelure.registration.refine.alignment import Alignment
from napari_craquelure.registration.result import Registration
from napari_craquelure.registration.stages import Stages
from napari_craquelure.registration.supports import without_cradle, without_weave
from napari_craquelure.registration.verdict.assessment import Estimate, assess
from napari_craquelure.registration.verdict.estimate import unchecked_estimate

log = logging.getLogger(__name__)

SMALLEST_SIDE = 32
_POOR_COVERAGE = 0.75
_UNREFINED = Doubt("unrefined", "Aligned by keypoints alone. Fine detail was not compared, as refining is turned off.")
_PROVISIONAL = Doubt("unrefined", "A first, rough alignment. It is still being refined.")

Preview = Callable[[Registration], None]


def register(
    reference: ImageLike,
    moving: ImageLike,
    options: Options | None = None,
    *,
    reference_mask: ImageLike | None = None,
    moving_mask: ImageLike | None = None,
    within: ArrayLike | None = None,
    landmarks: Matches | None = None,
    joins: Sequence[ArrayLike] = (),
    pins: Matches | None = None,
    progress: Progress = silent,
    preview: Preview | None = None,
) -> Registration:
    """Find where each point of `moving` lies in `reference`. Raises `RegistrationError` if they share no evidence.

    Args:
        reference: The image that stays as it is: an `Image`, a path, or a NumPy or dask array.
        moving: The image to align with it.
        options: The settings, if not the defaults.
        reference_mask: What is nonzero here is IGNORED. A mask covers its whole image, at any resolution.
        moving_mask: The same for the moving image.
        within: An outline (N, 2) in the reference. Only what lies inside it is used.
        landmarks: Three or more rough pairs, which take the place of the search.
        joins: Lines in the reference, each of two or more points, along which the painting may be stepped.
        pins: Pairs that the result obeys exactly, near where they are.
        progress: Is told the share done and the activity, and may raise `Cancelled`.
        preview: Is given a rough registration as soon as the pose is known, before it is refined.

    >>> result = register("visible.tif", "xray.tif")
    >>> result.quality.verdict
    'good'
    """
    progress(0, "Reading the images")
    moving = as_image(moving)
    registrar = Registrar(reference, options, reference_mask, within)
    return registrar.register(moving, moving_mask, landmarks, progress, joins=joins, pins=pins, preview=preview)


class Registrar:
    """Registers any number of images to one reference, whose pixels and keypoints are prepared once.

    The arguments are those of `register`.

    >>> registrar = Registrar("visible.tif")
    >>> results = [registrar.register(path) for path in ("infrared.tif", "xray.tif")]
    """

    def __init__(
        self,
        reference: ImageLike,
        options: Options | None = None,
        mask: ImageLike | None = None,
        within: ArrayLike | None = None,
    ):
        self.reference = as_image(reference)
        self.options = options or Options()
        outside = None if within is None else mask_outside(within, self.reference.size)
        self._masks = mask, outside
        self._grey = _as_grey(self.reference, "reference", *self._masks)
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
        *,
        joins: Sequence[ArrayLike] = (),
        pins: Matches | None = None,
        preview: Preview | None = None,
    ) -> Registration:
        """`scale`, a guess at the moving pixels for each reference pixel, shortens the search.

        Unless `thorough`, it gives up early, without looking for details or faint evidence.
        """
        moving = as_image(moving)
        if _same(self.reference, moving):
            raise RegistrationError("The reference and the moving image are the same image. Choose two different ones.")
        if landmarks is not None:
            check_landmarks(landmarks, self.reference, moving)
        if not scale and self.reference.spacing and moving.spacing:
            scale = self.reference.spacing.mm / moving.spacing.mm
        proposer = Proposer(self._detector, self.options, dict(self._keypoints))
        lines = drawn_lines(joins, self._grey.box)
        attempt = _Attempt(self.reference, moving, proposer, self.weights, landmarks, lines, scale, thorough)

        try:
            result = attempt.run(self._grey, _as_grey(moving, "moving", mask), progress, preview)
        except NothingInCommon:
            if not thorough or (cleared := without_cradle(moving)) is moving:
                raise
            log.info("Trying again, with the cradle suppressed")
            result = attempt.run(self._grey, _as_grey(cleared, "moving", mask), progress, preview)
        if thorough and self.options.refine and result.quality.coverage < _POOR_COVERAGE:
            result = self._tried_without_weave(attempt, mask, result, part(progress, 0.95, 1))

        self._keypoints = {
            view: points for view, points in proposer.found.items() if view.grey is self._grey and not view.degrees
        }
        result = result if pins is None else pin(result, pins)
        log.info("%r", result)
        progress(1, "Registered")
        return result

    def _tried_without_weave(
        self, attempt: _Attempt, mask: ImageLike | None, result: Registration, progress: Progress
    ) -> Registration:
        """Whichever result is verified more widely. Threads fit as well one period on, and can drown the paint."""
        progress(0, "Looking for canvas weave")
        reference = without_weave(self.reference)
        moving = without_weave(attempt.moving)
        if reference is self.reference and moving is attempt.moving:
            return result
        log.info("Trying again, with the weave suppressed")
        greys = _as_grey(reference, "reference", *self._masks), _as_grey(moving, "moving", mask)
        with suppress(NothingInCommon):
            return max(result, attempt.run(*greys, progress), key=lambda one: one.quality.coverage)
        return result


@dataclass(frozen=True, eq=False)
class _Attempt:
    """One pass through the stages. It may look at cleaned copies of the two images, but its result is of these."""

    reference: Image
    moving: Image
    proposer: Proposer
    weights: str
    landmarks: Matches | None
    lines: list[np.ndarray]  # the joins that were drawn
    scale: float | None
    thorough: bool

    def run(self, reference: Grey, moving: Grey, progress: Progress, preview: Preview | None = None) -> Registration:
        options = self.proposer.options
        found = self._pose(reference, moving, part(progress, 0.1, 0.6))
        if found is None:
            return register_landmarks(self.reference, self.moving, self.landmarks or Matches.none(), options)
        if not options.refine:
            fit = found.keypoint_fit(options.model, reference.box)
            return self._assess(unchecked_estimate(reference.box, moving.box, fit), [_UNREFINED])
        if preview:
            preview(self._assess(unchecked_estimate(reference.box, moving.box, found.alignment.fit), [_PROVISIONAL]))
        stages = Stages(reference, moving, options.model, self.lines, self.proposer.detector)
        search_again = partial(self._other_pose, reference, moving, part(progress, 0.9, 0.9))
        return self._assess(*stages.run(found, search_again, part(progress, 0.6, 0.95)))

    def _pose(self, reference: Grey, moving: Grey, progress: Progress) -> Found | None:
        """None if there is nothing to go by but the landmarks."""
        if self.landmarks is None:
            return search(reference, moving, self.proposer, self.scale, progress, self.thorough)
        if self.proposer.options.refine:
            return search_near(reference, moving, self.landmarks, self.proposer, progress)
        return None

    def _other_pose(self, reference: Grey, moving: Grey, progress: Progress, avoiding: np.ndarray) -> Alignment | None:
        if self.thorough and self.landmarks is None:
            with suppress(NothingInCommon):
                return search(reference, moving, self.proposer, self.scale, progress, False, avoiding).alignment
        return None

    def _assess(self, estimate: Estimate, doubts: list[Doubt]) -> Registration:
        return assess(self.reference, self.moving, estimate, doubts, self.proposer.options, self.weights)


def _as_grey(image: Image, role: str, *masks: ImageLike | None) -> Grey:
    name = image.name or f"The {role} image"
    if min(image.size) < SMALLEST_SIDE:
        raise RegistrationError(f"{name} is too small to register: it needs {SMALLEST_SIDE} pixels on each side.")
    given = [as_image(mask) for mask in masks if mask is not None]
    grey = Grey(image, *given)
    if not grey.tonal_range:
        raise RegistrationError(f"{name} is blank{' outside its mask' if given else ''}: there is nothing to match.")
    return grey


def _same(first: Image, second: Image) -> bool:
    one, other = ((image.sources, image.name, image.shape) for image in (first, second))
    return (bool(first.sources) and one == other) or first.levels[0] is second.levels[0]
