"""The one way to make an image from another, so that no fact about it is forgotten or outlives its truth."""

from collections.abc import Iterable, Sequence
from dataclasses import fields, replace
from functools import partial
from typing import Any

import numpy as np

from napari_craquelure.imaging.image import Image, Pixels, Shape
from napari_craquelure.imaging.lazy import TILE, band_shape, lazy_pixels, load
from napari_craquelure.imaging.tiles import Box

_LARGEST_WINDOW = 4 * TILE  # px a side that are read at once
_ROUNDING = 2  # px by which a side may miss its exact proportion


def derive(
    image: Image,
    levels: Sequence[Pixels],
    *,
    box: Box | None = None,
    also: Iterable[Image] = (),
    processed: str = "",
    **changes: Any,
) -> Image:
    """An image with new pixels, and every fact of the old one that still holds.

    The scale, the offset and the no-data mask follow the new size. Band names and wavelengths go if the number of
    bands changes, and the profile goes if colour becomes grey or grey becomes colour.

    Args:
        image: What it is made from.
        levels: The new pixels, at full resolution first.
        box: The part of `image` that they show, if not all of it.
        also: Other images that went into it. Their files, processing and "simulated" mark are added.
        processed: What was done to the values, for captions and files: "weave suppressed".
        changes: Any fields of `Image` to set, such as `name` or `rgb`.

    >>> cq.derive(xray, [filtered], processed="weave suppressed")
    >>> cq.derive(visible, blended_levels, also=[xray], name="blend", rgb=True, has_data=None)
    """
    box = box or Box.of(image.size)
    shape = tuple(levels[0].shape)
    step = np.divide(box.shape, shape[:2])
    parents = [image, *also]
    facts = {field.name: getattr(image, field.name) for field in fields(Image)}
    facts |= {
        "levels": tuple(levels),
        "offset": tuple(((box.origin + image.offset) / step).tolist()),
        "sources": _unique(parent.sources for parent in parents),
        "stamps": _unique(parent.stamps for parent in parents),
        "simulated": any(parent.simulated for parent in parents),
        "processing": _unique([*(parent.processing for parent in parents), [processed] if processed else []]),
    }
    if shape[2:] != image.shape[2:]:
        facts |= {"band_names": (), "wavelengths": (), "plane_mm": None}
        facts["rgb"] = image.rgb and shape[2:] in ((3,), (4,))
    if changes.get("rgb", facts["rgb"]) != image.rgb:
        facts["icc_profile"] = None
    derived = Image(**facts).with_spacing(image.spacing and image.spacing.times(*_keep_square(step, shape)))
    derived = replace(derived, **changes)
    mask = changes.get("has_data", image.has_data)
    mask_box = None if "has_data" in changes else box
    return replace(derived, has_data=mask and Image(nearest_levels(mask, sizes_of(levels), mask_box)))


def cropped(image: Image, box: tuple[int, int, int, int]) -> Image:
    """A part of an image, which remembers in its `offset` where it was.

    Args:
        image: The whole.
        box: (top, left, bottom, right) in pixels. What lies outside the image is left out.

    >>> detail = cq.cropped(xray, (400, 600, 700, 1000))
    """
    box = Box(*box).within(Box.of(image.size))
    return image if box == Box.of(image.size) else derive(image, [image.levels[0][box.slices]], box=box)


def one_band(image: Image, band: int) -> Image:
    """One band of a cube or a colour image, named after it."""
    name = f"{image.name}: {band_titles(image)[band]}"
    return derive(image, [level[..., band] for level in image.levels], name=name)


def band_titles(image: Image) -> list[str]:
    """What to call each band: its name, or else its wavelength or its number."""
    count = image.shape[2] if len(image.shape) == 3 else 0
    fallbacks = [f"{length:g} nm" for length in image.wavelengths] or [f"band {index + 1}" for index in range(count)]
    return [name or fallback for name, fallback in zip(image.band_names or [""] * count, fallbacks, strict=True)]


def nearest_levels(image: Image, sizes: Sequence[Shape], box: Box | None = None) -> tuple[Pixels, ...]:
    """An image, or a box of it, at each of these sizes, lazily and with no value mixed with another."""
    box = box or Box.of(image.size)
    is_whole = box == Box.of(image.size)
    own = {level.shape[:2]: level for level in image.levels} if is_whole else {box.shape: image.levels[0][box.slices]}

    def at(size: Shape) -> Pixels:
        if size in own:
            return own[size]
        enough = (level for level in reversed(own.values()) if level.shape[0] >= size[0] and level.shape[1] >= size[1])
        source = next(enough, own[box.shape])
        return lazy_pixels(partial(_draw_nearest, source, size), size + image.shape[2:], image.dtype)

    return tuple(map(at, sizes))


def sizes_of(levels: Iterable[Pixels]) -> list[Shape]:
    """The rows and columns of each."""
    return [(level.shape[0], level.shape[1]) for level in levels]


def _draw_nearest(source: Pixels, size: Shape, box: Box, bands: slice) -> np.ndarray:
    step = np.divide(source.shape[:2], size)
    drawn = np.empty(box.shape + band_shape(source.shape, bands), source.dtype)
    for part in box.tiles(max(1, int(_LARGEST_WINDOW / step.max()))):
        rows = ((np.arange(part.top, part.bottom) + 0.5) * step[0]).astype(int)
        columns = ((np.arange(part.left, part.right) + 0.5) * step[1]).astype(int)
        window = Box(int(rows[0]), int(columns[0]), int(rows[-1]) + 1, int(columns[-1]) + 1)
        drawn[part.relative_to(box).slices] = load(source, window, bands)[rows - window.top][:, columns - window.left]
    return drawn


def _keep_square(step: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Square pixels stay square if the proportions only changed by rounding the size."""
    along_longer_side = step[np.argmax(shape[:2])]
    is_rounding = (np.abs(step / along_longer_side - 1) * shape[:2] <= _ROUNDING).all()
    return np.full(2, along_longer_side) if is_rounding else step


def _unique(groups: Iterable[Iterable[Any]]) -> tuple[Any, ...]:
    return tuple(dict.fromkeys(item for group in groups for item in group))
