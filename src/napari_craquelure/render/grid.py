"""Grids of pixels over a frame, and images drawn on them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from napari_craquelure.geometry.transform import affine, project
from napari_craquelure.imaging.derive import derive, sizes_of
from napari_craquelure.imaging.image import Image, Shape
from napari_craquelure.imaging.lazy import lazy_pixels, load
from napari_craquelure.imaging.pyramid import level_sizes
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.render.overlays import Shown, blend, plain
from napari_craquelure.render.resample import resample


@dataclass(frozen=True)
class Grid:
    """Upright square pixels over all or part of the frame, which is the first image."""

    size: Shape
    step: float = 1.0  # the side of a pixel, in the frame's
    corner: tuple[float, float] = (-0.5, -0.5)  # the outer one at the top left

    @classmethod
    def around(cls, points: np.ndarray, step: float) -> Grid:
        rows, columns = np.maximum(np.rint(np.ptp(points, axis=0) / step), 1).astype(int).tolist()
        top, left = points.min(axis=0).tolist()
        return cls((rows, columns), step, (top, left))

    @classmethod
    def fitting(cls, box: Box, longest: int) -> Grid:
        """Over a box of the frame, with so many pixels along its longer side."""
        return cls.around(box.corners, max(box.shape) / longest)

    @property
    def to_frame(self) -> np.ndarray:
        return affine(self.step * np.eye(2), np.add(self.corner, self.step / 2))

    @property
    def box(self) -> Box:
        """What it covers of the frame."""
        return Box.around(project(self.to_frame, Box.of(self.size).corners.clip(0, np.subtract(self.size, 1))))


def regrid(image: Image, to_frame: np.ndarray, grid: Grid) -> Image:
    """An image that lies on the frame by a matrix, drawn on a grid."""
    to_image = np.linalg.inv(to_frame) @ grid.to_frame
    if image.size == grid.size and np.allclose(to_image, np.eye(3), atol=1e-6):
        return image
    return resample(image, partial(project, to_image), level_sizes(grid.size))


def as_exported(shown: Shown) -> Image:
    """In 8 bits as it is shown, and still with its no-data mask."""
    picture = plain(shown)
    return derive(picture, picture.levels, has_data=shown.image.has_data)


def stacked(pictures: Sequence[tuple[Image, Grid]], grid: Grid) -> Image:
    """8-bit pictures, each with its own grid, as one. Each covers those before it where it has data."""
    flat, *above = (regrid(image, own.to_frame, grid) for image, own in pictures)
    for image in above:
        flat = derive(flat, blend(flat, image, 1).levels, also=[image], rgb=True, has_data=None)
    return flat


def curtain_corners(column: float) -> np.ndarray:
    """Of all that lies to the right of a column."""
    return np.array([[-np.inf, column], [np.inf, np.inf]])


def only_within(image: Image, grid: Grid, corners: np.ndarray) -> Image:
    """With no data outside a rectangle of the frame."""
    start, end = (corners - grid.corner) / grid.step / grid.size  # as shares of the image

    def draw(index: int, size: Shape, box: Box, bands: slice) -> np.ndarray:
        rows, columns = (
            (np.arange(span.start, span.stop) + 0.5) / side for span, side in zip(box.slices, size, strict=True)
        )
        inside = np.outer((rows >= start[0]) & (rows < end[0]), (columns >= start[1]) & (columns < end[1]))
        return inside & load(image.has_data.levels[index], box) if image.has_data else inside

    sizes = sizes_of(image.levels)
    masks = tuple(lazy_pixels(partial(draw, index, size), size, bool) for index, size in enumerate(sizes))
    return derive(image, image.levels, has_data=Image(masks))
