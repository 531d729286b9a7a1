"""A registration, as layers."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Layer
from napari.utils.colormaps import Colormap

import napari_craquelure as cq
from napari_craquelure.geometry.choices import Resolution
from napari_craquelure.geometry.transform import affine, project
from napari_craquelure.imaging.image import Image
from napari_craquelure.imaging.pyramid import with_overviews
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.plugin.layers import (
    LayerData,
    Shared,
    between,
    display_sizes,
    image_of,
    layer_data,
    placed_like,
    shown,
    to_world,
)
from napari_craquelure.registration.quality import TOLERANCE_PX
from napari_craquelure.registration.result import Registration
from napari_craquelure.registration.warping import output_grid, warp
from napari_craquelure.render.choices import Interpolation
from napari_craquelure.render.overlays import blend, red_cyan

# Keys of a layer's metadata.
ROLE = "role"  # of a layer that we made: a new one in the same role, from the same source, replaces it
MADE_FROM = "made_from"
IS_PICTURE = "is_picture"  # it shows the painting, and may be chosen like any image
REGISTRATION = "registration"
WARPED = "warped"
_IS_ABOUT_RESULT = "is_about_result"  # it goes when its source is registered again

ERROR_MAP = "error map"
# Faint where all is well, so that the painting shows, and yellow at the tolerance.
ERROR_COLOURS = Colormap([[0.1, 0.55, 1, 0.3], [1, 0.9, 0.2, 0.6], [0.9, 0.1, 0.1, 0.75]], name="error")
FINER = 1.25  # times as many pixels along a side as the reference: above this, its grid would lose detail
_WORST_SHOWN_PX = (
    2 * TOLERANCE_PX
)  # of the coarser image: one range for all maps, so that their colours can be compared
_MOST_LINES = 100  # more would hide the painting


@dataclass(frozen=True, eq=False)
class Warped(Shared):
    """What a registered layer was drawn from."""

    original: Image
    resolution: Resolution
    interpolation: Interpolation
    reference: object = None  # the id of its layer


def show(
    viewer: ViewerModel,
    reference: Layer,
    moving: Layer,
    result: Registration,
    *,
    resolution: Resolution = "reference",
    interpolation: Interpolation = "cubic",
    show_matches: bool = False,
) -> list[Layer]:
    """Add the registered image, a blend, a red-cyan overlay and the matches, in place of those of an earlier run.

    >>> registered, *others = cq.show(viewer, viewer.layers["visible"], viewer.layers["xray"], result)
    """
    # A script may read the layer's data, so that keeps its type, and is 0 where a detail has none.
    layers = result_layers(reference, moving, result, resolution, interpolation, show_matches, see_through=False)
    return add_result(viewer, moving, layers)


def result_layers(
    reference: Layer,
    moving: Layer,
    result: Registration,
    resolution: Resolution,
    interpolation: Interpolation,
    show_matches: bool,
    see_through: bool = True,
) -> dict[str, LayerData]:
    """The part of `show` that may read whole files, and can run off the GUI thread."""
    image = with_overviews(image_of(moving))
    overlays = overlay_layers(
        reference, moving, warp(image, result, interpolation=interpolation, sizes=display_sizes(reference))
    )
    overlays["blend"][1]["visible"] = _hides_reference(result, resolution)
    place = placed_like(reference)
    matches = match_layers(result, between(moving, reference), name=moving.name, visible=show_matches, **place)
    return (
        registered_layer(reference, moving, result, resolution, interpolation, image, see_through) | overlays | matches
    )


def overlay_layers(reference: Layer, moving: Layer, warped: Image) -> dict[str, LayerData]:
    """Hidden at first. `warped` is the moving layer's image on the reference's grid."""
    pair = shown(reference, with_overviews(image_of(reference))), shown(moving, replace(warped, name=moving.name))
    return {
        role: layer_data(overlay(*pair), visible=False, metadata={_IS_ABOUT_RESULT: True}, **placed_like(reference))
        for role, overlay in (("blend", blend), ("red-cyan", red_cyan))
    }


def registered_layer(
    reference: Layer,
    moving: Layer,
    result: Registration,
    resolution: Resolution,
    interpolation: Interpolation = "cubic",
    image: Image | None = None,
    see_through: bool = True,
) -> dict[str, LayerData]:
    """Without the overlays and the matches. `image` is the moving layer's, if its overviews have been made already."""
    image = image or with_overviews(image_of(moving))
    sizes = display_sizes(reference) if resolution == "reference" else None
    registered = warp(image, result, resolution=resolution, interpolation=interpolation, sizes=sizes)
    place = placed_like(reference, output_grid(result, resolution)[1], registered.is_cube)
    look = {"contrast_limits": moving.contrast_limits, "gamma": moving.gamma, "colormap": moving.colormap}
    metadata = {
        REGISTRATION: result,
        IS_PICTURE: True,
        WARPED: Warped(image, resolution, interpolation, reference.unique_id),
    }
    data = layer_data(
        registered,
        see_through=see_through and resolution == "moving" and is_detail(result),
        metadata=metadata,
        visible=not _hides_reference(result, resolution),
        **look,
        **place,
    )
    return {"registered": data}


def own_resolution(result: Registration | None) -> Resolution:
    """The grid that loses none of an image's detail."""
    return "moving" if result and result.scale > FINER else "reference"


def is_detail(result: Registration) -> bool:
    return result.overlap.area < 0.5 * result.reference.box.area


def _hides_reference(result: Registration, resolution: Resolution) -> bool:
    """Outside a detail there is only black. The blend shows the reference there."""
    return resolution == "reference" and is_detail(result)


def match_layers(
    result: Registration, moving_to_screen: np.ndarray | None, name: str, **settings: Any
) -> dict[str, LayerData]:
    """Blue points joined by yellow lines, in the reference's pixels.

    The moving image lies among those by a matrix, or else where it is registered.
    """
    here = result.matches.reference
    moving = result.matches.moving
    there = result.moving_to_reference(moving) if moving_to_screen is None else project(moving_to_screen, moving)
    width = max(result.reference.size) / 900
    lines = {"name": f"{name} match lines", "edge_color": "yellow", "edge_width": width, "vector_style": "line"}
    points = {"name": f"{name} matches", "face_color": "dodgerblue", "border_width": 0, "size": 5 * width}
    settings["metadata"] = {_IS_ABOUT_RESULT: True}
    vectors = np.stack([here, there - here], axis=1)[:: len(here) // _MOST_LINES + 1]
    return {
        "match lines": (vectors, lines | settings, "vectors"),
        "matches": (np.vstack([here, there]), points | {"canvas_size_limits": (3, 9)} | settings, "points"),
    }


@dataclass(frozen=True, eq=False)
class QualityMap:
    """A small picture of lengths, which is shown in mm if there is a scale."""

    pixels: np.ndarray  # of the reference
    most_px: float  # that the colours tell apart
    to_reference: np.ndarray
    pixel_size_mm: float | None

    @classmethod
    def of(cls, result: Registration, pixel_size_mm: float | None, deformation: bool = False) -> "QualityMap":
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

    def pixels_at(self, point: np.ndarray) -> float:
        """NaN off the map."""
        cell = project(np.linalg.inv(self.to_reference), point)
        return (
            float(self.pixels[*np.floor(cell + 0.5).astype(int)])
            if Box.of(self.pixels.shape).contains(cell)
            else np.nan
        )

    def layer_data(self, name: str, **settings: Any) -> LayerData:
        look = {"colormap": ERROR_COLOURS, "contrast_limits": self.limits}
        values = (self.pixels * (self.pixel_size_mm or 1)).astype(np.float32)
        return layer_data(
            Image((values,), f"{name} ({self.unit})"), metadata={_IS_ABOUT_RESULT: True}, **look, **settings
        )


def show_quality(
    viewer: ViewerModel, reference: Layer, moving: Layer, result: Registration, *, deformation: bool = False
) -> list[Layer]:
    """Add the map of the error bound, or with `deformation` that of how far the image was bent.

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


def add_result(viewer: ViewerModel, moving: Layer, layers: dict[str, LayerData]) -> list[Layer]:
    remove_overlays(viewer, moving)
    added = replace_layers(viewer, moving, layers)
    moving.visible = False
    viewer.layers.selection.active = added[0]
    return added


def remove_overlays(viewer: ViewerModel, source: Layer) -> None:
    for layer in derived_layers(viewer, source).values():
        if layer.metadata.get(_IS_ABOUT_RESULT):
            viewer.layers.remove(layer)


def replace_layers(viewer: ViewerModel, source: Layer, layers: dict[str, LayerData]) -> list[Layer]:
    """Add layers, each in the role that is its key, and remove those that had these roles for the same source."""
    earlier = derived_layers(viewer, source)
    added = []
    for role, (data, settings, kind) in layers.items():
        if role in earlier:
            viewer.layers.remove(earlier[role])
        layer = Layer.create(data, settings, kind)
        # With its own id, so that a copy that the user makes is not taken for ours.
        layer.metadata = layer.metadata | {ROLE: role, MADE_FROM: (source.unique_id, layer.unique_id)}
        added.append(viewer.add_layer(layer))
    return added


def derived_layers(viewer: ViewerModel, source: Layer) -> dict[str, Layer]:
    made = (layer for layer in viewer.layers if layer.metadata.get(MADE_FROM) == (source.unique_id, layer.unique_id))
    return {layer.metadata[ROLE]: layer for layer in made}


def centre_on(viewer: ViewerModel, reference: Layer, place: Box) -> None:
    """Fill most of the canvas with a box of the reference."""
    corners = project(to_world(reference), place.corners)
    viewer.scene.camera.center = (0, *corners.mean(axis=0).tolist())
    viewer.scene.camera.zoom = 0.85 * float(np.min(np.divide(viewer.canvas.size, np.ptp(corners, axis=0))))
