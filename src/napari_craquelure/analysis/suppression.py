"""An X-ray less a pattern that its support has added."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from napari_craquelure.analysis.outputs import DrawLevel, about_mid_grey, derive_processed, lazy_levels
from napari_craquelure.analysis.planes import Planes
from napari_craquelure.imaging.image import Image
from napari_craquelure.imaging.tiles import Box


@dataclass(frozen=True, eq=False, repr=False)
class Suppressed(Image):
    """An Image without its weave or its cradle. If none was found, it is the original, and `removed` is None."""

    removed: Image | None = None  # what was taken away, as a picture in which mid-grey is nothing
    summary: str = ""  # a sentence that says what was found
    members: tuple[np.ndarray, ...] = ()  # of a cradle: the four corners (4, 2) of each

    @classmethod
    def of(cls, image: Image, summary: str, removed: Image | None = None, members: tuple[np.ndarray, ...] = ()) -> Self:
        facts = {field.name: getattr(image, field.name) for field in fields(Image)}
        return cls(**facts, summary=summary, removed=removed, members=members)


def picture_of(planes: Planes, support: str, excess: DrawLevel, strongest: float) -> Image:
    """The support alone. `excess` is how much it lightens the image, and `strongest` of that is shown as white."""

    def draw(level: int, box: Box) -> np.ndarray:
        return about_mid_grey(excess(level, box) / np.float32(strongest))

    return derive_processed(
        planes.image, lazy_levels(draw, planes.sizes, np.uint8), f"{support} alone", icc_profile=None
    )
