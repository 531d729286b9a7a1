"""The view of an X-ray without its weave or cradle, in which the members can be corrected."""

from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import cv2
import numpy as np
from qtpy.QtWidgets import QCheckBox

import napari_craquelure as cq
from napari_craquelure.geometry.transform import project
from napari_craquelure.plugin.compare.analysis.panel import AMBER, ViewPanel
from napari_craquelure.plugin.compare.pictures import Choice, Picture, View, processed, single
from napari_craquelure.plugin.compare.subjects import Subject
from napari_craquelure.plugin.stage.marks import Mark
from napari_craquelure.plugin.toolkit.layout import button, fill, label, row
from napari_craquelure.progress import Progress, part

if TYPE_CHECKING:
    from napari_craquelure.analysis import Suppressed
    from napari_craquelure.plugin.compare.workspace import Workspace


class _Support(NamedTuple):
    """The steps, each made from the one before."""

    cradle: Suppressed
    weave: Suppressed | None


class SupportPanel(ViewPanel):
    def __init__(self, workspace: Workspace):
        super().__init__(workspace)
        tip = "An X-ray without its canvas, cradle or stretcher. Check whatever you find against Original."
        self.view = View(self._pictures, tip, images=1, kinds=("X-ray",), prepare=self._prepare, panel=self)
        self._corrected: dict[Subject, list[np.ndarray]] = {}  # members, in the frame's pixels
        self._wants_weave = True
        self._wants_removed = False
        self.summary = label()
        self.weave = QCheckBox("Suppress the weave", checked=True)
        self.removed = QCheckBox("Show what was removed")
        self.members = QCheckBox("Show the members", toolTip="Drag their corners, or click one and press Delete.")
        self.add = button("Add a member", "Click its four corners.", lambda: workspace.ask_for("outline", self._add))
        self.reset = button("Find them again", "Forget your corrections.", lambda: self._correct(None))
        fill(self, self.summary, self.weave, self.removed, self.members, row(self.add, self.reset)).addStretch(1)
        self.weave.toggled.connect(self._on_weave)
        self.removed.toggled.connect(self._on_removed)
        self.members.toggled.connect(self.refresh)

    def refresh(self) -> None:
        choice = self.workspace.choice
        self.summary.setText("\n".join(step.summary for step in choice.prepared or () if step))
        self.reset.setEnabled(choice.second in self._corrected)
        self.add.setEnabled(choice.prepared is not None)
        outlines = self._outlines() if self.members.isChecked() else []
        self.workspace.show_marks(
            [
                Mark(
                    "outline",
                    [corners],
                    AMBER,
                    reshape=partial(self._replace, index),
                    remove=partial(self._replace, index, []),
                )
                for index, corners in enumerate(outlines)
            ]
        )

    def _prepare(self, choice: Choice, progress: Progress) -> _Support:
        subject = choice.second
        members = self._corrected.get(subject)
        if members:
            members = [project(np.linalg.inv(subject.grid.to_frame), corners) for corners in members]
        cradle = cq.analysis.suppress_cradle(subject.own, members, progress=part(progress, 0, 0.7))
        weave = cq.analysis.suppress_weave(cradle, progress=part(progress, 0.7, 1)) if self._wants_weave else None
        return _Support(cradle, weave)

    def _pictures(self, choice: Choice) -> list[Picture]:
        subject = choice.second
        steps = [step for step in choice.prepared if step and step.removed]
        if not steps:
            return [single(subject)]
        removed = [processed(step.removed, subject, subject.grid) for step in steps if self._wants_removed]
        return [*removed, processed(steps[-1], subject, subject.grid, like_original=True)]

    def _outlines(self) -> list[np.ndarray]:
        choice = self.workspace.choice
        found = choice.prepared.cradle.members if choice.prepared else ()
        return self._corrected.get(choice.second, [project(choice.second.grid.to_frame, one) for one in found])

    def _add(self, points: np.ndarray) -> None:
        self._replace(len(self._outlines()), [points])
        self.members.setChecked(True)

    def _replace(self, index: int, rings: list[np.ndarray]) -> None:
        outlines = self._outlines()
        self._correct([*outlines[:index], *filter(cv2.contourArea, map(_as_bar, rings)), *outlines[index + 1 :]])

    def _correct(self, outlines: list[np.ndarray] | None) -> None:
        subject = self.workspace.choice.second
        self._corrected.pop(subject, None)
        if outlines is not None:
            self._corrected[subject] = outlines
        self.workspace.prepare_again()

    def _on_weave(self, is_on: bool) -> None:
        self._wants_weave = is_on  # the worker must not read a widget
        self.workspace.prepare_again()

    def _on_removed(self, is_on: bool) -> None:
        self._wants_removed = is_on
        self.workspace.redraw()


def _as_bar(points: np.ndarray) -> np.ndarray:
    corners = np.array(points, np.float32)
    return corners if len(corners) == 4 and cv2.isContourConvex(corners) else cv2.boxPoints(cv2.minAreaRect(corners))
