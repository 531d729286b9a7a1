"""What all our widgets share: one look, one progress bar with Cancel, and one way to report."""

import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from threading import Event
from typing import Any, TypeVar

from magicgui.widgets import Widget
from magicgui.widgets.bases import ButtonWidget
from qtpy.QtCore import Qt, QUrl, Signal
from qtpy.QtGui import QDesktopServices
from qtpy.QtWidgets import (
    QApplication,
    QFileDialog,
    QFormLayout,
    QHBoxLayout,
    QLabel,
    QProgressBar,
    QPushButton,
    QScrollArea,
    QVBoxLayout,
    QWidget,
)
from superqt.utils import create_worker

import napari_craquelure as cq
from napari_craquelure.errors import Cancelled, CraquelureError
from napari_craquelure.io.files import plain_name
from napari_craquelure.progress import Progress

T = TypeVar("T")
IMAGE_FILES = "TIFF (*.tif);;PNG (*.png);;JPEG (*.jpg);;OME-Zarr (*.zarr)"
TABLE_FILES, LEARNT_FILES = "CSV (*.csv)", "Safetensors (*.safetensors)"
_TONES = {"good": "#3a9d52", "check": "#d98a00", "error": "#e5534b", "plain": "transparent"}


class Status(QWidget):
    """Runs one job at a time off the GUI thread, and says how it went."""

    busy_changed = Signal(bool)
    _progressed = Signal(float, str)

    def __init__(self) -> None:
        super().__init__()
        self.is_busy, self.tone, self._stop = False, "plain", Event()
        self.message = QLabel(wordWrap=True, textFormat=Qt.TextFormat.PlainText)
        self.message.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.bar = QProgressBar(maximum=100)
        self.cancel = button("Cancel", "Stop this job. Nothing is changed or saved.", self.stop)
        self._running = row(self.bar, self.cancel)
        self._running.hide()
        fill(self, self._running, self.message)
        self._progressed.connect(self._on_progress)
        QApplication.instance().aboutToQuit.connect(self.stop)

    def say(self, text: str, tone: str = "plain") -> None:
        self.tone = tone
        self.message.setText(text)
        self.message.setStyleSheet(f"border-left: 4px solid {_TONES[tone]}; border-radius: 0; padding-left: 4px")

    @contextmanager
    def reporting(self) -> Iterator[None]:
        try:
            yield
        except CraquelureError as error:
            self._on_error(error)

    def run(self, work: Callable[[Progress], T], then: Callable[[T], object]) -> None:
        """`then` runs on the GUI thread, unless the job fails or is cancelled."""
        if self.is_busy:
            return
        self._stop = stop = Event()

        def progress(done: float, activity: str) -> None:
            if stop.is_set():
                raise Cancelled("Cancelled.")
            self._progressed.emit(done, activity)

        def job() -> tuple[T | None, Exception | None]:
            try:
                result = work(progress)
                progress(1, "Finishing")
            except Exception as error:
                return None, error
            return result, None

        self._then: Callable[[Any], object] = then
        self._set_busy(True)
        self._on_progress(0, "Starting")
        create_worker(job, _start_thread=True, _connect={"returned": self._on_done})

    def save(self, path: Path, write: Callable[[Progress], object]) -> None:
        self.run(write, lambda _: self.say(f"Saved {path}."))

    def save_image(self, path: Path, image: "cq.Image") -> None:
        self.save(path, lambda progress: cq.write_image(path, image, progress=progress))

    def stop(self) -> None:
        self._stop.set()

    def _on_done(self, outcome: tuple[Any, Exception | None]) -> None:
        result, error = outcome
        self.say("")
        try:
            with self.reporting():
                self._then(result) if error is None else self._on_error(error)
        finally:
            self._set_busy(False)

    def _on_error(self, error: Exception) -> None:
        if isinstance(error, CraquelureError):
            self.say(str(error), "plain" if isinstance(error, Cancelled) else "error")
        else:
            logging.getLogger(__name__).error("A job failed", exc_info=error)
            self.say(f"Unexpected {type(error).__name__}: {error}", "error")

    def _on_progress(self, done: float, activity: str) -> None:
        self.bar.setValue(round(100 * done))
        self.say(activity)

    def _set_busy(self, is_busy: bool) -> None:
        self.is_busy = is_busy
        self._running.setVisible(is_busy)
        self.busy_changed.emit(is_busy)


class Panel(QScrollArea):
    """A column of controls. All but the status are locked while a job runs."""

    def __init__(self) -> None:
        super().__init__(widgetResizable=True, minimumWidth=330)
        self.status = Status()
        self.setFrameShape(QScrollArea.Shape.NoFrame)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)

    def arrange(self, *parts: QWidget) -> None:
        column = QWidget()
        fill(column, *parts).addStretch()
        self.setWidget(column)
        self._locked = [part for part in parts if part is not self.status]
        self.status.busy_changed.connect(self._lock)

    def ask_to_save(self, what: str, suggestion: Path, kinds: str, save: Callable[[Path], object]) -> None:
        if path := ask_where_to_save(self, f"Save {what}", suggestion, kinds):
            save(path)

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


def button(text: str, tip: str, action: Callable[[], object]) -> QPushButton:
    pushable = QPushButton(text, toolTip=tip)
    pushable.clicked.connect(lambda: action())
    return pushable


def fill(parent: QWidget, *parts: QWidget) -> QVBoxLayout:
    layout = QVBoxLayout(parent)
    layout.setContentsMargins(2, 2, 2, 2)
    for part in parts:
        layout.addWidget(part)
    return layout


def row(*parts: QWidget) -> QWidget:
    holder = QWidget()
    layout = QHBoxLayout(holder)
    layout.setContentsMargins(0, 0, 0, 0)
    for part in parts:
        layout.addWidget(part)
    return holder


def section(title: str, *parts: QWidget) -> QWidget:
    """Folded until its title is clicked."""
    holder, body, heading = (
        QWidget(),
        QWidget(visible=False),
        QPushButton(f"▸ {title}", checkable=True, objectName=title),
    )
    heading.setStyleSheet("text-align: left; background: transparent; font-weight: bold")
    heading.toggled.connect(body.setVisible)
    heading.toggled.connect(lambda is_open: heading.setText(f"{'▾' if is_open else '▸'} {title}"))
    fill(body, *parts)
    fill(holder, heading, body)
    return holder


def form(*controls: Widget) -> QWidget:
    """magicgui controls, with their labels in a column."""
    holder = QWidget()
    layout = QFormLayout(holder)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
    for control in controls:
        layout.addRow(*([] if isinstance(control, ButtonWidget) else [control.label]), control.native)
    return holder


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
