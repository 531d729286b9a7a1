"""What registration looks at: an image in grey, at any scale and angle, in bounded memory."""

from functools import cached_property

import cv2
import dask
import numpy as np

from napari_craquelure.imaging.image import Image, Shape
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


class Grey:
    """Float32 pixels, which are NaN where there are no data or the mask is set.

    The mask covers the whole image, at any resolution.
    """

    def __init__(self, image: Image, mask: Image | None = None):
        self.image, self.box = image, Box.of(image.size)
        self._mask = None if mask is None else _overview(mask, _is_set) > 0
        self._finest_in_memory = factor_that_fits(image.size)
        overview = _overview(image, self._to_grey)
        self._levels = {self._finest_in_memory: self._masked(overview, Box.of(overview.shape), self._finest_in_memory)}

    @cached_property
    def tonal_range(self) -> float:
        """From shadows to highlights; 0 for a blank image."""
        overview = self._levels[self._finest_in_memory]
        stride = int(np.sqrt(overview.size) / 200) + 1
        values = overview[::stride, ::stride][np.isfinite(overview[::stride, ::stride])]
        if not values.size:
            return 0.0
        return float(np.ptp(np.percentile(values, [0.2, 99.8])) or np.nanmax(overview) - np.nanmin(overview))

    @cached_property
    def span(self) -> float:
        """The side of a square as large as the picture, not counting the blank corners of a turned scan."""
        thumbnail = self._level(max(self._finest_in_memory, binning_for(np.sqrt(self.box.area) / 128)))
        varies = cv2.morphologyEx(thumbnail, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) != 0
        return float(np.sqrt(self.box.area * max(0.4, varies.mean())))

    def sample(self, centres: np.ndarray, axes: np.ndarray, shape: Shape) -> np.ndarray:
        """Windows (N, *shape) around centres (N, 2), in which a step of one pixel is `axes` (N, 2, 2) in the image."""
        step = float(np.sqrt(np.median(np.abs(np.linalg.det(axes)))))
        factor = binning_for(step)
        centres, axes = (centres + 0.5) / factor - 0.5, axes / factor
        half = np.subtract(shape, 1) / 2
        reach = np.abs(axes) @ half + 5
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
                flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
                cv2.warpAffine(smooth, matrices[index], shape[::-1], windows[index], flags, borderValue=np.nan)
        return windows

    def _crops(self, boxes: list[Box], factor: int) -> list[np.ndarray]:
        if factor >= self._finest_in_memory:
            return [self._level(factor)[box.slices] for box in boxes]
        pixels, own = stored_level(self.image, factor // STORED_LEVEL_MARGIN)
        crops = [pixels[box.scaled(factor // own).slices] for box in boxes]
        if sum(crop.size for crop in crops) < 4 * PIXELS_IN_MEMORY:
            crops = dask.compute(*crops)  # together, so that a chunk that several share is read once
        greys = (
            read_binned(c, Box.of(b.shape), factor // own, self._to_grey) for c, b in zip(crops, boxes, strict=True)
        )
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
            grey = block.mean(axis=2, dtype=np.float32)
        if block.dtype.kind == "f":
            grey[np.isinf(grey)] = np.nan
        return grey

    def _masked(self, grey: np.ndarray, box: Box, factor: int) -> np.ndarray:
        if self._mask is not None:
            rows, columns = (
                ((np.arange(span.start, span.stop) + 0.5) * factor * cells / pixels).astype(int).clip(max=cells - 1)
                for span, cells, pixels in zip(box.slices, self._mask.shape, self.image.size, strict=True)
            )
            grey[self._mask[rows][:, columns]] = np.nan
        return grey


def _is_set(block: np.ndarray) -> np.ndarray:
    return np.asarray(np.atleast_3d(block)[..., :3].any(axis=2), np.float32)


def _overview(image: Image, convert: Convert) -> np.ndarray:
    factor = factor_that_fits(image.size)
    pixels, own = stored_level(image, factor // STORED_LEVEL_MARGIN)
    return read_binned(pixels, Box.of(binned_size(image.size, factor)), factor // own, convert)
