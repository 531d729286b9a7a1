"""The Silhouettes widget."""

from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import napari.viewer
import numpy as np
from magicgui.widgets import FileEdit, LineEdit
from napari.layers import Layer
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QHeaderView, QTableWidget, QTableWidgetItem

import napari_craquelure as cq
from napari_craquelure.errors import CraquelureError, FileError
from napari_craquelure.geometry.transform import stretching
from napari_craquelure.imaging.preview import fitted, preview
from napari_craquelure.io.catalogue import copy_suffixes
from napari_craquelure.plugin.layers.derived import derived_layers, replace_layers
from napari_craquelure.plugin.layers.images import image_of, layer_data, open_layer
from napari_craquelure.plugin.layers.placement import placed_like, size_of
from napari_craquelure.plugin.toolkit.choosers import chosen_path, folder_chooser, layer_chooser, table_chooser
from napari_craquelure.plugin.toolkit.file_dialogs import LEARNT_FILES, TABLE_FILES
from napari_craquelure.plugin.toolkit.gallery import THUMBNAIL, Gallery
from napari_craquelure.plugin.toolkit.layout import button, form, row, section
from napari_craquelure.plugin.toolkit.panel import Panel, describe_skipped
from napari_craquelure.progress import Progress, part

if TYPE_CHECKING:
    from napari_craquelure.shapes import Classification, ShapeClassifier, Suggestion

_STROKES = "strokes"
_Sources = tuple[Path | None, Path | None, str, Path | None]  # the folder, the catalogue, its column; a saved file


class SilhouettesWidget(Panel):
    def __init__(self, napari_viewer: napari.viewer.Viewer):
        super().__init__()
        self.viewer = napari_viewer
        self.result: Classification | None = None
        self.suggestions: list[Suggestion] = []
        self._known: tuple[object, ShapeClassifier] | None = None
        self.folder = folder_chooser("Examples in", "The folder of photographs whose shapes are known.")
        self.catalogue = table_chooser("Catalogue", "A table with the columns file and shape.")
        self.column = LineEdit(label="Class column", tooltip="If it is not called shape, class, label, type or form.")
        self.saved = FileEdit(label="Or saved classes", filter="*.safetensors", tooltip="If given, these are used.")
        self.image = layer_chooser(self.viewer, "Object", "A photograph of one upright object.")
        self.neighbours = Gallery("The nearest examples. Click one to open it.", self._open_neighbour)
        self.table = QTableWidget(0, 3, toolTip="Tick what you accept. Double-click a row to open its photograph.")
        self.table.setHorizontalHeaderLabels(["Accept", "Catalogue", "Neighbours"])
        self.table.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        self.table.setEditTriggers(QTableWidget.EditTrigger.NoEditTriggers)
        self.table.verticalHeader().hide()
        self.table.cellDoubleClicked.connect(lambda index, _: self._open(self.suggestions[index].path))
        self.arrange(
            form(self.folder, self.catalogue, self.column, self.saved, self.image),
            row(
                button("Classify", "The first time, this learns the examples.", self.classify),
                button("Save classes…", "Keep what was learnt, for another day.", self._ask_save),
            ),
            self.status,
            self.neighbours,
            section(
                "Audit the catalogue",
                row(
                    button("Audit", "List the objects whose five close neighbours agree on another class.", self.audit),
                    button("Save a corrected copy…", "With the ticked suggestions taken.", self._ask_corrected),
                ),
                self.table,
            ),
        )

    def classify(self) -> None:
        sources = self._sources()
        layer = self.image.value
        strokes = layer and derived_layers(self.viewer, layer).get(_STROKES)

        def work(progress: Progress) -> tuple[Classification, list[np.ndarray | None]]:
            if layer is None:
                raise CraquelureError("Open a photograph of the object first.")
            result = self._classifier(sources, progress).classify(image_of(layer), strokes and strokes.data)
            return result, [_thumbnail(neighbour.path) for neighbour in result.neighbours]

        def finish(outcome: tuple[Classification, list[np.ndarray | None]]) -> None:
            self.result = result = outcome[0]
            self._show_silhouette(layer, result.silhouette)
            captions = [
                f"{one.label}\n{one.path.name if one.path else ''}\ndistance {one.distance:.2f}"
                for one in result.neighbours
            ]
            self.neighbours.fill(zip(outcome[1], captions, strict=True))
            advice = "\n\nIf the silhouette is wrong, paint 1 on the object or 2 on the wall, and classify again."
            self.status.say(f"{result}{advice}{self._problems()}", "good" if result.sure else "check")

        self.status.run(work, finish)

    def audit(self) -> None:
        sources = self._sources()

        def finish(suggestions: list[Suggestion]) -> None:
            self.suggestions = suggestions
            self.table.setRowCount(len(suggestions))
            for index, one in enumerate(suggestions):
                for column, text in enumerate([one.path.name if one.path else "", one.label, one.proposed]):
                    self.table.setItem(index, column, QTableWidgetItem(text))
                self.table.item(index, 0).setCheckState(Qt.CheckState.Unchecked)
            self.status.say(f"Suggestions: {len(suggestions)}.{self._problems()}")

        self.status.run(
            lambda progress: cq.shapes.audit_labels(
                self._classifier(sources, part(progress, 0, 0.9)), progress=part(progress, 0.9, 1)
            ),
            finish,
        )

    def save(self, path: Path) -> None:
        sources = self._sources()
        self.status.save(path, lambda progress: self._classifier(sources, progress).save(path))

    def save_corrected(self, path: Path) -> None:
        _, catalogue, column, _ = self._sources()
        ticked = [
            one
            for index, one in enumerate(self.suggestions)
            if self.table.item(index, 0).checkState() == Qt.CheckState.Checked
        ]
        self.status.save(path, lambda _: cq.shapes.write_corrected(path, catalogue or "", ticked, column))

    def _show_silhouette(self, image: Layer, silhouette: np.ndarray) -> None:
        """Under the strokes, which stay as the user painted them, ready for the next."""
        mask = silhouette.astype(np.uint8)
        layers = self.viewer.layers
        place = placed_like(image, stretching(mask.shape, size_of(image)))
        new = {"silhouette": (3 * mask, {"name": f"{image.name} silhouette", "opacity": 0.4, **place}, "labels")}
        if _STROKES not in derived_layers(self.viewer, image):
            new[_STROKES] = 0 * mask, {"name": f"{image.name} strokes (1 object, 2 wall)", **place}, "labels"
        replace_layers(self.viewer, image, new)
        strokes = derived_layers(self.viewer, image)[_STROKES]
        layers.move(layers.index(strokes), len(layers))
        layers.selection.active = strokes

    def _sources(self) -> _Sources:
        return chosen_path(self.folder), chosen_path(self.catalogue), self.column.value.strip(), chosen_path(self.saved)

    def _classifier(self, sources: _Sources, progress: Progress) -> ShapeClassifier:
        folder, catalogue, column, saved = sources
        key = sources, [path.stat().st_mtime_ns for path in (folder, catalogue, saved) if path and path.exists()]
        if self._known is None or self._known[0] != key:
            if saved:
                self._known = key, cq.shapes.ShapeClassifier.load(saved)
            elif folder and catalogue:
                self._known = (
                    key,
                    cq.shapes.ShapeClassifier.from_catalogue(folder, catalogue, column, progress=progress),
                )
            else:
                raise CraquelureError("Choose a folder of examples and their catalogue, or saved classes.")
        return self._known[1]

    def _problems(self) -> str:
        return describe_skipped(self._known[1].skipped) if self._known else ""

    def _open_neighbour(self, index: int) -> None:
        self._open(self.result.neighbours[index].path if self.result else None)

    def _open(self, path: Path | None) -> None:
        if path:
            self.status.run(lambda _: layer_data(cq.read_image(path)), partial(open_layer, self.viewer))

    def _ask_save(self) -> None:
        self.ask_to_save(
            "the classes", (chosen_path(self.folder) or Path.home()) / "classes.safetensors", LEARNT_FILES, self.save
        )

    def _ask_corrected(self) -> None:
        if catalogue := chosen_path(self.catalogue):
            self.ask_to_save(
                "the copy",
                catalogue.with_name(f"{catalogue.stem}_corrected{copy_suffixes(catalogue)[-1]}"),
                TABLE_FILES,
                self.save_corrected,
            )
        else:
            self.status.say("Choose the catalogue first.", "error")


def _thumbnail(path: Path | None) -> np.ndarray | None:
    with suppress(FileError):  # saved classes outlive their photographs
        image = cq.read_image(path or "")
        return preview(image, fitted(image.size, 2 * THUMBNAIL))
    return None
