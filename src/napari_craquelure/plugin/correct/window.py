"""The two originals side by side, with the tools that mark guides on them."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Layer
from qtpy.QtCore import Signal
from qtpy.QtGui import QKeySequence
from qtpy.QtWidgets import QCheckBox

import napari_craquelure as cq
from napari_craquelure.examination.guided import as_matches
from napari_craquelure.imaging.derive import one_band
from napari_craquelure.imaging.image import Image
from napari_craquelure.imaging.pyramid import with_overviews
from napari_craquelure.plugin.correct.guide_marks import COLOURS, MOVING, REFERENCE, BothGuides, GuideMarks, with_guide
from napari_craquelure.plugin.correct.landmarks import LandmarkPanel, rough_map
from napari_craquelure.plugin.layers.images import LayerData, layer_data
from napari_craquelure.plugin.stage.marks import Mark
from napari_craquelure.plugin.stage.pane import Stack
from napari_craquelure.plugin.stage.tools import Click, Spot, Trace, points_of
from napari_craquelure.plugin.stage.window import StageWindow
from napari_craquelure.plugin.toolkit.layout import button, column, row
from napari_craquelure.plugin.toolkit.status import wait_for
from napari_craquelure.plugin.toolkit.verdicts import Verdict
from napari_craquelure.progress import Progress
from napari_craquelure.registration.result import Registration


def _flat_layer(image: Image, **look: Any) -> LayerData:
    """For a pane. Of a cube, the middle band. This may read a whole file."""
    return layer_data(one_band(image, image.shape[2] // 2) if image.is_cube else image, **look)


def open_correct_window(
    viewer: ViewerModel,
    read: Callable[[], list[Image]],
    shown_like: Sequence[Layer | None],
    guides: BothGuides,
    result: Registration | None,
) -> CorrectWindow:
    """`read` gives the reference and the moving image. They get the levels of these layers."""
    looks = [{"contrast_limits": one.contrast_limits, "gamma": one.gamma} if one else {} for one in shown_like]

    def prepare(progress: Progress) -> tuple[list[Image], list[LayerData]]:
        images = list(map(with_overviews, read()))
        return images, [_flat_layer(image, **look) for image, look in zip(images, looks, strict=True)]

    return CorrectWindow(viewer, *wait_for("Reading the images…", prepare), guides, result)


class CorrectWindow(StageWindow):
    """It changes nothing itself. Its owner keeps the guides, registers on its `status`, and calls `show_result`."""

    guides_changed = Signal(object, object)  # the reference's, and the moving image's
    pinned = Signal(object)  # the result that obeys the pins
    registration_asked = Signal(bool)  # by the landmarks alone?

    def __init__(
        self,
        viewer: ViewerModel,
        images: list[Image],
        layers: list[LayerData],
        guides: BothGuides,
        result: Registration | None,
    ):
        super().__init__(viewer, f"Correct the alignment of {images[MOVING].name}")
        self.images = images
        self.guides = guides
        self._layers = layers
        self._history: list[BothGuides] = []
        self._waiting: Spot | None = None  # the first click of a pair
        self._unpinned = self.result = result
        self._earlier_pins = guides[MOVING].pins
        self.verdict = Verdict()
        self.landmarks = LandmarkPanel(self)
        self.overlay = QCheckBox("Show the fit", toolTip="Lay the second image over the first, as it is now aligned.")
        self.run_button = button(
            "Register", "Align the images, with all that is marked here.", partial(self._ask, False)
        )
        self.alone = button("Use landmarks alone", "Align by the clicks, not by the images.", partial(self._ask, True))
        self.undo_button = button("Undo", "Take back the latest mark (Ctrl+Z).", self.undo)
        fit = button("Fit", "Show both images whole (F).", self.stage.fit)
        self.follow = QCheckBox(
            "Second follows first", checked=True, toolTip="You can still move the second by itself."
        )
        side = column(self.landmarks, row(self.run_button, self.alone), self.verdict)
        side.layout().addStretch(1)
        self.stage.carry = self._carry
        self.arrange(row(*self._add_tools(), self.undo_button, None, self.overlay, self.follow, fit), side)
        for pane, image in zip(self.stage.set_up([image.size for image in images]), images, strict=True):
            pane.title = image.caption
            pane.model.theme = viewer.theme
        self.overlay.toggled.connect(self._display)
        self.follow.toggled.connect(self.stage.connect_views)
        self.verdict.place_chosen.connect(self.stage.go_to)
        self.status.busy_changed.connect(side.setDisabled)
        self.show_result(result)
        self.tools.choose("Pin" if result and not guides[MOVING].landmarks else "Landmark")
        self.show()

    def show_result(self, result: Registration | None, problem: str = "") -> None:
        self._unpinned = self.result = result
        self._earlier_pins = self.guides[MOVING].pins
        self.tools.buttons["Pin"].setEnabled(result is not None)
        self.verdict.tell(result, problem)
        self._refresh()

    def change(self, guides: BothGuides) -> None:
        self._history.append(self.guides)
        self._take(guides)

    def undo(self) -> None:
        if self._waiting:
            self._waiting = None
            self._refresh()
        elif self._history:
            self._take(self._history.pop())

    def keyPressEvent(self, event: Any) -> None:
        if event.matches(QKeySequence.StandardKey.Undo):
            self.undo()

    def _add_tools(self) -> list[Any]:
        def trace(use: Callable[[list[Spot]], None], guide: str) -> Callable[[], Trace]:
            return lambda: Trace(use, guide != "joins", COLOURS[guide], is_local=True)

        add = self.tools.add
        pair = "Click a spot in one image, then the same spot in the other."
        return [
            add("Landmark", f"{pair} Three or four pairs will do.", lambda: Click(partial(self._click, "landmarks"))),
            add("Pin", f"{pair} The alignment obeys it there, at once.", lambda: Click(partial(self._click, "pins"))),
            add(
                "Join",
                "On the left, click along a join of planks or plates; end with a double click.",
                trace(self._join, "joins"),
            ),
            add("Ignore", "In either image, go round what is not the painting.", trace(self._ignore, "ignored")),
            add("Keep only", "On the left, go round the painting. All else is ignored.", trace(self._keep, "within")),
        ]

    def _click(self, guide: str, spot: Spot) -> None:
        first = self._waiting
        self._waiting = spot if first is None or first.pane == spot.pane else None
        if first is None or self._waiting:
            self._refresh()
            return
        pair = [one.point.tolist() for one in sorted([first, spot], key=lambda one: one.pane)]
        self._append(MOVING, guide, pair)

    def _ignore(self, spots: list[Spot]) -> None:
        self._append(spots[0].pane, "ignored", [points_of(spots)])

    def _join(self, spots: list[Spot]) -> None:
        if self._is_on_reference(spots):
            self._append(MOVING, "joins", points_of(spots))

    def _keep(self, spots: list[Spot]) -> None:
        if self._is_on_reference(spots):
            self.change(with_guide(self.guides, REFERENCE, within=points_of(spots)))

    def _is_on_reference(self, spots: list[Spot]) -> bool:
        if spots[0].pane != REFERENCE:
            self.status.say("Draw that in the left image.", "check")
        return spots[0].pane == REFERENCE

    def _append(self, side: int, guide: str, item: object) -> None:
        self.change(with_guide(self.guides, side, **{guide: [*getattr(self.guides[side], guide), item]}))

    def _take(self, guides: BothGuides) -> None:
        are_pins_new = guides[MOVING].pins != self.guides[MOVING].pins
        self.guides = guides
        self.guides_changed.emit(*guides)
        self.status.say("Press Register to use what you have marked.")
        if are_pins_new and self._unpinned and set(self._earlier_pins) <= set(guides[MOVING].pins):
            pins = as_matches([pair for pair in guides[MOVING].pins if pair not in self._earlier_pins])
            unpinned = self._unpinned
            self.status.run(lambda _: cq.pin(unpinned, pins), self._on_pinned)
        self._refresh()

    def _on_pinned(self, result: Registration) -> None:
        self.result = result
        self.pinned.emit(result)
        if self.is_open:
            self.verdict.tell(result)
            self.status.say("The alignment now follows the pins.")
            self._refresh()

    def _ask(self, by_landmarks: bool) -> None:
        self.registration_asked.emit(by_landmarks)

    def _refresh(self) -> None:
        marks = list(GuideMarks(self.guides, self.change))
        marks += [
            Mark("line", [ends], "#ffffff", "join found", pane=REFERENCE)
            for ends in (self.result.joins if self.result else [])
        ]
        if self._waiting:
            marks.append(Mark("point", [self._waiting.point[None]], "#ffffff", pane=self._waiting.pane))
        self.stage.show_marks("guides", marks)
        self.landmarks.refresh()
        self._display()

    @property
    def _fit(self) -> Registration | None:
        """Landmarks are set because the result is wrong, so they come first until they have been used."""
        is_used = self.result is not None and self.landmarks.agree_with(self.result)
        return self.result if is_used else self.landmarks.fit

    def _carry(self, points: np.ndarray) -> np.ndarray:
        if self._known_fit:
            return self._known_fit.reference_to_moving(points)
        return rough_map(as_matches(self.guides[MOVING].landmarks), *(image.size for image in self.images))(points)

    def _display(self) -> None:
        self._known_fit = fit = self._fit
        stacks: list[Stack] = [[(data, None)] for data in self._layers]
        if fit and self.overlay.isChecked():
            look = {"contrast_limits": self._layers[MOVING][1]["contrast_limits"], "opacity": 0.5, "see_through": True}
            stacks[REFERENCE].append((_flat_layer(cq.warp(self.images[MOVING], fit), **look), None))
        for pane, stack in zip(self.stage.panes, stacks, strict=True):
            pane.display(stack)
