"""Mouse and key events for a window with a stage, and the pixels that it shows."""

import numpy as np
import pytest
from qtpy.QtCore import QEvent, QPoint, QPointF, Qt
from qtpy.QtGui import QMouseEvent, QWheelEvent
from qtpy.QtWidgets import QApplication, QDialog

LEFT, NONE, PLAIN = Qt.MouseButton.LeftButton, Qt.MouseButton.NoButton, Qt.KeyboardModifier.NoModifier
CONTROL = Qt.KeyboardModifier.ControlModifier
PATIENCE_MS = 120_000


def click_cell(qtbot, table, row, column=0):
    table.scrollToItem(table.item(row, column))
    qtbot.mouseClick(table.viewport(), LEFT, pos=table.visualItemRect(table.item(row, column)).center())


def answer(qtbot, parent, text=""):
    """Type into the dialog that is open, and press Enter."""
    dialog = next(dialog for dialog in parent.findChildren(QDialog) if dialog.isVisible())
    qtbot.keyClicks(dialog.focusWidget() or dialog, text)
    qtbot.keyClick(dialog, Qt.Key.Key_Return)


class Driver:
    """Places are (pane, row, column), or points on the stage."""

    def __init__(self, workspace, qtbot):
        self.workspace = workspace
        self.stage = workspace.stage
        self.toolbar = getattr(workspace, "toolbar", None)
        self.qtbot = qtbot
        workspace.resize(1366, 700)
        qtbot.waitExposed(workspace)
        self.settle()

    @property
    def said(self):
        return self.workspace.status.message.text()

    def settle(self):
        QApplication.processEvents()
        self.qtbot.waitUntil(lambda: not self.workspace.is_busy, timeout=PATIENCE_MS)

    def screen(self):
        for _ in range(2):  # drawing asks for tiles, which are then drawn
            self.settle()
            picture = self.stage.grab().toImage()
        return lambda point: picture.pixelColor(point).getRgb()[:3]

    def where(self, pane, row, column):
        """The place on the stage where a pane shows a pixel of the painting."""
        return self.stage.panes[pane].position_of(np.array([row, column], float)).toPoint()

    def shows(self, pane, row, column):
        return pytest.approx(self.screen()(self.where(pane, row, column)), abs=2)

    def mouse(self, kind, place, button=NONE, held=NONE):
        point = self.stage.panes[place[0]].position_of(place[1:]) if isinstance(place, tuple) else QPointF(place)
        assert self.stage.childAt(point.toPoint()) is None
        QApplication.sendEvent(self.stage, QMouseEvent(kind, point, self.stage.mapToGlobal(point), button, held, PLAIN))

    def hover(self, place):
        self.mouse(QEvent.Type.MouseMove, place)

    def drag(self, start, *way, button=LEFT):
        way = [self.stage.panes[one[0]].position_of(one[1:]) if isinstance(one, tuple) else one for one in way]
        self.hover(start)
        self.mouse(QEvent.Type.MouseButtonPress, start, button, button)
        for place in way:
            self.mouse(QEvent.Type.MouseMove, place, NONE, button)
        self.mouse(QEvent.Type.MouseButtonRelease, way[-1] if way else start, button, NONE)

    def click(self, *places):
        for place in places:
            self.drag(place)

    def double_click(self, place):
        self.click(place)
        self.mouse(QEvent.Type.MouseButtonDblClick, place, LEFT, LEFT)
        self.mouse(QEvent.Type.MouseButtonRelease, place, LEFT, NONE)

    def wheel(self, point):
        turn = QPoint(), QPoint(0, 600), NONE, PLAIN, Qt.ScrollPhase.NoScrollPhase, False
        QApplication.sendEvent(self.stage, QWheelEvent(QPointF(point), self.stage.mapToGlobal(QPointF(point)), *turn))

    def key(self, key, modifier=PLAIN):
        self.qtbot.keyClick(self.stage, key, modifier)

    def press(self, control):
        """A button or a check box, or a tool by its title."""
        control = self.workspace.tools.buttons[control] if isinstance(control, str) else control
        assert control.isVisible()
        self.qtbot.mouseClick(control, LEFT, pos=QPoint(8, control.height() // 2))

    def choose(self, view):
        self.toolbar.view.setCurrentText(view)
        self.settle()
