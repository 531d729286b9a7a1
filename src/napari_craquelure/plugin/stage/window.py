"""A window with a stage, a bar above it, a column beside it, and a status below."""

from collections.abc import Callable
from typing import Any

from napari.components import ViewerModel
from napari.qt import get_stylesheet
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QWidget

from napari_craquelure.plugin.stage.stage import Stage
from napari_craquelure.plugin.stage.tool_buttons import ToolButtons
from napari_craquelure.plugin.toolkit.layout import fill, row
from napari_craquelure.plugin.toolkit.settings import apply_device_setting
from napari_craquelure.plugin.toolkit.status import Status

_OPEN: set[StageWindow] = set()  # Qt would destroy a window that Python no longer refers to
_SIDE_WIDTH = 325  # px


class StageWindow(QWidget):
    def __init__(self, viewer: ViewerModel, title: str):
        super().__init__(windowTitle=title)
        self.viewer = viewer
        self.stage = Stage()
        self.status = Status()
        self.tools = ToolButtons(self.stage.steering, self.status)
        self._subscriptions: list[tuple[Any, Callable[..., None]]] = []
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.resize(self.screen().availableSize() * 0.92)
        self.subscribe(viewer.events.theme, self._on_theme)
        self._on_theme()
        apply_device_setting()
        _OPEN.add(self)

    @property
    def is_open(self) -> bool:
        return self in _OPEN

    @property
    def is_busy(self) -> bool:
        return self.status.is_busy

    def arrange(self, bar: QWidget, side: QWidget, *below: Status) -> None:
        for status in (self.status, *below):
            status.lay_flat()
        side.setFixedWidth(_SIDE_WIDTH)
        fill(self, bar, row(self.stage, side), row(self.status, *below)).setStretch(1, 1)
        self.layout().activate()
        self.stage.setFocus()

    def subscribe(self, emitter: Any, callback: Callable[..., None]) -> None:
        """To one of napari's events, while the window is open."""
        emitter.connect(callback)
        self._subscriptions.append((emitter, callback))

    def closeEvent(self, event: Any) -> None:
        self.status.stop()
        for emitter, callback in self._subscriptions:
            emitter.disconnect(callback)
        self.stage.close_panes()
        _OPEN.discard(self)

    def _on_theme(self) -> None:
        self.setStyleSheet(get_stylesheet(self.viewer.theme))
        for pane in self.stage.panes:
            pane.model.theme = self.viewer.theme
