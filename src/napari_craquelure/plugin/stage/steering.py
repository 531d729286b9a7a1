"""The mouse and the keys on a stage: panning, zooming, the curtain, the tool, and the selecting of marks."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from qtpy.QtCore import QEvent, QObject, QPointF, Qt, Signal
from qtpy.QtGui import QKeyEvent, QMouseEvent

from napari_craquelure.plugin.stage.marks import REACH, Mark
from napari_craquelure.plugin.stage.tools import Spot, Tool

if TYPE_CHECKING:
    from napari_craquelure.plugin.stage.stage import Stage

_GRIP = 12  # px beside the curtain
_ARROWS = {Qt.Key.Key_Up: (-1, 0), Qt.Key.Key_Down: (1, 0), Qt.Key.Key_Left: (0, -1), Qt.Key.Key_Right: (0, 1)}
_ZOOM_KEYS = {Qt.Key.Key_Plus: 1.5, Qt.Key.Key_Equal: 1.5, Qt.Key.Key_Minus: 1 / 1.5}
_ARROW_STEP = 1 / 8  # of a pane
_FARTHEST_ZOOM = 1 / 4  # of the zoom that fits the picture
_ZOOM_PER_NOTCH = 1.2
_NOTCH = 120  # of a wheel, in Qt's eighths of a degree
_CLOSEST_ZOOM = 1000  # screen pixels for one of the frame, which a macro may divide twenty times


class Steering(QObject):
    curtain_dragged = Signal(float)
    pointed = Signal()
    tool_dropped = Signal()
    deselected = Signal()

    def __init__(self, stage: Stage):
        super().__init__(stage)
        self.stage = stage
        self.tool: Tool | None = None
        self.selected: object = None  # a mark's key, or the mark if it has none
        self.position = QPointF(-1000, -1000)
        self.pointer: Spot | None = None
        self.last_pane = 0
        self._pressed = QPointF()
        self._on_drag: Callable[[QPointF], None] | None = None
        self._on_release: Callable[[], None] | None = None
        self._reshaped: tuple[Mark, np.ndarray] | None = None
        stage.installEventFilter(self)

    def use(self, tool: Tool | None) -> None:
        self.tool = tool
        self._update()

    def select(self, key: object) -> None:
        self.selected = key
        self.stage.repaint_marks()

    def is_selected(self, mark: Mark) -> bool:
        return self.selected is not None and self.selected == _key(mark)

    def as_edited(self, marks: list[Mark], pane: int) -> list[Mark]:
        """With the corner that is being dragged, and what the tool has so far."""
        if self._reshaped:
            held, ring = self._reshaped
            marks = [replace(mark, rings=[ring], key=_key(mark)) if mark is held else mark for mark in marks]
        sketches = self.tool.sketch(self.pointer) if self.tool else []
        return marks + [mark for mark in sketches if mark.pane in (None, pane)]

    def eventFilter(self, stage: QObject, event: QEvent) -> bool:
        is_handled = self._handle(event)
        if is_handled:
            self._update()
        return is_handled

    def _handle(self, event: QEvent) -> bool:
        kind = event.type()
        if kind == QEvent.Type.KeyPress:
            return self._on_key(event)
        if kind == QEvent.Type.Wheel:
            self._point_at(event.position())
            self._zoom_by(_ZOOM_PER_NOTCH ** (event.angleDelta().y() / _NOTCH), event.position())
        elif kind == QEvent.Type.NativeGesture and event.gestureType() == Qt.NativeGestureType.ZoomNativeGesture:
            self._zoom_by(1 + event.value(), event.position())
        elif isinstance(event, QMouseEvent):
            self._on_mouse(event)
        elif kind == QEvent.Type.Leave:
            self.pointer = None
        else:
            return False
        return True

    def _on_mouse(self, event: QMouseEvent) -> None:
        step = event.position() - self.position
        self._point_at(event.position())
        if event.type() == QEvent.Type.MouseMove and self._on_drag:
            self._on_drag(step)
        elif event.type() == QEvent.Type.MouseButtonRelease:
            release = self._on_release
            self._on_drag = self._on_release = None
            if release:
                release()
        elif event.type() == QEvent.Type.MouseButtonDblClick and self.tool and self.tool.spots:
            self.tool.finish()
        elif event.type() == QEvent.Type.MouseButtonPress and self.pointer:
            self._pressed = event.position()
            self._press(self.pointer, event.button() == Qt.MouseButton.LeftButton)

    def _point_at(self, position: QPointF) -> None:
        self.position = position
        if self.stage.reveal == "spyglass":
            self.stage.lay_out()
        self.pointer = self.stage.spot_at(position)
        if self.pointer and not self._on_drag:
            self.last_pane = self.pointer.pane
        self.pointed.emit()

    def _press(self, spot: Spot, is_left: bool) -> None:
        self.stage.setFocus()
        if not is_left:
            self._on_drag = self._pan
        elif self._is_on_curtain and not self.tool:
            self._on_drag = self._pull_curtain
        elif not (self.tool and self.tool.spots) and self._grab_corner(spot):
            return
        elif tool := self.tool:
            last = [spot]
            self._on_drag = lambda _: tool.drag(_latest(last, self.pointer))
            self._on_release = lambda: tool.release(_latest(last, self.pointer))
            tool.press(spot)
        else:
            self._on_drag = self._pan
            self._on_release = lambda: self._pick(spot)

    def _pan(self, step: QPointF) -> None:
        pane = self.stage.active
        pane.centre -= np.array([step.y(), step.x()]) / pane.zoom

    def _pull_curtain(self, step: QPointF) -> None:
        self.stage.amount = float(np.clip(self.position.x() / self.stage.width(), 0, 1))
        self.stage.lay_out()
        self.curtain_dragged.emit(self.stage.amount)

    def _zoom_by(self, factor: float, position: QPointF) -> None:
        pane = self.stage.active
        zoom = float(np.clip(pane.zoom * factor, _FARTHEST_ZOOM * pane.zoom_that_fits(pane.extent), _CLOSEST_ZOOM))
        still = pane.point_at(position)
        pane.look_at(still + (pane.centre - still) * pane.zoom / zoom, zoom)
        self.stage.follow(pane)

    def _grab_corner(self, spot: Spot) -> bool:
        """Of the selected mark, or of any point. While a tool is in use, only points that are stuck in one pane."""
        for mark in reversed(self.stage.marks_in(spot.pane)):
            is_loose = mark.form == "point" and (mark.pane is not None or not self.tool)
            distances = np.linalg.norm(mark.handles - spot.point, axis=1) * spot.zoom
            if (is_loose or (self.is_selected(mark) and not self.tool)) and (distances < REACH).any():
                self._hold(mark, int(distances.argmin()), spot)
                return True
        return False

    def _hold(self, mark: Mark, corner: int, start: Spot) -> None:
        ring = np.array(mark.rings[0], float)
        self._reshaped = mark, ring
        self._choose(mark)

        def drag(step: QPointF) -> None:
            ring[corner] += np.array([step.y(), step.x()]) / start.zoom

        def release() -> None:
            self._reshaped = None
            if mark.reshape and not np.array_equal(ring, mark.rings[0]):
                mark.reshape([ring])

        self._on_drag = drag
        self._on_release = release

    def _pick(self, spot: Spot) -> None:
        if (self.position - self._pressed).manhattanLength() > REACH / 2:
            return
        usable = [mark for mark in self.stage.marks_in(spot.pane) if mark.pick or mark.reshape or mark.remove]
        touched = [mark for mark in usable if mark.touches(spot.point, spot.zoom)]
        # The smallest, or it could never be reached inside a larger one.
        self._choose(min(touched, key=lambda mark: np.ptp(np.concatenate(mark.rings), axis=0).prod(), default=None))

    def _choose(self, mark: Mark | None) -> None:
        self.select(mark and _key(mark))
        if mark is None:
            self.deselected.emit()
        elif mark.pick:
            mark.pick()

    def _on_key(self, event: QKeyEvent) -> bool:
        key = event.key()
        pane = self.stage.active
        if event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            return False
        if key in _ARROWS:
            pane.centre += np.multiply(_ARROWS[key], _ARROW_STEP * pane.size.min() / pane.zoom)
        elif key in _ZOOM_KEYS:
            self._zoom_by(_ZOOM_KEYS[key], QPointF(pane.cell.center()))
        elif key == Qt.Key.Key_Space and self.stage.reveal == "flicker":
            self.stage.flip()
            self._point_at(self.position)
        elif key == Qt.Key.Key_F:
            self.stage.fit()
        elif key in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self._enter()
        elif key == Qt.Key.Key_Escape:
            self._escape()
        elif key in (Qt.Key.Key_Delete, Qt.Key.Key_Backspace):
            self._delete()
        else:
            return False
        return True

    def _enter(self) -> None:
        if self.tool and self.tool.spots:
            self.tool.finish()
        else:
            self._choose(None)

    def _escape(self) -> None:
        if self.tool and self.tool.spots:
            self.tool.spots.clear()
        else:
            self._choose(None)
            self.use(None)
            self.tool_dropped.emit()

    def _delete(self) -> None:
        if self.tool and self.tool.spots:
            self.tool.spots.pop()
            return
        marks = (mark for group in self.stage.marks.values() for mark in group)
        if (mark := next(filter(self.is_selected, marks), None)) and mark.remove:
            self._choose(None)
            mark.remove()

    @property
    def _is_on_curtain(self) -> bool:
        return (
            self.stage.reveal == "curtain" and abs(self.position.x() - self.stage.amount * self.stage.width()) < _GRIP
        )

    def _update(self) -> None:
        shapes = Qt.CursorShape
        idle = shapes.SplitHCursor if self._is_on_curtain else shapes.ArrowCursor
        self.stage.setCursor(shapes.CrossCursor if self.tool else idle)
        self.stage.repaint_marks()


def _key(mark: Mark) -> object:
    return mark if mark.key is None else mark.key


def _latest(seen: list[Spot], spot: Spot | None) -> Spot:
    """A drag may leave the panes."""
    seen[0] = spot or seen[0]
    return seen[0]
