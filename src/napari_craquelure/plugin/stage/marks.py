"""What is drawn over the pictures: findings and guides, titles, the scale bar, the crosshair, and the curtain."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from qtpy.QtCore import QPointF, QRect, QRectF, Qt
from qtpy.QtGui import QBrush, QColor, QPainter, QPainterPath, QPainterPathStroker, QPen, QPixmap, QPolygonF
from qtpy.QtWidgets import QWidget

from napari_craquelure.examination.manifest import Form
from napari_craquelure.plugin.stage.pane import Pane
from napari_craquelure.plugin.toolkit.status import TONES
from napari_craquelure.render.annotations import label_anchor, scale_bar_length

REACH = 7  # px from a line or a corner, within which a click takes it
_SHADE = QColor(0, 0, 0, 190)
_CROSSHAIR_PX = 5, 22  # where each arm starts and ends, which leaves the spot itself clear
_HALF_HANDLE = QPointF(2.5, 2.5)  # px
_PIXMAPS_KEPT = 8
_MARGIN = 8  # px
_AREA_ALPHA = "50"  # in hexadecimal
_MOST_HANDLES = 200  # an outline with more corners was drawn freehand, and is corrected with the brush


@dataclass(frozen=True, eq=False)
class Mark:
    """A shape in the frame's pixels. It can be clicked, reshaped or deleted if it has a function for that."""

    form: Form
    rings: list[np.ndarray]
    colour: str
    label: str = ""
    pane: int | None = None  # the only one that shows it
    is_hatched: bool = False
    key: object = None  # tells the stage that this is the mark that was selected, after marks are replaced
    pick: Callable[[], object] | None = None
    reshape: Callable[[list[np.ndarray]], object] | None = None
    remove: Callable[[], object] | None = None

    @cached_property
    def path(self) -> QPainterPath:
        """As (x, y). Qt fills by the even-odd rule too."""
        path = QPainterPath()
        for ring in self.rings:
            path.addPolygon(QPolygonF([QPointF(column, row) for row, column in np.asarray(ring).tolist()]))
            if self.is_closed:
                path.closeSubpath()
        return path

    @property
    def is_closed(self) -> bool:
        return self.form in ("outline", "area")

    @property
    def handles(self) -> np.ndarray:
        has_handles = self.reshape and self.form != "area" and len(self.rings[0]) <= _MOST_HANDLES
        return np.asarray(self.rings[0]) if has_handles else np.empty((0, 2))

    def touches(self, point: np.ndarray, zoom: float) -> bool:
        if self.form == "point":
            return bool(np.linalg.norm(self.rings[0][0] - point) * zoom < REACH + 2)
        stroker = QPainterPathStroker()
        stroker.setWidth(2 * REACH / zoom)
        spot = QPointF(point[1], point[0])
        return bool((self.is_closed and self.path.contains(spot)) or stroker.createStroke(self.path).contains(spot))


class Glass(QWidget):
    """A clear sheet over the canvases, which lets the mouse through."""

    def __init__(self, parent: QWidget, paint: Callable[[QPainter], None]):
        super().__init__(parent)
        self._paint = paint
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.setStyleSheet("background: transparent")

    def paintEvent(self, event: Any) -> None:
        painter = QPainter(self)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        self._paint(painter)
        painter.end()


class MarkCache:
    """Marks drawn once for each look of a pane, so that moving the pointer over a thousand of them costs nothing."""

    def __init__(self) -> None:
        self._drawn: dict[object, QPixmap] = {}

    def draw(self, painter: QPainter, pane: Pane, shown: list[Mark]) -> None:
        key = (*pane.centre, pane.zoom, *pane.size, *shown)
        if key not in self._drawn:
            self._drawn = dict(list(self._drawn.items())[-_PIXMAPS_KEPT:]) | {key: _render(painter, pane, shown)}
        painter.drawPixmap(pane.cell.topLeft(), self._drawn[key])


def _render(like: QPainter, pane: Pane, shown: list[Mark]) -> QPixmap:
    ratio = like.device().devicePixelRatioF()
    pixmap = QPixmap(pane.cell.size() * ratio)
    pixmap.setDevicePixelRatio(ratio)
    pixmap.fill(Qt.GlobalColor.transparent)
    with QPainter(pixmap) as painter:
        painter.setRenderHints(like.renderHints())
        painter.setFont(like.font())
        painter.translate(-pane.cell.topLeft())
        for mark in shown:
            draw_mark(painter, pane, mark, is_selected=False)
    return pixmap


def draw_mark(painter: QPainter, pane: Pane, mark: Mark, is_selected: bool) -> None:
    anchor = pane.position_of(label_anchor(mark.rings))
    if mark.form == "point":
        path = _cross(anchor, 2, 9)
        path.addEllipse(anchor, 6, 6)
    else:
        path = pane.to_stage.map(mark.path)
    if not path.controlPointRect().adjusted(-1, -1, 1, 1).intersects(QRectF(pane.cell)):
        return
    if mark.is_hatched:
        painter.fillPath(path, QBrush(QColor(mark.colour), Qt.BrushStyle.BDiagPattern))
    elif mark.form == "area":
        painter.fillPath(path, QColor(f"#{_AREA_ALPHA}{mark.colour[1:]}"))
    _stroke(painter, path, mark.colour, 2.5 if is_selected else 1.5)
    if is_selected and mark.form != "point":
        for handle in map(pane.position_of, mark.handles):
            painter.fillRect(QRectF(handle - _HALF_HANDLE, handle + _HALF_HANDLE), QColor("white"))
    if mark.label:
        _draw_label(painter, anchor + QPointF(8, -painter.fontMetrics().height() - 6), mark.label, mark.colour)


def draw_captions(painter: QPainter, pane: Pane, visible: QRect) -> None:
    corner = QPointF(visible.left() + _MARGIN, visible.top() + _MARGIN)
    for text in filter(None, (pane.title, pane.remark)):
        fitting = painter.fontMetrics().elidedText(text, Qt.TextElideMode.ElideMiddle, visible.width() - 4 * _MARGIN)
        box = _draw_label(painter, corner, fitting, "white")
        painter.fillRect(QRectF(box.left(), box.top(), 3, box.height()), QColor(TONES[pane.tone]))
        corner = box.bottomLeft()
    if pane.legend is not None:
        height = pane.legend.deviceIndependentSize().height()
        painter.drawImage(QPointF(visible.left() + _MARGIN, visible.bottom() - _MARGIN - height), pane.legend)


def draw_scale_bar(painter: QPainter, pane: Pane, pixel_size_mm: float) -> None:
    length = scale_bar_length(pane.cell.width() / 5 / pane.zoom * pixel_size_mm)
    end = QPointF(pane.cell.right() - _MARGIN, pane.cell.bottom() - _MARGIN)
    path = QPainterPath(end)
    path.lineTo(end - QPointF(length / pixel_size_mm * pane.zoom, 0))
    _stroke(painter, path, "white", 2.5)
    text = f"{length:g} mm"
    metrics = painter.fontMetrics()
    _draw_label(painter, end - QPointF(metrics.horizontalAdvance(text) + 10, metrics.height() + 7), text, "white")


def draw_crosshair(painter: QPainter, spot: QPointF) -> None:
    _stroke(painter, _cross(spot, *_CROSSHAIR_PX), "yellow")


def draw_frame(painter: QPainter, rectangle: QRect) -> None:
    path = QPainterPath()
    path.addRect(QRectF(rectangle))
    _stroke(painter, path, "white")


def draw_curtain(painter: QPainter, revealed: QRect) -> None:
    path = QPainterPath(QPointF(revealed.left(), 0))
    path.lineTo(revealed.left(), revealed.height())
    path.addEllipse(QPointF(revealed.left(), revealed.height() / 2), 11, 11)
    _stroke(painter, path, "white")


def _cross(spot: QPointF, inner: float, outer: float) -> QPainterPath:
    path = QPainterPath()
    for way in (QPointF(1, 0), QPointF(-1, 0), QPointF(0, 1), QPointF(0, -1)):
        path.moveTo(spot + way * inner)
        path.lineTo(spot + way * outer)
    return path


def _draw_label(painter: QPainter, corner: QPointF, text: str, colour: str) -> QRectF:
    metrics = painter.fontMetrics()
    box = QRectF(corner.x(), corner.y(), metrics.horizontalAdvance(text) + 12, metrics.height() + 3)
    painter.fillRect(box, _SHADE)
    painter.setPen(QColor(colour))
    painter.drawText(box, Qt.AlignmentFlag.AlignCenter, text)
    return box


def _stroke(painter: QPainter, path: QPainterPath, colour: str, width: float = 1.5) -> None:
    """With a dark edge, so that it shows on lead white as well as on black."""
    painter.strokePath(path, QPen(_SHADE, width + 2))
    painter.strokePath(path, QPen(QColor(colour), width))
