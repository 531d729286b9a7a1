"""Smaller copies of an image, read a block at a time.

A copy binned by `factor` has the means of squares of that side, so its pixel i lies at (i + 0.5) * factor - 0.5.
"""

import math
from collections.abc import Callable, Iterator

import cv2
import numpy as np

from napari_craquelure.imaging.derive import derive
from napari_craquelure.imaging.image import Image, Pixels, Shape
from napari_craquelure.imaging.lazy import ALL, band_shape, load
from napari_craquelure.imaging.tiles import Box

SMALLEST_LEVEL = 1024  # px on the longer side
# Programs disagree by half a pixel on where a stored level lies. Binning one that is this much finer hides that.
STORED_LEVEL_MARGIN = 4
PIXELS_IN_MEMORY = 16_000_000
_BLOCK_VALUES = 2**22
_CACHED_VALUES = 2**19  # as floats, they fit in a processor's cache
_BLUR_PER_STEP = 0.4  # the deviation of the blur that a pixel has, as a share of its side
_LEAST_BLUR = 0.3  # px: less would change nothing
_NEARLY = 1.05  # a step this close below a power of two reads that level

Convert = Callable[[np.ndarray], np.ndarray]


def binned_size(size: tuple[int, ...], factor: int) -> Shape:
    return max(1, size[0] // factor), max(1, size[1] // factor)


def level_factors(size: Shape) -> list[int]:
    """The factors of a pyramid for display or export: 1, 2, 4 and so on."""
    factors = [1]
    while max(size) // factors[-1] > SMALLEST_LEVEL and min(size) // factors[-1] > 1:
        factors.append(2 * factors[-1])
    return factors


def level_sizes(size: Shape) -> list[Shape]:
    return [binned_size(size, factor) for factor in level_factors(size)]


def binning_for(step: float) -> int:
    """The factor of the copy to read, to take samples `step` pixels apart."""
    return int(2 ** max(0, int(np.log2(step * _NEARLY))))


def low_pass(pixels: np.ndarray, step: float) -> np.ndarray:
    """A Gaussian anti-aliasing filter: remove what would alias in samples up to two pixels apart."""
    sigma = _BLUR_PER_STEP * math.sqrt(max(0, step**2 - 1))
    return cv2.GaussianBlur(pixels, (5, 5), sigma) if sigma > _LEAST_BLUR else pixels


def stored_level(image: Image, factor: int) -> tuple[Pixels, int]:
    """The smallest stored level that is binned by a power of two no greater than `factor`, and its own factor."""
    for level in reversed(image.levels[1:]):
        own = 2 ** round(np.log2(max(image.size) / max(level.shape[:2])))
        excess = np.subtract(level.shape[:2], binned_size(image.size, own))
        if own <= factor and set(excess) <= {0, 1}:
            return level, own
    return image.levels[0], 1


def for_opencv(pixels: np.ndarray) -> np.ndarray:
    """The same values in a type and byte order that OpenCV interpolates."""
    native = pixels.dtype.newbyteorder("=")
    known = native in (np.uint8, np.uint16, np.int16, np.float32, np.float64)
    return pixels.astype(native if known else np.result_type(native, np.float32), copy=False)


def by_bands(operation: Convert, pixels: np.ndarray) -> np.ndarray:
    """Apply an OpenCV operation that takes at most four bands to any number of them."""
    if pixels.ndim == 2 or pixels.shape[2] <= 4:
        return operation(pixels)
    return np.dstack([operation(pixels[..., band : band + 4]) for band in range(0, pixels.shape[2], 4)])


def shrink(pixels: np.ndarray, size: Shape) -> np.ndarray:
    """Area averaging."""
    if pixels.shape[:2] == size:
        return pixels
    return by_bands(lambda bands: cv2.resize(bands, size[::-1], interpolation=cv2.INTER_AREA), pixels)


def shrink_finite(pixels: np.ndarray, size: Shape) -> np.ndarray:
    """Normalised averaging: each mean is of the finite values alone, and is NaN only where most are not."""
    if pixels.shape[:2] == size or pixels.dtype.kind != "f" or (finite := np.isfinite(pixels)).all():
        return shrink(pixels, size)
    share = shrink(finite.astype(pixels.dtype), size)
    return np.asarray(shrink(np.where(finite, pixels, 0), size) / np.where(share >= 0.5, share, np.nan))


def read_binned(
    pixels: Pixels,
    box: Box,
    factor: int,
    convert: Convert = for_opencv,
    bands: slice = ALL,
    reduce: Callable[[np.ndarray, Shape], np.ndarray] = shrink,
) -> np.ndarray:
    """One box of the binned copy. However large the factor, only a block of the original is in memory at once."""

    def read(block: Box) -> np.ndarray:
        return reduce(convert(load(pixels, block.scaled(factor), bands)), block.shape)

    first, *others = _blocks(pixels, box, factor, bands)
    start = read(first)
    if not others:
        return start
    whole = np.empty(box.shape + start.shape[2:], start.dtype)
    for block in (first, *others):
        whole[block.relative_to(box).slices] = start if block == first else read(block)
    return whole


def _blocks(pixels: Pixels, box: Box, factor: int, bands: slice) -> Iterator[Box]:
    """Memory is quickest to read along its rows, and a file by its tiles."""
    depth = math.prod(band_shape(pixels.shape, bands))
    values_per_row = box.shape[1] * factor**2 * depth
    if isinstance(pixels, np.ndarray) and 0 < values_per_row <= _BLOCK_VALUES:
        return box.tiles(max(1, _CACHED_VALUES // values_per_row), box.shape[1])
    side = 2 ** int(np.log2(_BLOCK_VALUES / max(1, depth / 4)) / 2)
    return box.tiles(max(1, side // factor))


def factor_that_fits(size: Shape) -> int:
    """The factor of the largest copy that is kept in memory."""
    return int(2 ** max(0, np.ceil(np.log2(size[0] * size[1] / PIXELS_IN_MEMORY) / 2)))


def with_overviews(image: Image) -> Image:
    """If the image has no smaller copies, read it once and keep those that fit in memory."""
    if len(image.levels) > 1 or image.is_cube or image.labels:
        return image
    levels = [image.levels[0]]
    finer = 1  # the factor of the last of them
    for factor in level_factors(image.size)[1:]:
        if factor >= factor_that_fits(image.size):
            whole = Box.of(binned_size(image.size, factor))
            binned = read_binned(levels[-1], whole, factor // finer, reduce=shrink_finite)
            levels.append(binned > 0.5 if image.dtype == bool else binned.astype(image.dtype, copy=False))
            finer = factor
    if len(levels) == 1:
        return image
    return derive(image, levels, has_data=image.has_data and with_overviews(image.has_data))
