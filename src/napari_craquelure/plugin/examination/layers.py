"""An examination's images, findings and drawings, as what napari needs to show them."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from napari.utils.colormaps import AVAILABLE_COLORMAPS

from napari_craquelure.examination.findings import Finding
from napari_craquelure.examination.regions import rings_of, stroke
from napari_craquelure.imaging.display import default_limits
from napari_craquelure.imaging.pyramid import binned_size, level_sizes
from napari_craquelure.plugin.examination.drawings import drawing_layer
from napari_craquelure.plugin.layers.derived import IS_PICTURE, REGISTRATION, ROLE, WARPED
from napari_craquelure.plugin.layers.images import LayerData, layer_data
from napari_craquelure.plugin.layers.membership import MEMBERSHIP, Membership, Part
from napari_craquelure.plugin.layers.placement import placed_by
from napari_craquelure.plugin.layers.results import Warped, is_detail, own_resolution
from napari_craquelure.registration.warping import output_grid
from napari_craquelure.render.resample import with_levels

if TYPE_CHECKING:
    from napari_craquelure.examination.examination import Examination

LayerKey = tuple[Part, str]
FINDINGS: LayerKey = "findings", "findings"
_LINES_ACROSS = 700  # a finding's line is this much narrower than the painting


def wanted_layers(examination: Examination) -> dict[LayerKey, object]:
    """What should have a layer, from the bottom up, with what that is made from."""
    manifest = examination.manifest
    order = [manifest.reference, *manifest.display.looks, *manifest.images]
    wanted: dict[LayerKey, object] = {
        ("image", name): (entry.original.checksum, entry.registration, entry.interpolation)
        for name in order
        if (entry := manifest.images.get(name)) and (entry.registration or name == manifest.reference)
    }
    wanted |= {("drawing", name): drawing for name, drawing in manifest.drawings.items()}
    return wanted | ({FINDINGS: (manifest.findings, manifest.categories)} if manifest.findings else {})


def make_layer(examination: Examination, key: LayerKey, content: object, pixel_size_mm: float | None) -> LayerData:
    """In a world that counts in mm, if there is a scale. This may read a whole file."""
    part, name = key
    to_screen = np.diag([pixel_size_mm or 1, pixel_size_mm or 1, 1])
    units = ("mm", "mm") if pixel_size_mm else ("pixel", "pixel")
    make = {"image": _image_layer, "drawing": drawing_layer, "findings": _findings_layer}[part]
    data, settings, kind = make(examination, name, to_screen, units)
    metadata = settings.get("metadata", {}) | {MEMBERSHIP: Membership(examination, part, name, content, pixel_size_mm)}
    return data, settings | {"metadata": metadata}, kind


def _image_layer(examination: Examination, name: str, to_screen: np.ndarray, units: tuple[str, str]) -> LayerData:
    look = examination.manifest.display.looks.get(name)
    settings: dict[str, Any] = {"name": name, "visible": name == examination.reference_name}
    if look:
        settings |= {"gamma": look.gamma, "opacity": look.opacity, "blending": look.blending, "visible": look.visible}
        settings |= {"colormap": look.colormap} if look.colormap in AVAILABLE_COLORMAPS else {}
    if name == examination.reference_name:
        image = replace(examination.reference, labels=False)
        return layer_data(image, **settings, **placed_by(to_screen, units, image.is_cube))
    result = examination.registration(name)
    resolution = own_resolution(result)
    image = replace(examination.registered(name, resolution), labels=False)  # so that it has levels
    if is_detail(result):
        # With the whole painting in view it is tiny, and its usual smallest level would turn to speckle.
        sizes = level_sizes(image.size)
        image = with_levels(image, sizes + [binned_size(sizes[-1], factor) for factor in (2, 4, 8, 16)])
    metadata = {ROLE: "registered", IS_PICTURE: True, REGISTRATION: result}
    if not examination.entry(name).is_warped:
        metadata[WARPED] = Warped(examination.original(name), resolution, examination.entry(name).interpolation)
    return layer_data(
        image,
        see_through=is_detail(result),
        metadata=metadata,
        contrast_limits=default_limits(examination.original(name)),
        **settings,
        **placed_by(to_screen @ output_grid(result, resolution)[1], units, image.is_cube),
    )


def _findings_layer(examination: Examination, name: str, to_screen: np.ndarray, units: tuple[str, str]) -> LayerData:
    """To look at. They are drawn and changed in Compare."""
    width = max(examination.entry(examination.reference_name).size) / _LINES_ACROSS
    colours = examination.categories
    paths = [(finding, path) for finding in examination.findings for path in _paths(finding, width)]
    columns = "number", "category", "note"
    settings = {
        "name": name,
        "shape_type": "path",
        "edge_width": width,
        "edge_color": [colours.get(finding.category, "white") for finding, _ in paths],
        "features": {column: [getattr(finding, column) for finding, _ in paths] for column in columns},
        "metadata": {ROLE: "findings"},
        "opacity": 1,
    }
    return [path for _, path in paths], settings | placed_by(to_screen, units, False), "shapes"


def _paths(finding: Finding, width: float) -> Iterator[np.ndarray]:
    rings = rings_of(stroke(finding.points, 4 * width)) if finding.form == "point" else map(np.array, finding.rings)
    for ring in rings:
        yield ring if finding.form == "line" else np.vstack([ring, ring[:1]])
