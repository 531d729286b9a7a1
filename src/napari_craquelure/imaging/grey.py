"""What registration looks at: an image in grey, at any scale and angle, in bounded memory."""

from collections.abc import Callable
from copy import copy
from functools import cached_property

import cv2
import numpy as np
from scipy import ndimage

from napari_craquelure.imaging.image import Image, Shape
from napari_craquelure.imaging.lazy import load_many
from napari_craquelure.imaging.preview import is_set, mean_of_bands
from napari_craquelure.imaging.pyramid import (
    PIXELS_IN_MEMORY,
    STORED_LEVEL_MARGIN,
    Convert,
    binned_size,
    binning_for,
    factor_that_fits,
    for_opencv,
    low_pass,
    read_binned,
    shrink,
    stored_level,
)
from napari_craquelure.imaging.tiles import Box

_READ_TOGETHER = 64
_FILTER_REACH = 5

PointMap = Callable[[np.ndarray], np.ndarray]


class Grey:
    """Float32 pixels, which are NaN where there are no data or the mask is set.

    Each mask covers the whole image, at any resolution.
    """

    def __init__(self, image: Image, *masks: Image | None):
        self.image, self.box = image, Box.of(image.size)
        self._masks = [_overview(mask, is_set) > 0 for mask in masks if mask is not None]
        if image.has_data is not None:
            self._masks.append(_overview(image.has_data, is_set) < 1)
        self._overview_factor = factor = factor_that_fits(image.size)
        overview = _overview(image, self._to_grey)
        self._levels = {factor: self._masked(overview, Box.of(overview.shape), factor)}
        self._uses_overview = True
        self._to_pixels: PointMap | None = None
        self._margin = _FILTER_REACH

    def exact(self) -> "Grey":
        """The same image, but never sampled from an overview that may lie half of its own pixel off."""
        twin = copy(self)
        twin._uses_overview = stored_level(self.image, self._overview_factor)[1] == 1
        return twin

    def seen_through(self, to_pixels: PointMap, farthest: float) -> "Grey":
        """The image in which each point shows the pixel that `to_pixels` takes it to, at most `farthest` away."""
        twin = copy(self)
        twin._to_pixels = to_pixels
        twin._margin = _FILTER_REACH + int(farthest)
        return twin

    @cached_property
    def tonal_range(self) -> float:
        """From shadows to highlights; 0 for a blank image."""
        overview = self._levels[self._overview_factor]
        stride = int(np.sqrt(overview.size) / 200) + 1
        values = overview[::stride, ::stride][np.isfinite(overview[::stride, ::stride])]
        if not values.size:
            return 0.0
        return float(np.ptp(np.percentile(values, [0.2, 99.8])) or np.nanmax(overview) - np.nanmin(overview))

    @cached_property
    def span(self) -> float:
        """The side of a square as large as the picture, not counting the blank corners of a turned scan."""
        thumbnail = self._level(max(self._overview_factor, binning_for(np.sqrt(self.box.area) / 128)))
        varies = cv2.morphologyEx(thumbnail, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) != 0
        return float(np.sqrt(self.box.area * max(0.4, varies.mean())))

    def tones(self, points: np.ndarray, blur: float) -> np.ndarray:
        """The mean grey over about `blur` pixels around (N, 2) points. A turned scan's black corners are NaN."""
        factor = max(self._overview_factor, binning_for(blur))
        thumbnail = self._level(factor)
        regions, _ = ndimage.label(thumbnail == 0)
        corners = regions[np.ix_([0, -1], [0, -1])]
        thumbnail = np.where(np.isin(regions, corners[corners > 0]), np.nan, thumbnail)
        tones = ndimage.map_coordinates(thumbnail, ((points + 0.5) / factor - 0.5).T, order=1, mode="nearest")
        return np.where(self.box.contains(points), tones, np.nan)

    def sample(self, centres: np.ndarray, axes: np.ndarray, shape: Shape) -> np.ndarray:
        """Windows (N, *shape) around centres (N, 2), in which a step of one pixel is `axes` (N, 2, 2) in the image."""
        step = float(np.sqrt(np.median(np.abs(np.linalg.det(axes)))))
        factor = binning_for(step)
        centres, axes = (centres + 0.5) / factor - 0.5, axes / factor
        half = np.subtract(shape, 1) / 2
        reach = np.abs(axes) @ half + self._margin
        bounds = np.hstack([centres - reach, centres + reach + 1]).clip(-1, max(self.box)).astype(int).tolist()
        level = Box.of(binned_size(self.image.size, factor))
        boxes = [Box(*bound).within(level) for bound in bounds]
        starts = centres - axes @ half - [box[:2] for box in boxes]
        matrices = np.dstack([axes[:, ::-1, ::-1], starts[:, ::-1]])
        windows = np.full((len(boxes), *shape), np.nan, np.float32)
        present = [index for index, box in enumerate(boxes) if box.area]
        for first in range(0, len(present), _READ_TOGETHER):
            batch = present[first : first + _READ_TOGETHER]
            for index, crop in zip(batch, self._crops([boxes[index] for index in batch], factor), strict=True):
                smooth = low_pass(crop, step / factor)
                if self._to_pixels is None:
                    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
                    cv2.warpAffine(smooth, matrices[index], shape[::-1], windows[index], flags, borderValue=np.nan)
                else:
                    binned = centres[index] + (np.moveaxis(np.indices(shape), 0, -1) - half) @ axes[index].T
                    places = (self._to_pixels((binned + 0.5) * factor - 0.5) + 0.5) / factor - 0.5 - boxes[index].origin
                    positions = places[..., ::-1].astype(np.float32)
                    cv2.remap(smooth, positions, None, cv2.INTER_CUBIC, windows[index], borderValue=np.nan)
        return windows

    def _crops(self, boxes: list[Box], factor: int) -> list[np.ndarray]:
        if self._uses_overview and factor >= self._overview_factor:
            return [self._level(factor)[box.slices] for box in boxes]
        pixels, own = stored_level(self.image, factor if self._uses_overview else factor // STORED_LEVEL_MARGIN)
        rest = factor // own
        if sum(box.area for box in boxes) * rest**2 * np.prod(pixels.shape[2:]) > 4 * PIXELS_IN_MEMORY:
            greys = [read_binned(pixels, box, rest, self._to_grey) for box in boxes]
        else:
            crops = load_many(pixels, [box.scaled(rest) for box in boxes])
            greys = [shrink(self._to_grey(crop), box.shape) for crop, box in zip(crops, boxes, strict=True)]
        return [self._masked(grey, box, factor) for grey, box in zip(greys, boxes, strict=True)]

    def _level(self, factor: int) -> np.ndarray:
        if factor not in self._levels:
            finer = self._level(factor // 2)
            size = binned_size(finer.shape, 2)
            self._levels[factor] = shrink(finer[: 2 * size[0], : 2 * size[1]], size)
        return self._levels[factor]

    def _to_grey(self, block: np.ndarray) -> np.ndarray:
        if block.ndim == 2:
            grey = block.astype(np.float32)
        elif self.image.rgb:
            colour = for_opencv(block) if block.dtype.kind == "u" and block.itemsize <= 2 else block.astype(np.float32)
            grey = cv2.cvtColor(colour, cv2.COLOR_RGB2GRAY).astype(np.float32, copy=False)
            if block.shape[2] == 4:
                grey[block[..., 3] == 0] = np.nan
        else:
            grey = mean_of_bands(block)
        if block.dtype.kind == "f":
            grey[np.isinf(grey)] = np.nan
        return grey

    def _masked(self, grey: np.ndarray, box: Box, factor: int) -> np.ndarray:
        for mask in self._masks:
            rows, columns = (
                ((np.arange(span.start, span.stop) + 0.5) * factor * cells / pixels).astype(int).clip(max=cells - 1)
                for span, cells, pixels in zip(box.slices, mask.shape, self.image.size, strict=True)
            )
            grey[mask[rows][:, columns]] = np.nan
        return grey


def _overview(image: Image, convert: Convert) -> np.ndarray:
    factor = factor_that_fits(image.size)
    pixels, own = stored_level(image, factor)
    return read_binned(pixels, Box.of(binned_size(image.size, factor)), factor // own, convert)
