"""Findings as a CSV table and as GeoJSON."""

import json
from collections.abc import Sequence
from pathlib import Path

import shapely

from napari_craquelure.examination.findings import Finding
from napari_craquelure.io.files import writing
from napari_craquelure.io.tables import write_rows

_COLUMNS = "number", "category", "note", "image", "end_image", "form", "x", "y"
_SIZES = "length_mm", "area_mm2", "bound_mm", "length_px", "area_px", "bound_px"


def write_csv(path: Path, findings: Sequence[Finding]) -> None:
    rows = (list(_properties(finding).values()) for finding in findings)
    write_rows(path, [_COLUMNS + _SIZES, *rows])


def write_geojson(path: Path, findings: Sequence[Finding], colours: dict[str, str]) -> None:
    """As (x, y) in the reference's pixels from its outer corner, which is how QuPath and IIIF count."""
    features = [
        {
            "type": "Feature",
            "geometry": shapely.orient_polygons(
                shapely.transform(finding.geometry, lambda points: points[:, ::-1] + 0.5)
            ).__geo_interface__,
            "properties": _properties(finding) | {"colour": colours.get(finding.category)},
        }
        for finding in findings
    ]
    with writing(path) as draft:
        draft.write_text(json.dumps({"type": "FeatureCollection", "features": features}, ensure_ascii=False), "utf-8")


def _properties(finding: Finding) -> dict[str, object]:
    middle = finding.points[:1] if finding.geometry.is_empty else shapely.get_coordinates(finding.geometry.centroid)
    place = dict(zip("yx", middle[0].round(2).tolist(), strict=True))
    sizes = {name: getattr(finding, name) for name in _SIZES}
    words = {name: place[name] if name in place else getattr(finding, name) for name in _COLUMNS}
    return words | {name: size and float(f"{size:.6g}") for name, size in sizes.items()}
