"""A registration, as layers."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Layer

from napari_craquelure.geometry.choices import Resolution
from napari_craquelure.geometry.transform import project
from napari_craquelure.imaging.image import Image
from napari_craquelure.imaging.pyramid import with_overviews
from napari_craquelure.plugin.layers.derived import (
    IS_ABOUT_RESULT,
    IS_PICTURE,
    REGISTRATION,
    WARPED,
    remove_overlays,
    replace_layers,
)
from napari_craquelure.plugin.layers.images import (
    LayerData,
    Shared,
    display_sizes,
    image_of,
    layer_data,
    with_contrast_of,
)
from napari_craquelure.plugin.layers.placement import between, placed_like
from napari_craquelure.registration.result import Registration
from napari_craquelure.registration.warping import output_grid, warp
from napari_craquelure.render.choices import Interpolation
from napari_craquelure.render.overlays import blend, red_cyan

FINER = 1.25  # times as many pixels along a side as the reference: above this, its grid would lose detail
DETAIL_SHARE = 0.5  # of the reference's area: an image that covers less is a detail
_LINES_ACROSS = 900  # a match's line is this much narrower than the painting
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

    Args:
        viewer: A napari viewer, or a bare `ViewerModel`.
        reference: The layer that the new ones are laid on.
        moving: The layer that was registered. It is hidden.
        result: Their registration.
        resolution: Whose pixel size the registered layer has.
        interpolation: As in `warp`.
        show_matches: Make the matches visible at once.

    Returns:
        The new layers, the registered image first.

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
    pair = (
        with_contrast_of(reference, with_overviews(image_of(reference))),
        with_contrast_of(moving, replace(warped, name=moving.name)),
    )
    return {
        role: layer_data(overlay(*pair), visible=False, metadata={IS_ABOUT_RESULT: True}, **placed_like(reference))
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
    return result.overlap.area < DETAIL_SHARE * result.reference.box.area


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
    width = max(result.reference.size) / _LINES_ACROSS
    lines = {"name": f"{name} match lines", "edge_color": "yellow", "edge_width": width, "vector_style": "line"}
    points = {"name": f"{name} matches", "face_color": "dodgerblue", "border_width": 0, "size": 5 * width}
    settings["metadata"] = {IS_ABOUT_RESULT: True}
    vectors = np.stack([here, there - here], axis=1)[:: len(here) // _MOST_LINES + 1]
    return {
        "match lines": (vectors, lines | settings, "vectors"),
        "matches": (np.vstack([here, there]), points | {"canvas_size_limits": (3, 9)} | settings, "points"),
    }


def add_result(viewer: ViewerModel, moving: Layer, layers: dict[str, LayerData]) -> list[Layer]:
    remove_overlays(viewer, moving)
    added = replace_layers(viewer, moving, layers)
    moving.visible = False
    viewer.layers.selection.active = added[0]
    return added
