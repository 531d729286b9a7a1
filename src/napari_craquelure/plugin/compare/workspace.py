"""The comparison workspace: a window of its own, so that the user's viewer stays as it is."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from napari.components import ViewerModel
from napari.layers import Image as ImageLayer
from napari.layers import Layer
from napari.qt import get_stylesheet
from qtpy.QtCore import Qt, QTimer
from qtpy.QtWidgets import QWidget

import napari_craquelure as cq
from napari_craquelure.errors import CraquelureError
from napari_craquelure.imaging.image import Image
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.io.files import PathLike
from napari_craquelure.plugin.compare.stage import Stage
from napari_craquelure.plugin.compare.subjects import Subject
from napari_craquelure.plugin.compare.toolbar import Toolbar, refill
from napari_craquelure.plugin.compare.views import VIEWS, Choice, Picture
from napari_craquelure.plugin.widgets.choosers import in_line
from napari_craquelure.plugin.widgets.panel import IMAGE_FILES, Status, ask_where_to_save, fill, suggested_path

_OPEN: set["Workspace"] = set()  # Qt would destroy a window that Python no longer refers to
_FIGURE_FILES = "PNG (*.png);;PDF (*.pdf);;SVG (*.svg);;TIFF (*.tif)"


def compare(viewer: ViewerModel, layers: Sequence[Layer] | None = None, view: str = "Four views") -> "Workspace":
    """Open two or more registered Image layers in a workspace. The first gives the frame; by default, all are taken."""
    layers = in_line(viewer) if layers is None else list(dict.fromkeys(layers))
    if len(layers) < 2 or not all(isinstance(layer, ImageLayer) for layer in layers):
        raise CraquelureError("Choose two or more images that are registered to each other.")
    return Workspace(viewer, layers, view)


class Workspace(QWidget):
    def __init__(self, viewer: ViewerModel, layers: Sequence[Layer], view: str):
        _check_view(view)
        subjects = [Subject(layer, layers[0]) for layer in layers]
        pixel_mm = next(filter(None, [subject.image.pixel_size_mm for subject in subjects]), None)
        super().__init__(windowTitle="Compare")
        self.viewer, self.subjects = viewer, subjects
        self._grey_patch: Box | None = None
        self._pictures: list[Picture] = []
        self.toolbar, self.stage, self.status = Toolbar(), Stage(pixel_mm), Status()
        fill(self, self.toolbar, self.stage, self.status).setStretch(1, 1)
        self._redraw_soon = QTimer(self, singleShot=True, timeout=self.redraw)
        self._subscriptions = [
            (viewer.layers.events.removed, self._on_layers_changed),
            (viewer.layers.events.renamed, self._on_layers_changed),
            (viewer.events.theme, self._on_theme),
            *(
                (getattr(layer.events, name), self._on_look)
                for layer in layers
                for name in ("contrast_limits", "gamma", "colormap")
            ),
        ]
        for emitter, callback in self._subscriptions:
            emitter.connect(callback)
        self._list_subjects(*subjects[:2])
        self.toolbar.view.setCurrentText(view)
        self._connect_controls()
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.resize(self.screen().availableSize() * 0.92)
        self._on_theme()
        _OPEN.add(self)
        self.redraw()
        self.show()

    def show_view(self, view: str, first: Layer | None = None, second: Layer | None = None) -> None:
        """Switch to a view, by its name in the menu, and perhaps to other images."""
        _check_view(view)
        by_layer = {subject.layer: subject for subject in self.subjects}
        if {first, second} - {None, *by_layer}:
            raise CraquelureError("That layer is not one of those being compared.")
        self._list_subjects(by_layer.get(first, self._choice.first), by_layer.get(second, self._choice.second))
        refill(self.toolbar.view, list(VIEWS), list(VIEWS).index(view))
        self.redraw()

    def level_on(self, grey_patch: Box | None) -> None:
        """Make a patch (top, left, bottom, right) neutral in the false colour views."""
        self._grey_patch = grey_patch
        self._redraw_soon.start()

    def overlay(self) -> Image:
        """The last pane's picture, lazy and at full resolution."""
        return self._exportable()[-1]

    def export_figure(self, path: PathLike) -> None:
        """Write what the panes show now, side by side."""
        cq.write_figure(path, self._exportable(), self.stage.active.region)

    def redraw(self) -> None:
        self._redraw_soon.stop()
        view, choice = VIEWS[self.toolbar.view.currentText()], self._choice
        self.status.say(view.tip)
        self._pictures = []
        with self.status.reporting():
            self._pictures = view.pictures(choice)
        pictures = self._pictures or VIEWS["Curtain"].pictures(choice)
        panes = self.stage.set_up(len(pictures), pictures[0].extent or choice.first.image.size, view.reveal)
        for pane, picture in zip(panes, pictures, strict=True):
            pane.title, pane.model.theme = picture.title, self.viewer.theme
            pane.display(picture.layers)
        self.toolbar.adapt(view, len(panes), choice.second.band_names, choice.second.band)
        self.stage.settle()
        self.stage.setFocus()

    def closeEvent(self, event: Any) -> None:
        self.status.stop()
        self._redraw_soon.stop()
        for emitter, callback in self._subscriptions:
            emitter.disconnect(callback)
        self.stage.close_panes()
        _OPEN.discard(self)

    @property
    def _choice(self) -> Choice:
        bar = self.toolbar
        first, second = (self.subjects[choice.currentIndex()] for choice in (bar.first, bar.second))
        return Choice(
            self.viewer,
            self.subjects,
            first,
            second,
            bar.slider.value() / 100,
            bar.colormap.currentText(),
            self._grey_patch,
        )

    def _exportable(self) -> list[Image]:
        pictures = VIEWS[self.toolbar.view.currentText()].pictures(self._choice)
        images = [replace(picture.image, name=picture.title) for picture in pictures if picture.image]
        if not images:
            raise CraquelureError("This view has no image to export.")
        sources = tuple(source for subject in self.subjects for source in subject.image.sources)
        return [replace(image, sources=sources) for image in images]

    def _connect_controls(self) -> None:
        bar = self.toolbar
        for choice in (bar.view, bar.first, bar.second, bar.colormap):
            choice.currentIndexChanged.connect(self.redraw)
        bar.band.currentIndexChanged.connect(self._on_band)
        bar.slider.valueChanged.connect(self._on_slide)
        bar.patch.toggled.connect(self._on_patch)
        bar.connected.toggled.connect(self.stage.connect_views)
        bar.fit.clicked.connect(self.stage.fit)
        bar.export_figure.triggered.connect(self._ask_figure)
        bar.export_image.triggered.connect(self._ask_image)
        self.stage.curtain_dragged.connect(lambda share: bar.slider.setValue(round(100 * share)))
        self.stage.box_marked.connect(self.level_on)

    def _list_subjects(self, first: Subject, second: Subject) -> None:
        for choice, chosen in ((self.toolbar.first, first), (self.toolbar.second, second)):
            refill(choice, [subject.layer.name for subject in self.subjects], self.subjects.index(chosen))

    def _on_slide(self, value: int) -> None:
        if abs(self.stage.amount * 100 - value) > 0.5:  # a dragged curtain is finer than the slider
            self.stage.amount = value / 100
        if self.stage.reveal:
            self.stage.lay_out()
        elif fading := [pane for pane, picture in zip(self.stage.panes, self._pictures, strict=False) if picture.fades]:
            for pane in fading:
                pane.layers[-1].opacity = value / 100
        else:
            self._redraw_soon.start()

    def _on_band(self, band: int) -> None:
        self._choice.second.band = band
        self._redraw_soon.start()

    def _on_patch(self, is_on: bool) -> None:
        self.stage.is_marking = is_on
        self.status.say("Drag over a neutral grey patch.") if is_on else self.level_on(None)

    def _on_look(self, event: Any) -> None:
        """Copies follow by their links. Pictures that are computed from the images have to be drawn again."""
        if event.type == "colormap" or any(link is None for picture in self._pictures for _, link in picture.layers):
            self._redraw_soon.start(150)

    def _on_layers_changed(self) -> None:
        choice, remaining = self._choice, [subject for subject in self.subjects if subject.layer in self.viewer.layers]
        if len(remaining) < 2:
            self.close()
            return
        for subject in set(self.subjects) - set(remaining):
            self.stage.forget(subject.layer)
        self.subjects = remaining
        self._list_subjects(
            *[*dict.fromkeys(one for one in (choice.first, choice.second, *remaining) if one in remaining)][:2]
        )
        self._redraw_soon.start(0)

    def _on_theme(self) -> None:
        self.setStyleSheet(get_stylesheet(self.viewer.theme))
        for pane in self.stage.panes:
            pane.model.theme = self.viewer.theme

    def _ask_figure(self) -> None:
        with self.status.reporting():
            images, region = self._exportable(), self.stage.active.region
            if path := ask_where_to_save(
                self, "Save the figure", suggested_path("figure", images[0].sources, ".png"), _FIGURE_FILES
            ):
                self.status.save(path, lambda _: cq.write_figure(path, images, region))

    def _ask_image(self) -> None:
        with self.status.reporting():
            image = self.overlay()
            if path := ask_where_to_save(
                self, "Save the overlay", suggested_path(image.name, image.sources, ".tif"), IMAGE_FILES
            ):
                self.status.save_image(path, image)


def _check_view(view: str) -> None:
    if view not in VIEWS:
        raise CraquelureError(f"There is no view called {view}. Choose from: {', '.join(VIEWS)}.")
