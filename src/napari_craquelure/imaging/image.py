"""An image: its pixels, in memory or lazy, and what its file said about them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import dask.array as da
import numpy as np
from numpy.typing import DTypeLike

from napari_craquelure.errors import CraquelureError

Pixels: TypeAlias = np.ndarray | da.Array
Shape: TypeAlias = tuple[int, int]


@dataclass(frozen=True, eq=False)
class Image:
    """`np.asarray(image)` is (H, W) or (H, W, bands), upright and at full resolution."""

    levels: tuple[Pixels, ...]  # full resolution first, then any smaller copies
    name: str = ""
    rgb: bool = False  # the bands are red, green, blue and perhaps alpha
    pixel_size_mm: float | None = None
    icc_profile: bytes | None = None
    band_names: tuple[str, ...] = ()
    labels: bool = False  # the values name regions, and must never be averaged
    has_data: "Image | None" = None  # of bool, with the same levels; None if every pixel has data
    sources: tuple[Path, ...] = ()  # the files that it was made from, which must never be overwritten
    simulated: bool = False  # its colours were computed, and are no record of the object

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.levels[0].shape)

    @property
    def size(self) -> Shape:
        """Rows and columns."""
        return self.shape[0], self.shape[1]

    @property
    def is_cube(self) -> bool:
        """Whether it has bands that are not colours."""
        return len(self.shape) == 3 and not self.rgb

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(self.levels[0].dtype)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        return np.array(np.asarray(self.levels[0]), dtype, copy=copy)

    def __repr__(self) -> str:
        return f"<Image {self.name!r} {self.shape} {self.dtype}>"


def from_arrays(
    levels: Sequence[Any], name: str = "", rgb: bool | None = None, bands_first: bool | None = None
) -> Image:
    """Wrap NumPy, dask or zarr arrays, largest first. Unless told, the shorter outer one of three axes is the bands."""
    arrays = [_as_pixels(level) for level in levels]
    while arrays[0].ndim > 2 and 1 in arrays[0].shape:
        axis = arrays[0].shape.index(1)
        arrays = [array.squeeze(axis) for array in arrays]
    shape, dtype = arrays[0].shape, arrays[0].dtype
    if len(shape) not in (2, 3) or 0 in shape or dtype.kind not in "buif":
        raise CraquelureError(f"{name or 'This array'} is not a flat image: it has shape {shape} and type {dtype}.")
    if len(shape) == 3 and (shape[0] < shape[2] if bands_first is None else bands_first):
        arrays = [array.transpose(1, 2, 0) for array in arrays]
    if rgb is None:
        rgb = arrays[0].shape[2:] in ((3,), (4,))
    return Image(tuple(arrays), name, rgb)


def _as_pixels(array: Any) -> Pixels:
    if isinstance(array, np.ndarray | da.Array):
        return array
    return da.from_array(array, name=False) if hasattr(array, "chunks") else np.asarray(array)
