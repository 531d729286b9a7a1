"""One canvas. It only shows: the mouse and the keys go to the stage behind it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from napari.components import ViewerModel
from napari.experimental import link_layers, unlink_layers
from napari.layers import Layer
from napari.qt import QtViewer
from qtpy.QtCore import QPointF, QRect, Qt
from qtpy.QtGui import QImage, QTransform
from qtpy.QtWidgets import QWidget

from napari_craquelure.imaging.image import Shape
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.plugin.layers.images import LayerData

Stack = list[tuple[LayerData, Layer | None]]
"""Layers from the bottom up, each with the user's layer whose contrast it shares."""

_LINKED = "contrast_limits", "gamma"
_CHANGEABLE = {"scale": (1, 1), "affine": None, "opacity": 1.0, "colormap": "gray"}


class _Kind(NamedTuple):
    """A layer can take new data if all this stays the same."""

    depth: int
    linked_to: Layer | None
    type_name: str
    levels: tuple[object, ...]


class Pane:
    """Positions are in pixels of the frame."""

    def __init__(self, parent: QWidget, on_move: Callable[[Pane], None]):
        self.model = ViewerModel()
        self.title = ""
        self.remark = ""  # under the title
        self.tone = "plain"
        self.legend: QImage | None = None
        self.extent: Shape = (1, 1)
        self.cell = QRect(0, 0, 1, 1)  # of the stage, which the canvas fills
        self.window = QWidget(parent)  # shows all of the canvas, or the part behind a curtain or in a spyglass
        self.window.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.view = QtViewer(self.model)
        self.view.setParent(self.window)
        self.view.setAcceptDrops(False)
        self.view.setStyleSheet("padding: 0; margin: 0; border: none")
        self.view.canvas.native.setMinimumSize(1, 1)
        self.view.canvas.native.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.layers: list[Layer] = []
        self._pool: dict[_Kind, Layer] = {}
        self._on_move = on_move
        self._centre = np.zeros(2)
        self._zoom = 1.0

    def display(self, stack: Stack) -> None:
        """Show these layers and hide all others. Layers are used again, because napari is slow to remove them."""
        self.layers = [self._layer(depth, *entry) for depth, entry in enumerate(stack)]
        self.look_at(self._centre, self._zoom)  # napari moves the camera for a first layer
        for layer in self.model.layers:
            if layer.visible != (layer in self.layers):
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

    def place(self, cell: QRect, window: QRect) -> None:
        self.cell = cell
        self.window.setGeometry(window)
        self.view.setGeometry(cell.translated(-window.topLeft()))
        if self.window.isHidden():
            self.window.show()
            # vispy drops all updates while one that it asked for, when it was hidden, has not been painted.
            self.view.canvas.native.update()

    def look_at(self, centre: np.ndarray, zoom: float) -> None:
        """Unlike setting `centre` or `zoom`, this moves no other pane."""
        self._centre = np.asarray(centre, float)
        self._zoom = float(zoom)
        self.model.scene.camera.center = (0, *self._centre.tolist())
        self.model.scene.camera.zoom = self._zoom

    @property
    def centre(self) -> np.ndarray:
        return self._centre.copy()

    @centre.setter
    def centre(self, point: np.ndarray) -> None:
        self.look_at(point, self._zoom)
        self._on_move(self)

    @property
    def zoom(self) -> float:
        """Screen pixels for each pixel of the frame."""
        return self._zoom

    @zoom.setter
    def zoom(self, zoom: float) -> None:
        self.look_at(self._centre, zoom)
        self._on_move(self)

    @property
    def size(self) -> np.ndarray:
        return np.array([self.cell.height(), self.cell.width()])

    @property
    def region(self) -> Box:
        return Box.around(self._centre + np.outer([-0.5, 0.5], self.size / self._zoom))

    def zoom_that_fits(self, shape: Shape | np.ndarray) -> float:
        return 0.98 * float(np.min(self.size / shape))

    @property
    def to_stage(self) -> QTransform:
        """From (x, y) in the frame."""
        middle = QPointF(self.cell.left() + self.cell.width() / 2, self.cell.top() + self.cell.height() / 2)
        row, column = self._centre * self._zoom
        return QTransform(self._zoom, 0, 0, self._zoom, middle.x() - column, middle.y() - row)

    def point_at(self, position: QPointF) -> np.ndarray:
        point = self.to_stage.inverted()[0].map(position)
        return np.array([point.y(), point.x()])

    def position_of(self, point: np.ndarray) -> QPointF:
        return self.to_stage.map(QPointF(point[1], point[0]))

    def _layer(self, depth: int, data: LayerData, linked_to: Layer | None) -> Layer:
        values, settings, type_name = data
        levels = values if isinstance(values, list) else [values]
        kind = _Kind(depth, linked_to, type_name, tuple((level.shape, level.dtype) for level in levels))
        if kind not in self._pool:
            layer = Layer.create(values, settings | {"visible": False, "cache": False}, type_name)
            if linked_to is not None:
                layer.contrast_limits_range = linked_to.contrast_limits_range
                link_layers([linked_to, layer], _LINKED)
            self.model.layers.insert(sum(other.depth <= depth for other in self._pool), layer)
            self._pool[kind] = layer
        else:
            layer = self._pool[kind]
            layer.visible = False
            if layer.metadata["pixels"] is not levels[0]:
                layer.data = values
            unlinked = {} if linked_to is not None else {"contrast_limits": settings.get("contrast_limits"), "gamma": 1}
            for name, default in (_CHANGEABLE | unlinked).items():
                if hasattr(layer, name):
                    setattr(layer, name, settings.get(name, default))
        layer.metadata["pixels"] = levels[0]
        return layer
