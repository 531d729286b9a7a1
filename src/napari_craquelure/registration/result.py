"""What a registration gives: a transform, its evidence and its quality. It holds no pixels."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from napari_craquelure.geometry.matches import Matches
from napari_craquelure.geometry.transform import Transform
from napari_craquelure.imaging.image import Image, Shape
from napari_craquelure.imaging.tiles import Box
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

    @classmethod
    def of(cls, image: Image) -> "Input":
        return cls(image.name, image.size, image.pixel_size_mm, image.sources)

    @property
    def box(self) -> Box:
        return Box.of(self.size)


@dataclass(frozen=True, eq=False, repr=False)
class Registration:
    reference: Input
    moving: Input
    transform: Transform
    matches: Matches
    residuals: np.ndarray  # (N,) in pixels of the coarser image: what each match missed by while it was left out
    quality: Quality
    options: Options
    software: str  # the version that made it
    weights: str | None  # the SHA-256 of the weights file; None if the network was not used

    def moving_to_reference(self, points: ArrayLike) -> np.ndarray:
        """Map (N, 2) points, given as (row, column)."""
        return self.transform.moving_to_reference(points)

    def reference_to_moving(self, points: ArrayLike) -> np.ndarray:
        """Map (N, 2) points, given as (row, column)."""
        return self.transform.reference_to_moving(points)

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
