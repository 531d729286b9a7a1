"""The buttons that choose a tool for a stage."""

from collections.abc import Callable

from qtpy.QtCore import QObject, Qt
from qtpy.QtWidgets import QPushButton

from napari_craquelure.plugin.stage.steering import Steering
from napari_craquelure.plugin.stage.tools import Tool
from napari_craquelure.plugin.toolkit.status import Status


class ToolButtons(QObject):
    """At most one is down. With none, the mouse pans and selects."""

    def __init__(self, steering: Steering, status: Status):
        super().__init__(steering)
        self._steering = steering
        self._status = status
        self.buttons: dict[str, QPushButton] = {}
        steering.tool_dropped.connect(self.drop)

    def add(self, title: str, tip: str, make: Callable[[], Tool]) -> QPushButton:
        pushable = QPushButton(title, toolTip=tip, checkable=True, focusPolicy=Qt.FocusPolicy.NoFocus)
        pushable.clicked.connect(lambda is_down: self.use(make(), tip, pushable) if is_down else self.drop())
        self.buttons[title] = pushable
        return pushable

    def choose(self, title: str) -> None:
        self.drop()
        self.buttons[title].click()

    def use(self, tool: Tool | None, tip: str, down: QPushButton | None = None) -> None:
        for pushable in self.buttons.values():
            pushable.setChecked(pushable is down)
        self._steering.use(tool)
        self._steering.stage.setFocus()
        if tip:
            self._status.say(f"{tip} Pan with the right button; Esc stops.")

    def drop(self) -> None:
        self.use(None, "")
