"""Asks which panes go into a figure, in what order and with what captions, and how large it is printed."""

from collections.abc import Sequence

from qtpy.QtCore import Qt
from qtpy.QtWidgets import (
    QCheckBox,
    QDialog,
    QDialogButtonBox,
    QDoubleSpinBox,
    QListWidget,
    QListWidgetItem,
    QSpinBox,
    QWidget,
)

from napari_craquelure.plugin.toolkit.layout import button, fill, form, label, row
from napari_craquelure.render.figure_options import DPIS, WIDTHS_MM, FigureOptions

_INDEX = Qt.ItemDataRole.UserRole
_MARGIN = 10  # px


class FigureDialog(QDialog):
    last = FigureOptions()
    """A paper's figures are all made alike."""

    def __init__(self, parent: QWidget, titles: Sequence[str]):
        super().__init__(parent, windowTitle="Figure")
        last = FigureDialog.last
        self.panes = QListWidget(toolTip="The panes, from (a) on. Drag one to move it.")
        self.panes.setDragDropMode(QListWidget.DragDropMode.InternalMove)
        for index, title in enumerate(titles):
            item = QListWidgetItem(title, self.panes)
            item.setFlags(item.flags() | Qt.ItemFlag.ItemIsEditable)
            item.setCheckState(Qt.CheckState.Checked)
            item.setData(_INDEX, index)
        self.panes.setCurrentRow(0)
        self.width_mm = QDoubleSpinBox(suffix=" mm", decimals=1, toolTip="Often 85 for one column, and 170 for two.")
        self.width_mm.setRange(*WIDTHS_MM)
        self.width_mm.setValue(last.width_mm)
        self.dpi = QSpinBox(suffix=" dpi", singleStep=100, toolTip="Journals ask for 300 to 600.")
        self.dpi.setRange(*DPIS)
        self.dpi.setValue(last.dpi)
        self.columns = QSpinBox(specialValueText="automatic", maximum=len(titles), toolTip="Panes in a row.")
        self.letters = QCheckBox("Letters: (a), (b), (c)", checked=last.letters, toolTip="Before the captions.")
        self.findings = QCheckBox("Findings", checked=last.findings, toolTip="With their numbers and a legend.")
        self.locator = QCheckBox("Locator", checked=last.locator, toolTip="An inset that shows where the region is.")
        self.up = button("Move up", "Put the chosen pane earlier.", lambda: self._move(-1))
        self.down = button("Move down", "Put the chosen pane later.", lambda: self._move(1))
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Ok | QDialogButtonBox.StandardButton.Cancel)
        self.ok = buttons.button(QDialogButtonBox.StandardButton.Ok)
        sizes = form(("Print width", self.width_mm), ("Resolution", self.dpi), ("Columns", self.columns))
        hint = label("Tick the panes that you want. Double-click one to write its caption.")
        parts = hint, self.panes, row(self.up, self.down), sizes, self.letters, self.findings, self.locator, buttons
        fill(self, *parts).setContentsMargins(*[_MARGIN] * 4)
        self.ok.setDefault(True)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        self.panes.itemChanged.connect(lambda: self.ok.setEnabled(bool(self._ticked)))

    @property
    def order(self) -> list[int]:
        return [item.data(_INDEX) for item in self._ticked]

    @property
    def options(self) -> FigureOptions:
        return FigureOptions(
            width_mm=self.width_mm.value(),
            dpi=self.dpi.value(),
            columns=self.columns.value() or None,
            captions=[item.text() for item in self._ticked],
            letters=self.letters.isChecked(),
            findings=self.findings.isChecked(),
            locator=self.locator.isChecked(),
        )

    @property
    def _ticked(self) -> list[QListWidgetItem]:
        items = map(self.panes.item, range(self.panes.count()))
        return [item for item in items if item.checkState() == Qt.CheckState.Checked]

    def _move(self, by: int) -> None:
        place = self.panes.currentRow()
        if place >= 0 and 0 <= place + by < self.panes.count():
            self.panes.insertItem(place + by, self.panes.takeItem(place))
            self.panes.setCurrentRow(place + by)


def ask_for_figure(parent: QWidget, titles: Sequence[str]) -> tuple[list[int], FigureOptions] | None:
    """The chosen titles' indices in their order, and the options. None if the user cancels."""
    dialog = FigureDialog(parent, titles)
    is_accepted = dialog.exec()
    dialog.deleteLater()
    if not is_accepted:
        return None
    FigureDialog.last = dialog.options
    return dialog.order, dialog.options
