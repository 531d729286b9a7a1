"""The legend: each category with its colour and its totals. The chosen one is given to what is drawn next."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from qtpy.QtCore import Signal
from qtpy.QtGui import QColor
from qtpy.QtWidgets import QColorDialog, QInputDialog, QWidget

from napari_craquelure.plugin.toolkit.layout import Table, button, fill, row
from napari_craquelure.plugin.toolkit.status import Status

if TYPE_CHECKING:
    from napari_craquelure.examination.examination import Examination

_MOST_ROWS = 7


class Categories(QWidget):
    chosen = Signal()

    def __init__(self, examination: Examination, status: Status):
        super().__init__()
        self._examination = examination
        self._status = status
        self.current = ""
        self.table = Table("Choose the category to draw in. Overlaps count once.", ["Draw as", "Count", "Total"])
        self.buttons = {
            "New": button("New…", "Add a category.", lambda: self._ask_name("", self._add)),
            "Rename": button("Rename…", "With its findings.", lambda: self._ask_name(self.current, self._rename)),
            "Colour": button("Colour…", "Choose this category's colour.", self._ask_colour),
            "Remove": button("Remove", "Take an unused category off the list.", self._remove),
        }
        fill(self, self.table, row(*self.buttons.values())).setContentsMargins(0, 0, 0, 0)
        self.table.currentCellChanged.connect(self._on_row)

    @property
    def colour(self) -> str:
        return self._examination.categories.get(self.current, "#ffffff")

    def refresh(self) -> None:
        colours = self._examination.categories
        totals = self._examination.totals
        if self.current not in colours:
            self.current = next(iter(colours), "other")
        sums = {name: (str(total.count), str(total)) for name, total in totals.items()}
        rows = [((name, colour), *sums.get(name, ("", ""))) for name, colour in colours.items()]
        self.table.show_rows(rows, list(colours).index(self.current) if colours else -1)
        self.table.fit_height(_MOST_ROWS)

    def _on_row(self, index: int) -> None:
        if index >= 0:
            self.current = self.table.item(index, 0).text()
            self.chosen.emit()

    def _ask_name(self, suggestion: str, use: Callable[[str], None]) -> None:
        dialog = QInputDialog(self, windowTitle="Category")
        dialog.setLabelText("The name of the category:")
        dialog.setTextValue(suggestion)
        dialog.textValueSelected.connect(lambda name: use(name.strip()) if name.strip() else None)
        dialog.finished.connect(dialog.deleteLater)
        dialog.open()

    def _add(self, name: str) -> None:
        self.current = name
        self._examination.set_category(name)
        self.refresh()
        self.chosen.emit()

    def _rename(self, name: str) -> None:
        self._examination.rename_category(self.current, name)
        self._add(name)

    def _ask_colour(self) -> None:
        if (colour := QColorDialog.getColor(QColor(self.colour), self)).isValid():
            self._examination.set_category(self.current, colour.name())

    def _remove(self) -> None:
        with self._status.reporting():
            self._examination.remove_category(self.current)
