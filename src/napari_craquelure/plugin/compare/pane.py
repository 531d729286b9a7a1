"""One canvas of the workspace."""

from typing import Any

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

_LINKED = "contrast_limits", "gamma"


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
        self._links: list[list[Layer]] = []
        bar = self.model.canvas.overlays.scale_bar
        bar.visible, bar.box, bar.font_size = bool(pixel_mm), True, 9

    def add(self, data: LayerData, linked_to: Layer | None = None) -> Layer:
        values, settings, kind = data
        place: dict[str, Any] = {"scale": (self.unit, self.unit), "units": self._units}
        if "affine" in settings:
            place["affine"] = (
                np.diag([self.unit, self.unit, 1]) @ settings["affine"] @ np.diag([1 / self.unit, 1 / self.unit, 1])
            )
        layer = Layer.create(values, settings | place, kind)
        if linked_to is not None:
            layer.contrast_limits_range = linked_to.contrast_limits_range
            link_layers([linked_to, layer], _LINKED)
            self._links.append([layer])
        return self.model.add_layer(layer)

    def clear(self) -> None:
        while self._links:
            unlink_layers(self._links.pop())
        self.model.layers.clear()

    def close(self) -> None:
        self.clear()
        self.view.close()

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
