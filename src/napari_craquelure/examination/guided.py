"""Registration that follows what a person has marked. The examination and the Register widget both use it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import shapely

import napari_craquelure as cq
from napari_craquelure.errors import RegistrationError
from napari_craquelure.examination.manifest import Guides, Point
from napari_craquelure.examination.regions import mask_from, region_of
from napari_craquelure.geometry.matches import Matches
from napari_craquelure.imaging.image import Image
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.progress import Progress, named, part
from napari_craquelure.registration.options import Options
from napari_craquelure.registration.quality import Doubt
from napari_craquelure.registration.result import Registration

DIRECT_SHARE = 0.6  # of the time for several images; the rest is for checking them against each other
_SUBJECT_SHARE = 1 / 3  # of an image's area: a smaller mask in its middle is taken to be meant
_MASK_ADVICE = "A mask marks what to ignore. If you drew around the painting, use Keep only instead."

NamedPreview = Callable[[str, Registration | None], None]
"""Is given an image's name with its rough alignment, and again with None if the image is refused."""


class GuidedRegistrar:
    """Registers images to one reference, which is only prepared when the first of them needs it."""

    def __init__(self, reference: Image, guides: Guides, options: Options | None):
        self._reference = reference
        self._mask = _mask(reference, guides)
        self._guides = guides
        self._options = options
        self._registrar: cq.Registrar | None = None

    def register(
        self,
        moving: Image,
        guides: Guides,
        progress: Progress,
        by_landmarks: bool = False,
        preview: Callable[[Registration], None] | None = None,
    ) -> Registration:
        landmarks = as_matches(guides.landmarks)
        pins = as_matches(guides.pins)
        if by_landmarks:
            return cq.pin(cq.register_landmarks(self._reference, moving, landmarks, self._options), pins)
        mask = _mask(moving, guides)
        masks = (self._reference, self._mask), (moving, mask)
        hidden = " ".join(_hidden(image, pixels) for image, pixels in masks if pixels is not None)
        progress(0, "Reading the images")
        try:
            self._registrar = self._registrar or cq.Registrar(
                self._reference, self._options, self._mask, self._guides.within or None
            )
            result = self._registrar.register(
                moving, mask, landmarks or None, progress, joins=guides.joins, pins=pins, preview=preview
            )
        except RegistrationError as refusal:
            if not hidden:
                raise
            raise RegistrationError(f"{refusal} {hidden} {_MASK_ADVICE}") from refusal
        if _hides_the_subject(self._reference, self._guides) or _hides_the_subject(moving, guides):
            doubts = (Doubt("other", f"{hidden} {_MASK_ADVICE}"), *result.quality.doubts)
            return replace(result, quality=replace(result.quality, doubts=doubts))
        return result

    def register_all(
        self,
        jobs: Mapping[str, tuple[Image, Guides]],
        keep: Callable[[str, Registration], object],
        progress: Progress,
        by_landmarks: bool = False,
        preview: NamedPreview | None = None,
    ) -> dict[str, str]:
        """Hands each result to `keep` as soon as it is there, and gives the reason for each refusal."""
        refusals = {}
        for index, (name, (image, guides)) in enumerate(jobs.items()):
            share = named(part(progress, index / len(jobs), (index + 1) / len(jobs)), name)
            try:
                keep(
                    name, self.register(image, guides, share, by_landmarks, partial(preview, name) if preview else None)
                )
            except RegistrationError as refusal:
                refusals[name] = str(refusal)
                if preview:
                    preview(name, None)
        return refusals

    def reconcile(
        self, images: Mapping[str, Image], results: Mapping[str, Registration], progress: Progress
    ) -> dict[str, Registration]:
        """With three or more images, check them against each other. A result that stands is given back as it is."""
        if len(images) < 2 or not results:
            return dict(results)
        agreed = cq.reconcile(self._reference, images, results, progress=progress)
        return {name: results[name] if _is_same(one, results.get(name)) else one for name, one in agreed.items()}


def as_matches(pairs: Sequence[tuple[Point, Point]]) -> Matches:
    return Matches.between([pair[0] for pair in pairs], [pair[1] for pair in pairs])


def as_pairs(matches: Matches) -> list[list[list[float]]]:
    pairs: list[list[list[float]]] = np.stack([matches.reference, matches.moving], axis=1).tolist()
    return pairs


def _is_same(one: Registration, other: Registration | None) -> bool:
    return other is not None and one.transform is other.transform and one.quality == other.quality


def _mask(image: Image, guides: Guides) -> np.ndarray | None:
    return mask_from(guides.ignored, image.size) if guides.ignored else None


def _hidden(image: Image, mask: np.ndarray) -> str:
    return f"A mask hides {100 * mask.mean():.0f} % of {image.name}."


def _hides_the_subject(image: Image, guides: Guides) -> bool:
    """One shape that covers the middle, and keeps clear of the edges, looks like one drawn around the painting."""
    whole = shapely.Polygon(Box.of(image.size).corners)
    regions = map(region_of, guides.ignored)
    return any(
        shapely.contains_properly(whole, one)
        and one.contains(whole.centroid)
        and one.area > _SUBJECT_SHARE * whole.area
        for one in regions
    )
