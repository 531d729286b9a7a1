"""What a registration gives: a transform, its evidence and its quality. It holds no pixels."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from napari_craquelure.geometry.matches import Matches, as_points
from napari_craquelure.geometry.partition import segment
from napari_craquelure.geometry.transform import Transform
from napari_craquelure.imaging.image import Image, Shape
from napari_craquelure.imaging.scale import Spacing, agreed_scale
from napari_craquelure.imaging.stamp import Stamp
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.registration.bound import BoundMap
from napari_craquelure.registration.options import Options
from napari_craquelure.registration.quality import Quality


@dataclass(frozen=True)
class Input:
    """What is remembered of an image."""

    name: str
    size: Shape
    pixel_size_mm: float | None
    files: tuple[Path, ...]
    checksum: str | None = None  # the SHA-256 of the files, taken when the registration is first saved
    scale_source: str = ""
    stated_spacing: Spacing | None = None
    stamps: tuple[Stamp, ...] = field(default=(), compare=False)  # of the files as they were read; not saved

    @classmethod
    def of(cls, image: Image) -> Input:
        return cls(
            image.name,
            image.size,
            image.pixel_size_mm,
            image.sources,
            None,
            image.scale_source,
            image.stated_spacing,
            image.stamps,
        )

    @property
    def box(self) -> Box:
        return Box.of(self.size)


@dataclass(frozen=True, eq=False, repr=False)
class Registration:
    """Where each point of the moving image lies in the reference, and how sure that is. Points are (row, column).

    >>> result = register("visible.tif", "xray.tif")
    >>> place = result.moving_to_reference([[450, 600]])
    >>> result.error_bound(place)
    """

    reference: Input
    moving: Input
    transform: Transform
    bound: BoundMap
    matches: Matches
    residuals: np.ndarray  # (N,) in pixels of the coarser image: what each match missed by while it was left out
    quality: Quality
    options: Options
    software: str  # the version that made it
    weights: str | None  # the SHA-256 of the weights file; None if the network was not used
    pins: Matches = field(default_factory=Matches.none)

    def moving_to_reference(self, points: ArrayLike) -> np.ndarray:
        """Map (N, 2) points, given as (row, column)."""
        return self.transform.moving_to_reference(points)

    def reference_to_moving(self, points: ArrayLike) -> np.ndarray:
        """Map (N, 2) points, given as (row, column)."""
        return self.transform.reference_to_moving(points)

    def error_bound(self, points: ArrayLike) -> np.ndarray:
        """How far off (N, 2) reference points may be: (N,) radii in reference pixels, which hold 95 % of the time.

        >>> result.error_bound([[450, 600]])
        array([0.38])
        """
        points = as_points(points)
        radii = self.bound(points)
        return np.maximum(radii, self.transform.jump_near(points) / self.scale) if self.transform.joins else radii

    @property
    def joins(self) -> np.ndarray:
        """(N, 2, 2) the ends, in the reference, of the lines along which the moving image was cut into pieces."""
        joins = self.transform.joins
        pieces = self.transform.pieces
        ends = [segment(joins, index, self.moving.box) for index in range(len(joins))]
        placed = [pieces[join.piece].backward(two) for join, two in zip(joins, ends, strict=True) if two is not None]
        return np.reshape(placed, (-1, 2, 2))

    @property
    def pixel_size(self) -> Spacing | None:
        """A reference pixel's `.mm` and their `.source`, if one image has a scale and the other agrees or has none."""
        return agreed_scale(self.reference, self.moving, self.scale)

    @property
    def coarser_pixel(self) -> float:
        """A pixel of the coarser image, in reference pixels."""
        return max(1.0, 1 / self.scale)

    @property
    def overlap(self) -> Box:
        """The box of the reference that holds all that both images show."""
        return self.transform.overlap(self.reference.box, self.moving.box)

    @property
    def scale(self) -> float:
        """Moving pixels for each reference pixel, in the middle of the overlap."""
        return self.transform.scale(self.overlap)

    @property
    def sources(self) -> tuple[Path, ...]:
        return self.reference.files + self.moving.files

    def __repr__(self) -> str:
        return (
            f"<Registration of {self.moving.name or 'moving'} to {self.reference.name or 'reference'}: {self.quality}>"
        )
