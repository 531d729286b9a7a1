"""The column beside the pictures, and the workspace's part in an examination: findings, saved views, undo and save."""

from typing import TYPE_CHECKING

from qtpy.QtCore import Signal
from qtpy.QtGui import QKeyEvent, QKeySequence
from qtpy.QtWidgets import QTabWidget, QWidget

from napari_craquelure.plugin.compare.findings import FindingsPanel
from napari_craquelure.plugin.compare.levels import LevelsPanel
from napari_craquelure.plugin.compare.saved_views import SavedViewsPanel
from napari_craquelure.plugin.toolkit.layout import button, column, label
from napari_craquelure.plugin.toolkit.status import wait_for
from napari_craquelure.plugin.toolkit.watchers import ExaminationWatcher

if TYPE_CHECKING:
    from napari_craquelure.examination.examination import Examination
    from napari_craquelure.plugin.compare.workspace import Workspace

_WITHOUT = "To mark findings and keep views, open the images in Plugins > Craquelure > Examination."


class Side(QTabWidget):
    saving = Signal()

    def __init__(self, workspace: Workspace):
        super().__init__()
        self._workspace = workspace
        self._panel: QWidget | None = None
        self._keys: dict[QKeySequence.StandardKey, QWidget] = {}
        self.tools: list[QWidget] = []
        self.levels = LevelsPanel(workspace)
        if workspace.examination:
            self._join(workspace.examination)
        else:
            self.addTab(column(self.levels, label(_WITHOUT)), "Levels")

    def show_panel(self, panel: QWidget | None) -> None:
        """A view's own controls."""
        if panel is self._panel:
            return
        if self._panel is not None:
            self.removeTab(self.indexOf(self._panel))
        self._panel = panel
        self.setCurrentIndex(0 if panel is None else self.addTab(panel, "This view"))

    def handle_key(self, event: QKeyEvent) -> None:
        for key, pushable in self._keys.items():
            if event.matches(key):
                pushable.click()

    def finish(self) -> None:
        if self._workspace.examination:
            self.findings.commit_note()
            self._watcher.stop()

    def _join(self, examination: Examination) -> None:
        self._examination = examination
        self.findings = FindingsPanel(self._workspace, examination)
        self.views = SavedViewsPanel(self._workspace, examination)
        for title, panel in (("Findings", self.findings), ("Levels", self.levels), ("Views", self.views)):
            self.addTab(panel, title)
        self.undo = button("Undo", "Take back the latest change (Ctrl+Z).", examination.undo)
        self.redo = button("Redo", "Make it again (Ctrl+Shift+Z).", examination.redo)
        self.save = button("Save", "Save the examination (Ctrl+S).", self._save)
        keys = QKeySequence.StandardKey
        self._keys = {keys.Undo: self.undo, keys.Redo: self.redo, keys.Save: self.save}
        self.tools = [*self.findings.tools, self.undo, self.redo, self.save]
        self._watcher = ExaminationWatcher(examination, self)
        self._watcher.changed.connect(self._on_change)
        self._show_title()

    def _on_change(self) -> None:
        if self._workspace.is_open:
            self._workspace.update_scale()
            self.findings.refresh()
            self.views.refresh()
            self._show_title()

    def _show_title(self) -> None:
        unsaved = " (unsaved)" if self._examination.is_modified else ""
        self._workspace.setWindowTitle(f"Compare: {self._examination.folder.name}{unsaved}")

    def _save(self) -> None:
        self.findings.commit_note()
        self.saving.emit()
        with self._workspace.status.reporting():
            wait_for("Saving…", lambda _: self._examination.save())
            self._workspace.status.say(f"Saved in {self._examination.folder}.")
