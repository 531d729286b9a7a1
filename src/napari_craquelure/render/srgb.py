"""Colours for pages and figures, which are taken to be sRGB."""

from contextlib import suppress
from functools import partial
from io import BytesIO

import numpy as np
import PIL.Image
from PIL import ImageCms

from napari_craquelure.imaging.derive import derive
from napari_craquelure.imaging.image import Image
from napari_craquelure.imaging.lazy import TILE, load, mapped
from napari_craquelure.imaging.preview import in_colour
from napari_craquelure.imaging.tiles import Box

SRGB_PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


def in_srgb(pixels: np.ndarray, icc_profile: bytes | None) -> np.ndarray:
    """Of (H, W, 3) uint8. With no profile, or one that is damaged or not for RGB, they stay as they are."""
    if icc_profile:
        with suppress(ImageCms.PyCMSError):
            picture = PIL.Image.fromarray(pixels)
            return np.array(ImageCms.profileToProfile(picture, BytesIO(icc_profile), BytesIO(SRGB_PROFILE)))
    return pixels


def as_srgb(picture: Image) -> Image:
    """Of an 8-bit picture, lazily."""
    if not (picture.icc_profile and picture.rgb):
        return picture
    convert = partial(in_srgb, icc_profile=picture.icc_profile)
    return derive(picture, [mapped(level, convert) for level in picture.levels], icc_profile=None)


def on_paper(picture: Image, blank: int) -> np.ndarray:
    """All of an 8-bit picture as (H, W, 3) in sRGB, with this grey where it has no data."""
    pixels = np.empty((*picture.size, 3), np.uint8)
    for box in Box.of(picture.size).tiles(TILE):
        pixels[box.slices] = in_colour(load(picture.levels[0], box))
    pixels = in_srgb(pixels, picture.icc_profile)
    if picture.has_data:
        for box in Box.of(picture.size).tiles(TILE):
            pixels[box.slices][~load(picture.has_data.levels[0], box)] = blank
    return pixels
