"""What every analysis gives: a lazy pyramid that says what was done to it."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from napari_craquelure.analysis.filters import TINY, or_zero
from napari_craquelure.analysis.planes import Planes, to_grey
from napari_craquelure.imaging.derive import derive
from napari_craquelure.imaging.image import Image, Pixels, Shape
from napari_craquelure.imaging.lazy import lazy_pixels, load
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.render.resample import as_type

DrawLevel = Callable[[int, Box], np.ndarray]
"""Gives a box of one level of a pyramid."""


def lazy_levels(draw: DrawLevel, sizes: list[Shape], dtype: DTypeLike, depth: tuple[int, ...] = ()) -> list[Pixels]:
    def draw_bands(level: int, box: Box, bands: slice) -> np.ndarray:
        tile = draw(level, box)
        return tile[..., bands] if depth else tile

    return [lazy_pixels(partial(draw_bands, level), size + depth, dtype) for level, size in enumerate(sizes)]


def derive_processed(image: Image, levels: list[Pixels], what: str, **changes: Any) -> Image:
    """An image that says what was done to it, in its name too."""
    return derive(image, levels, processed=what, name=f"{image.name} ({what})".strip(), **changes)


def about_mid_grey(values: np.ndarray) -> np.ndarray:
    """In eight bits, with -1 as black, 1 as white, and NaN as mid-grey."""
    return as_type(128 + 127 * or_zero(values), np.dtype(np.uint8))


def common_data(first: Planes, second: Planes) -> Image | None:
    """Where both have data."""
    one, other = first.image.has_data, second.image.has_data
    if one is None or other is None:
        return one or other

    def draw(level: int, box: Box) -> np.ndarray:
        return load(one.levels[level], box) & load(other.levels[level], box)

    return Image(tuple(lazy_levels(draw, first.sizes, bool)))


def subtract_excess(planes: Planes, excess: DrawLevel, what: str) -> Image:
    """The image in its own type and units, less an excess that is given as a share of its tonal range."""
    image = planes.image
    tint = _tint(planes)

    def draw(level: int, box: Box) -> np.ndarray:
        pixels = load(image.levels[level], box)
        change = or_zero(excess(level, box)) * np.float32(planes.span)
        if not image.rgb:
            return as_type(pixels - change, image.dtype)
        return np.dstack([as_type(pixels[..., :3] - tint * change[..., None], image.dtype), pixels[..., 3:]])

    return derive_processed(image, lazy_levels(draw, planes.sizes, image.dtype, image.shape[2:]), what)


def _tint(planes: Planes) -> np.ndarray:
    """How much each colour changes with grey: a radiograph may have been scanned with its film's blue."""
    colours = or_zero(planes.colours(planes.coarsest, planes.box(planes.coarsest))[::4, ::4])
    grey = to_grey(colours).ravel()
    return np.asarray(grey @ colours.reshape(len(grey), -1) / (grey @ grey + TINY), np.float32)
