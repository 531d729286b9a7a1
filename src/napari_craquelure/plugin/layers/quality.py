"""Maps of a registration's error bound and of its deformation, as layers."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Layer
from napari.utils.colormaps import Colormap

import napari_craquelure as cq
from napari_craquelure.geometry.transform import affine, project
from napari_craquelure.imaging.image import Image
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.plugin.layers.derived import (
    IS_ABOUT_RESULT,
    ROLE,
    replace_layers,
)
from napari_craquelure.plugin.layers.images import LayerData, colour_table, image_of, layer_data
from napari_craquelure.plugin.layers.placement import placed_like
from napari_craquelure.registration.quality import TOLERANCE_PX
from napari_craquelure.registration.result import Registration
from napari_craquelure.render.legend import Key

ERROR_MAP = "error map"
# Faint where all is well, so that the painting shows, and yellow at the tolerance.
ERROR_COLOURS = Colormap([[0.1, 0.55, 1, 0.3], [1, 0.9, 0.2, 0.6], [0.9, 0.1, 0.1, 0.75]], name="error")
# Of the coarser image. All maps have one range, so that their colours can be compared.
_WORST_SHOWN_PX = 2 * TOLERANCE_PX


@dataclass(frozen=True, eq=False)
class QualityMap:
    """A small picture of lengths, which is shown in mm if there is a scale."""

    pixels: np.ndarray  # of the reference
    most_px: float  # that the colours tell apart
    to_reference: np.ndarray
    pixel_size_mm: float | None

    @classmethod
    def of(cls, result: Registration, pixel_size_mm: float | None, deformation: bool = False) -> QualityMap:
        maps = cq.quality_maps(result)
        pixels = maps.deformation if deformation else maps.bound
        most = max(1, np.nan_to_num(pixels).max()) if deformation else _WORST_SHOWN_PX * result.coarser_pixel
        return cls(pixels, float(most), affine(maps.spacing * np.eye(2), maps.origin), pixel_size_mm)

    @property
    def unit(self) -> str:
        return "mm" if self.pixel_size_mm else "px"

    @property
    def limits(self) -> tuple[float, float]:
        return 0, self.most_px * (self.pixel_size_mm or 1)

    @property
    def key(self) -> Key:
        """For a legend."""
        return Key(f"Error bound ({self.unit})", colour_table(ERROR_COLOURS), self.limits)

    def pixels_at(self, point: np.ndarray) -> float:
        """NaN off the map."""
        cell = project(np.linalg.inv(self.to_reference), point)
        if not Box.of(self.pixels.shape).contains(cell):
            return np.nan
        return float(self.pixels[*np.floor(cell + 0.5).astype(int)])

    def layer_data(self, name: str, **settings: Any) -> LayerData:
        look = {"colormap": ERROR_COLOURS, "contrast_limits": self.limits}
        values = (self.pixels * (self.pixel_size_mm or 1)).astype(np.float32)
        return layer_data(
            Image((values,), f"{name} ({self.unit})"), metadata={IS_ABOUT_RESULT: True}, **look, **settings
        )


def show_quality(
    viewer: ViewerModel, reference: Layer, moving: Layer, result: Registration, *, deformation: bool = False
) -> list[Layer]:
    """Add the map of a registration's error bound, in place of any other map.

    Args:
        viewer: A napari viewer.
        reference: The layer that the map is laid on.
        moving: The layer that was registered, after which the map is named.
        result: Their registration.
        deformation: Map how far the image was bent instead.

    >>> cq.show_quality(viewer, viewer.layers["visible"], viewer.layers["xray"], result)
    """
    return add_map(viewer, moving, quality_layer(reference, moving.name, result, deformation))


def quality_layer(reference: Layer, name: str, result: Registration, deformation: bool) -> dict[str, LayerData]:
    role = "deformation" if deformation else ERROR_MAP
    chart = QualityMap.of(result, image_of(reference).pixel_size_mm or result.reference.pixel_size_mm, deformation)
    return {role: chart.layer_data(f"{name} {role}", **placed_like(reference, chart.to_reference))}


def add_map(viewer: ViewerModel, source: Layer, layers: dict[str, LayerData]) -> list[Layer]:
    """In place of any other, since two maps on top of each other can't be read."""
    remove_maps(viewer)
    added = replace_layers(viewer, source, layers)
    added[0].colorbar.visible = True
    return added


def remove_maps(viewer: ViewerModel) -> None:
    for layer in [layer for layer in viewer.layers if layer.metadata.get(ROLE) in (ERROR_MAP, "deformation")]:
        viewer.layers.remove(layer)
