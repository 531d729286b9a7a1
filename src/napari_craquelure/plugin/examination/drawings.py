"""The user's own Points, Shapes and Labels layers, which an examination keeps as they are."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from napari.layers import Labels, Layer, Points, Shapes

from napari_craquelure.examination.manifest import Drawing, Form
from napari_craquelure.examination.regions import rings_of, shape_outline, trace_mask
from napari_craquelure.geometry.transform import project
from napari_craquelure.plugin.layers.derived import ROLE
from napari_craquelure.plugin.layers.images import LayerData
from napari_craquelure.plugin.layers.placement import placed_by, to_world

if TYPE_CHECKING:
    from napari_craquelure.examination.examination import Examination

_TYPES = {"points": Points, "shapes": Shapes, "labels": Labels}
_COMMON = "opacity", "visible", "blending"
_STYLES = {
    "points": (*_COMMON, "size", "symbol", "face_color", "border_color", "border_width", "border_width_is_relative"),
    "shapes": (*_COMMON, "shape_type", "edge_width", "edge_color", "face_color", "z_index"),
    "labels": _COMMON,
}


def is_drawing(layer: Layer) -> bool:
    is_editable = isinstance(layer, Points | Shapes) or (
        isinstance(layer, Labels) and isinstance(layer.data, np.ndarray)
    )
    return is_editable and layer.ndim == 2 and ROLE not in layer.metadata


@dataclass(frozen=True, eq=False)
class Snapshot:
    """Of a layer, before its labels have a place in an examination."""

    drawing: Drawing
    labels: np.ndarray | None

    @classmethod
    def of(cls, layer: Layer, world_to_reference: np.ndarray) -> Snapshot:
        kind: Any = next(name for name, own in _TYPES.items() if isinstance(layer, own))
        is_empty = not len(layer.data)
        style = {name: getattr(layer, name) for name in (_COMMON if is_empty else _STYLES[kind])}
        style["features"] = json.loads(layer.features.to_json(orient="split", default_handler=str, double_precision=15))
        place = (world_to_reference @ to_world(layer)).round(9).tolist()
        if kind != "labels":
            style["text"] = layer.text.model_dump()
            vertices: Any = [layer.data] if kind == "points" else layer.data
            return cls(Drawing(type=kind, to_reference=place, vertices=vertices, style=_plain(style)), None)
        rows, columns = (np.flatnonzero(layer.data.any(axis=axis)) for axis in (1, 0))
        corner = (int(rows[0]), int(columns[0])) if len(rows) else (0, 0)
        painted = layer.data[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1] if len(rows) else layer.data[:0, :0]
        drawing = Drawing(type=kind, to_reference=place, corner=corner, size=layer.data.shape, style=_plain(style))
        return cls(drawing, painted.copy())

    def is_like(self, other: Snapshot) -> bool:
        return self.drawing == other.drawing and np.array_equal(np.asarray(self.labels), np.asarray(other.labels))

    def attach_to(self, examination: Examination, name: str) -> Drawing:
        if self.labels is None:
            return self.drawing
        return self.drawing.but(labels=examination.store.attach_labels(name, self.labels))

    def findings(self) -> Iterator[tuple[Form, list[np.ndarray], str]]:
        """Each point, shape or label, in the reference's pixels, with its features as a note."""
        drawing = self.drawing
        to_reference = np.array(drawing.to_reference)
        if self.labels is not None:
            for value in np.unique(self.labels[self.labels != 0]):
                rings = [
                    project(to_reference, ring + drawing.corner) for ring in rings_of(trace_mask(self.labels == value))
                ]
                yield "area", rings, f"label {value}"
            return
        table = _features(drawing)
        notes = [
            "; ".join(str(value) for value in values if pd.notna(value) and value != "") for values in table.to_numpy()
        ]
        is_points = drawing.type == "points"
        items = [[point] for point in drawing.vertices[0]] if is_points else drawing.vertices
        for index, vertices in enumerate(items):
            shape_type = "point" if is_points else _style(drawing)["shape_type"][index]
            forms: dict[str, Form] = {"point": "point", "line": "line", "path": "line"}
            ring = project(to_reference, shape_outline(np.array(vertices), shape_type))
            yield forms.get(shape_type, "outline"), [ring], notes[index] if notes else ""


def drawing_layer(examination: Examination, name: str, to_screen: np.ndarray, units: tuple[str, str]) -> LayerData:
    drawing = examination.manifest.drawings[name]
    settings = _style(drawing) | placed_by(to_screen @ np.array(drawing.to_reference), units, False) | {"name": name}
    if not (features := _features(drawing)).columns.empty:
        settings["features"] = features
    if drawing.labels:
        painted = examination.store.labels[drawing.labels]
        labels = np.zeros(drawing.size, painted.dtype)
        top, left = drawing.corner
        labels[top : top + painted.shape[0], left : left + painted.shape[1]] = painted
        return labels, settings, "labels"
    vertices = [np.array(ring).reshape(-1, 2) for ring in drawing.vertices]
    settings |= {"text": drawing.style.get("text"), "ndim": 2}
    return vertices[0] if drawing.type == "points" else vertices, settings, drawing.type


def _style(drawing: Drawing) -> dict[str, Any]:
    return {name: value for name, value in drawing.style.items() if name in _STYLES[drawing.type]}


def _features(drawing: Drawing) -> pd.DataFrame:
    table: Any = drawing.style.get("features") or {}
    return pd.DataFrame(table.get("data"), columns=table.get("columns"))


def _plain(style: dict[str, Any]) -> Any:
    """With arrays as lists, and napari's enumerations as their words."""
    return json.loads(
        json.dumps(style, default=lambda value: value.tolist() if hasattr(value, "tolist") else str(value))
    )
