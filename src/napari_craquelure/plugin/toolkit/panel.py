"""What all our docks share: a column of controls with a status, and the asking for files."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from qtpy.QtCore import Qt, QTimer, QUrl
from qtpy.QtGui import QDesktopServices
from qtpy.QtWidgets import QDockWidget, QMainWindow, QPushButton, QScrollArea, QWidget

from napari_craquelure.plugin.toolkit.file_dialogs import ask_where_to_save
from napari_craquelure.plugin.toolkit.layout import fill
from napari_craquelure.plugin.toolkit.settings import apply_device_setting
from napari_craquelure.plugin.toolkit.status import Status


class Panel(QScrollArea):
    """A column of controls. All but the status are locked while a job runs."""

    def __init__(self) -> None:
        super().__init__(widgetResizable=True, minimumWidth=330)
        self.status = Status()
        self.setFrameShape(QScrollArea.Shape.NoFrame)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._has_been_shown = False
        apply_device_setting()

    def arrange(self, *parts: QWidget, locked: list[QWidget] | None = None) -> None:
        """`locked` are the controls to lock during a job, if not all."""
        column = QWidget()
        fill(column, *parts).addStretch(1)
        self.setWidget(column)
        self._locked = [part for part in parts if part is not self.status] if locked is None else locked
        self.status.busy_changed.connect(self._lock)

    def ask_to_save(self, what: str, suggestion: Path, kinds: str, save: Callable[[Path], object]) -> None:
        if path := ask_where_to_save(self, f"Save {what}", suggestion, kinds):
            save(path)

    def showEvent(self, event: Any) -> None:
        super().showEvent(event)
        if not self._has_been_shown:
            self._has_been_shown = True
            QTimer(self, singleShot=True, timeout=self._share_dock).start(0)

    def _share_dock(self) -> None:
        """As tabs, because a laptop's screen has no room for two of these above each other."""
        dock = self.parentWidget()
        window = self.window()
        if not (isinstance(dock, QDockWidget) and isinstance(window, QMainWindow)):
            return
        for panel in window.findChildren(Panel):
            other = panel.parentWidget()
            if other is not dock and other.isVisible() and window.dockWidgetArea(other) == window.dockWidgetArea(dock):
                window.tabifyDockWidget(other, dock)
                dock.raise_()
                return

    def _lock(self, is_busy: bool) -> None:
        for part in self._locked:
            part.setDisabled(is_busy)


class PageButton(QPushButton):
    """Opens an HTML page in the browser, and is hidden until there is one."""

    def __init__(self, text: str, tip: str):
        super().__init__(text, toolTip=tip, visible=False)
        self.clicked.connect(lambda: QDesktopServices.openUrl(QUrl.fromLocalFile(str(self.page))))

    def offer(self, page: Path) -> None:
        self.page = page.absolute()
        self.show()


def describe_skipped(problems: Mapping[Path, str]) -> str:
    """To add to a message."""
    return "\n\n".join(["", f"Files skipped: {len(problems)}.", *list(problems.values())[:10]]) if problems else ""
