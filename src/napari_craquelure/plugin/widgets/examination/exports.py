"""The dock's Export button."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from qtpy.QtWidgets import QDialog, QDialogButtonBox, QFileDialog, QLineEdit, QPushButton, QWidget

import napari_craquelure as cq
from napari_craquelure.plugin.examination.session import Session
from napari_craquelure.plugin.toolkit.figure_dialog import ask_for_figure
from napari_craquelure.plugin.toolkit.file_dialogs import FIGURE_FILES, ask_where_to_save
from napari_craquelure.plugin.toolkit.layout import button, fill, form, label, menu_button, row
from napari_craquelure.plugin.toolkit.status import Status

if TYPE_CHECKING:
    from napari_craquelure.examination.examination import Examination

_LAYERED_FILES = "Photoshop (*.psd);;Photoshop, large document (*.psb)"

_Export = Callable[[Status, "Examination"], None]


def export_button(session: Session, status: Status) -> QPushButton:
    """Each export runs as a job of `status`, and has the unsaved work too."""

    def start(export: _Export) -> None:
        if session.examination:
            session.remember()
            with status.reporting():
                export(status, session.examination)

    actions = {
        "Web page…": lambda: start(_export_web),
        "Layers, for Photoshop or GIMP…": lambda: start(_export_layers),
        "Dossier, as PDF…": lambda: start(_export_report),
        "Figure…": lambda: start(_export_figure),
    }
    return menu_button("Export", "Hand the work on to somebody without napari.", actions)


class WebDialog(QDialog):
    def __init__(self, parent: QWidget, examination: Examination):
        super().__init__(parent, windowTitle="Export a web page", minimumWidth=460)
        self._suggestion = _beside(examination, " web")
        self.folder = QLineEdit(str(self._suggestion), toolTip="A new folder, or an earlier export to replace.")
        self.title = QLineEdit(examination.folder.name, toolTip="The page's heading.")
        self.address = QLineEdit(
            placeholderText="https://… (optional)",
            toolTip="Where the folder will be published. Only a museum's own IIIF viewer needs this.",
        )
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Ok | QDialogButtonBox.StandardButton.Cancel)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        place = row(self.folder, button("Choose…", "Choose where the folder goes.", self._choose))
        fields = form(("Folder", place), ("Title", self.title), ("Address", self.address))
        fill(self, fields, label("Whoever gets the folder can read all findings and notes."), buttons)
        self.layout().setContentsMargins(10, 10, 10, 10)
        self.folder.setFocus()

    @property
    def destination(self) -> Path:
        """A bare name goes beside the examination."""
        return self._suggestion.parent / Path(self.folder.text().strip() or self._suggestion).expanduser()

    def _choose(self) -> None:
        if parent := QFileDialog.getExistingDirectory(self, "Make the folder in", str(self.destination.parent)):
            self.folder.setText(str(Path(parent, self.destination.name)))


def _export_web(status: Status, examination: Examination) -> None:
    dialog = WebDialog(status, examination)
    if dialog.exec():
        folder = dialog.destination
        words = {"title": dialog.title.text().strip(), "address": dialog.address.text().strip()}
        status.save(
            folder / "index.html", lambda progress: cq.export_web(folder, examination, **words, progress=progress)
        )
    dialog.deleteLater()


def _export_layers(status: Status, examination: Examination) -> None:
    if path := ask_where_to_save(status, "Export the layers", _beside(examination, ".psd"), _LAYERED_FILES):
        status.save(path, lambda progress: cq.export_layers(path, examination, progress=progress))


def _export_report(status: Status, examination: Examination) -> None:
    if path := ask_where_to_save(status, "Export the dossier", _beside(examination, ".pdf"), "PDF (*.pdf)"):
        status.save(path, lambda progress: cq.export_report(path, examination, progress=progress))


def _export_figure(status: Status, examination: Examination) -> None:
    names = examination.registered_names
    choice = ask_for_figure(status, names)
    suggestion = _beside(examination, " figure.png")
    if choice and (path := ask_where_to_save(status, "Export the figure", suggestion, FIGURE_FILES)):
        order, options = choice
        panes = [names[index] for index in order]
        status.save(
            path, lambda progress: cq.export_figure(path, examination, panes, options=options, progress=progress)
        )


def _beside(examination: Examination, ending: str) -> Path:
    return examination.folder.with_name(examination.folder.name + ending)
