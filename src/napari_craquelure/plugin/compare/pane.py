"""One canvas of the workspace."""

from typing import NamedTuple

import numpy as np
from napari.components import ViewerModel
from napari.experimental import link_layers, unlink_layers
from napari.layers import Layer
from napari.qt import QtViewer
from qtpy.QtCore import QPointF
from qtpy.QtWidgets import QWidget

from napari_craquelure.imaging.image import Shape
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.plugin.layers import LayerData

Stack = list[tuple[LayerData, Layer | None]]
"""Layers from the bottom up, each with the user's layer whose contrast it shares."""

_LINKED = "contrast_limits", "gamma"
_CHANGEABLE = {"affine": None, "opacity": 1.0, "colormap": "gray"}


class _Kind(NamedTuple):
    """A layer can take new data if all this stays the same."""

    depth: int
    linked_to: Layer | None
    type_name: str
    levels: tuple[object, ...]


class Pane:
    """Positions are in pixels of the grid. The camera counts in `unit` of them, so that the scale bar reads in mm."""

    def __init__(self, parent: QWidget, pixel_mm: float | None):
        self.model = ViewerModel()
        self.camera, self.unit, self.title = self.model.scene.camera, pixel_mm or 1.0, ""
        self.window = QWidget(parent)  # shows all of the canvas, or the part behind a curtain or in a spyglass
        self.view = QtViewer(self.model)
        self.view.setParent(self.window)
        self.view.setAcceptDrops(False)
        self.view.setStyleSheet("padding: 0; margin: 0; border: none")
        self.canvas: QWidget = self.view.canvas.native
        self.canvas.setMinimumSize(1, 1)
        self._units = ("mm", "mm") if pixel_mm else None
        self.layers: list[Layer] = []
        self._pool: dict[_Kind, Layer] = {}
        bar = self.model.canvas.overlays.scale_bar
        bar.visible, bar.box, bar.font_size = bool(pixel_mm), True, 9

    def display(self, stack: Stack) -> None:
        """Show these layers and hide all others. Layers are used again, because napari is slow to remove them."""
        self.layers = [self._layer(depth, *entry) for depth, entry in enumerate(stack)]
        for layer in self.model.layers:
            layer.visible = layer in self.layers

    def forget(self, original: Layer) -> None:
        """Let go of the copies of a user's layer."""
        for kind in [kind for kind in self._pool if kind.linked_to is original]:
            unlink_layers([self._pool[kind]])
            self.model.layers.remove(self._pool.pop(kind))

    def close(self) -> None:
        if linked := [layer for kind, layer in self._pool.items() if kind.linked_to is not None]:
            unlink_layers(linked)
        self.view.close()

    def _layer(self, depth: int, data: LayerData, linked_to: Layer | None) -> Layer:
        values, settings, type_name = data
        to_mm = np.diag([self.unit, self.unit, 1])
        settings = settings | {"affine": to_mm @ settings.get("affine", np.eye(3)) @ np.linalg.inv(to_mm)}
        levels = values if isinstance(values, list) else [values]
        kind = _Kind(depth, linked_to, type_name, tuple((level.shape, level.dtype) for level in levels))
        if (layer := self._pool.get(kind)) is not None:
            layer.visible = False
            if layer.metadata.get("pixels") is not levels[0]:
                layer.data = values
            for name, default in _CHANGEABLE.items():
                if hasattr(layer, name):
                    setattr(layer, name, settings.get(name, default))
        else:
            layer = Layer.create(
                values, settings | {"scale": (self.unit,) * 2, "units": self._units, "visible": False}, type_name
            )
            if linked_to is not None:
                layer.contrast_limits_range = linked_to.contrast_limits_range
                link_layers([linked_to, layer], _LINKED)
            self.model.layers.insert(sum(other.depth <= depth for other in self._pool), layer)
            self._pool[kind] = layer
        layer.metadata["pixels"] = levels[0]
        return layer

    @property
    def centre(self) -> np.ndarray:
        return np.array(self.camera.center[-2:]) / self.unit

    @centre.setter
    def centre(self, point: np.ndarray) -> None:
        self.camera.center = (0, *(np.asarray(point) * self.unit).tolist())

    @property
    def zoom(self) -> float:
        """Screen pixels for each pixel of the grid."""
        return float(self.camera.zoom * self.unit)

    @zoom.setter
    def zoom(self, zoom: float) -> None:
        self.camera.zoom = zoom / self.unit

    @property
    def size(self) -> np.ndarray:
        return np.array([self.canvas.height(), self.canvas.width()])

    @property
    def region(self) -> Box:
        return Box.around(self.centre + np.outer([-0.5, 0.5], self.size / self.zoom))

    def fit(self, size: Shape) -> None:
        self.centre, self.zoom = Box.of(size).centre, 0.98 * float(np.min(self.size / size))

    def to_grid(self, position: QPointF) -> np.ndarray:
        return np.asarray(self.centre + (np.array([position.y(), position.x()]) - self.size / 2) / self.zoom)

    def to_canvas(self, point: np.ndarray) -> QPointF:
        row, column = (point - self.centre) * self.zoom + self.size / 2
        return QPointF(column, row)
