"""The examination that is open in a viewer. It outlives the dock, so closing that loses nothing."""

from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from inspect import unwrap
from typing import TYPE_CHECKING

from napari.components import ViewerModel
from napari.layers import Layer
from qtpy.QtCore import QEvent, QObject, Qt, QTimer, Signal
from qtpy.QtWidgets import QMessageBox, QWidget

import napari_craquelure as cq
from napari_craquelure.errors import CraquelureError, FileError
from napari_craquelure.examination.manifest import MANIFEST
from napari_craquelure.plugin.examination.keeper import LayerKeeper
from napari_craquelure.plugin.toolkit.status import describe_error, wait_for
from napari_craquelure.plugin.toolkit.watchers import ExaminationWatcher

if TYPE_CHECKING:
    from napari_craquelure.examination.examination import Examination
    from napari_craquelure.plugin.compare.workspace import Workspace

_SESSIONS: dict[int, Session] = {}
_DRAFT_DELAY_MS = 1000  # the most work that a crash can lose
_RECOVERED = "Work that had not been saved was recovered. Save to keep it."


def session_of(viewer: ViewerModel) -> Session:
    viewer = unwrap(viewer)
    if id(viewer) not in _SESSIONS:
        _SESSIONS[id(viewer)] = Session(viewer)
    return _SESSIONS[id(viewer)]


class Session(QObject):
    changed = Signal()
    closed = Signal()
    image_added = Signal(str)  # it has a new layer
    told = Signal(str, str)  # a message, and its tone

    def __init__(self, viewer: ViewerModel):
        super().__init__()
        self.viewer = viewer
        self.examination: Examination | None = None
        self._workspace: Workspace | None = None
        self._window: QWidget | None = None
        self._wants_compare = False
        self._drafts = ThreadPoolExecutor(1)  # one, so that a draft that is dropped is not written afterwards
        self._draft_soon = QTimer(self, singleShot=True, interval=_DRAFT_DELAY_MS, timeout=self._keep_draft)

    @property
    def workspace(self) -> Workspace | None:
        return self._workspace if self._workspace and self._workspace.is_open else None

    def guard(self, window: QWidget) -> None:
        """Ask about unsaved work before this window closes."""
        if self._window is None:
            self._window = window
            window.installEventFilter(self)

    def open(self, examination: Examination) -> bool:
        """False if the user chose to stay with the one that is open."""
        earlier = self.examination
        if not self.close():
            return False
        if earlier and earlier.folder == examination.folder and (earlier.folder / MANIFEST).exists():
            examination.reload()  # closing may have saved it
        self.examination = examination
        try:
            if wait_for("Looking for unsaved work…", lambda _: examination.recover()):
                self.told.emit(_RECOVERED, "check")
        except FileError as error:
            self.told.emit(str(error), "error")
        self._wants_compare = examination.manifest.display.is_comparing
        self.keeper = LayerKeeper(self.viewer, examination, self)
        self.keeper.changed.connect(self._on_layers)
        self.keeper.replacing.connect(self._update_workspace)
        self.keeper.image_added.connect(self.image_added)
        self.keeper.drawn_on.connect(self._schedule_draft)
        self._watcher = ExaminationWatcher(examination, self)
        self._watcher.changed.connect(self.keeper.update)
        self._watcher.changed.connect(self._schedule_draft)
        self.keeper.update()
        self._schedule_draft()
        return True

    def save(self) -> None:
        if examination := self.examination:
            self.remember()
            wait_for("Saving…", lambda _: examination.save())

    def remember(self) -> None:
        """Put what only the windows know into the examination."""
        if self.examination:
            self.keeper.remember()
            if self.workspace:
                self.workspace.side.findings.commit_note()
                self._remember_view(is_comparing=True)

    def close(self, may_ask: bool = True) -> bool:
        """False if the user cancels. Where nobody can be asked, unsaved work stays as a draft."""
        examination = self.examination
        if examination is None:
            return True
        self.remember()
        finish = examination.drop_draft
        if not examination.is_modified:
            with suppress(FileError):  # a folder that can't be written is no reason to stay open
                wait_for("Saving…", lambda _: examination.save_display())
        elif not may_ask:
            finish = examination.leave_draft
        elif not self._settle_unsaved(examination):
            return False
        self.examination = None
        self._watcher.stop()
        if self.workspace:
            self.workspace.close()
        self.keeper.stop()
        self._draft_soon.stop()
        self._drafts.submit(finish).exception()
        self.closed.emit()
        self.changed.emit()
        return True

    def compare(self) -> Workspace:
        """As it was left."""
        # Only now, because its imports would slow the first picture.
        from napari_craquelure.plugin.compare.saved_views import restore_view

        layers = self._compared()
        if not (self.examination and layers):
            raise CraquelureError("Compare needs the reference. Wait until it is read, or point to its file.")
        workspace = self.workspace
        if workspace is None:
            workspace = self._workspace = cq.compare(self.viewer, layers, "Side by side" if layers[1:] else "One image")
            workspace.closing.connect(self._remember_view)
            workspace.side.saving.connect(self.remember)
            if saved := self.examination.manifest.display.compare:
                restore_view(workspace, saved.but(looks={}))
        workspace.raise_()
        workspace.activateWindow()
        return workspace

    def eventFilter(self, window: QObject, event: QEvent) -> bool:
        if event.type() != QEvent.Type.Close:
            return False
        # A script's `viewer.close()` removes the layers first.
        if not self.close(may_ask=event.spontaneous() or bool(self.viewer.layers)):
            event.ignore()
            return True
        return False

    def _settle_unsaved(self, examination: Examination) -> bool:
        buttons = QMessageBox.StandardButton
        question = QMessageBox(self._window, windowTitle="Unsaved work", textFormat=Qt.TextFormat.PlainText)
        question.setText(f"Save the changes to {examination.folder.name}?")
        question.setStandardButtons(buttons.Save | buttons.Discard | buttons.Cancel)
        answer = question.exec()
        if answer == buttons.Save:
            try:
                self.save()
            except CraquelureError as error:
                self.told.emit(str(error), "error")
                return False
        return bool(answer != buttons.Cancel)

    def _compared(self, without: Layer | None = None) -> list[Layer]:
        """The reference first; none without it."""
        if self.examination is None:
            return []
        images = {name: layer for name, layer in self.keeper.images.items() if layer is not without}
        names = self.examination.names
        return [images[name] for name in names if name in images] if names[0] in images else []

    def _on_layers(self) -> None:
        self._update_workspace()
        if self._wants_compare and not self.keeper.loading and self._compared():
            self._wants_compare = False
            QTimer.singleShot(0, self.compare)
        self.changed.emit()

    def _update_workspace(self, leaving: Layer | None = None) -> None:
        layers = self._compared(leaving)
        if self.workspace and layers and layers != [subject.layer for subject in self.workspace.subjects]:
            self.workspace.set_layers(layers)

    def _remember_view(self, is_comparing: bool = False) -> None:
        from napari_craquelure.plugin.compare.saved_views import capture_view

        if self.examination and self.workspace:
            self.examination.set_display(compare=capture_view(self.workspace), is_comparing=is_comparing)

    def _schedule_draft(self) -> None:
        if self.examination and not self._draft_soon.isActive():
            self._draft_soon.start()

    def _keep_draft(self) -> None:
        if self.examination:
            self.keeper.remember()
            self._drafts.submit(self.examination.keep_draft).add_done_callback(self._on_draft)

    def _on_draft(self, outcome: Future[None]) -> None:
        if error := outcome.exception():
            self.told.emit(f"Unsaved work would not survive a crash. {describe_error(error)}", "error")
