"""Draw an image on another grid, lazily and a tile at a time, in its own pixel type."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import get_args

import numpy as np

from napari_craquelure.errors import CraquelureError
from napari_craquelure.imaging.derive import derive, nearest_levels
from napari_craquelure.imaging.image import Image, Pixels, Shape
from napari_craquelure.imaging.lazy import ALL, TILE, band_shape, lazy_pixels, load
from napari_craquelure.imaging.preview import rescaled
from napari_craquelure.imaging.pyramid import (
    STORED_LEVEL_MARGIN,
    binned_size,
    binning_for,
    read_binned,
    shrink_finite,
    stored_level,
)
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.render.choices import Interpolation
from napari_craquelure.render.interpolation import fill_gaps, interpolate
from napari_craquelure.render.positions import PointMap as PointMap
from napari_craquelure.render.positions import TilePositions

_FILTER_REACH = 5  # px
_LARGEST_WINDOW = 4096  # px a side that one tile reads at once
_PROBES_PER_SIDE = 32
_CURVATURE_PROBES = 100
_STEP_PROBES = 9  # several, as one may straddle a jump or a gap
_USUAL_CURVATURE = 75  # a percentile
_KNOT_SPACINGS = 16, 8, 4, 2  # px of the output
_LARGEST_SMALL_LEVEL = 2048  # px a side: the whole painting's bends lie close together on it
_PROBE_SPAN = 3  # px: well under half the period of any wobble
_LARGEST_BEND = 0.4  # px of the output between knots. Interpolating a bend errs by an eighth of it.


def resample(
    image: Image,
    to_source: PointMap,
    sizes: Sequence[Shape],
    interpolation: Interpolation = "cubic",
    overhang: float = 0,
) -> Image:
    """A pyramid with levels of these sizes, each drawn straight from the image. Where it has no data, it is 0.

    No value lies outside the range of its neighbours, and labels are never mixed. The image's edge pixels go on for
    `overhang` pixels. The result has no scale, as only the caller knows the new grid's.
    """
    if interpolation not in get_args(Interpolation):
        raise CraquelureError(f"The interpolation must be one of {', '.join(get_args(Interpolation))}.")
    method = "nearest" if image.labels else interpolation
    samplers = [_Sampler(image, to_source, sizes[0], size, method, overhang) for size in sizes]
    levels = [lazy_pixels(sampler.draw, sampler.size + image.shape[2:], image.dtype) for sampler in samplers]
    has_data = Image(tuple(lazy_pixels(sampler.draw_has_data, sampler.size, bool) for sampler in samplers))
    return derive(image, levels, has_data=has_data, offset=(0.0, 0.0)).with_spacing(None)


def with_levels(image: Image, sizes: Sequence[Shape]) -> Image:
    """The same image as a pyramid with levels of these sizes. Levels that it has already are kept."""
    own = {level.shape[:2]: level for level in image.levels}
    drawn = resample(image, np.asarray, sizes).levels
    return derive(image, [own.get(size, level) for size, level in zip(sizes, drawn, strict=True)])


@dataclass(frozen=True)
class _Sampler:
    """Draws one level. As in napari, each level spans exactly the same ground as the first."""

    image: Image
    to_source: PointMap
    full_size: Shape
    size: Shape
    method: Interpolation
    overhang: float
    # Tiles that lay wholly on the image when they were drawn. Their mask needs no second pass through the map.
    _covered: set[Box] = field(default_factory=set, init=False, compare=False)

    def draw(self, box: Box, bands: slice) -> np.ndarray:
        shape = box.shape + band_shape(self.image.shape, bands)
        positions = self._positions(box)
        if positions.misses_source:
            return np.zeros(shape, self.image.dtype)
        pixels, own, factor = self._source
        level = Box.of(binned_size(self.image.size, factor))
        window = Box.around((positions.bounds + 0.5) / factor - 0.5).grown(_FILTER_REACH).within(level)
        if max(window.shape) > _LARGEST_WINDOW and box.area > 1:
            return self._draw_in_parts(box, bands)
        mask = self._mask_with_gaps_in(window)
        if self.method == "nearest":
            tile = interpolate(load(pixels, window, bands), positions.dense(window.origin, factor), "nearest", 1)
        else:
            source = pixels if mask is None else _gaps_as_nan(pixels, mask)
            binned = read_binned(source, window, factor // own, bands=bands, reduce=shrink_finite)
            tile = self._interpolate(binned, positions.dense(window.origin, factor), self._step / factor)
        tile = as_type(tile, self.image.dtype).reshape(shape)
        has_data = positions.inside() if mask is None else self.draw_has_data(box, ALL)
        if has_data is not None:
            gaps = ~has_data
            for band in np.moveaxis(np.atleast_3d(tile), -1, 0):  # for colour, ten times quicker than all at once
                band[gaps] = 0
        elif box.shape == (TILE, TILE):
            self._covered.add(box)
        return tile

    def draw_has_data(self, box: Box, bands: slice) -> np.ndarray:
        if self._mask_sampler is not None:
            return self._mask_sampler.draw(box, bands).astype(bool, copy=False)
        inside = None if box in self._covered else self._positions(box).inside()
        return np.ones(box.shape, bool) if inside is None else inside

    def _draw_in_parts(self, box: Box, bands: slice) -> np.ndarray:
        tile = np.empty(box.shape + band_shape(self.image.shape, bands), self.image.dtype)
        for part in box.tiles(-(-max(box.shape) // 2)):
            tile[part.relative_to(box).slices] = self.draw(part, bands)
        return tile

    def _interpolate(self, source: np.ndarray, positions: np.ndarray, step: float) -> np.ndarray:
        """A value that is not a number stays as large as it was: it goes to the pixels that are nearest to it."""
        if source.dtype.kind != "f" or np.isfinite(source).all():
            return interpolate(source, positions, self.method, step)
        tile = interpolate(fill_gaps(source), positions, self.method, step)
        if self.image.dtype.kind != "f":
            return tile
        nearest = interpolate(source, positions, "nearest", step).reshape(tile.shape)
        return np.where(np.isfinite(nearest), tile, nearest)

    def _mask_with_gaps_in(self, window: Box) -> Pixels | None:
        """The no-data mask of the level that is read, if any of this window of the binned copy has no data."""
        _, own, factor = self._source
        mask = self._mask
        blocks = window.scaled(factor // own).tiles(_LARGEST_WINDOW)
        return None if mask is None or all(load(mask, block).all() for block in blocks) else mask

    def _positions(self, box: Box) -> TilePositions:
        extent = Box.of(self.image.size).corners[[0, 2]] + [[-self.overhang], [self.overhang]]
        return TilePositions(self._sources, box, self._knot_spacing, _LARGEST_BEND * self._step, extent)

    def _sources(self, points: np.ndarray) -> np.ndarray:
        return self.to_source(rescaled(points, self.size, self.full_size))

    @cached_property
    def _probes(self) -> np.ndarray:
        """Points all over this level, those that lie nearest to the source's middle first."""
        points = Box.of(self.size).lattice(max(self.size) / _PROBES_PER_SIDE).reshape(-1, 2)
        return points[np.argsort(np.linalg.norm(self._sources(points) - Box.of(self.image.size).centre, axis=1))]

    @cached_property
    def _knot_spacing(self) -> int:
        """As wide as the map's usual curvature allows. A scanner's wobble could hide between knots that are wider."""
        probes = self._probes[:_CURVATURE_PROBES, None]
        # Jittered, to be out of step with any wobble.
        probes = probes + np.random.default_rng(0).uniform(0, _KNOT_SPACINGS[0], probes.shape)
        steps = _PROBE_SPAN * np.eye(2)
        bends = np.abs(self._sources(probes + steps) + self._sources(probes - steps) - 2 * self._sources(probes))
        curvature = np.percentile(np.nan_to_num(bends.max(axis=(1, 2))), _USUAL_CURVATURE) / _PROBE_SPAN**2
        spacings = _KNOT_SPACINGS if max(self.size) > _LARGEST_SMALL_LEVEL else _KNOT_SPACINGS[1:]
        close_enough = (spacing for spacing in spacings if curvature * spacing**2 <= _LARGEST_BEND * self._step)
        return next(close_enough, spacings[-1])

    @cached_property
    def _step(self) -> float:
        """Source pixels for each pixel of this level, near the source's middle."""
        probes = self._probes[:_STEP_PROBES, None]
        areas = np.abs(np.linalg.det(np.nan_to_num(self._sources(probes + np.eye(2)) - self._sources(probes))))
        return float(np.sqrt(np.median(areas[areas > 0]))) if areas.any() else 1.0

    @cached_property
    def _source(self) -> tuple[Pixels, int, int]:
        """The stored level to read, its factor, and the factor to bin it to."""
        if self.method == "nearest" and self.image.dtype != bool:  # stored levels may hold means
            return self.image.levels[0], 1, 1
        factor = binning_for(self._step)
        margin = STORED_LEVEL_MARGIN if self.size == self.full_size else 1
        pixels, own = stored_level(self.image, factor // margin)
        return pixels, own, own if self.method == "nearest" else factor

    @cached_property
    def _mask(self) -> Pixels | None:
        rows, columns = self._source[0].shape[:2]
        return None if self.image.has_data is None else nearest_levels(self.image.has_data, [(rows, columns)])[0]

    @cached_property
    def _mask_sampler(self) -> _Sampler | None:
        mask = self.image.has_data
        return replace(self, image=mask, method="nearest") if mask else None


def _gaps_as_nan(pixels: Pixels, has_data: Pixels) -> Pixels:
    dtype = np.result_type(pixels.dtype, np.float32)

    def draw(box: Box, bands: slice) -> np.ndarray:
        block = load(pixels, box, bands).astype(dtype)
        block[load(has_data, box) == 0] = np.nan
        return block

    return lazy_pixels(draw, pixels.shape, dtype)


def as_type(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Rounded and saturated, if the type is of whole numbers."""
    if values.dtype.kind == "f" and dtype.kind == "b":
        return values > 0.5
    if values.dtype.kind == "f" and dtype.kind in "iu":
        limits = np.iinfo(dtype)
        values = np.rint(values).clip(limits.min, np.floor(np.nextafter(float(limits.max) + 1, 0)))
    return values.astype(dtype, copy=False)
