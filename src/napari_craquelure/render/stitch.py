"""Join overlapping images into one, with level exposure and no seams, and lose no pixel of any.

Exposure is levelled by gain compensation, and the pieces are blended by feathering with a distance transform.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations

import cv2
import numpy as np
from numpy.typing import DTypeLike
from scipy import ndimage

from napari_craquelure.imaging.derive import derive
from napari_craquelure.imaging.image import Image, Pixels, Shape
from napari_craquelure.imaging.lazy import band_shape, lazy_pixels, load
from napari_craquelure.imaging.preview import fitted, mask_at, mean_of_bands, read_resized, rescaled
from napari_craquelure.imaging.pyramid import level_sizes
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.render.resample import PointMap, as_type, resample

_FEATHER_CELLS = 512  # along a piece's longer side
_RIM_CELLS = 3  # at a piece's edge, which may be mixed with what lies outside it
_NARROWEST_BLANK_CELLS = 15  # black that is narrower belongs to the picture, as between the counts of a sparse map
_OVERHANG = 1.0  # px: closes the hairline between pieces that abut, when each is placed a fraction of a pixel off
# Each of these has a say only where nothing before it does.
_RIM_WEIGHT = 1e-4
_BLANK_WEIGHT = 1e-10
_OVERHANG_WEIGHT = 1e-20
_FEWEST_SHARED_PIXELS = 50
_QUANTILES = np.linspace(0.1, 0.9, 9)


@dataclass(frozen=True, eq=False)
class Piece:
    number: int
    image: Image
    to_source: PointMap
    bounds: Box  # holds all of it, on the joined grid


@dataclass(frozen=True, eq=False)
class _Warped:
    """A piece on the joined grid."""

    piece: Piece
    pixels: Image  # with the overhang
    covered: Image  # without it
    feather: Image
    gain: float = 1
    offset: float = 0

    def reached(self, level: int, box: Box) -> np.ndarray:
        return load(_mask_of(self.pixels)[level], box)

    def weight(self, level: int, box: Box) -> np.ndarray:
        own = load(self.feather.levels[level], box) + np.float32(_RIM_WEIGHT)
        covered = load(_mask_of(self.covered)[level], box)
        if covered.all():
            return own
        return np.where(covered, own, self.reached(level, box) * np.float32(_OVERHANG_WEIGHT))


def stitch(pieces: Sequence[Piece], size: Shape) -> tuple[Image, Image]:
    """The lazy joined image, and the number of the piece that has the most say in each pixel. Neither has a scale."""
    sizes = level_sizes(size)
    warped = _compensate_exposure([_warp(piece, sizes) for piece in pieces])
    first, *others = (one.pixels for one in warped)
    dtype = np.result_type(*(piece.image.dtype for piece in pieces))

    def pyramid(draw: Callable[..., np.ndarray], depth: tuple[int, ...], dtype: DTypeLike) -> tuple[Pixels, ...]:
        return tuple(
            lazy_pixels(partial(draw, warped, level), shape + depth, dtype) for level, shape in enumerate(sizes)
        )

    levels = pyramid(partial(_draw_values, dtype=dtype), first.shape[2:], dtype)
    joined = derive(first, levels, also=others, has_data=Image(pyramid(_draw_has_data, (), bool)))
    return joined, Image(pyramid(_draw_numbers, (), np.uint16), labels=True, sources=joined.sources)


def _draw_values(warped: list[_Warped], level: int, box: Box, bands: slice, dtype: np.dtype) -> np.ndarray:
    shape = box.shape + band_shape(warped[0].pixels.shape, bands)
    total = np.atleast_3d(np.zeros(shape, np.result_type(dtype, np.float32)))
    weights = np.zeros_like(total)
    for one in _near(warped, level, box):
        weight = one.weight(level, box)[..., None]
        if not weight.any():
            continue
        stored = np.atleast_3d(load(one.pixels.levels[level], box, bands))
        values = stored.astype(total.dtype) * float(one.gain) + float(one.offset)
        if weight.min() <= _RIM_WEIGHT:  # black out here may be the blank corner of a turned scan, or be real
            blank = (weight <= _RIM_WEIGHT) & ~stored.any(axis=2, keepdims=True)
            weight = np.where(blank, np.minimum(weight, _BLANK_WEIGHT), weight)
            values *= ~blank
        if stored.dtype.kind == "f" and not (finite := np.isfinite(values)).all():
            weight = weight * finite
            values[~finite] = 0
        total += weight * values
        weights += weight
    means = np.divide(total, weights, out=np.full_like(total, np.nan if dtype.kind == "f" else 0), where=weights > 0)
    means[~_draw_has_data(warped, level, box, bands)] = 0
    return as_type(means, dtype).reshape(shape)


def _draw_has_data(warped: list[_Warped], level: int, box: Box, bands: slice) -> np.ndarray:
    """Where a piece lies, or two overhang."""
    covered = np.zeros(box.shape, bool)
    for one in _near(warped, level, box):
        covered |= load(_mask_of(one.covered)[level], box)
    if covered.all():
        return covered
    overhanging = sum(one.reached(level, box) for one in _near(warped, level, box))
    return covered | (overhanging > 1)


def _draw_numbers(warped: list[_Warped], level: int, box: Box, bands: slice) -> np.ndarray:
    numbers = np.zeros(box.shape, np.uint16)
    best = np.zeros(box.shape, np.float32)
    for one in _near(warped, level, box):
        weight = one.weight(level, box)
        numbers[weight > best] = one.piece.number
        best = np.maximum(best, weight)
    return numbers * _draw_has_data(warped, level, box, bands)


def _near(warped: list[_Warped], level: int, box: Box) -> Iterator[_Warped]:
    on_full_grid = box.grown(1).scaled(2**level)
    return (one for one in warped if one.piece.bounds.within(on_full_grid).area)


def _mask_of(resampled: Image) -> tuple[Pixels, ...]:
    assert resampled.has_data is not None
    return resampled.has_data.levels


def _warp(piece: Piece, sizes: Sequence[Shape]) -> _Warped:
    image = piece.image
    to_source = piece.to_source
    feather = _feather(image)
    return _Warped(
        piece,
        pixels=resample(image, to_source, sizes, overhang=_OVERHANG),
        covered=resample(image, to_source, sizes),
        feather=resample(
            feather, lambda points: rescaled(to_source(points), image.size, feather.size), sizes, "linear"
        ),
    )


def _feather(image: Image) -> Image:
    """A small map that rises from nothing at the picture's edge. Blank corners, as a turned scan has, lie outside."""

    def has_content(block: np.ndarray) -> np.ndarray:
        bands = np.atleast_3d(block)[..., 3:] if image.rgb and block.shape[2] == 4 else np.atleast_3d(block)
        return ((bands != 0) & np.isfinite(bands)).any(axis=2).astype(np.float32)

    cells = fitted(image.size, min(_FEATHER_CELLS, max(image.size)))
    border = _NARROWEST_BLANK_CELLS
    content = np.pad(read_resized(image, cells, has_content) > 0, border).astype(np.uint8)
    closed = cv2.morphologyEx(content, cv2.MORPH_CLOSE, np.ones((border, border), np.uint8))
    picture = ndimage.binary_fill_holes(closed)
    if image.has_data is not None:
        picture &= np.pad(mask_at(image.has_data, cells) > 0.5, border)
    distance = cv2.distanceTransform(picture.astype(np.uint8), cv2.DIST_L2, 3)[border:-border, border:-border]
    return Image((np.maximum(distance - _RIM_CELLS, 0) ** 2,))


def _compensate_exposure(warped: list[_Warped]) -> list[_Warped]:
    """The gains and offsets under which the pieces agree best where they overlap, and change least on the whole."""
    whole = Box.of(warped[0].pixels.levels[-1].shape)
    greys = [mean_of_bands(np.atleast_3d(load(one.pixels.levels[-1], whole))) for one in warped]
    present = [
        (load(one.feather.levels[-1], whole) > 1) & np.isfinite(grey) for one, grey in zip(warped, greys, strict=True)
    ]
    count = len(warped)
    overlaps = []
    for first, second in combinations(range(count), 2):
        both = present[first] & present[second]
        if both.sum() < _FEWEST_SHARED_PIXELS:
            continue
        tones = [np.quantile(greys[index][both], _QUANTILES) for index in (first, second)]
        if all(map(np.ptp, tones)):
            incidence = np.eye(count)[first] - np.eye(count)[second]
            overlaps.append((incidence, *tones, np.sqrt(both.sum())))
    if not overlaps:
        return warped
    sides, ones, others, weights = map(np.array, zip(*overlaps, strict=True))

    def solve(gaps: np.ndarray) -> np.ndarray:
        """Of all equally good answers, least squares gives the smallest."""
        return np.linalg.lstsq(sides * weights[:, None], gaps * weights)[0]

    gains = np.exp(solve(np.log(others.std(axis=1) / ones.std(axis=1))))
    offsets = solve((sides < 0) @ gains * others.mean(axis=1) - (sides > 0) @ gains * ones.mean(axis=1))
    return [replace(one, gain=gain, offset=offset) for one, gain, offset in zip(warped, gains, offsets, strict=True)]
