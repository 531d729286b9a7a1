"""Compare's views that read the aligned images: what is hidden, what has changed, and an X-ray without its support."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import cv2
import numpy as np
from qtpy.QtWidgets import QCheckBox, QWidget

import napari_craquelure as cq
from napari_craquelure.errors import CraquelureError
from napari_craquelure.geometry.transform import project
from napari_craquelure.imaging.image import Image
from napari_craquelure.plugin.compare.pictures import Choice, Picture, View, processed, single
from napari_craquelure.plugin.compare.subjects import Subject
from napari_craquelure.plugin.stage.marks import Mark
from napari_craquelure.plugin.toolkit.layout import Table, button, fill, form, label, narrow_choice, refill, row
from napari_craquelure.progress import Progress, part

if TYPE_CHECKING:
    from napari_craquelure.analysis import Changes, Region, Suppressed
    from napari_craquelure.plugin.compare.workspace import Workspace

_AMBER = "#ffb000"
_OUTLINED = 25  # of the clearest changes
_CONTEXT_PX = 60  # around a change that is looked at
_CHANGES_PANE = 2
_CATEGORY = "change"


def add_analysis(workspace: "Workspace") -> None:
    hidden = View(
        _hidden_pictures,
        "The second image, less what the first one's colours predict. Mid-grey is explained.",
        kinds=("infrared", "X-ray", "element map"),
        prepare=_find_hidden,
    )
    contrast = View(
        lambda choice: [processed(choice.prepared, choice.second, choice.second.grid, like_original=True)],
        "Shadows and highlights opened up at once. Distant tones can no longer be compared.",
        images=1,
        prepare=lambda choice, progress: cq.analysis.local_contrast(choice.second.own, progress=progress),
    )
    workspace.add_view("What is hidden", hidden)
    workspace.add_view("What has changed", ChangesPanel(workspace).view)
    workspace.add_view("Without weave or cradle", SupportPanel(workspace).view)
    workspace.add_view("Composite", CompositePanel(workspace).view)
    workspace.add_view("Local contrast", contrast)


def _find_hidden(choice: Choice, progress: Progress) -> Image:
    _check_two(choice)
    return cq.analysis.unexplained(choice.second.own, choice.first.on(choice.second.grid), progress=progress)


def _hidden_pictures(choice: Choice) -> list[Picture]:
    hidden = processed(choice.prepared, choice.second, choice.second.grid)
    return [single(choice.second), replace(hidden, beneath=choice.first)]


def _check_two(choice: Choice) -> None:
    if choice.first is choice.second:
        raise CraquelureError("Choose two different images.")


class _Panel(QWidget):
    """A view's own controls, which are brought up to date whenever that view is drawn."""

    view: View

    def __init__(self, workspace: "Workspace"):
        super().__init__(workspace, visible=False)
        self.workspace = workspace
        workspace.redrawn.connect(self._on_redraw)

    def refresh(self) -> None:
        raise NotImplementedError

    def _on_redraw(self) -> None:
        if self.workspace.view is self.view:
            self.refresh()


class ChangesPanel(_Panel):
    def __init__(self, workspace: "Workspace"):
        super().__init__(workspace)
        tip = "The first image is before, and the second after. Red has become lighter, and blue darker."
        self.view = View(self._pictures, tip, kinds=("visible",), prepare=self._prepare, panel=self)
        self._found: Changes | None = None
        self._regions: Sequence[Region] | None = None
        self.summary = label()
        self.table = Table("Clearest first. Click one to look at it.", ["", "Became", "Area"], wide=1)
        self.search = button("List the changes", "Read every pixel of both images.", self._search)
        self.add = button("Add as a finding", "With its outline.", lambda: self._add([self.table.currentRow()]))
        self.add_above = button("Add all down to it", "And every clearer one.", self._add_down_to_current)
        fill(self, self.summary, self.search, self.table, row(self.add, self.add_above))
        self.table.currentCellChanged.connect(self._go_to)

    def refresh(self) -> None:
        if (found := self.workspace.choice.prepared) is not self._found:
            self._found = found
            self._show(None)
            if found:
                self._search()
        else:
            self._show(self._regions, self.table.currentRow())

    @staticmethod
    def _prepare(choice: Choice, progress: Progress) -> "Changes":
        _check_two(choice)
        results = [subject.result for subject in (choice.first, choice.second) if subject.result]
        return cq.analysis.changes(choice.first.image, choice.second.image, results, progress=progress)

    @staticmethod
    def _pictures(choice: Choice) -> list[Picture]:
        changes = replace(processed(choice.prepared.picture, choice.second), beneath=choice.first)
        return [single(choice.first), single(choice.second), changes]

    def _search(self) -> None:
        found = self._found

        def done(regions: "Sequence[Region]") -> None:
            if found is self._found:
                self._regions = regions
                self.workspace.status.say(self.workspace.view.tip)
                self._on_redraw()

        if found and not self.workspace.status.is_busy:
            self.workspace.status.run(found.find_regions, done)

    def _show(self, regions: "Sequence[Region] | None", chosen: int = -1) -> None:
        self._regions = regions
        self.summary.setText(self._found.summary if self._found and regions is not None else "")
        self.search.setVisible(bool(self._found) and regions is None)
        rows = [(str(rank), _became(one), self._area(one)) for rank, one in enumerate(regions or (), 1)]
        self.table.show_rows(rows, chosen)
        self._show_choice()

    def _show_choice(self) -> None:
        regions = self._regions or ()
        current = self.table.currentRow()
        for pushable in (self.add, self.add_above):
            pushable.setEnabled(current >= 0)
        self.workspace.show_marks(
            [self._mark(index, one) for index, one in enumerate(regions) if index < _OUTLINED or index == current]
        )

    def _mark(self, index: int, region: "Region") -> Mark:
        """Only the chosen one is drawn over the photographs."""
        pane = None if index == self.table.currentRow() else _CHANGES_PANE
        return Mark(
            "outline", [region.outline], _AMBER, str(index + 1), pane, pick=partial(self.table.selectRow, index)
        )

    def _area(self, region: "Region") -> str:
        if pixel_mm := self.workspace.pixel_size_mm:
            return f"{np.format_float_positional(region.area_px * pixel_mm**2, 2, fractional=False, trim='-')} mm²"
        return f"{region.area_px} px"

    def _go_to(self, index: int) -> None:
        if self._regions and index >= 0:
            self.workspace.go_to(self._regions[index].box.grown(_CONTEXT_PX))
        self._show_choice()

    def _add_down_to_current(self) -> None:
        self._add(range(self.table.currentRow() + 1))

    def _add(self, indices: Sequence[int]) -> None:
        workspace = self.workspace
        choice = workspace.choice
        known = [finding.points for finding in workspace.examination.findings] if workspace.examination else []
        chosen = [self._regions[index] for index in indices] if self._regions else []
        new = [one for one in chosen if not any(_is_same(one.outline, ring) for ring in known)]
        notes = [f"{_became(one).capitalize()} in {choice.second.name} than in {choice.first.name}" for one in new]
        with workspace.status.reporting():
            if new:
                workspace.add_findings([one.outline for one in new], _CATEGORY, notes, choice.second)
            workspace.status.say(f"Added {len(new)} to the findings." if new else "That is a finding already.")


def _became(region: "Region") -> str:
    return "lighter" if region.change > 0 else "darker"


def _is_same(one: np.ndarray, other: np.ndarray) -> bool:
    return one.shape == other.shape and np.allclose(one, other, atol=0.01)


class _Support(NamedTuple):
    """The steps, each made from the one before."""

    cradle: "Suppressed"
    weave: "Suppressed | None"


class SupportPanel(_Panel):
    def __init__(self, workspace: "Workspace"):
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
                    _AMBER,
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


class CompositePanel(_Panel):
    def __init__(self, workspace: "Workspace"):
        super().__init__(workspace)
        tip = "Any three images or bands, as red, green and blue."
        self.view = View(self._pictures, tip, images=0, prepare=self._prepare, panel=self)
        self._wanted = ["", "", ""]
        self.channels = {
            colour: narrow_choice(f"What is shown in {colour.lower()}.") for colour in ("Red", "Green", "Blue")
        }
        fill(self, form(*self.channels.items())).addStretch(1)
        for channel in self.channels.values():
            channel.currentIndexChanged.connect(self._on_channel)

    def refresh(self) -> None:
        bands = _bands_of(self.workspace.subjects)
        for channel, name in zip(self.channels.values(), self._chosen(bands), strict=True):
            refill(channel, bands, list(bands).index(name))

    def _chosen(self, bands: dict[str, Subject]) -> list[str]:
        """At first, the last three: those of a cube, if there is one."""
        defaults = (list(bands) * 3)[-3:]
        return [name if name in bands else default for name, default in zip(self._wanted, defaults, strict=True)]

    def _prepare(self, choice: Choice, progress: Progress) -> Picture:
        bands = _bands_of(choice.subjects)
        subjects = [bands[name] for name in self._chosen(bands)]
        return processed(cq.analysis.composite(*(subject.image for subject in subjects)), subjects[0])

    @staticmethod
    def _pictures(choice: Choice) -> list[Picture]:
        return [choice.prepared]

    def _on_channel(self) -> None:
        self._wanted = [channel.currentText() for channel in self.channels.values()]
        self.workspace.prepare_again()


def _bands_of(subjects: list[Subject]) -> dict[str, Subject]:
    bands = {subject.name: subject for subject in subjects if not subject.band_names}
    for subject in subjects:
        bands |= {f"{subject.name}: {name}": subject.with_band(band) for band, name in enumerate(subject.band_names)}
    return bands
