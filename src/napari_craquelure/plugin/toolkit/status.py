"""Work off the GUI thread, with a progress bar and Cancel."""

import logging
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from pathlib import Path
from threading import Event, current_thread, main_thread
from typing import Any

from qtpy.QtCore import QEventLoop, Qt, QTimer, Signal
from qtpy.QtWidgets import QApplication, QBoxLayout, QLabel, QProgressBar, QProgressDialog, QWidget
from superqt.utils import create_worker

import napari_craquelure as cq
from napari_craquelure.errors import Cancelled, CraquelureError
from napari_craquelure.imaging.image import Image
from napari_craquelure.plugin.toolkit.layout import button, fill, label, row
from napari_craquelure.progress import Progress, silent
from napari_craquelure.registration.result import Registration

TONES = {"good": "#3a9d52", "check": "#d98a00", "error": "#e5534b", "plain": "transparent"}
_UNNOTICED_S = 0.1  # a shorter wait gets no dialog
_POLL_MS = 20
_REFRESH_MS = 250  # Each change of the bar repaints the window, which takes time from the job.


class Message(QLabel):
    """Plain text, with a coloured edge for its tone."""

    def __init__(self) -> None:
        super().__init__(wordWrap=True, textFormat=Qt.TextFormat.PlainText)
        self.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._set_tone("plain")

    def say(self, text: str, tone: str = "plain") -> None:
        self.setText(text)
        if tone != self.tone:
            self._set_tone(tone)

    def _set_tone(self, tone: str) -> None:
        self.tone = tone
        self.setStyleSheet(f"QLabel {{border-left: 4px solid {TONES[tone]}; border-radius: 0; padding-left: 4px}}")


class Status(QWidget):
    """Runs jobs off the GUI thread, one after the other, and says how each went."""

    busy_changed = Signal(bool)

    def __init__(self) -> None:
        super().__init__()
        self.is_busy = False
        self._stop = Event()
        self._jobs: deque[tuple[Callable[[Progress], Any], Callable[[Any], object]]] = deque()
        self.message = Message()
        self.bar = QProgressBar(maximum=100)
        self.cancel = button("Cancel", "Stop this job, and any that wait for it.", self.stop)
        self._running = row(self.bar, self.cancel)
        self._running.hide()
        fill(self, self._running, self.message)
        self._reported: deque[tuple[float, str]] = deque(maxlen=1)  # the job's latest progress, until it is shown
        self._refresher = QTimer(self, interval=_REFRESH_MS, timeout=self._show_progress)
        QApplication.instance().aboutToQuit.connect(self.stop)

    def lay_flat(self) -> None:
        """At a fixed height, so that what is above it never jumps."""
        self.layout().setDirection(QBoxLayout.Direction.LeftToRight)
        self.layout().setStretch(1, 1)
        self.setFixedHeight(2 * self.fontMetrics().lineSpacing() + 8)

    @property
    def tone(self) -> str:
        return self.message.tone

    def say(self, text: str, tone: str = "plain") -> None:
        self.message.say(text, tone)

    @contextmanager
    def reporting(self) -> Iterator[None]:
        try:
            yield
        except CraquelureError as error:
            self._on_error(error)

    def run[T](self, work: Callable[[Progress], T], then: Callable[[T], object]) -> None:
        """`then` runs on the GUI thread, unless the job fails or is cancelled."""

        def job(progress: Progress) -> T:
            result = work(progress)
            progress(1, "Finishing")
            return result

        self._queue(job, then)

    def save(self, path: Path, write: Callable[[Progress], object]) -> None:
        """A file that got written is reported as saved, however late Cancel was pressed."""
        self._queue(write, lambda _: self.say(f"Saved {path}."))

    def save_image(self, path: Path, image: Image | Callable[[], Image]) -> None:
        self.save(path, lambda progress: cq.write_image(path, image() if callable(image) else image, progress=progress))

    def save_results(self, folder: Path, results: Callable[[], list[tuple[Image, Registration]]]) -> None:
        def write(progress: Progress) -> list[Path]:
            # Only now, because its imports would slow the opening of every widget.
            from napari_craquelure.examination.results_folder import write_results

            return write_results(folder, results(), progress)

        self._queue(write, lambda paths: self.say(f"Saved in {folder}: {', '.join(path.name for path in paths)}."))

    def stop(self) -> None:
        self._jobs.clear()
        self._stop.set()

    def _queue(self, work: Callable[[Progress], Any], then: Callable[[Any], object]) -> None:
        self._jobs.append((work, then))
        if not self.is_busy:
            self._set_busy(True)
            self._start_next()

    def _start_next(self) -> None:
        work, self._then = self._jobs.popleft()
        self._stop = stop = Event()

        def progress(done: float, activity: str) -> None:
            if stop.is_set():
                raise Cancelled("Cancelled.")
            self._reported.append((done, activity))

        def job() -> tuple[Any, Exception | None]:
            try:
                return work(progress), None
            except Exception as error:
                return None, error

        self._reported.append((0, "Starting"))
        self._show_progress()
        self._refresher.start()
        create_worker(job, _start_thread=True, _connect={"returned": self._on_done})

    def _on_done(self, outcome: tuple[Any, Exception | None]) -> None:
        result, error = outcome
        self._refresher.stop()
        self.say("")
        try:
            with self.reporting():
                if error is None:
                    self._then(result)
                else:
                    self._on_error(error)
        finally:
            if self._jobs:
                self._start_next()
            else:
                self._set_busy(False)

    def _on_error(self, error: Exception) -> None:
        self.say(describe_error(error), "plain" if isinstance(error, Cancelled) else "error")

    def _show_progress(self) -> None:
        if not self._reported:
            return
        done, activity = self._reported.pop()
        self.bar.setValue(round(100 * done))
        self.say(f"{activity} ({len(self._jobs)} more waiting)" if self._jobs else activity)

    def _set_busy(self, is_busy: bool) -> None:
        self.is_busy = is_busy
        self._running.setVisible(is_busy)
        self.busy_changed.emit(is_busy)


def describe_error(error: BaseException) -> str:
    if isinstance(error, CraquelureError):
        return str(error)
    logging.getLogger(__name__).error("A job failed", exc_info=error)
    return f"Unexpected {type(error).__name__}: {error}"


def wait_for[T](activity: str, work: Callable[[Progress], T]) -> T:
    """For a caller that must have the result before it returns. The windows go on drawing, behind a progress bar."""
    if QApplication.instance() is None or current_thread() is not main_thread():
        return work(silent)
    stop = Event()
    shares = [0.0]

    def progress(done: float, _: str) -> None:
        if stop.is_set():
            raise Cancelled("Cancelled.")
        shares.append(done)

    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(work, progress)
        if not wait([future], _UNNOTICED_S).done:
            dialog = QProgressDialog("", "Cancel", 0, 100, windowTitle="Craquelure", autoReset=False)
            dialog.setLabel(label(activity))
            dialog.setWindowModality(Qt.WindowModality.ApplicationModal)
            dialog.canceled.connect(stop.set)
            dialog.show()
            loop = QEventLoop()
            timer = QTimer(timeout=lambda: loop.quit() if future.done() else dialog.setValue(round(100 * shares[-1])))
            timer.start(_POLL_MS)
            loop.exec()
            timer.stop()
            dialog.hide()
    return future.result()
