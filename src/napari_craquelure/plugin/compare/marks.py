"""What is drawn over the pictures: titles, the crosshair, and the edges of the curtain and the spyglass."""

from collections.abc import Callable
from typing import Any

from qtpy.QtCore import QPointF, QRect, QRectF, Qt
from qtpy.QtGui import QColor, QPainter, QPainterPath, QPen
from qtpy.QtWidgets import QWidget

_SHADE = QColor(0, 0, 0, 150)
_GAP, _ARM = 5, 22  # px of the crosshair, which leaves the spot itself clear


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


def title(painter: QPainter, cell: QRect, text: str) -> None:
    text = painter.fontMetrics().elidedText(text, Qt.TextElideMode.ElideMiddle, cell.width() - 30)
    plate = QRectF(
        cell.left() + 8,
        cell.top() + 8,
        painter.fontMetrics().horizontalAdvance(text) + 14,
        painter.fontMetrics().height() + 6,
    )
    painter.fillRect(plate, _SHADE)
    painter.setPen(QColor("white"))
    painter.drawText(plate, Qt.AlignmentFlag.AlignCenter, text)


def crosshair(painter: QPainter, spot: QPointF) -> None:
    path = QPainterPath()
    for way in (QPointF(1, 0), QPointF(-1, 0), QPointF(0, 1), QPointF(0, -1)):
        path.moveTo(spot + way * _GAP)
        path.lineTo(spot + way * _ARM)
    _stroke(painter, path, "yellow")


def outline(painter: QPainter, corner: QPointF, opposite: QPointF) -> None:
    path = QPainterPath()
    path.addRect(QRectF(corner, opposite))
    _stroke(painter, path, "white")


def curtain(painter: QPainter, revealed: QRect) -> None:
    path, grip = QPainterPath(QPointF(revealed.left(), 0)), QPointF(revealed.left(), revealed.height() / 2)
    path.lineTo(revealed.left(), revealed.height())
    path.addEllipse(grip, 11, 11)
    _stroke(painter, path, "white")


def _stroke(painter: QPainter, path: QPainterPath, colour: str) -> None:
    """With a dark edge, so that it shows on lead white as well as on black."""
    painter.strokePath(path, QPen(_SHADE, 3.5))
    painter.strokePath(path, QPen(QColor(colour), 1.5))
