"""Images of any type as layers, which all have the document's bit depth and colour profile."""

from dataclasses import dataclass
from functools import partial

import cv2
import imagecodecs
import numpy as np

from napari_craquelure.export.layers.psd import Layer, group
from napari_craquelure.imaging.derive import band_titles, derive
from napari_craquelure.imaging.display import Limits, default_limits
from napari_craquelure.imaging.image import Image
from napari_craquelure.imaging.lazy import TILE, lazy_pixels, load, mapped
from napari_craquelure.imaging.preview import mean_of_bands
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.io.formats.streaming import computed
from napari_craquelure.progress import Progress

SRGB = bytes(imagecodecs.cms_profile("srgb"))
_MOST_BANDS = 32  # more than an XRF scan has elements, and fewer than a spectral camera has bands
_DARK_BITS = 14  # a detector's values of so few bits would look black among 16
_RELATIVE_COLORIMETRIC = 1


@dataclass(frozen=True)
class ColourSpace:
    """The document's."""

    dtype: np.dtype
    profile: bytes

    @property
    def white(self) -> int:
        return int(np.iinfo(self.dtype).max)

    def stretched(self, values: np.ndarray, limits: Limits) -> np.ndarray:
        """With black and white at the limits."""
        low, high = limits
        if values.dtype.kind == "u" and low == 0 and self.white % high == 0:  # exact, and much quicker
            return np.asarray(values.astype(self.dtype, copy=False) * self.dtype.type(self.white // high))
        shares = (np.nan_to_num(values.astype(float), nan=low).clip(low, high) - low) / (high - low)
        return np.asarray(np.rint(shares * self.white), self.dtype)

    def converted(self, colours: np.ndarray, profile: bytes) -> np.ndarray:
        if profile == self.profile:
            return colours
        return imagecodecs.cms_transform(
            np.ascontiguousarray(colours), profile, self.profile, colorspace="rgb", intent=_RELATIVE_COLORIMETRIC
        )


def profile_of(image: Image) -> bytes:
    """As on the screen, an image with no profile for RGB is taken for sRGB."""
    profile = image.icc_profile or b""
    return profile if image.rgb and profile[16:20] == b"RGB " else SRGB


def layer_count(image: Image) -> int:
    return image.shape[2] if image.is_cube and image.shape[2] <= _MOST_BANDS else 1


def picture_layers(
    image: Image, original: Image, box: Box, space: ColourSpace, is_visible: bool, progress: Progress
) -> list[Layer]:
    """One layer, or a group with one for each band. `box` holds all of the image's data.

    The `original` has the same range of values, and is quicker to go through.
    """
    parts = _flat_parts(image)
    limits = [_limits(flat, progress) for flat in _flat_parts(original)]
    layers = [
        Layer(
            _title(flat, own),
            box,
            lazy_pixels(partial(_draw, flat, own, space, box), (*box.shape, 4), space.dtype),
            is_visible=is_visible if len(parts) == 1 else flat is parts[0],
        )
        for flat, own in zip(parts, limits, strict=True)
    ]
    return group(image.caption, layers[::-1], is_visible) if layers[1:] else layers


def _flat_parts(image: Image) -> list[Image]:
    if not image.is_cube:
        return [image]
    if layer_count(image) == 1:
        name = f"{image.name}: mean of {image.shape[2]} bands"
        return [derive(image, [mapped(image.levels[0], mean_of_bands)], name=name)]

    def draw(band: int, box: Box, _: slice) -> np.ndarray:  # a slice of the cube would draw other bands too
        return load(image.levels[0], box, slice(band, band + 1))[..., 0]

    return [
        derive(image, [lazy_pixels(partial(draw, band), image.size, image.dtype)], name=f"{image.name}: {title}")
        for band, title in enumerate(band_titles(image))
    ]


def _limits(image: Image, progress: Progress) -> Limits:
    """The values that become black and white. No grey value lies beyond them."""
    if image.rgb or image.dtype.name in ("bool", "uint8"):
        return default_limits(image)
    extremes = []
    for box, tile in computed(image.levels[0], Box.of(image.size).tiles(TILE)):
        progress(box.top / image.size[0], f"Reading {image.name}")
        finite = tile[np.isfinite(tile)] if tile.dtype.kind == "f" else tile
        extremes += [float(finite.min()), float(finite.max())] if finite.size else []
    low = min(extremes, default=0)
    high = max(extremes, default=0)
    if image.dtype.name == "uint16":
        bits = int(high).bit_length()
        return 0, 2 ** (bits if 0 < bits <= _DARK_BITS else 16) - 1
    return low, high if high > low else low + 1


def _title(image: Image, limits: Limits) -> str:
    """With the range of its values, unless that is their type's."""
    is_whole_range = image.dtype.kind == "b" or (image.dtype.kind == "u" and limits == (0, np.iinfo(image.dtype).max))
    return image.caption if is_whole_range else f"{image.caption} [{limits[0]:g} to {limits[1]:g}]"


def _draw(image: Image, limits: Limits, space: ColourSpace, frame: Box, box: Box, bands: slice) -> np.ndarray:
    """Red, green, blue and alpha in a box of the frame."""
    box = Box(*np.add(box, np.tile(frame.origin, 2)).tolist())
    stored = np.atleast_3d(load(image.levels[0], box))
    values = space.stretched(stored, limits)
    colours = space.converted(values[..., :3], profile_of(image)) if image.rgb else values
    tile = cv2.cvtColor(colours, cv2.COLOR_RGB2RGBA if image.rgb else cv2.COLOR_GRAY2RGBA)
    if values.shape[2] == 4:
        tile[..., 3] = values[..., 3]
    if image.has_data:
        tile[..., 3] *= load(image.has_data.levels[0], box).astype(bool, copy=False)
    if stored.dtype.kind == "f":
        tile[..., 3] *= ~np.isnan(stored).any(axis=2)
    return tile[..., bands]
