"""An X-ray less a pattern that its support has added."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from napari_craquelure.analysis.filters import TINY, or_zero
from napari_craquelure.analysis.planes import Planes, about_mid_grey, lazy_levels, processed, to_grey
from napari_craquelure.imaging.image import Image
from napari_craquelure.imaging.lazy import load
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.render.resample import as_type

Excess = Callable[[int, Box], np.ndarray]
"""Gives how much lighter the support makes a box of one level, as a share of the tonal range."""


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


def without(planes: Planes, support: str, excess: Excess) -> Image:
    """`support` names what is removed."""
    image = planes.image

    tint = _tint(planes)

    def draw(level: int, box: Box) -> np.ndarray:
        pixels = load(image.levels[level], box)
        change = or_zero(excess(level, box)) * np.float32(planes.span)
        if not image.rgb:
            return as_type(pixels - change, image.dtype)
        return np.dstack([as_type(pixels[..., :3] - tint * change[..., None], image.dtype), pixels[..., 3:]])

    return processed(image, lazy_levels(draw, planes.sizes, image.dtype, image.shape[2:]), f"{support} suppressed")


def picture_of(planes: Planes, support: str, excess: Excess, strongest: float) -> Image:
    """The support alone. An excess of `strongest` is white."""

    def draw(level: int, box: Box) -> np.ndarray:
        return about_mid_grey(excess(level, box) / np.float32(strongest))

    return processed(planes.image, lazy_levels(draw, planes.sizes, np.uint8), f"{support} alone", icc_profile=None)


def _tint(planes: Planes) -> np.ndarray:
    """How much each colour changes with grey: a radiograph may have been scanned with its film's blue."""
    colours = or_zero(planes.colours(planes.coarsest, planes.box(planes.coarsest))[::4, ::4])
    grey = to_grey(colours).ravel()
    return np.float32(grey @ colours.reshape(len(grey), -1) / (grey @ grey + TINY))
