"""Draw an image on another grid, lazily and a tile at a time, in its own pixel type."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from napari_craquelure.imaging.derive import cropped as cropped
from napari_craquelure.imaging.image import Image, Pixels, Shape
from napari_craquelure.imaging.lazy import lazy_pixels, load
from napari_craquelure.imaging.preview import rescaled
from napari_craquelure.imaging.pyramid import (
    STORED_LEVEL_MARGIN,
    binned_size,
    binning_for,
    by_bands,
    low_pass,
    read_binned,
    stored_level,
)
from napari_craquelure.imaging.tiles import Box

PointMap = Callable[[np.ndarray], np.ndarray]
"""From (..., 2) points of the new grid to where they lie in the image."""

_FILTER_REACH = 5


def resample(image: Image, to_source: PointMap, sizes: Sequence[Shape]) -> Image:
    """A pyramid with levels of these sizes, each drawn straight from the image. Pixels outside it are 0."""
    samplers = [_Sampler(image, to_source, sizes[0], size) for size in sizes]
    levels = tuple(lazy_pixels(sampler.draw, sampler.size + image.shape[2:], image.dtype) for sampler in samplers)
    has_data = Image(tuple(lazy_pixels(sampler.draw_has_data, sampler.size, bool) for sampler in samplers))
    return replace(image, levels=levels, has_data=has_data)


def with_levels(image: Image, sizes: Sequence[Shape]) -> Image:
    """The same image as a pyramid with levels of these sizes. Levels that it has already are kept."""
    own = {level.shape[:2]: level for level in image.levels}
    drawn = resample(image, np.asarray, sizes).levels
    levels = tuple(own.get(size, level) for size, level in zip(sizes, drawn, strict=True))
    return replace(image, levels=levels, has_data=image.has_data and with_levels(image.has_data, sizes))


@dataclass(frozen=True)
class _Sampler:
    """Draws one level. As in napari, each level spans exactly the same ground as the first."""

    image: Image
    to_source: PointMap
    full_size: Shape
    size: Shape

    def draw(self, box: Box, bands: slice) -> np.ndarray:
        pixels, own, factor = self._source
        knots = self._knots(box)
        depth = (len(range(self.image.shape[2])[bands]),) if pixels.ndim == 3 else ()
        level = Box.of(binned_size(self.image.size, factor))
        binned = ((knots + 0.5) / factor - 0.5).clip(-_FILTER_REACH * 100, np.add(level.shape, _FILTER_REACH * 100))
        window = Box.around(binned.reshape(-1, 2)).grown(_FILTER_REACH).within(level)
        if not window.area:
            return np.zeros(box.shape + depth, self.image.dtype)
        positions = self._interpolated(binned - window.origin, box)
        if self.image.labels:
            nearest = np.floor(positions + 0.5).astype(int).clip(0, np.subtract(window.shape[::-1], 1))
            tile = load(pixels, window, bands)[nearest[..., 1], nearest[..., 0]]
        else:
            tile = self._cubic(read_binned(pixels, window, factor // own, bands=bands), positions, self._step / factor)
        tile = as_type(tile, self.image.dtype).reshape(box.shape + depth)
        if (inside := self._inside(knots, box)) is not None:
            tile[~inside] = 0
        return tile

    def draw_has_data(self, box: Box, bands: slice) -> np.ndarray:
        if self.image.has_data is not None:
            return replace(self, image=replace(self.image.has_data, labels=True)).draw(box, bands)
        inside = self._inside(self._knots(box), box)
        return np.ones(box.shape, bool) if inside is None else inside

    @property
    def _knot_spacing(self) -> int:
        """The map is so smooth that it is exact enough when interpolated between knots this many pixels apart."""
        return 16 if max(self.size) > 2048 else 8

    @cached_property
    def _step(self) -> float:
        """Source pixels for each pixel of this level, where the source is."""
        probes = Box.of(self.size).lattice(max(self.size) / 32).reshape(-1, 2)
        here, down, across = (self._sources(probes + offset) for offset in ([0, 0], [1, 0], [0, 1]))
        areas = np.abs(np.linalg.det(np.stack([down - here, across - here], axis=1)))
        nearest = np.argmin(np.linalg.norm(here - Box.of(self.image.size).centre, axis=1))
        return float(np.sqrt(areas[nearest]))

    @cached_property
    def _source(self) -> tuple[Pixels, int, int]:
        """The stored level to read, its factor, and the factor to bin it to."""
        factor = binning_for(self._step)
        margin = STORED_LEVEL_MARGIN if self.size == self.full_size else 1
        pixels, own = stored_level(self.image, factor // margin)
        return pixels, own, own if self.image.labels else factor

    def _sources(self, points: np.ndarray) -> np.ndarray:
        return self.to_source(rescaled(points, self.size, self.full_size))

    def _knots(self, box: Box) -> np.ndarray:
        """The knots lie on one lattice for all tiles, so that no tiling leaves a seam."""
        first, last = box.origin // self._knot_spacing - 1, (box.origin + box.shape - 1) // self._knot_spacing + 1
        cells = np.moveaxis(np.mgrid[first[0] : last[0] + 1, first[1] : last[1] + 1], 0, -1)
        return self._sources((cells + 0.5) * self._knot_spacing - 0.5)

    def _inside(self, knots: np.ndarray, box: Box) -> np.ndarray | None:
        """Which pixels fall on the source; None if all do."""
        if (
            knots.min() >= 0
            and knots[..., 0].max() < self.image.size[0] - 1
            and knots[..., 1].max() < self.image.size[1] - 1
        ):
            return None
        rows, columns = self.image.size
        return cv2.inRange(self._interpolated(knots, box), (-0.5, -0.5), (columns - 0.501, rows - 0.501)) > 0

    def _interpolated(self, knots: np.ndarray, box: Box) -> np.ndarray:
        """(H, W, 2) float32 positions for each pixel of the box, as OpenCV's (x, y)."""
        spacing = self._knot_spacing
        dense = cv2.resize(knots[..., ::-1].astype(np.float32), None, fx=spacing, fy=spacing)
        top, left = box.origin % spacing + spacing
        return dense[top : top + box.shape[0], left : left + box.shape[1]]

    @staticmethod
    def _cubic(source: np.ndarray, positions: np.ndarray, step: float) -> np.ndarray:
        def remap(bands: np.ndarray) -> np.ndarray:
            return cv2.remap(low_pass(bands, step), positions, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)

        return by_bands(remap, source)


def as_type(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    if values.dtype.kind == "f" and dtype.kind == "b":
        return values > 0.5
    if values.dtype.kind == "f" and dtype.kind in "iu":
        limits = np.iinfo(dtype)
        values = np.rint(values).clip(limits.min, np.floor(np.nextafter(float(limits.max) + 1, 0)))
    return values.astype(dtype, copy=False)
