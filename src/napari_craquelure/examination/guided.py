"""Registration that follows what a person has marked. The examination and the Register widget both use it."""

from collections.abc import Sequence

import numpy as np

import napari_craquelure as cq
from napari_craquelure.errors import RegistrationError
from napari_craquelure.examination.manifest import Guides, Point
from napari_craquelure.examination.regions import mask_from
from napari_craquelure.geometry.matches import Matches
from napari_craquelure.imaging.image import Image
from napari_craquelure.progress import Progress
from napari_craquelure.registration.options import Options
from napari_craquelure.registration.result import Registration


class GuidedRegistrar:
    """Registers images to one reference, which is only prepared when the first of them needs it."""

    def __init__(self, reference: Image, guides: Guides, options: Options | None):
        self._reference = reference
        self._mask = _mask(reference, guides)
        self._within = guides.within
        self._options = options
        self._registrar: cq.Registrar | None = None

    def register(self, moving: Image, guides: Guides, progress: Progress, by_landmarks: bool = False) -> Registration:
        landmarks = as_matches(guides.landmarks)
        if by_landmarks:
            return cq.register_landmarks(self._reference, moving, landmarks, self._options)
        mask = _mask(moving, guides)
        progress(0, "Reading the images")
        try:
            self._registrar = self._registrar or cq.Registrar(self._reference, self._options, self._mask)
            return self._registrar.register(moving, mask, landmarks or None, progress)
        except RegistrationError as refusal:
            hidden = [_hidden(self._reference, self._mask), _hidden(moving, mask)]
            if not any(hidden):
                raise
            advice = "A mask marks what to ignore. If you drew around the painting, choose Keep only instead."
            raise RegistrationError(" ".join(filter(None, [str(refusal), *hidden, advice]))) from refusal


def as_matches(pairs: Sequence[tuple[Point, Point]]) -> Matches:
    return Matches.between([pair[0] for pair in pairs], [pair[1] for pair in pairs])


def as_pairs(matches: Matches) -> list[list[list[float]]]:
    pairs: list[list[list[float]]] = np.stack([matches.reference, matches.moving], axis=1).tolist()
    return pairs


def _mask(image: Image, guides: Guides) -> np.ndarray | None:
    return mask_from(guides.ignored, image.size) if guides.ignored else None


def _hidden(image: Image, mask: np.ndarray | None) -> str:
    return "" if mask is None else f"A mask hides {100 * mask.mean():.0f} % of {image.name}."
