"""What the page's scripts are told. Places are (x, y) in the reference's pixels, from its outer corner."""

from collections.abc import Sequence

import numpy as np

from napari_craquelure.examination.findings import Finding
from napari_craquelure.examination.manifest import Camera, Look, SavedView
from napari_craquelure.export.web.iiif import Json, svg_path
from napari_craquelure.export.web.plates import Plate
from napari_craquelure.export.web.tiles import TileWriter, scale_factors

_MODES = {
    "One image": "one",
    "All images": "all",
    "Curtain": "curtain",
    "Spyglass": "curtain",
    "Blend": "fade",
    "Flicker": "fade",
    "Band overlay": "fade",
}
_PANE_SIDE = 700  # screen pixels. A view keeps its zoom, but not the size of the window that it was seen in.


def describe_plate(plate: Plate, folder: str, tiles: TileWriter) -> Json:
    height, width = plate.shown.image.size
    return {
        "name": plate.name,
        "title": plate.title,
        "folder": folder,
        "width": width,
        "height": height,
        "topFactor": scale_factors((height, width))[-1],
        "place": plate.place,
        "masked": sorted(tiles.masked),
        "empty": sorted(tiles.empty),
        "isDoubted": bool(plate.quality and plate.quality.doubts),
        "alignment": plate.alignment,
    }


def describe_finding(finding: Finding, colours: dict[str, str]) -> Json:
    top, left = finding.points.min(axis=0) + 0.5
    height, width = np.ptp(finding.points, axis=0)
    words = {name: getattr(finding, name) for name in ("number", "form", "category", "note", "image", "size")}
    corner = min(finding.rings[0])
    return words | {
        "colour": colours.get(finding.category, "#ffffff"),
        "path": svg_path(finding),
        "box": [left, top, width, height],
        "anchor": [corner[1] + 0.5, corner[0] + 0.5],
    }


def describe_view(name: str, view: SavedView, plates: Sequence[Plate]) -> Json:
    """A view that the page lacks, such as false colour, shows its two images side by side."""
    seconds = [plate for plate in plates if plate.name == view.second]
    second = next((plate for plate in seconds if plate.shown.band == view.band), (seconds or plates)[0])
    first = next((plate for plate in plates if plate.name == view.first), plates[0])
    return {
        "name": name,
        "state": {
            "mode": _MODES.get(view.view, "pair"),
            "first": first.title,
            "second": second.title,
            "amount": view.amount if view.view in ("Curtain", "Blend", "Band overlay") else 0.5,
            **(_place(view.camera) if view.camera else {}),
        },
        "curves": {plate.name: curve for plate in plates if (curve := _tone_curve(plate, view.looks.get(plate.name)))},
    }


def _place(camera: Camera) -> Json:
    row, column = camera.centre
    return {"x": column + 0.5, "y": row + 0.5, "span": _PANE_SIDE / camera.zoom}


def _tone_curve(plate: Plate, look: Look | None) -> str:
    """From the levels that the tiles have to a view's, as the values of an SVG filter's table. Empty if they agree."""
    shown = plate.shown
    is_adjustable = shown.colours is None and not shown.image.is_cube
    if look is None or not is_adjustable or (look.limits, look.gamma) == (shown.limits, shown.gamma):
        return ""
    values = np.interp(np.linspace(0, 1, 256) ** (1 / shown.gamma), (0, 1), shown.limits)
    return " ".join(f"{tone:.3f}" for tone in np.interp(values, look.limits, (0, 1)) ** look.gamma)
