"""The comparison workspace: a window of its own, so that the user's viewer stays as it is."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from inspect import unwrap
from pathlib import Path
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image as ImageLayer
from napari.layers import Layer
from qtpy.QtCore import QSignalBlocker, Qt, QTimer, Signal

from napari_craquelure.errors import CraquelureError
from napari_craquelure.examination.manifest import Scale
from napari_craquelure.imaging.image import Image
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.io.files import PathLike
from napari_craquelure.plugin.compare.analysis.views import add_analysis
from napari_craquelure.plugin.compare.controls import Controls
from napari_craquelure.plugin.compare.exports import Exports
from napari_craquelure.plugin.compare.measuring import Measuring
from napari_craquelure.plugin.compare.painter import Painter
from napari_craquelure.plugin.compare.pictures import Choice, Picture, Prepared, View, single
from napari_craquelure.plugin.compare.side import Side
from napari_craquelure.plugin.compare.subjects import Subject
from napari_craquelure.plugin.compare.toolbar import Toolbar
from napari_craquelure.plugin.compare.views import VIEWS
from napari_craquelure.plugin.layers.derived import IS_PROVISIONAL, in_line
from napari_craquelure.plugin.layers.images import scale_of
from napari_craquelure.plugin.layers.membership import membership_of
from napari_craquelure.plugin.layers.placement import placed_like
from napari_craquelure.plugin.stage.marks import Mark
from napari_craquelure.plugin.stage.tools import Spot, Trace, points_of
from napari_craquelure.plugin.stage.window import StageWindow
from napari_craquelure.plugin.toolkit.status import wait_for
from napari_craquelure.progress import silent
from napari_craquelure.render.figure_options import FigureOptions

_LOOK_DELAY_MS = 150  # after a change of contrast, before computed pictures are drawn again
_LINES_ACROSS = 600  # an outline is this much narrower than the painting


def compare(viewer: ViewerModel, layers: Sequence[Layer] | None = None, view: str = "Four views") -> Workspace:
    """Open registered Image layers in the Compare window.

    Args:
        viewer: The napari viewer that has the layers.
        layers: The first gives the frame. By default, all that seem to be registered to each other.
        view: A name from the window's list of views.

    >>> workspace = cq.compare(viewer, [visible, registered], view="Curtain")
    """
    layers = in_line(viewer) if layers is None else list(dict.fromkeys(map(unwrap, layers)))
    is_enough = len(layers) > 1 or any(map(membership_of, layers))
    if not is_enough or not all(map(_can_be_compared, layers)):
        raise CraquelureError("Choose two or more images that are registered to each other.")
    workspace = Workspace(unwrap(viewer), _subjects(layers))
    try:
        workspace.show_view(view)
    except CraquelureError:
        workspace.close()
        raise
    workspace.show()
    return workspace


def _can_be_compared(layer: Layer) -> bool:
    return isinstance(layer, ImageLayer) and IS_PROVISIONAL not in layer.metadata


def _subjects(layers: Sequence[Layer]) -> list[Subject]:
    return wait_for("Reading the images…", lambda _: [Subject.of(layer, layers[0]) for layer in layers])


class Workspace(StageWindow):
    redrawn = Signal()
    closing = Signal()

    def __init__(self, viewer: ViewerModel, subjects: list[Subject]):
        super().__init__(viewer, "Compare")
        member = membership_of(subjects[0].layer)
        self.examination = member.examination if member and member.name == member.examination.reference_name else None
        self.subjects = subjects
        self.views: dict[str, View] = {}
        self.pictures: list[Picture] = []
        self._prepared: dict[View, Prepared] = defaultdict(Prepared)
        self._redraw_soon = QTimer(self, singleShot=True, timeout=self.redraw)
        self.toolbar = Toolbar()
        self.controls = Controls(self)
        self.painter = Painter(self.stage)
        self.painter.tiles.failed.connect(lambda problem: self.status.say(problem, "error"))
        self.exports = Exports(self)
        rulers = Measuring(self).buttons
        self.side = Side(self)
        self.toolbar.arrange(*rulers, *self.side.tools)
        self.arrange(self.toolbar, self.side, self.exports.status)
        for name, view in VIEWS.items():
            self.add_view(name, view)
        add_analysis(self)
        self.controls.choose(*(subjects[min(index, len(subjects) - 1)] for index in range(3)))
        self.subscribe(viewer.layers.events.removed, self._on_layers_changed)
        self.subscribe(viewer.layers.events.renamed, self._on_layers_changed)
        self.subscribe(subjects[0].layer.events.metadata, self.update_scale)
        self._follow_looks(subjects)
        self.update_scale()

    @property
    def view(self) -> View:
        return self.views[self.toolbar.view.currentText()]

    @property
    def choice(self) -> Choice:
        choice = self.controls.choice
        return choice if self._needs_preparing else replace(choice, prepared=self._prepared[self.view].value)

    @property
    def scale(self) -> Scale | None:
        return self.examination.scale if self.examination else scale_of([one.layer for one in self.subjects])

    @property
    def pixel_size_mm(self) -> float | None:
        return self.stage.pixel_size_mm

    @property
    def is_busy(self) -> bool:
        """Whether the panes have yet to show what the controls say."""
        return self.status.is_busy or self.painter.is_busy or self._redraw_soon.isActive()

    def add_view(self, name: str, view: View) -> None:
        self.views[name] = view
        with QSignalBlocker(self.toolbar.view):
            self.toolbar.view.addItem(name)
            self.toolbar.view.setItemData(len(self.views) - 1, view.tip, Qt.ItemDataRole.ToolTipRole)

    def show_view(
        self, view: str, first: Layer | None = None, second: Layer | None = None, third: Layer | None = None
    ) -> None:
        """Switch to a view, by its name in the menu, and perhaps to other images."""
        if view not in self.views:
            raise CraquelureError(f"There is no view called {view}. Choose from: {', '.join(self.views)}.")
        by_layer = {subject.layer: subject for subject in self.subjects}
        if {first, second, third} - {None, *by_layer}:
            raise CraquelureError("That layer is not one of those being compared.")
        with QSignalBlocker(self.toolbar.view):
            self.toolbar.view.setCurrentText(view)
        choice = self.choice
        suited = [one for one in (choice.second, *self.subjects) if one.kind in self.view.kinds] or [choice.second]
        self.controls.choose(
            by_layer.get(first, choice.first), by_layer.get(second, suited[0]), by_layer.get(third, choice.third)
        )
        self.toolbar.original.setChecked(False)
        self.show_marks([])
        self.status.say(self.view.tip)
        self.redraw()

    def set_layers(self, layers: Sequence[Layer]) -> None:
        """Compare these from now on, in the same frame. A layer takes the place of one with its name."""
        known = {subject.layer: subject for subject in self.subjects}
        frame = self.subjects[0].layer
        subjects = [known.get(layer) or Subject.of(layer, frame) for layer in layers]
        self._follow_looks([subject for subject in subjects if subject.layer not in known])
        by_key = {subject.key: subject for subject in subjects}
        choice = self.choice
        chosen = [by_key.get(subject.key) for subject in (choice.first, choice.second, choice.third)]
        first = chosen[0] or subjects[0]
        other = next((subject for subject in subjects if subject is not first), first)
        self.subjects = subjects
        self.controls.choose(first, other if chosen[1] in (None, first) else chosen[1], chosen[2] or other)
        self.redraw()
        for layer in known.keys() - set(layers):
            self.stage.forget(layer)

    def level_on(self, grey_patch: Box | None) -> None:
        """Make a patch (top, left, bottom, right) neutral in the false colour views."""
        self.controls.set_patch(grey_patch)
        self.redraw_soon()

    def go_to(self, box: Box) -> None:
        """Zoom to (top, left, bottom, right) of the frame."""
        self.stage.go_to(Box(*box), self.controls.finest_step)

    def bring_up(self, key: str) -> None:
        """Make an image the second, unless it is in view."""
        shown = {subject.key for picture in self.pictures for subject in (picture.subject, picture.beneath) if subject}
        if key not in shown and (wanted := [subject for subject in self.subjects if subject.key == key]):
            self.show_view(
                "Side by side" if self.view.prepare else self.toolbar.view.currentText(), second=wanted[0].layer
            )
            self.controls.find_detail()

    def overlay(self) -> Image:
        """The last pane's picture, lazy and at full resolution."""
        return self.exports.image()[0]

    def export_figure(self, path: PathLike, order: Sequence[int] = (), *, options: FigureOptions | None = None) -> None:
        """Write what the panes show now: all, or those in `order`, counted from 0.

        >>> workspace.export_figure("figure.tif", [1, 0], options=cq.FigureOptions(width_mm=85, locator=True))
        """
        self.exports.figure_job(Path(path), order, options or FigureOptions())(silent)

    def show_marks(self, marks: list[Mark]) -> None:
        """A view's own shapes, until the view changes."""
        self.stage.show_marks("view", marks)

    def ask_for(self, form: str, use: Callable[[np.ndarray], object]) -> None:
        """Let the user draw one "outline" or "line"."""

        def done(spots: list[Spot]) -> None:
            self.tools.drop()
            use(points_of(spots))

        self.tools.use(Trace(done, form == "outline"), f"Draw the {form} click by click, and end with a double click.")

    def add_findings(
        self, outlines: Sequence[np.ndarray], category: str, notes: Sequence[str], seen_in: Subject
    ) -> None:
        """In one step. With no examination, they become a Shapes layer."""
        if examination := self.examination:
            with examination.one_step():
                for outline, note in zip(outlines, notes, strict=True):
                    examination.add_finding(outline, category, note, image=self._image_name(seen_in))
        else:
            width = max(seen_in.frame.size) / _LINES_ACROSS
            style = {"face_color": "transparent", "edge_color": "yellow", "edge_width": width}
            place = placed_like(self.subjects[0].layer)
            self.viewer.add_shapes(
                list(outlines), shape_type="polygon", name=category, features={"note": notes}, **style, **place
            )

    def seen_in(self, spot: Spot) -> str | None:
        """The examination's name for the image at a spot."""
        return self._image_name(self.pictures[spot.pane].subject)

    def prepare_again(self) -> None:
        self._prepared.pop(self.view, None)
        self.redraw()

    def update_scale(self) -> None:
        pixel_size_mm = self.scale.pixel_size_mm if self.scale else None
        if pixel_size_mm != self.stage.pixel_size_mm:
            self.stage.pixel_size_mm = pixel_size_mm
            self.redraw_soon()

    def current_pictures(self) -> list[Picture]:
        """Waits for any that are still being prepared."""
        if self._needs_preparing:
            self._prepared[self.view] = wait_for("Computing…", partial(self.view.run_preparation, self.choice))
        pictures = self.view.pictures(self.choice)
        if self.toolbar.original.isChecked():
            return [replace(single(one.subject), stands_in=True) if one.processed else one for one in pictures]
        return pictures

    def redraw_soon(self, milliseconds: int = 0) -> None:
        self._redraw_soon.start(milliseconds)

    def redraw(self) -> None:
        self._redraw_soon.stop()
        view = self.view
        choice = self.choice
        pictures = []
        if self._needs_preparing:
            self.status.stop()
            self.status.run(partial(view.run_preparation, choice), partial(self._on_prepared, view))
        else:
            with self.status.reporting():
                pictures = self.current_pictures()
        unprocessed = [choice.first, choice.second] if view.images >= 2 else [choice.second]
        self.pictures = pictures or list(map(single, unprocessed))
        self.painter.map_errors(self.pictures if self.toolbar.error_map.isChecked() else [])
        self.controls.show_amount(choice.amount)
        self.painter.show(self.pictures, view.reveal, self.viewer.theme)
        is_processed = any(picture.processed or picture.stands_in for picture in self.pictures)
        self.toolbar.adapt(view, len(self.pictures), choice.second.band_names, choice.second.band, is_processed)
        self.side.show_panel(view.panel)
        self.controls.show_zoom()
        self.redrawn.emit()

    def keyPressEvent(self, event: Any) -> None:
        self.side.handle_key(event)

    def closeEvent(self, event: Any) -> None:
        if self.exports.status.is_busy and event.spontaneous():
            self.status.say("An export is still being written. Wait for it, or press its Cancel.", "check")
            event.ignore()
            return
        self.side.finish()
        self.closing.emit()
        self.exports.status.stop()
        self.painter.tiles.cancel_requests()
        self._redraw_soon.stop()
        super().closeEvent(event)

    @property
    def _needs_preparing(self) -> bool:
        return bool(self.view.prepare) and self._prepared[self.view].inputs != self.view.inputs(self.controls.choice)

    def _on_prepared(self, view: View, prepared: Prepared) -> None:
        self._prepared[view] = prepared
        if self.stage.panes:
            self.status.say(self.view.tip)
            self.redraw_soon()

    def _image_name(self, subject: Subject) -> str | None:
        return subject.key if self.examination and subject.key in self.examination.names else None

    def _follow_looks(self, subjects: list[Subject]) -> None:
        for subject in subjects:
            for name in ("contrast_limits", "gamma", "colormap"):
                self.subscribe(getattr(subject.layer.events, name), self._on_look)

    def _on_look(self, event: Any) -> None:
        """Copies follow by their links. Pictures that are computed from the images have to be drawn again."""
        self.side.levels.refresh()
        if event.type == "colormap" or any(not sheet.linked for picture in self.pictures for sheet in picture.sheets):
            self.redraw_soon(_LOOK_DELAY_MS)

    def _on_layers_changed(self) -> None:
        remaining = [subject.layer for subject in self.subjects if subject.layer in self.viewer.layers]
        is_enough = remaining[:1] == [self.subjects[0].layer] if self.examination else len(remaining) > 1
        if not is_enough:
            self.close()
        elif [layer.name for layer in remaining] != list(map(self.toolbar.first.itemText, range(len(self.subjects)))):
            self.set_layers(remaining)
