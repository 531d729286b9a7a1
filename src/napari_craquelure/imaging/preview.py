"""A small copy of an image of any size, in memory."""

import cv2
import numpy as np

from napari_craquelure.imaging.display import default_limits, to_eight_bits
from napari_craquelure.imaging.image import Image, Shape
from napari_craquelure.imaging.pyramid import (
    Convert,
    binned_size,
    binning_for,
    for_opencv,
    read_binned,
    shrink,
    stored_level,
)
from napari_craquelure.imaging.tiles import Box


def fitted(size: tuple[int, ...], longest: float) -> Shape:
    """The size of the same proportions whose longer side is `longest`."""
    rows, columns = (max(1, round(side * longest / max(size[:2]))) for side in size[:2])
    return rows, columns


def rescaled(points: np.ndarray, size: tuple[int, ...], new_size: tuple[int, ...]) -> np.ndarray:
    """Where points of an image lie in a copy of another size."""
    return np.asarray((points + 0.5) * np.divide(new_size, size) - 0.5)


def resized(pixels: np.ndarray, size: Shape) -> np.ndarray:
    if size[0] <= pixels.shape[0] and size[1] <= pixels.shape[1]:
        return shrink(pixels, size)
    return cv2.resize(pixels, size[::-1], interpolation=cv2.INTER_LINEAR)


def read_resized(image: Image, size: Shape, convert: Convert = for_opencv) -> np.ndarray:
    """All of the image at this size, read a block at a time."""
    # Binning drops the last rows and columns. Stopping at twice the size keeps that under half a pixel.
    factor = binning_for(min(np.divide(image.size, size)) / 2)
    pixels, own = stored_level(image, factor)
    return resized(read_binned(pixels, Box.of(binned_size(image.size, factor)), factor // own, convert), size)


def preview(image: Image, size: Shape) -> np.ndarray:
    """In eight bits, (H, W) or (H, W, 3). A cube gives its mean, and what is transparent becomes white."""
    pixels = read_resized(image, size, mean_of_bands if image.is_cube else for_opencv)
    whole = Image((pixels.astype(image.dtype),), rgb=image.rgb)
    pixels = to_eight_bits(np.nan_to_num(pixels), default_limits(whole))
    if pixels.shape[2:] == (4,):
        return 255 - np.rint((255 - pixels[..., :3]) * (pixels[..., 3:] / np.float32(255))).astype(np.uint8)
    return pixels


def mask_at(mask: Image, size: Shape) -> np.ndarray:
    """The share of each pixel that is nonzero in a mask."""
    return read_resized(mask, size, is_set)


def is_set(block: np.ndarray) -> np.ndarray:
    """1 where a mask is nonzero in any colour, and 0 elsewhere. Its alpha is ignored."""
    return np.asarray(np.atleast_3d(block)[..., :3].any(axis=2), np.float32)


def in_grey(pixels: np.ndarray) -> np.ndarray:
    return pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)


def in_colour(pixels: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB) if pixels.ndim == 2 else pixels


def mean_of_bands(block: np.ndarray) -> np.ndarray:
    """Of those that have a value, so that a dead band spoils nothing. NaN where none has."""
    mean = np.asarray(block.mean(axis=2, dtype=np.float32))
    if np.isfinite(mean).all():
        return mean
    finite = np.isfinite(block)
    counts = finite.sum(axis=2, dtype=np.float32)
    return np.asarray(block.sum(axis=2, dtype=np.float32, where=finite) / np.where(counts, counts, np.nan))
