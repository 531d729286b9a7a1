"""The panes, side by side or on top of each other, with their cameras, the mouse and the keys."""

from functools import partial
from typing import Any, Literal

import numpy as np
from napari.layers import Layer
from qtpy.QtCore import QEvent, QObject, QPoint, QPointF, QRect, Qt, Signal
from qtpy.QtGui import QKeyEvent, QMouseEvent, QPainter
from qtpy.QtWidgets import QWidget

from napari_craquelure.imaging.image import Shape
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.plugin.compare import marks
from napari_craquelure.plugin.compare.pane import Pane

Reveal = Literal["curtain", "spyglass", "flicker"]
_GAP, _GRIP = 3, 12  # px
_ARROWS = {Qt.Key.Key_Up: (-1, 0), Qt.Key.Key_Down: (1, 0), Qt.Key.Key_Left: (0, -1), Qt.Key.Key_Right: (0, 1)}


class Stage(QWidget):
    """A reveal lays the second pane over the first and crops its window, so moving it resamples nothing."""

    curtain_dragged = Signal(float)
    box_marked = Signal(object)

    def __init__(self, pixel_mm: float | None):
        super().__init__()
        self.panes: list[Pane] = []
        self.connected, self.is_marking, self.flipped = True, False, False
        self.reveal: Reveal | None = None
        self.amount = 0.5  # where the curtain is, or how large the spyglass
        self.pointer: np.ndarray | None = None  # on the grid
        self._pixel_mm, self._pool, self._extent = pixel_mm, list[Pane](), (1, 1)
        self._is_syncing, self._is_fitted, self._holds_curtain = False, True, False
        self._active, self._mouse = 0, QPoint(-1000, -1000)
        self._corner: np.ndarray | None = None  # of the box that is being marked
        self._glass = marks.Glass(self, self._paint)
        self.setMinimumSize(320, 240)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)

    def set_up(self, count: int, extent: Shape, reveal: Reveal | None) -> list[Pane]:
        """The panes for a picture of this size. Call `settle` once they are filled."""
        self._kept = (self.active.centre, self.active.zoom) if self.panes and extent == self._extent else None
        self._is_syncing = True
        for pane in self._pool[count:]:
            pane.display([])
            pane.window.hide()
        self._pool += [self._new_pane() for _ in range(len(self._pool), count)]
        self.panes, self._extent, self.reveal, self._active, self.flipped = self._pool[:count], extent, reveal, 0, False
        self.lay_out()
        return self.panes

    def settle(self) -> None:
        self._is_syncing = False
        if self._kept is None or self._is_fitted:
            self.fit()
        else:
            for pane in self.panes:
                pane.centre, pane.zoom = self._kept

    @property
    def active(self) -> Pane:
        """The pane that the mouse was last over."""
        return self.panes[self._active]

    def fit(self) -> None:
        for pane in self.panes:
            pane.fit(self._extent)
        self._is_fitted = True

    def connect_views(self, connected: bool) -> None:
        self.connected = connected
        self._follow(self.active)

    def flip(self) -> None:
        self.flipped = not self.flipped
        self.lay_out()

    def forget(self, layer: Layer) -> None:
        for pane in self._pool:
            pane.forget(layer)

    def close_panes(self) -> None:
        self._is_syncing = True
        while self._pool:
            self._pool.pop().close()
        self.panes = []

    def lay_out(self) -> None:
        for pane, cell in zip(self.panes, self._cells(), strict=True):
            window = self._revealed() if self.reveal and pane is self.panes[1] else cell
            pane.window.setGeometry(window)
            pane.view.setGeometry(cell.translated(-window.topLeft()))
            pane.window.show()
        self._glass.setGeometry(self.rect())
        self._glass.raise_()
        self._glass.update()

    def resizeEvent(self, event: Any) -> None:
        was_fitted = self._is_fitted
        self.lay_out()
        if was_fitted:
            self.fit()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in _ARROWS:
            self._is_fitted = False
            self.active.centre += np.multiply(_ARROWS[event.key()], self.active.size.min() / 8 / self.active.zoom)
        elif event.key() == Qt.Key.Key_Space and self.reveal == "flicker":
            self.flip()
        elif event.key() == Qt.Key.Key_F:
            self.fit()

    def eventFilter(self, canvas: QObject, event: QEvent) -> bool:
        """Takes from napari's canvases all keys, and the drags that are ours."""
        kind = event.type()
        if kind == QEvent.Type.KeyPress:
            self.keyPressEvent(event)
            return True
        if kind == QEvent.Type.Leave:
            self.pointer = None
            self._glass.update()
        elif kind == QEvent.Type.Wheel:
            self._is_fitted = False
        elif isinstance(event, QMouseEvent) and (
            under := [i for i, pane in enumerate(self.panes) if pane.canvas is canvas]
        ):
            self._active, self._mouse = under[0], canvas.mapTo(self, event.position().toPoint())
            self.pointer = self.active.to_grid(event.position())
            is_ours = self._marking(event) or self._pulling_curtain(event)
            self._is_fitted &= is_ours or not (kind == QEvent.Type.MouseMove and event.buttons())
            self.lay_out()
            return is_ours
        return kind == QEvent.Type.KeyRelease

    def _marking(self, event: QMouseEvent) -> bool:
        if self.is_marking and event.type() == QEvent.Type.MouseButtonPress:
            self._corner = self.pointer
        elif self._corner is not None and event.type() == QEvent.Type.MouseButtonRelease:
            box, self._corner, self.is_marking = Box.around(np.array([self._corner, self.pointer])), None, False
            self.box_marked.emit(box.grown(2 if min(box.shape) < 3 else 0))
            return True
        return self.is_marking

    def _pulling_curtain(self, event: QMouseEvent) -> bool:
        is_near = self.reveal == "curtain" and abs(self._mouse.x() - self.amount * self.width()) < _GRIP
        self.active.canvas.setCursor(Qt.CursorShape.SplitHCursor if is_near else Qt.CursorShape.ArrowCursor)
        held = self._holds_curtain = self._holds_curtain or (is_near and event.type() == QEvent.Type.MouseButtonPress)
        if held:
            self.amount = float(np.clip(self._mouse.x() / self.width(), 0, 1))
            self.curtain_dragged.emit(self.amount)
            self._holds_curtain = event.type() != QEvent.Type.MouseButtonRelease
        return held

    def _new_pane(self) -> Pane:
        pane = Pane(self, self._pixel_mm)
        pane.canvas.installEventFilter(self)
        for emitter in (pane.camera.events.center, pane.camera.events.zoom):
            emitter.connect(partial(self._follow, pane))
        return pane

    def _follow(self, leader: Pane, event: Any = None) -> None:
        if not self._is_syncing and (self.connected or self.reveal) and leader in self.panes:
            self._is_syncing = True
            for pane in self.panes:
                pane.camera.center, pane.camera.zoom = leader.camera.center, leader.camera.zoom
            self._is_syncing = False
        self._glass.update()

    def _cells(self) -> list[QRect]:
        """In as many columns as show the picture largest."""
        count = len(self.panes)
        if self.reveal or count < 2:
            return [self.rect()] * count
        grids = [(-(-count // columns), columns) for columns in range(1, count + 1)]
        rows, columns = max(
            grids,
            key=lambda grid: min(self.height() / grid[0] / self._extent[0], self.width() / grid[1] / self._extent[1]),
        )
        height, width = (self.height() + _GAP) // rows, (self.width() + _GAP) // columns
        return [
            QRect(index % columns * width, index // columns * height, width - _GAP, height - _GAP)
            for index in range(count)
        ]

    def _revealed(self) -> QRect:
        if self.reveal == "curtain":
            return self.rect().adjusted(round(self.amount * self.width()), 0, 0, 0)
        if self.reveal == "spyglass":
            half = round(30 + self.amount * 240)
            centre = self._mouse if self.rect().contains(self._mouse) else self.rect().center()
            return QRect(centre - QPoint(half, half), centre + QPoint(half, half))
        return self.rect() if self.flipped else QRect(0, 0, 1, 1)  # a canvas that is hidden would stop drawing

    def _on_stage(self, pane: Pane, point: np.ndarray) -> QPointF:
        return pane.canvas.mapTo(self, pane.to_canvas(point))

    def _paint(self, painter: QPainter) -> None:
        for pane in self.panes:
            painter.setClipRect(pane.window.geometry())
            if self.pointer is not None and not self.reveal:
                marks.crosshair(painter, self._on_stage(pane, self.pointer))
            if self._corner is not None and self.pointer is not None:
                marks.outline(
                    painter,
                    *(self._on_stage(pane, point) for point in (self._corner, self.pointer)),
                )
            if not (self.flipped and pane is self.panes[0]):
                marks.title(painter, pane.window.geometry() & self.rect(), pane.title)
        painter.setClipping(False)
        if self.reveal == "curtain":
            marks.curtain(painter, self._revealed())
        elif self.reveal == "spyglass":
            marks.outline(painter, QPointF(self._revealed().topLeft()), QPointF(self._revealed().bottomRight()))
