"""A CT scan, or any other grid of voxels."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from napari_craquelure.imaging.image import Pixels


@dataclass(frozen=True, eq=False)
class Volume:
    """Voxels, with their size and their place in the scanner.

    >>> volume = cq.Volume(voxels, spacing=(2.0, 0.5, 0.5))
    """

    voxels: Pixels  # (planes, rows, columns)
    spacing: tuple[float, ...] = (1.0, 1.0, 1.0)  # along those axes
    name: str = ""
    to_scanner: np.ndarray = field(default_factory=lambda: np.eye(4)[[2, 1, 0, 3]])  # to the (x, y, z) of mesh files
    sources: tuple[Path, ...] = ()

    @property
    def size(self) -> tuple[int, ...]:
        return tuple(self.voxels.shape)
