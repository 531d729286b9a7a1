"""The view of what has changed, with the list of changes."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

import napari_craquelure as cq
from napari_craquelure.examination.sizes import describe_area
from napari_craquelure.plugin.compare.analysis.panel import AMBER, ViewPanel, check_two
from napari_craquelure.plugin.compare.pictures import Choice, Picture, View, processed, single
from napari_craquelure.plugin.stage.marks import Mark
from napari_craquelure.plugin.toolkit.layout import Table, button, fill, label, row
from napari_craquelure.progress import Progress

if TYPE_CHECKING:
    from napari_craquelure.analysis import Changes, Region
    from napari_craquelure.plugin.compare.workspace import Workspace

_OUTLINED = 25  # of the clearest changes
_CONTEXT_PX = 60  # around a change that is looked at
_CHANGES_PANE = 2
_CATEGORY = "change"


class ChangesPanel(ViewPanel):
    def __init__(self, workspace: Workspace):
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
    def _prepare(choice: Choice, progress: Progress) -> Changes:
        check_two(choice)
        results = [subject.result for subject in (choice.first, choice.second) if subject.result]
        return cq.analysis.changes(choice.first.image, choice.second.image, results, progress=progress)

    @staticmethod
    def _pictures(choice: Choice) -> list[Picture]:
        changes = replace(processed(choice.prepared.picture, choice.second), beneath=choice.first)
        return [single(choice.first), single(choice.second), changes]

    def _search(self) -> None:
        found = self._found

        def done(regions: Sequence[Region]) -> None:
            if found is self._found:
                self._regions = regions
                self.workspace.status.say(self.workspace.view.tip)
                self._on_redraw()

        if found and not self.workspace.status.is_busy:
            self.workspace.status.run(found.find_regions, done)

    def _show(self, regions: Sequence[Region] | None, chosen: int = -1) -> None:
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

    def _mark(self, index: int, region: Region) -> Mark:
        """Only the chosen one is drawn over the photographs."""
        pane = None if index == self.table.currentRow() else _CHANGES_PANE
        return Mark("outline", [region.outline], AMBER, str(index + 1), pane, pick=partial(self.table.selectRow, index))

    def _area(self, region: Region) -> str:
        return describe_area(region.area_px, self.workspace.pixel_size_mm)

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


def _became(region: Region) -> str:
    return "lighter" if region.change > 0 else "darker"


def _is_same(one: np.ndarray, other: np.ndarray) -> bool:
    return one.shape == other.shape and np.allclose(one, other, atol=0.01)
