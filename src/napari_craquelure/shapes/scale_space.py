"""A Gaussian scale space of the part of a raster, which is an image or a volume, around a shape."""

from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np
from scipy import fft, ndimage

from napari_craquelure.errors import CraquelureError
from napari_craquelure.imaging.derive import cropped
from napari_craquelure.imaging.image import Image
from napari_craquelure.imaging.preview import read_resized
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.imaging.volume import Volume
from napari_craquelure.shapes.distribution import radius

STEPS = 1 / 9, 1 / 18, 1 / 36, 1 / 72  # between the samples of a profile, in radii of the shape, coarse to fine
_MARGIN = 1.2  # radii
_MOST_VOXELS = 160  # along a side
_OPPONENTS = np.array([[0.3, 0.59, 0.11], [1, -1, 0], [0.5, 0.5, -1]], np.float32)  # lightness, and two hues


@dataclass(frozen=True, eq=False)
class ScaleSpace:
    """Points are in a frame in which all axes have one unit: pixels times `spacing`."""

    levels: list[np.ndarray]  # for each step, (channels, ...)
    origin: np.ndarray  # of the first pixel's centre
    pixel: np.ndarray  # its size

    @classmethod
    def around(cls, raster: Image | Volume, shape: np.ndarray, steps: tuple[float, ...] = STEPS) -> ScaleSpace:
        size = float(radius(shape))
        spacing = spacing_of(raster)
        first = np.floor((shape.min(axis=0) - _MARGIN * size) / spacing).clip(0).astype(int)
        last = np.minimum(np.ceil((shape.max(axis=0) + _MARGIN * size) / spacing), raster.size).astype(int)
        if (last - first < 4).any():
            raise CraquelureError(f"The landmarks lie outside {raster.name or 'the image'}.")
        if isinstance(raster, Volume):
            strides = (last - first) // _MOST_VOXELS + 1
            channels = np.asarray(raster.voxels[tuple(map(slice, first, last, strides, strict=True))], np.float32)[None]
            origin = first * spacing
            pixel = strides * spacing
        else:
            box = Box(*first.tolist(), *last.tolist())
            rows, columns = np.ceil(np.divide(box.shape, max(1, size * steps[-1]))).astype(int).tolist()
            channels = _channels(read_resized(cropped(raster, box), (rows, columns)), raster.rgb)
            pixel = np.divide(box.shape, (rows, columns))
            origin = first + (pixel - 1) / 2
        channels = np.nan_to_num(channels, posinf=0, neginf=0)
        darkest, median, lightest = np.percentile(channels[0], [1, 50, 99])
        channels[0] -= median
        channels /= lightest - darkest or np.ptp(channels[0]) or 1
        return cls(
            [ndimage.gaussian_filter(channels, (0, *0.45 * size * step / pixel)) for step in steps], origin, pixel
        )

    @property
    def in_colour(self) -> bool:
        return len(self.levels[0]) > 1

    def sample(self, level: int, points: np.ndarray) -> np.ndarray:
        """(..., channels) at points (..., D)."""
        where = np.moveaxis((points - self.origin) / self.pixel, -1, 0)
        return np.stack(
            [ndimage.map_coordinates(one, where, order=1, mode="nearest") for one in self.levels[level]], axis=-1
        )

    def patches(self, level: int, points: np.ndarray, steps: np.ndarray, side: int) -> np.ndarray:
        """The lightness (..., side, side) around points (..., 2) of a flat image, in the steps' `frames`."""
        grid = np.indices((side, side)).reshape(2, -1).T - (side - 1) / 2
        places = points[..., None, :] + grid @ frames(steps)
        where = ((places - self.origin) / self.pixel).astype(np.float32).reshape(-1, side * side, 2)
        values = cv2.remap(
            self.levels[level][0], where[..., 1], where[..., 0], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
        )
        return values.reshape(*places.shape[:-2], side, side)

    def surrogate(self, rng: np.random.Generator) -> ScaleSpace:
        """A surrogate with the same spectrum (Theiler et al., 1992): the texture alone.

        The signs of its cosine transform are drawn at random. Fourier phases would turn the borders into ripples.
        """
        size = self.levels[0].shape[1:]
        axes = tuple(range(1, len(size) + 1))
        signs = rng.choice(np.array([-1, 1], np.float32), size)
        signs.flat[0] = 1  # the mean stays
        return replace(self, levels=[fft.idctn(fft.dctn(one, axes=axes) * signs, axes=axes) for one in self.levels])


def frames(steps: np.ndarray) -> np.ndarray:
    """(..., 2, 2): each step, and the one at right angles to it."""
    return np.stack([steps, steps[..., ::-1] * [-1, 1]], axis=-2)


def spacing_of(raster: Image | Volume) -> np.ndarray:
    """In units of the finest axis: the slices of a scan are often thicker than its pixels are wide."""
    return np.divide(raster.spacing, min(raster.spacing)) if isinstance(raster, Volume) else np.ones(2)


def _channels(pixels: Any, rgb: bool) -> np.ndarray:
    pixels = np.atleast_3d(pixels).astype(np.float32)
    if rgb and np.ptp(pixels[..., :3], axis=2).mean() > 0.01 * np.ptp(pixels[..., :3]):
        return np.einsum("cb,hwb->chw", _OPPONENTS, pixels[..., :3])
    return np.asarray(pixels[..., : 3 if rgb else None].mean(axis=2)[None])
