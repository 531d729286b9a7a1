"""What all our docks share: a column of controls with a status, and the asking for files."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from qtpy.QtCore import Qt, QTimer, QUrl
from qtpy.QtGui import QDesktopServices
from qtpy.QtWidgets import QDockWidget, QFileDialog, QMainWindow, QPushButton, QScrollArea, QWidget

from napari_craquelure.io.files import plain_name
from napari_craquelure.plugin.widgets.layout import button as button
from napari_craquelure.plugin.widgets.layout import fill as fill
from napari_craquelure.plugin.widgets.layout import form as form
from napari_craquelure.plugin.widgets.layout import row as row
from napari_craquelure.plugin.widgets.layout import section as section
from napari_craquelure.plugin.widgets.settings import apply_device_setting
from napari_craquelure.plugin.widgets.status import Status as Status

IMAGE_FILES = "TIFF (*.tif);;PNG (*.png);;JPEG (*.jpg);;OME-Zarr (*.zarr)"
TABLE_FILES, LEARNT_FILES = "CSV (*.csv)", "Safetensors (*.safetensors)"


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
        dock, window = self.parentWidget(), self.window()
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


def skipped(problems: Mapping[Path, str]) -> str:
    """To add to a message."""
    return "\n\n".join(["", f"Files skipped: {len(problems)}.", *list(problems.values())[:10]]) if problems else ""


def ask_where_to_save(parent: QWidget, title: str, suggestion: Path, kinds: str) -> Path | None:
    chosen, kind = QFileDialog.getSaveFileName(parent, title, str(suggestion), kinds)
    if not chosen or f"*{Path(chosen).suffix.lower()})" in kinds or Path(chosen).suffix.lower() in (".tiff", ".jpeg"):
        return Path(chosen) if chosen else None
    completed = Path(chosen + kind.partition("*")[2].rstrip(")"))
    # The dialog has not asked whether to replace a file of the completed name.
    return ask_where_to_save(parent, title, completed, kinds) if completed.exists() else completed


def suggested_path(name: str, sources: tuple[Path, ...], suffix: str) -> Path:
    """Beside the first source."""
    return (sources[0].parent if sources else Path.home()) / f"{plain_name(name)}{suffix}"
