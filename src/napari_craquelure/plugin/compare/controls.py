"""What the toolbar's controls say, and what each one does."""

from typing import TYPE_CHECKING

import numpy as np
from qtpy.QtCore import QSignalBlocker

from napari_craquelure.imaging.tiles import Box
from napari_craquelure.plugin.compare.pictures import Choice, View
from napari_craquelure.plugin.compare.subjects import Subject
from napari_craquelure.plugin.stage.tools import Rectangle
from napari_craquelure.plugin.toolkit.layout import refill

if TYPE_CHECKING:
    from napari_craquelure.plugin.compare.workspace import Workspace

_NOTICEABLE = 0.1  # of a pane: a detail that takes up less is brought into view


class Controls:
    def __init__(self, workspace: Workspace):
        self._workspace = workspace
        self._stage = stage = workspace.stage
        self._bar = bar = workspace.toolbar
        self._lists = bar.first, bar.second, bar.third
        self._amounts: dict[View, float] = {}
        self._grey_patch: Box | None = None
        bar.view.currentTextChanged.connect(lambda name: workspace.show_view(name))
        for choice in self._lists:
            choice.currentIndexChanged.connect(self._on_images)
        for signal in (bar.colormap.currentIndexChanged, bar.original.clicked, bar.error_map.toggled):
            signal.connect(workspace.redraw)
        bar.band.currentIndexChanged.connect(self._on_band)
        bar.slider.valueChanged.connect(lambda value: self._on_amount(value / 100))
        bar.patch.toggled.connect(self._on_patch)
        bar.connected.toggled.connect(stage.connect_views)
        bar.fit.clicked.connect(stage.fit)
        bar.actual_size.clicked.connect(self._show_actual_size)
        stage.moved.connect(self.show_zoom)
        stage.steering.curtain_dragged.connect(self._on_amount)

    @property
    def choice(self) -> Choice:
        subjects = self._workspace.subjects
        view = self._workspace.view
        first, second, third = (subjects[choice.currentIndex()] for choice in self._lists)
        amount = self._amounts.get(view, view.amount)
        return Choice(subjects, first, second, third, amount, self._bar.colormap.currentText(), self._grey_patch)

    @property
    def finest_step(self) -> float:
        """Of what is in view."""
        region = self._stage.active.region
        grids = [sheet.grid for picture in self._workspace.pictures for sheet in picture.sheets]
        return min((grid.step for grid in grids if grid.box.within(region).area), default=1)

    def choose(self, first: Subject, second: Subject, third: Subject) -> None:
        """Without redrawing."""
        subjects = self._workspace.subjects
        for choice, subject in zip(self._lists, (first, second, third), strict=True):
            refill(choice, [one.name for one in subjects], subjects.index(subject))
        self._workspace.side.levels.choose(second)

    def set_patch(self, grey_patch: Box | None) -> None:
        self._grey_patch = grey_patch
        with QSignalBlocker(self._bar.patch):
            self._bar.patch.setChecked(grey_patch is not None)

    def show_amount(self, amount: float) -> None:
        self._stage.amount = amount
        with QSignalBlocker(self._bar.slider):
            self._bar.slider.setValue(round(100 * amount))

    def show_zoom(self) -> None:
        if self._stage.panes:
            percent = 100 * self._stage.active.zoom * self.finest_step * self._stage.devicePixelRatioF()
            self._bar.zoom.setText(f"{percent:.0f} %" if percent >= 10 else f"{percent:.1f} %")

    def find_detail(self) -> None:
        """Go to the second image, if it is a detail that could be overlooked."""
        second = self.choice.second
        pane = self._stage.active
        box = second.grid.box
        if second.is_detail and box.within(pane.region).area < _NOTICEABLE * pane.region.area:
            self._stage.look_at(box.centre, pane.zoom_that_fits(box.shape))

    def _on_images(self) -> None:
        self._workspace.show_view(self._bar.view.currentText(), second=self.choice.second.layer)
        self.find_detail()

    def _on_amount(self, amount: float) -> None:
        self._amounts[self._workspace.view] = amount
        self.show_amount(amount)
        if self._stage.reveal:
            self._stage.lay_out()
        elif not self._workspace.painter.fade(amount):
            self._workspace.redraw_soon()

    def _on_band(self, band: int) -> None:
        self.choice.second.band = band
        self._workspace.redraw_soon()

    def _on_patch(self, is_on: bool) -> None:
        workspace = self._workspace

        def level(patch: Box | None) -> None:
            workspace.tools.drop()
            workspace.level_on(patch)

        if is_on:
            tool = Rectangle(lambda start, end: level(Box.around(np.array([start.point, end.point]))))
            workspace.tools.use(tool, "Drag over a neutral grey patch.")
        else:
            level(None)

    def _show_actual_size(self) -> None:
        self._stage.active.zoom = 1 / self.finest_step / self._stage.devicePixelRatioF()
