"""Join overlapping images into one, with level exposure and no seams."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations

import cv2
import numpy as np
from scipy import ndimage

from napari_craquelure.imaging.grey import Grey
from napari_craquelure.imaging.image import Image, Shape
from napari_craquelure.imaging.lazy import ALL, lazy_pixels, load
from napari_craquelure.imaging.pyramid import level_sizes
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.render.resample import PointMap, as_type, resample

_WEIGHT_CELLS = 512
_FEWEST_SHARED_PIXELS = 50
_QUANTILES = np.linspace(0.1, 0.9, 9)


@dataclass(frozen=True, eq=False)
class Piece:
    number: int
    image: Image
    to_source: PointMap
    bounds: Box  # holds all of it, on the joined grid


@dataclass(frozen=True, eq=False)
class _Laid:
    piece: Piece
    pixels: Image
    weights: Image
    gain: float = 1
    offset: float = 0


def stitch(pieces: Sequence[Piece], size: Shape) -> tuple[Image, Image]:
    """The lazy joined image, and the number of the piece that has the most say in each pixel."""
    sizes = level_sizes(size)
    laid = _levelled(
        [_Laid(piece, resample(piece.image, piece.to_source, sizes), _weights(piece, sizes)) for piece in pieces]
    )
    first, dtype = pieces[0].image, np.result_type(*(piece.image.dtype for piece in pieces))

    def parts(level: int, box: Box) -> Iterator[tuple[_Laid, np.ndarray]]:
        on_full_grid = box.grown(1).scaled(2**level)
        return (
            (one, load(one.weights.levels[level], box)) for one in laid if one.piece.bounds.within(on_full_grid).area
        )

    def draw(level: int, box: Box, bands: slice) -> np.ndarray:
        depth = tuple(len(range(count)[bands]) for count in first.shape[2:])
        total, weight = (
            np.zeros(box.shape + depth, np.float32),
            np.full(box.shape + (1,) * len(depth), 1e-30, np.float32),
        )
        for one, share in parts(level, box):
            if share.any():
                share = share.clip(0).reshape(weight.shape)
                total += share * (
                    load(one.pixels.levels[level], box, bands) * np.float32(one.gain) + np.float32(one.offset)
                )
                weight += share
        return as_type(total / weight, dtype)

    def draw_numbers(level: int, box: Box, bands: slice) -> np.ndarray:
        numbers, best = np.zeros(box.shape, np.uint16), np.zeros(box.shape, np.float32)
        for one, share in parts(level, box):
            numbers[share > best] = one.piece.number
            best = np.maximum(best, share)
        return numbers

    numbers = tuple(lazy_pixels(partial(draw_numbers, level), shape, np.uint16) for level, shape in enumerate(sizes))
    levels = tuple(
        lazy_pixels(partial(draw, level), shape + first.shape[2:], dtype) for level, shape in enumerate(sizes)
    )
    return replace(first, levels=levels, has_data=Image(tuple(level > 0 for level in numbers))), Image(
        numbers, labels=True
    )


def _weights(piece: Piece, sizes: Sequence[Shape]) -> Image:
    """Rises from nothing at the piece's edge. Blank corners, as a turned scan has, are not part of it."""
    grey = Grey(piece.image)
    cells = np.maximum(np.multiply(piece.image.size, min(1, _WEIGHT_CELLS / max(piece.image.size))).astype(int), 1)
    steps = np.divide(piece.image.size, cells)
    small = np.nan_to_num(grey.sample(grey.box.centre[None], np.diag(steps)[None], tuple(cells))[0])
    black = small == 0
    margin = ndimage.binary_propagation(
        np.pad(np.zeros_like(black), 1, constant_values=True), mask=np.pad(black, 1, constant_values=True)
    )
    distance = cv2.distanceTransform((~margin).astype(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1]
    weights = Image(((np.maximum(distance - 3, 0) ** 2).astype(np.float32),))
    return resample(weights, lambda points: (piece.to_source(points) + 0.5) / steps - 0.5, sizes)


def _levelled(laid: list[_Laid]) -> list[_Laid]:
    """The gains and offsets under which the pieces agree best where they overlap, and change least on the whole."""
    whole = Box.of(laid[0].pixels.levels[-1].shape)
    greys = [np.atleast_3d(load(one.pixels.levels[-1], whole, ALL)).mean(axis=2, dtype=np.float32) for one in laid]
    present = [
        (load(one.weights.levels[-1], whole) > 1) & np.isfinite(grey) for one, grey in zip(laid, greys, strict=True)
    ]
    count, shared = len(laid), []
    for first, second in combinations(range(count), 2):
        if (both := present[first] & present[second]).sum() >= _FEWEST_SHARED_PIXELS:
            sides = np.eye(count)[first] - np.eye(count)[second]
            shared.append(
                (
                    sides,
                    *(np.quantile(greys[index][both], _QUANTILES) for index in (first, second)),
                    np.sqrt(both.sum()),
                )
            )
    shared = [overlap for overlap in shared if np.ptp(overlap[1]) and np.ptp(overlap[2])]
    if not shared:
        return laid
    sides, ones, others, trust = map(np.array, zip(*shared, strict=True))

    def solved(gaps: np.ndarray) -> np.ndarray:
        """Of all equally good answers, least squares gives the smallest."""
        return np.linalg.lstsq(sides * trust[:, None], gaps * trust)[0]

    gains = np.exp(solved(np.log(others.std(axis=1) / ones.std(axis=1))))
    offsets = solved((sides < 0) @ gains * others.mean(axis=1) - (sides > 0) @ gains * ones.mean(axis=1))
    return [replace(one, gain=gain, offset=offset) for one, gain, offset in zip(laid, gains, offsets, strict=True)]
