"""The Register widget's controls for landmarks, with their live fit."""

from collections.abc import Callable
from pathlib import Path

from napari.components import ViewerModel
from napari.layers import Layer
from qtpy.QtCore import QTimer
from qtpy.QtWidgets import QCheckBox, QFileDialog, QHeaderView, QTableWidget, QTableWidgetItem, QWidget

import napari_craquelure as cq
from napari_craquelure.errors import RegistrationError
from napari_craquelure.geometry.matches import Matches
from napari_craquelure.io.files import refuse_to_overwrite
from napari_craquelure.plugin.landmark_layers import LandmarkLayers
from napari_craquelure.plugin.layers import display_sizes, image_of, layer_data, placed_like
from napari_craquelure.plugin.result_layers import derived_layers, replace_layers
from napari_craquelure.plugin.widgets.panel import Status, ask_where_to_save, button, fill, row, suggested_path

_PREVIEW = "landmark fit"


class LandmarkControls(QWidget):
    def __init__(
        self,
        viewer: ViewerModel,
        status: Status,
        chosen_pair: Callable[[], tuple[Layer, Layer]],
        use_alone: Callable[[], None],
    ):
        super().__init__()
        self._viewer, self._status, self._chosen_pair = viewer, status, chosen_pair
        self.layers: LandmarkLayers | None = None
        self.table = QTableWidget(
            0, 1, toolTip="How far each pair is from where the other pairs put it.", maximumHeight=150
        )
        self.table.setHorizontalHeaderLabels(["Residual (px)"])
        self.table.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        self.table.setEditTriggers(QTableWidget.EditTrigger.NoEditTriggers)
        self.table.hide()
        self.preview = QCheckBox(
            "Show the fit", checked=True, toolTip="Lay the moving image over the reference, as the landmarks place it."
        )
        # Numbering and fitting change layers, which must wait until napari has finished with the click.
        self._refit_soon = QTimer(self, singleShot=True, timeout=self._refit)
        self.preview.toggled.connect(self._changed)
        self.mark = button(
            "Mark landmarks", "Click a spot in the reference, then the same spot in the moving image.", self.start
        )
        self.alone = button("Use landmarks alone", "Align by the clicks, without looking at the images.", use_alone)
        files = row(
            button("Import…", "Read landmarks from BigWarp's CSV.", self._ask_import),
            button("Export…", "Save the landmarks as BigWarp's CSV.", self._ask_export),
            button("Clear", "Remove all landmarks.", self.clear),
        )
        fill(self, row(self.mark, self.alone), files, self.preview, self.table)

    @property
    def pairs(self) -> Matches | None:
        """The landmarks of the chosen images, if they have any."""
        is_current = self.layers is not None and self.layers.is_whole and self.layers.images == self._chosen_pair()
        return self.layers.pairs if self.layers and is_current and len(self.layers.pairs) else None

    def start(self) -> None:
        with self._status.reporting():
            self._current_layers().take_turn(0)
            self._status.say(
                "Click a spot in the reference, then the same spot in the moving image. Three or four pairs will do."
            )

    def clear(self) -> None:
        self.hide_preview()
        if self.layers:
            self.layers.remove()
        self.layers = None
        self.table.hide()

    def hide_preview(self) -> None:
        if self.layers and (preview := derived_layers(self._viewer, self.layers.images[1]).get(_PREVIEW)):
            self._viewer.layers.remove(preview)

    def import_file(self, path: Path) -> None:
        with self._status.reporting():
            landmarks = cq.read_landmarks(path)
            self._current_layers().pairs = landmarks

    def export_file(self, path: Path) -> None:
        with self._status.reporting():
            if (pairs := self.pairs) is None:
                raise RegistrationError("There are no landmark pairs to export.")
            refuse_to_overwrite(path, [source for layer in self._chosen_pair() for source in image_of(layer).sources])
            cq.write_landmarks(path, pairs)
            self._status.say(f"Saved {path.name}.")

    def _current_layers(self) -> LandmarkLayers:
        images = self._chosen_pair()
        if self.layers is None or not self.layers.is_whole or self.layers.images != images:
            self.hide_preview()
            self.layers = LandmarkLayers(self._viewer, *images, self._changed)
        return self.layers

    def _changed(self) -> None:
        self._refit_soon.start()

    def _refit(self) -> None:
        # Only now, because loading the fits would slow the opening of the widget.
        from napari_craquelure.registration.landmarks import FEWEST_LANDMARKS, describe_suspect, fit_landmarks

        self.hide_preview()
        self.table.hide()
        if self.layers is None or not self.layers.is_whole:
            return
        self.layers.renumber()
        if len(pairs := self.layers.pairs) < FEWEST_LANDMARKS:
            return
        with self._status.reporting():
            fit, suspect = fit_landmarks(pairs)
            self.table.setRowCount(len(pairs))
            for index, distance in enumerate(fit.distances):
                self.table.setItem(index, 0, QTableWidgetItem(f"{distance:.1f}" + "   wrong?" * (index == suspect)))
            self.table.show()
            if suspect is None:
                self._status.say(f"{len(pairs)} landmark pairs. Register now starts from them.")
            else:
                self._status.say(describe_suspect(fit, suspect), "check")
            if self.preview.isChecked() and self.layers.images[0].visible:
                self._show_preview(*self.layers.images, pairs)

    def _show_preview(self, reference: Layer, moving: Layer, pairs: Matches) -> None:
        image, layers = image_of(moving), self._viewer.layers
        warped = cq.warp(
            image, cq.register_landmarks(image_of(reference), image, pairs), sizes=display_sizes(reference)
        )
        look = {"name": f"{moving.name} {_PREVIEW}", "opacity": 0.45, "contrast_limits": moving.contrast_limits}
        active, mode = layers.selection.active, getattr(layers.selection.active, "mode", None)
        (preview,) = replace_layers(
            self._viewer, moving, {_PREVIEW: layer_data(warped, **look, **placed_like(reference, bands=warped.is_cube))}
        )
        layers.move(layers.index(preview), layers.index(reference) + 1)
        layers.selection.active = active
        if active:
            active.mode = mode

    def _ask_import(self) -> None:
        if path := QFileDialog.getOpenFileName(self, "Import landmarks", filter="BigWarp landmarks (*.csv)")[0]:
            self.import_file(Path(path))

    def _ask_export(self) -> None:
        with self._status.reporting():
            moving = image_of(self._chosen_pair()[1])
            if path := ask_where_to_save(
                self,
                "Export landmarks",
                suggested_path(f"{moving.name} landmarks", moving.sources, ".csv"),
                "CSV (*.csv)",
            ):
                self.export_file(path)
