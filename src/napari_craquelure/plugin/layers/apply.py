"""Apply a registration to any kind of layer."""

from dataclasses import replace

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image, Labels, Layer, Points, Shapes

from napari_craquelure.errors import CraquelureError
from napari_craquelure.examination.regions import shape_outline
from napari_craquelure.geometry.choices import Resolution
from napari_craquelure.geometry.transform import project
from napari_craquelure.imaging.pyramid import with_overviews
from napari_craquelure.plugin.layers.derived import IS_PICTURE, REGISTRATION, replace_layers
from napari_craquelure.plugin.layers.images import LayerData, image_of, layer_data
from napari_craquelure.plugin.layers.placement import between, placed_like
from napari_craquelure.registration.result import Registration
from napari_craquelure.registration.warping import output_grid, warp
from napari_craquelure.render.choices import Interpolation

_POINT_STYLES = "features", "face_color", "border_color", "symbol"
_SHAPE_STYLES = "features", "face_color", "edge_color", "opacity"


def apply(
    viewer: ViewerModel,
    layer: Layer,
    result: Registration,
    *,
    onto: Layer | None = None,
    drawn_on: Layer | None = None,
    inverse: bool = False,
    resolution: Resolution = "reference",
    interpolation: Interpolation = "cubic",
) -> Layer:
    """Add a copy of an Image, Labels, Points or Shapes layer, moved from the moving image to the reference.

    Args:
        viewer: A napari viewer.
        layer: What to move.
        result: The registration.
        onto: The layer that the copy is placed like.
        drawn_on: The layer that points or shapes lie on. Without it, they are taken to be in their image's pixels.
        inverse: Go from the reference to the moving image.
        resolution: Whose pixel size a moved image has.
        interpolation: As in `warp`.

    >>> cq.apply(viewer, viewer.layers["Points"], result, drawn_on=xray, onto=visible)
    """
    moved = moved_layer_data(layer, result, onto, drawn_on, inverse, resolution, interpolation)
    return replace_layers(viewer, layer, moved)[0]


def moved_layer_data(
    layer: Layer,
    result: Registration,
    onto: Layer | None,
    drawn_on: Layer | None,
    inverse: bool,
    resolution: Resolution,
    interpolation: Interpolation,
) -> dict[str, LayerData]:
    """The part of `apply` that may read a whole file, and can run off the GUI thread."""
    role = "moved back" if inverse else "registered"
    name = f"{layer.name} {role}"
    if isinstance(layer, Image | Labels):
        source = with_overviews(image_of(layer))
        image = replace(
            warp(source, result, inverse=inverse, resolution=resolution, interpolation=interpolation), name=name
        )
        grid = np.eye(3) if inverse else output_grid(result, resolution)[1]
        place = placed_like(onto, grid, image.is_cube) if onto else {"affine": grid}
        look = {} if image.labels else {"contrast_limits": layer.contrast_limits, "colormap": layer.colormap}
        metadata = {IS_PICTURE: True} | ({} if inverse else {REGISTRATION: result})
        return {role: layer_data(image, metadata=metadata, **look, **place)}
    if not isinstance(layer, Points | Shapes) or layer.ndim != 2 or not len(layer.data):
        raise CraquelureError(f"{layer.name} must be an image, labels, or flat points or shapes, and not empty.")

    to_pixels = between(layer, drawn_on) if drawn_on else np.eye(3)
    move = result.reference_to_moving if inverse else result.moving_to_reference
    zoom = np.sqrt(abs(np.linalg.det(to_pixels))) * result.scale ** (1 if inverse else -1)
    settings = {"name": name} | (placed_like(onto) if onto else {})
    if isinstance(layer, Points):
        settings |= {style: getattr(layer, style) for style in _POINT_STYLES} | {"size": layer.size * zoom}
        return {role: (move(project(to_pixels, layer.data)), settings, "points")}
    kinds = ["path" if kind in ("line", "path") else "polygon" for kind in layer.shape_type]
    settings |= {style: getattr(layer, style) for style in _SHAPE_STYLES}
    settings |= {"shape_type": kinds, "edge_width": [width * zoom for width in layer.edge_width]}
    outlines = [
        move(project(to_pixels, shape_outline(*shape))) for shape in zip(layer.data, layer.shape_type, strict=True)
    ]
    return {role: (outlines, settings, "shapes")}
