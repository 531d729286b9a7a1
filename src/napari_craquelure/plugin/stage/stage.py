"""The panes, side by side or on top of each other, with their cameras and the marks over them."""

import math
from collections.abc import Callable
from typing import Any, Literal

import numpy as np
from napari.layers import Layer
from qtpy.QtCore import QPoint, QPointF, QRect, Qt, Signal
from qtpy.QtGui import QPainter
from qtpy.QtWidgets import QWidget

from napari_craquelure.imaging.image import Shape
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.plugin.stage import marks
from napari_craquelure.plugin.stage.marks import Mark
from napari_craquelure.plugin.stage.pane import Pane
from napari_craquelure.plugin.stage.steering import Steering
from napari_craquelure.plugin.stage.tools import Spot

Reveal = Literal["curtain", "spyglass", "flicker"]
_GAP = 3  # px
_CLOSEST_LOOK = 192  # px of the finest image across a pane, when going to a spot
_SURROUND = 1.8  # the side of the view, as a multiple of the box that is gone to
_SPYGLASS_HALF_SIDES = 30, 270  # px, at the two ends of the slider


class Stage(QWidget):
    """A reveal lays the second pane over the first and crops its window, so moving it resamples nothing."""

    moved = Signal()

    def __init__(self) -> None:
        super().__init__(mouseTracking=True, focusPolicy=Qt.FocusPolicy.StrongFocus)
        self.panes: list[Pane] = []
        self.connected = True
        self.flipped = False
        self.reveal: Reveal | None = None
        self.amount = 0.5  # where the curtain is, or how large the spyglass
        self.pixel_size_mm: float | None = None
        self.marks: dict[str, list[Mark]] = {}  # by who put them there
        self.carry: Callable[[np.ndarray], np.ndarray] | None = None
        """For two panes with different frames: where points of the first lie in the second."""
        self.is_fitted = True
        self.steering = Steering(self)
        self._pool: list[Pane] = []
        self._mark_cache = marks.MarkCache()
        self._glass = marks.Glass(self, self._paint)
        self.setMinimumSize(320, 240)

    def set_up(self, extents: list[Shape], reveal: Reveal | None = None) -> list[Pane]:
        """Panes for pictures of these sizes, which look where the last ones did."""
        kept = (self.active.centre, self.active.zoom) if self.panes and self.active.extent == extents[0] else None
        for pane in self._pool[len(extents) :]:
            pane.display([])
            pane.window.hide()
        self._pool += [Pane(self, self.follow) for _ in range(len(self._pool), len(extents))]
        self.panes = self._pool[: len(extents)]
        for pane, extent in zip(self.panes, extents, strict=True):
            pane.extent = extent
        self.reveal = reveal
        self.flipped = False
        self.steering.pointer = None
        self.lay_out()
        if kept is None or self.is_fitted:
            self.fit()
        else:
            for pane in self.panes:
                pane.look_at(*kept)
        return self.panes

    @property
    def active(self) -> Pane:
        """The pane that the mouse was last over."""
        return self.panes[min(self.steering.last_pane, len(self.panes) - 1)]

    def fit(self) -> None:
        for pane in self.panes:
            pane.look_at(Box.of(pane.extent).centre, pane.zoom_that_fits(pane.extent))
        self.is_fitted = True
        self._on_move()

    def look_at(self, centre: np.ndarray, zoom: float) -> None:
        """In every pane. The centre is in the first one's frame."""
        for pane in self.panes:
            pane.look_at(centre, zoom)
        self.follow(self.panes[0])

    def go_to(self, box: Box, finest_step: float = 1) -> None:
        pane = self.panes[0]
        room = np.maximum(np.multiply(box.shape, _SURROUND), _CLOSEST_LOOK * finest_step)
        self.look_at(box.centre, pane.zoom_that_fits(room))

    def follow(self, leader: Pane) -> None:
        self.is_fitted = False
        if self.carry is None and (self.connected or self.reveal):
            for pane in self.panes:
                pane.look_at(leader.centre, leader.zoom)
        elif self.carry and self.connected and leader is self.panes[0]:
            centre, *steps = self.carry(leader.centre + np.array([[0, 0], [1, 0], [0, 1]]))
            stretch = np.sqrt(abs(np.linalg.det(np.array(steps) - centre)))
            self.panes[1].look_at(np.clip(centre, 0, self.panes[1].extent), leader.zoom / stretch)
        self._on_move()

    def connect_views(self, connected: bool) -> None:
        self.connected = connected
        self.follow(self.panes[0] if self.carry else self.active)

    def flip(self) -> None:
        self.flipped = not self.flipped
        self.lay_out()

    def show_marks(self, owner: str, shown: list[Mark]) -> None:
        self.marks[owner] = shown
        self.repaint_marks()

    def marks_in(self, pane: int) -> list[Mark]:
        return [mark for group in self.marks.values() for mark in group if mark.pane in (None, pane)]

    def repaint_marks(self) -> None:
        self._glass.update()

    def forget(self, layer: Layer) -> None:
        for pane in self._pool:
            pane.forget(layer)

    def close_panes(self) -> None:
        self.panes = []
        while self._pool:
            self._pool.pop().close()

    def spot_at(self, position: QPointF) -> Spot | None:
        """In the pane that is seen there."""
        for index, pane in reversed(list(enumerate(self.panes))):
            if pane.window.geometry().contains(position.toPoint()):
                return Spot(pane.point_at(position), index, pane.zoom)
        return None

    def lay_out(self) -> None:
        for pane, cell in zip(self.panes, self._cells(), strict=True):
            pane.place(cell, self._revealed() if self.reveal and pane is self.panes[1] else cell)
        self._glass.setGeometry(self.rect())
        self._glass.raise_()
        self.repaint_marks()

    def resizeEvent(self, event: Any) -> None:
        self.lay_out()
        if self.is_fitted:
            self.fit()

    def _on_move(self) -> None:
        self.repaint_marks()
        self.moved.emit()

    def _cells(self) -> list[QRect]:
        """In as many columns as show the picture largest."""
        count = len(self.panes)
        if self.reveal or count < 2:
            return [self.rect()] * count
        extent = self.panes[0].extent
        grids = [(1, 2)] if self.carry else [(math.ceil(count / columns), columns) for columns in range(1, count + 1)]
        rows, columns = max(grids, key=lambda grid: min(np.divide([self.height(), self.width()], grid) / extent))
        height, width = (self.height() + _GAP) // rows, (self.width() + _GAP) // columns
        return [
            QRect(index % columns * width, index // columns * height, width - _GAP, height - _GAP)
            for index in range(count)
        ]

    def _revealed(self) -> QRect:
        if self.reveal == "curtain":
            return self.rect().adjusted(round(self.amount * self.width()), 0, 0, 0)
        if self.reveal == "spyglass":
            half = round(np.interp(self.amount, (0, 1), _SPYGLASS_HALF_SIDES))
            mouse = self.steering.position.toPoint()
            centre = mouse if self.rect().contains(mouse) else self.rect().center()
            return QRect(centre - QPoint(half, half), centre + QPoint(half, half))
        return self.rect() if self.flipped else QRect(0, 0, 1, 1)  # a canvas that is hidden would stop drawing

    def _crosshair_in(self, index: int) -> np.ndarray | None:
        pointer = self.steering.pointer
        if pointer is None or self.reveal or len(self.panes) < 2:
            return None
        if self.carry is None or pointer.pane == index:
            return pointer.point
        return self.carry(pointer.point[None])[0] if pointer.pane == 0 else None

    def _paint(self, painter: QPainter) -> None:
        for index, pane in enumerate(self.panes[:1] if self.reveal else self.panes):
            painter.setClipRect(pane.cell)
            shown = self.marks_in(index)
            if still := [mark for mark in shown if not self.steering.is_selected(mark)]:
                self._mark_cache.draw(painter, pane, still)
            for mark in self.steering.as_edited(list(filter(self.steering.is_selected, shown)), index):
                marks.draw_mark(painter, pane, mark, self.steering.is_selected(mark))
            if (point := self._crosshair_in(index)) is not None:
                marks.draw_crosshair(painter, pane.position_of(point))
            if self.pixel_size_mm and (index == 0 or not self.connected):
                marks.draw_scale_bar(painter, pane, self.pixel_size_mm)
        for pane in self.panes[1:] if self.flipped else self.panes:
            painter.setClipRect(pane.window.geometry())
            marks.draw_captions(painter, pane, pane.window.geometry() & self.rect())
        painter.setClipping(False)
        if self.reveal == "curtain":
            marks.draw_curtain(painter, self._revealed())
        elif self.reveal == "spyglass":
            marks.draw_frame(painter, self._revealed())
