"""The Examination dock."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import napari.viewer
from napari.layers import Layer
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QFileDialog, QInputDialog, QLabel

import napari_craquelure as cq
from napari_craquelure.errors import Cancelled, CraquelureError
from napari_craquelure.examination.folders import holds_examination
from napari_craquelure.examination.manifest import MANIFEST
from napari_craquelure.io.folders import survey
from napari_craquelure.io.images import can_read
from napari_craquelure.plugin.examination.drawings import is_drawing
from napari_craquelure.plugin.examination.from_layers import Intake, Source, snapshots_of
from napari_craquelure.plugin.examination.session import session_of
from napari_craquelure.plugin.layers.derived import ROLE, is_picture
from napari_craquelure.plugin.layers.membership import membership_of
from napari_craquelure.plugin.toolkit.layout import Action, button, column, label, menu_button, row
from napari_craquelure.plugin.toolkit.panel import Panel
from napari_craquelure.plugin.toolkit.status import wait_for
from napari_craquelure.plugin.toolkit.verdicts import describe_verdicts
from napari_craquelure.plugin.toolkit.watchers import LayerWatcher
from napari_craquelure.plugin.widgets.examination.exports import export_button
from napari_craquelure.plugin.widgets.examination.image_list import ImageList
from napari_craquelure.plugin.widgets.examination.start_dialog import StartDialog
from napari_craquelure.plugin.widgets.examination.summary import Summary
from napari_craquelure.progress import Progress

_WELCOME = "Drop a painting's images here, and they are aligned to its photograph. To go on with one, drop its folder."


class ExaminationWidget(Panel):
    def __init__(self, napari_viewer: napari.viewer.Viewer):
        super().__init__()
        self.session = session_of(napari_viewer)
        self.viewer = self.session.viewer
        self._left_out: list[str] = []  # of the latest drop
        self.title = QLabel(textFormat=Qt.TextFormat.PlainText, wordWrap=True, styleSheet="font-weight: bold")
        self.images = ImageList(self.session, self.status)
        self.summary = Summary(self.session, self.status)
        self.take_layers = button("", "They are aligned, and kept with the examination.", self.add_layers)
        self.compare_button = button("Compare", "Look, measure and mark findings, side by side.", self.compare)
        self.save_button = button("Save", "Save the examination in its folder.", self.save)
        self.export_button = export_button(self.session, self.status)
        others: dict[str, Action] = {
            "Pack, with the originals…": self._ask_pack,
            "Save all registered images…": self._ask_save_images,
            "Open another…": self._ask_open,
            "Close": self.session.close,
        }
        actions = row(
            button("Add…", "Align more image files. You can also drop them here.", self._ask_files),
            self.compare_button,
            self.save_button,
            self.export_button,
            menu_button("More", "Pack it to send, open another, or close it.", others),
        )
        starts = row(
            button("New…", "Choose a painting's image files.", self._ask_files),
            button("Open…", "Choose an examination's folder.", self._ask_open),
        )
        self._welcome = column(label(_WELCOME), starts)
        self._header = column(self.title, actions)
        parts = self._welcome, self._header, self.take_layers, self.status, self.images, self.summary
        self.arrange(*parts, locked=[self.take_layers, starts])
        self.setAcceptDrops(True)
        self.session.changed.connect(self.refresh)
        self.session.closed.connect(self.status.stop)
        self.session.told.connect(self.status.say)
        LayerWatcher(self.viewer, self, self._offer_layers)
        self._offer_layers()
        self.refresh()

    def refresh(self) -> None:
        examination = self.session.examination
        self._welcome.setVisible(examination is None)
        for piece in (self._header, self.images, self.summary):
            piece.setVisible(examination is not None)
        if examination:
            unsaved = " (unsaved)" if examination.is_modified else ""
            self.title.setText(examination.folder.name + unsaved)
            self.images.refresh(examination)
            self.summary.refresh(examination)

    def drop(self, paths: list[Path]) -> None:
        """Open an examination's folder, or add images, to a new examination if none is open."""
        with self.status.reporting():
            if len(paths) == 1 and (paths[0].name == MANIFEST or holds_examination(paths[0])):
                self.open(paths[0])
                return
            folders = [survey(path, deep=False) for path in paths if path.is_dir() and not can_read(path)]
            files = [path for path in paths if not path.is_dir() or can_read(path)]
            files += [image for folder in folders for image in folder.images]
            self._left_out = [sentence for folder in folders for sentence in folder.skipped.values()]
            self._left_out += [
                f"The subfolder {one.name} was left out." for folder in folders for one in folder.folders
            ]
            if not files:
                raise CraquelureError(" ".join(["There are no images in that folder.", *self._left_out]))
            self._take([Source(path) for path in files], [])

    def add_layers(self) -> None:
        layers = self._loose_layers()
        self._take([Source.of(layer) for layer in layers], layers)

    def open(self, folder: Path) -> None:
        with self.status.reporting():
            self.status.say("")
            paintings = wait_for("Opening…", lambda _: cq.Examination.paintings_in(folder))
            painting = self._ask_painting(paintings) if len(paintings) > 1 else None
            examination = wait_for("Opening…", lambda _: cq.Examination.open(folder, painting=painting, check=False))
            self.session.open(examination)

    def compare(self) -> None:
        with self.status.reporting():
            self.session.compare().bring_up(self.images.name)

    def save(self) -> None:
        with self.status.reporting():
            self.session.save()
            others = [layer for layer in self.viewer.layers if ROLE not in layer.metadata and not membership_of(layer)]
            loose = ", ".join(layer.name for layer in others)
            self.status.say(f"Saved. Not part of it: {loose}." if loose else "Saved.")

    def pack(self, folder: Path) -> None:
        if examination := self.session.examination:
            self.session.remember()
            self.status.save(folder, lambda progress: examination.pack(folder, progress))

    def showEvent(self, event: Any) -> None:
        super().showEvent(event)
        self.session.guard(self.window())

    def dragEnterEvent(self, event: Any) -> None:
        event.setAccepted(any(url.isLocalFile() for url in event.mimeData().urls()))

    def dropEvent(self, event: Any) -> None:
        event.accept()
        self.drop([Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()])

    def _take(self, sources: list[Source], layers: list[Layer]) -> None:
        """The examination's own layers take the place of those that the sources came from."""
        if examination := self.session.examination:
            self._add(Intake(examination), sources, layers)
            return
        dialog = StartDialog(self, sources)
        dialog.accepted.connect(lambda: self._start(dialog.folder, dialog.reference.currentIndex(), sources, layers))
        dialog.finished.connect(dialog.deleteLater)
        dialog.open()

    def _start(self, folder: Path, index: int, sources: list[Source], layers: list[Layer]) -> None:
        drawn = [layer for layer in self.viewer.layers if layers and is_drawing(layer)]
        drawings = snapshots_of(drawn, layers[index]) if layers else {}

        def create(progress: Progress) -> Intake:
            intake = Intake.start(folder, sources[index])
            intake.take_all([sources[index]], drawings, progress)
            return intake

        def go_on(intake: Intake) -> None:
            self._remove_layers([*layers[index : index + 1], *drawn])
            if self.session.open(intake.examination):
                self._add(intake, sources[:index] + sources[index + 1 :], layers[:index] + layers[index + 1 :])

        self.status.run(create, go_on)

    def _add(self, intake: Intake, sources: list[Source], layers: list[Layer]) -> None:
        examination = intake.examination
        left_out = self._left_out
        self._left_out = []

        def include(progress: Progress) -> dict[int, str | CraquelureError]:
            outcomes: dict[int, str | CraquelureError] = {}
            for index, source in enumerate(sources):
                progress(index / len(sources), "Reading the images")
                try:
                    outcomes[index] = intake.take(replace(source, look=source.look and source.look.but(visible=False)))
                except CraquelureError as error:
                    outcomes[index] = error
            return outcomes

        def register(outcomes: dict[int, str | CraquelureError]) -> None:
            names = {index: name for index, name in outcomes.items() if isinstance(name, str)}
            self._remove_layers([layers[index] for index in names if layers])
            problems = [str(error) for error in outcomes.values() if isinstance(error, CraquelureError)]
            added = list(names.values())
            self.images.register(examination, added, lambda refusals: report(added, refusals, problems + left_out))

        def report(names: list[str], refusals: dict[str, str], problems: list[str]) -> None:
            good = [
                name
                for name in names
                if name not in refusals and examination.registration(name).quality.verdict == "good"
            ]
            self.status.say(*describe_verdicts(len(good), len(sources), problems))

        if sources:
            self.status.run(include, register)

    def _loose_layers(self) -> list[Layer]:
        loose = [layer for layer in self.viewer.layers if is_picture(layer) and not membership_of(layer)]
        return [layer for layer in loose if layer.metadata.get(ROLE) in (None, "mosaic")]

    def _remove_layers(self, layers: list[Layer]) -> None:
        for layer in layers:
            if layer in self.viewer.layers:
                self.viewer.layers.remove(layer)

    def _offer_layers(self) -> None:
        count = len(self._loose_layers())
        self.take_layers.setText("Take in the open image" if count == 1 else f"Take in the {count} open images")
        self.take_layers.setVisible(count > 0)

    def _ask_files(self) -> None:
        if paths := QFileDialog.getOpenFileNames(self, "Choose the images")[0]:
            self.drop(list(map(Path, paths)))

    def _ask_open(self) -> None:
        if folder := QFileDialog.getExistingDirectory(self, "Open an examination"):
            self.open(Path(folder))

    def _ask_painting(self, paintings: list[str]) -> str:
        painting, is_chosen = QInputDialog.getItem(self, "Open", "Which reference?", paintings, editable=False)
        if not is_chosen:
            raise Cancelled("Cancelled.")
        return str(painting)

    def _ask_pack(self) -> None:
        if examination := self.session.examination:
            suggestion = examination.folder.with_name(f"{examination.folder.name} packed")
            if folder := QFileDialog.getSaveFileName(self, "Pack into a new folder", str(suggestion))[0]:
                self.pack(Path(folder))

    def _ask_save_images(self) -> None:
        examination = self.session.examination
        if examination and (
            folder := QFileDialog.getExistingDirectory(self, "Save the images in", str(examination.folder))
        ):
            self.images.save_all(examination, Path(folder))
