"""What registration looks at: an image in grey, at any scale and angle, in bounded memory."""

from collections.abc import Callable
from copy import copy
from functools import cached_property

import cv2
import numpy as np
from scipy import ndimage

from napari_craquelure.imaging.image import Image, Shape
from napari_craquelure.imaging.lazy import load_many
from napari_craquelure.imaging.preview import in_grey, is_set, mean_of_bands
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

_READ_TOGETHER = 64  # windows
_FILTER_REACH = 5  # px
_TONE_SAMPLES = 200  # along each side
_TONE_PERCENTILES = 0.2, 99.8
_THUMBNAIL_SIDE = 128  # px
_LEAST_PICTURE = 0.4  # of the area. A square that is turned by 45 degrees fills half of its scan.
_KEYS_KERNEL = np.array([[0, 4, 0, 0], [-3, 0, 3, 0], [6, -9, 6, -3], [-3, 5, -5, 3]]) / 4  # OpenCV's, by power

PointMap = Callable[[np.ndarray], np.ndarray]


class Grey:
    """Float32 pixels, which are NaN where there are no data or the mask is set.

    Each mask covers the whole image, at any resolution.
    """

    def __init__(self, image: Image, *masks: Image | None):
        self.image = image
        self.box = Box.of(image.size)
        self._masks = [_overview(mask, is_set) > 0 for mask in masks if mask is not None]
        if image.has_data is not None:
            self._masks.append(_overview(image.has_data, is_set) < 1)
        self._overview_factor = factor_that_fits(image.size)
        self._levels = {self._overview_factor: self._read_overview()}
        self._uses_overview = True
        self._to_pixels: PointMap | None = None
        self._margin = _FILTER_REACH

    def exact(self) -> Grey:
        """The same image, but never sampled from an overview that may lie half of its own pixel off."""
        twin = copy(self)
        twin._uses_overview = stored_level(self.image, self._overview_factor)[1] == 1
        return twin

    def seen_through(self, to_pixels: PointMap, farthest: float) -> Grey:
        """The image in which each point shows the pixel that `to_pixels` takes it to, at most `farthest` away."""
        twin = copy(self)
        twin._to_pixels = to_pixels
        twin._margin = _FILTER_REACH + int(farthest)
        return twin

    @cached_property
    def tonal_range(self) -> float:
        """From shadows to highlights; 0 for a blank image."""
        overview = self._levels[self._overview_factor]
        stride = int(np.sqrt(overview.size) / _TONE_SAMPLES) + 1
        samples = _as_float(overview[::stride, ::stride])
        values = samples[np.isfinite(samples)]
        if not values.size:
            return 0.0
        usual = np.ptp(np.percentile(values, _TONE_PERCENTILES))
        return float(usual) or float(np.nanmax(overview)) - float(np.nanmin(overview))

    @cached_property
    def span(self) -> float:
        """The side of a square as large as the picture, not counting the blank corners of a turned scan."""
        factor = max(self._overview_factor, binning_for(np.sqrt(self.box.area) / _THUMBNAIL_SIDE))
        thumbnail = _as_float(self._level(factor))
        varies = cv2.morphologyEx(thumbnail, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) != 0
        return float(np.sqrt(self.box.area * max(_LEAST_PICTURE, varies.mean())))

    def tones(self, points: np.ndarray, blur: float) -> np.ndarray:
        """The mean grey over about `blur` pixels around (N, 2) points. A turned scan's black corners are NaN."""
        factor = max(self._overview_factor, binning_for(blur))
        thumbnail = _as_float(self._level(factor))
        regions, _ = ndimage.label(thumbnail == 0)
        corners = regions[np.ix_([0, -1], [0, -1])]
        thumbnail = np.where(np.isin(regions, corners[corners > 0]), np.nan, thumbnail)
        tones = ndimage.map_coordinates(thumbnail, ((points + 0.5) / factor - 0.5).T, order=1, mode="nearest")
        return np.where(self.box.contains(points), tones, np.nan)

    def sample(self, centres: np.ndarray, axes: np.ndarray, shape: Shape) -> np.ndarray:
        """Windows (N, *shape) around centres (N, 2), in which a step of one pixel is `axes` (N, 2, 2) in the image."""
        step = float(np.sqrt(np.median(np.abs(np.linalg.det(axes)))))
        factor = binning_for(step)
        centres = (centres + 0.5) / factor - 0.5
        axes = axes / factor
        half = np.subtract(shape, 1) / 2
        reach = np.abs(axes) @ half + self._margin
        size = binned_size(self.image.size, factor)
        firsts = (centres - reach).clip(0, size).astype(int)
        lasts = (centres + reach + 1).clip(0, size).astype(int)
        boxes = [Box(*edges) for edges in np.hstack([firsts, lasts]).tolist()]
        starts = centres - axes @ half - firsts  # of each window, in its crop
        matrices = np.dstack([axes[:, ::-1, ::-1], starts[:, ::-1]])
        is_shift = (axes == np.eye(2)).all(axis=(1, 2)) & (starts >= 1).all(axis=1)
        is_shift &= (starts + shape < lasts - firsts - 1).all(axis=1)
        windows = np.full((len(boxes), *shape), np.nan, np.float32)
        present = np.flatnonzero((lasts > firsts).all(axis=1)).tolist()
        for first in range(0, len(present), _READ_TOGETHER):
            batch = present[first : first + _READ_TOGETHER]
            for index, crop in zip(batch, self._read_crops([boxes[index] for index in batch], factor), strict=True):
                smooth = low_pass(crop, step / factor)
                if self._to_pixels is not None:
                    binned = centres[index] + (np.moveaxis(np.indices(shape), 0, -1) - half) @ axes[index].T
                    places = (self._to_pixels((binned + 0.5) * factor - 0.5) + 0.5) / factor - 0.5 - firsts[index]
                    positions = places[..., ::-1].astype(np.float32)
                    cv2.remap(smooth, positions, None, cv2.INTER_CUBIC, windows[index], borderValue=np.nan)
                elif is_shift[index]:
                    windows[index] = _shifted_window(smooth, starts[index].tolist(), shape)
                else:
                    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
                    cv2.warpAffine(smooth, matrices[index], shape[::-1], windows[index], flags, borderValue=np.nan)
        return windows

    def _read_overview(self) -> np.ndarray:
        """At full resolution, whole numbers without gaps stay whole: making floats of them all takes longer."""
        image = self.image
        is_plain = image.shape[2:] == ((3,) if image.rgb else ()) and image.dtype in (np.uint8, np.uint16)
        if self._overview_factor == 1 and is_plain and not self._masks:
            return _overview(image, in_grey)
        overview = _overview(image, self._to_grey)
        return self._apply_masks(overview, Box.of(overview.shape), self._overview_factor)

    def _read_crops(self, boxes: list[Box], factor: int) -> list[np.ndarray]:
        if self._uses_overview and factor >= self._overview_factor:
            level = self._level(factor)
            return [_as_float(level[box.slices]) for box in boxes]
        pixels, own = stored_level(self.image, factor if self._uses_overview else factor // STORED_LEVEL_MARGIN)
        rest = factor // own
        if sum(box.area for box in boxes) * rest**2 * np.prod(pixels.shape[2:]) > 4 * PIXELS_IN_MEMORY:
            greys = [read_binned(pixels, box, rest, self._to_grey) for box in boxes]
        else:
            crops = load_many(pixels, [box.scaled(rest) for box in boxes])
            greys = [shrink(self._to_grey(crop), box.shape) for crop, box in zip(crops, boxes, strict=True)]
        return [self._apply_masks(grey, box, factor) for grey, box in zip(greys, boxes, strict=True)]

    def _level(self, factor: int) -> np.ndarray:
        if factor not in self._levels:
            finer = self._level(factor // 2)
            self._levels[factor] = read_binned(finer, Box.of(binned_size(finer.shape, 2)), 2, _as_float)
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

    def _apply_masks(self, grey: np.ndarray, box: Box, factor: int) -> np.ndarray:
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


def _as_float(pixels: np.ndarray) -> np.ndarray:
    return pixels.astype(np.float32, copy=False)


def _shifted_window(pixels: np.ndarray, corner: list[float], shape: Shape) -> np.ndarray:
    """Cubic interpolation of a window that is neither turned nor scaled is a separable filter, which is quicker."""
    row, down = divmod(corner[0], 1)
    column, across = divmod(corner[1], 1)
    part = pixels[int(row) - 1 :, int(column) - 1 :][: shape[0] + 3, : shape[1] + 3]
    kernels = np.array([[1, offset, offset**2, offset**3] for offset in (across, down)]) @ _KEYS_KERNEL
    return cv2.sepFilter2D(part, -1, kernels[0], kernels[1], anchor=(0, 0))[: shape[0], : shape[1]]
