"""A registration, as layers."""

from dataclasses import replace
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
from napari_craquelure.plugin.layers import LayerData, between, display_sizes, image_of, layer_data, placed_like, shown
from napari_craquelure.registration.result import Registration
from napari_craquelure.registration.warping import output_grid, warp
from napari_craquelure.render.overlays import blend, red_cyan

ROLE, MADE_FROM, REGISTRATION = "role", "made_from", "registration"  # keys of a layer's metadata
_MOST_LINES = 100  # more would hide the painting
_UNVERIFIED = Colormap([[1, 0.35, 0, 1], [0, 0, 0, 0]], name="unverified in orange")


def show(
    viewer: ViewerModel,
    reference: Layer,
    moving: Layer,
    result: Registration,
    *,
    resolution: Resolution = "reference",
    show_matches: bool = False,
) -> list[Layer]:
    """Add the registered image, a blend, a red-cyan overlay and the matches, in place of those of an earlier run."""
    return add_result(viewer, moving, result_layers(reference, moving, result, resolution, show_matches))


def result_layers(
    reference: Layer, moving: Layer, result: Registration, resolution: Resolution, show_matches: bool
) -> dict[str, LayerData]:
    """The part of `show` that may read whole files, and can run off the GUI thread."""
    first, second = with_overviews(image_of(reference)), with_overviews(image_of(moving))
    warped = warp(second, result, sizes=display_sizes(reference))
    pair, place = (shown(reference, first), shown(moving, replace(warped, name=moving.name))), placed_like(reference)
    return {
        **registered_layer(reference, moving, result, resolution, second),
        "blend": layer_data(blend(*pair), visible=_hides_reference(result, resolution), **place),
        "red-cyan": layer_data(red_cyan(*pair), visible=False, **place),
        **match_layers(result, between(moving, reference), name=moving.name, visible=show_matches, **place),
    }


def registered_layer(
    reference: Layer, moving: Layer, result: Registration, resolution: Resolution, image: Image | None = None
) -> dict[str, LayerData]:
    """Without the overlays and the matches. `image` is the moving layer's, if its overviews have been made already."""
    sizes = display_sizes(reference) if resolution == "reference" else None
    registered = warp(image or with_overviews(image_of(moving)), result, resolution=resolution, sizes=sizes)
    place = placed_like(reference, output_grid(result, resolution)[1], registered.is_cube)
    look = {"contrast_limits": moving.contrast_limits, "gamma": moving.gamma, "colormap": moving.colormap}
    visible = not _hides_reference(result, resolution)
    return {"registered": layer_data(registered, metadata={REGISTRATION: result}, visible=visible, **look, **place)}


def _hides_reference(result: Registration, resolution: Resolution) -> bool:
    """Outside a detail there is only black. The blend shows the reference there."""
    return resolution == "reference" and result.overlap.area < 0.5 * result.reference.box.area


def match_layers(
    result: Registration, moving_to_screen: np.ndarray, name: str, **settings: Any
) -> dict[str, LayerData]:
    """Blue points joined by yellow lines, in the reference's pixels, among which the moving image lies by a matrix."""
    here, there = result.matches.reference, project(moving_to_screen, result.matches.moving)
    width = max(result.reference.size) / 900
    lines = {"name": f"{name} match lines", "edge_color": "yellow", "edge_width": width, "vector_style": "line"}
    points = {"name": f"{name} matches", "face_color": "dodgerblue", "border_width": 0, "size": 5 * width}
    return {
        "match lines": (
            np.stack([here, there - here], axis=1)[:: len(here) // _MOST_LINES + 1],
            lines | settings,
            "vectors",
        ),
        "matches": (np.vstack([here, there]), points | {"canvas_size_limits": (3, 9)} | settings, "points"),
    }


def show_quality(viewer: ViewerModel, reference: Layer, moving: Layer, result: Registration) -> list[Layer]:
    """Add maps of where there is no evidence, of the remaining error, and of the deformation."""
    maps = cq.quality_maps(result)
    place = placed_like(reference, affine(maps.spacing * np.eye(2), maps.origin)) | {"opacity": 0.6}

    def heat(values: np.ndarray, name: str) -> LayerData:
        limits = 0, max(1, float(np.nan_to_num(values).max()))
        return layer_data(
            Image((values,), f"{moving.name} {name}"),
            colormap="viridis",
            contrast_limits=limits,
            visible=False,
            **place,
        )

    coverage = Image((np.nan_to_num(maps.coverage, nan=1),), f"{moving.name} coverage (orange is unverified)")
    layers = {
        "deformation": heat(maps.deformation, "deformation (px)"),
        "residual": heat(maps.residual, "residual (px)"),
        "coverage": layer_data(coverage, colormap=_UNVERIFIED, contrast_limits=(0, 1), **place),
    }
    added = replace_layers(viewer, moving, layers)
    for layer in added[:2]:
        layer.colorbar.visible = True
    return added


def add_result(viewer: ViewerModel, moving: Layer, layers: dict[str, LayerData]) -> list[Layer]:
    for stale in derived_layers(viewer, moving).values():
        if stale.metadata[ROLE] in (
            "deformation",
            "residual",
            "coverage",
            "blend",
            "red-cyan",
            "matches",
            "match lines",
        ):
            viewer.layers.remove(stale)
    added = replace_layers(viewer, moving, layers)
    moving.visible = False
    viewer.layers.selection.active = added[0]
    return added


def replace_layers(viewer: ViewerModel, source: Layer, layers: dict[str, LayerData]) -> list[Layer]:
    """Add layers, each in the role that is its key, and remove those that had these roles for the same source."""
    earlier, added = derived_layers(viewer, source), []
    for role, (data, settings, kind) in layers.items():
        if role in earlier:
            viewer.layers.remove(earlier[role])
        layer = Layer.create(data, settings, kind)
        # With its own id, so that a copy that the user makes is not taken for ours.
        layer.metadata.update({ROLE: role, MADE_FROM: (source.unique_id, layer.unique_id)})
        added.append(viewer.add_layer(layer))
    return added


def derived_layers(viewer: ViewerModel, source: Layer) -> dict[str, Layer]:
    made = (layer for layer in viewer.layers if layer.metadata.get(MADE_FROM) == (source.unique_id, layer.unique_id))
    return {layer.metadata[ROLE]: layer for layer in made}
