"""An image: its pixels, in memory or lazy, and what its file said about them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike

from napari_craquelure.errors import CraquelureError
from napari_craquelure.imaging.lazy import LazyPixels
from napari_craquelure.imaging.lazy import Pixels as Pixels
from napari_craquelure.imaging.scale import BY_THE_USER, Spacing, spacing_of
from napari_craquelure.imaging.stamp import Stamp

type Shape = tuple[int, int]


@dataclass(frozen=True, eq=False)
class Image:
    """`np.asarray(image)` is (H, W) or (H, W, bands), upright and at full resolution.

    Make one image from another with `derive`, which keeps all of these facts that still hold.

    >>> xray = cq.read_image("xray.tif")
    >>> xray.size, xray.pixel_size_mm
    ((900, 1200), 0.05)
    """

    levels: tuple[Pixels, ...]  # full resolution first, then any smaller copies
    name: str = ""
    rgb: bool = False  # the bands are red, green, blue and perhaps alpha
    pixel_size_mm: float | None = None  # on the object; only ever a size that deserves trust
    icc_profile: bytes | None = None
    band_names: tuple[str, ...] = ()
    labels: bool = False  # the values name regions, and must never be averaged
    has_data: Image | None = None  # of bool, with the same levels; None if every pixel has data
    sources: tuple[Path, ...] = ()  # the files that it was made from, which must never be overwritten
    simulated: bool = False  # its colours were computed, and are no record of the object
    scale_source: str = ""  # where `pixel_size_mm` came from, as a phrase for users
    stated_spacing: Spacing | None = None  # what is no scale by itself: a print resolution, or oblong pixels
    offset: tuple[float, float] = (0.0, 0.0)  # of a detail: its corner's row and column in the whole, in its own pixels
    wavelengths: tuple[float, ...] = ()  # of a cube's bands, in nm
    plane_mm: float | None = None  # how far apart the bands are, if they are the planes of a volume
    processing: tuple[str, ...] = ()  # what was done to its values, such as "weave suppressed"
    stamps: tuple[Stamp, ...] = ()  # of the sources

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

    @property
    def spacing(self) -> Spacing | None:
        """All that is known of a pixel's size, trusted or not."""
        return spacing_of(self)

    @property
    def caption(self) -> str:
        """The name, with whatever a reader must know before taking the picture for a record of the object."""
        marks = (*self.processing, "simulated colours") if self.simulated else self.processing
        unsaid = ", ".join(mark for mark in marks if mark not in self.name)
        return f"{self.name} ({unsaid})".strip() if unsaid else self.name

    def with_scale(self, mm: float | None = None, source: str = BY_THE_USER) -> Self:
        """The same image with pixels of `mm` millimetres. With no number, confirm the resolution that its file states.

        Args:
            mm: The side of a pixel, on the object.
            source: Where that number comes from, as a phrase for users.

        >>> scan = cq.read_image("scan.tif").with_scale()
        >>> photograph = cq.read_image("visible.tif").with_scale(0.05)
        """
        if mm is None:
            if self.spacing is None:
                raise CraquelureError(f"{self.name or 'This image'} states no resolution. Give its pixel size.")
            return self.with_spacing(replace(self.spacing, source="confirmed by the user", physical=True))
        if not 0 < mm < np.inf:
            raise CraquelureError("A pixel size must be a positive number of millimetres.")
        return self.with_spacing(Spacing(float(mm), float(mm), source))

    def with_spacing(self, spacing: Spacing | None) -> Self:
        """It becomes the scale only if it is physical and square."""
        if spacing and spacing.is_scale:
            return replace(self, pixel_size_mm=spacing.mm, scale_source=spacing.source, stated_spacing=None)
        return replace(self, pixel_size_mm=None, scale_source="", stated_spacing=spacing)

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
    shape = arrays[0].shape
    dtype = arrays[0].dtype
    if len(shape) not in (2, 3) or 0 in shape or dtype.kind not in "buif":
        raise CraquelureError(f"{name or 'This array'} is not a flat image: it has shape {shape} and type {dtype}.")
    if bands_first is None:
        bands_first = shape[0] < shape[-1]
    if len(shape) == 3 and bands_first:
        arrays = [array.transpose(1, 2, 0) for array in arrays]
    if rgb is None:
        rgb = arrays[0].shape[2:] in ((3,), (4,))
    return Image(tuple(arrays), name, rgb)


def _as_pixels(array: Any) -> Pixels:
    if isinstance(array, np.ndarray | LazyPixels):
        return array
    if not hasattr(array, "chunks"):
        return np.asarray(array)
    import dask.array as da  # slow to import

    return array if isinstance(array, da.Array) else da.from_array(array, name=False)
