"""The findings beside the pictures: the tools that draw them, the legend with totals, and their table."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from qtpy.QtCore import QSignalBlocker, Qt
from qtpy.QtWidgets import QCheckBox, QLineEdit, QSlider, QWidget

from napari_craquelure.examination.findings import Finding
from napari_craquelure.examination.manifest import Form
from napari_craquelure.examination.regions import rings_of, stroke
from napari_craquelure.plugin.compare.categories import Categories
from napari_craquelure.plugin.stage.marks import Mark
from napari_craquelure.plugin.stage.tools import Brush, Click, Spot, Trace, points_of
from napari_craquelure.plugin.toolkit.file_dialogs import ask_where_to_save
from napari_craquelure.plugin.toolkit.layout import Table, button, fill, form, menu_button, narrow_choice, refill, row

if TYPE_CHECKING:
    from napari_craquelure.examination.examination import Examination
    from napari_craquelure.plugin.compare.workspace import Workspace


class FindingsPanel(QWidget):
    def __init__(self, workspace: Workspace, examination: Examination):
        super().__init__()
        self._workspace = workspace
        self._examination = examination
        self._findings: dict[int, Finding] = {}
        self.selected: int | None = None
        self.categories = Categories(examination, workspace.status)
        self.table = Table("Click a finding to go there.", ["No.", "Size", "Category and note"], wide=2)
        self.table.setTextElideMode(Qt.TextElideMode.ElideRight)
        self.category = narrow_choice("The category of this finding.", 8)
        self.image = narrow_choice("The image that it was seen in.", 8)
        self.note = QLineEdit(toolTip="Your note on this finding.", placeholderText="Note")
        self.brush = QSlider(Qt.Orientation.Horizontal, minimum=2, maximum=60, value=10, maximumWidth=70)
        self.brush.setToolTip("The size of the brush on the screen.")
        self.shown = QCheckBox("Show", checked=True, toolTip="Draw the findings over the pictures, and in figures.")
        self.tools = self._add_tools()
        self._details = form(("Category", self.category), ("Seen in", self.image), ("Note", self.note))
        exports = {"As a table (CSV)…": "CSV (*.csv)", "With shapes (GeoJSON)…": "GeoJSON (*.geojson)"}
        self.export = menu_button(
            "Export", "Save all findings.", {title: partial(self._ask_export, kind) for title, kind in exports.items()}
        )
        self.delete = button("Delete", "Delete this finding (Del).", lambda: self._remove(self.selected))
        parts = self.categories, self.table, self._details, row(self.shown, None, self.delete, self.export)
        fill(self, *parts).setStretch(1, 1)

        self.table.cellClicked.connect(self._go_to_row)
        self.table.currentCellChanged.connect(self._go_to_row)
        self.categories.chosen.connect(self._on_category)
        self.category.textActivated.connect(lambda text: self._edit(category=text))
        self.image.textActivated.connect(lambda text: self._edit(image=text))
        self.note.editingFinished.connect(self.commit_note)
        self.note.returnPressed.connect(workspace.stage.setFocus)
        self.shown.toggled.connect(self.refresh)
        workspace.stage.steering.deselected.connect(lambda: self.select(None))
        self.refresh()

    def refresh(self) -> None:
        self._findings = {finding.number: finding for finding in self._examination.findings}
        self.categories.refresh()
        colours = self._examination.categories
        rows = [
            ((str(one.number), colours.get(one.category)), one.size, f"{one.category}: {one.note}".removesuffix(": "))
            for one in self._findings.values()
        ]
        self.table.show_rows(rows)
        marks = [self._mark(finding, colours.get(finding.category, "#ffffff")) for finding in self._findings.values()]
        self._workspace.stage.show_marks("findings", marks if self.shown.isChecked() else [])
        self._show_selection()

    def select(self, number: int | None) -> None:
        self.commit_note()
        self.selected = number
        self._show_selection()

    def commit_note(self) -> None:
        if self.note.isModified():
            self.note.setModified(False)
            self._edit(note=self.note.text())

    def go_to(self, number: int) -> None:
        """With the image that it was seen in."""
        self.select(number)
        finding = self._findings[number]
        self._workspace.bring_up(finding.image)
        self._workspace.go_to(finding.box)

    def _show_selection(self) -> None:
        finding = self._findings.get(self.selected or 0)
        self.selected = finding.number if finding else None
        self._workspace.stage.steering.select(("finding", self.selected) if finding else None)
        with QSignalBlocker(self.table):
            self.table.setCurrentCell(list(self._findings).index(finding.number) if finding else -1, 0)
        for choice, names, name in (
            (self.category, list(self._examination.categories), finding and finding.category),
            (self.image, self._examination.names, finding and finding.image),
        ):
            refill(choice, names, names.index(name) if name in names else -1)
        if not self.note.isModified():
            self.note.setText(finding.note if finding else "")
        self._details.setEnabled(finding is not None)
        self.delete.setEnabled(finding is not None)

    def _mark(self, finding: Finding, colour: str) -> Mark:
        return Mark(
            finding.form,
            [np.array(ring) for ring in finding.rings],
            colour,
            finding.label,
            key=("finding", finding.number),
            pick=partial(self.select, finding.number),
            reshape=lambda rings: self._examination.edit_finding(finding.number, rings=rings),
            remove=partial(self._remove, finding.number),
        )

    def _add_tools(self) -> list[QWidget]:
        add = self._workspace.tools.add
        drawing = "in one drag, or click by click and end with a double click."
        return [
            add("Point", "Click a spot.", lambda: Click(lambda spot: self._add("point", [spot]))),
            add(
                "Line",
                f"Draw a line {drawing}",
                lambda: Trace(partial(self._add, "line"), False, self.categories.colour),
            ),
            add(
                "Outline",
                f"Go round an area {drawing}",
                lambda: Trace(partial(self._add, "outline"), True, self.categories.colour),
            ),
            add(
                "Paint",
                "Paint an area. Strokes add to the selected one; Enter starts another.",
                lambda: Brush(self._paint, self.brush.value, self.categories.colour),
            ),
            add("Erase", "Erase from the selected area.", lambda: Brush(self._erase, self.brush.value, "#ffffff")),
            self.brush,
        ]

    def _add(self, form: Form, spots: list[Spot]) -> None:
        start, end = (self._workspace.seen_in(spot) for spot in (spots[0], spots[-1]))
        with self._workspace.status.reporting():
            finding = self._examination.add_finding(
                points_of(spots),
                self.categories.current,
                image=start,
                form=form,
                end_image=end if form == "line" else None,
            )
            self._announce(finding.number)

    def _paint(self, spots: list[Spot], radius: float) -> None:
        finding = self._findings.get(self.selected or 0)
        if finding and finding.form == "area":
            self._examination.paint(finding.number, points_of(spots), radius)
        else:
            rings = rings_of(stroke(points_of(spots), radius))
            finding = self._examination.add_area(
                rings, self.categories.current, image=self._workspace.seen_in(spots[0])
            )
        self._announce(finding.number)

    def _erase(self, spots: list[Spot], radius: float) -> None:
        finding = self._findings.get(self.selected or 0)
        if finding and finding.area_px is not None:
            self._examination.paint(finding.number, points_of(spots), radius, erase=True)
        else:
            self._workspace.status.say("Select an outline or a painted area first, in the table.", "check")

    def _announce(self, number: int) -> None:
        self.shown.setChecked(True)
        self.select(number)
        finding = self._findings[number]
        self._workspace.status.say(", ".join(filter(None, [f"No. {number}: {finding.category}", finding.size])) + ".")

    def _edit(self, **changes: Any) -> None:
        if self.selected in self._examination.manifest.findings:
            with self._workspace.status.reporting():
                self._examination.edit_finding(self.selected, **changes)

    def _remove(self, number: int | None) -> None:
        if number is not None:
            self.select(None)
            self._examination.remove_finding(number)

    def _go_to_row(self, index: int) -> None:
        if index >= 0:
            self.go_to(list(self._findings)[index])

    def _on_category(self) -> None:
        self.select(None)
        if tool := self._workspace.stage.steering.tool:
            tool.colour = self.categories.colour

    def _ask_export(self, kind: str) -> None:
        self.commit_note()
        suggestion = self._examination.folder / f"findings{Path(kind.rstrip(')')).suffix}"
        if path := ask_where_to_save(self, "Export the findings", suggestion, kind):
            self._workspace.exports.status.save(path, lambda _: self._examination.export_findings(path))
