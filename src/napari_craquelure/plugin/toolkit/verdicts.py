"""Images with their verdicts, and what is to be said about the chosen one."""

from typing import NamedTuple

from qtpy.QtCore import Signal
from qtpy.QtWidgets import QWidget

from napari_craquelure.examination.sizes import describe_length
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.plugin.toolkit.layout import Table, button, column, fill, label, row
from napari_craquelure.plugin.toolkit.status import TONES, Message
from napari_craquelure.registration.result import Registration

_TITLES = "Image", "Kind", "Verdict", "Error"
_MOST_ROWS = 8


class Listed(NamedTuple):
    name: str
    kind: str = ""
    result: Registration | None = None
    state: str = ""  # in place of a verdict, such as "Missing"
    problem: str = ""


def describe_bound(result: Registration, pixel_size_mm: float | None) -> str:
    """The error bound that holds for 95 % of the painting, in the reference's pixels or in mm."""
    return describe_length(result.quality.p95_bound_px * result.coarser_pixel, pixel_size_mm, digits=2)


def describe_verdicts(good: int, count: int, problems: list[str]) -> tuple[str, str]:
    """A message, and its tone."""
    return "\n\n".join([f"{good} of {count} are good.", *problems]), "good" if good == count else "check"


class Verdict(QWidget):
    """The verdict with its figures, and each doubt with a way to its place."""

    place_chosen = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self.message = Message()
        self._doubts = QWidget()
        self._told: object = None
        fill(self, self.message, self._doubts).setContentsMargins(0, 0, 0, 0)

    def tell(self, result: Registration | None, problem: str = "") -> None:
        quality = result.quality if result else None
        if self._told == (quality, problem):
            return
        self._told = quality, problem
        words = ""
        if quality:
            words = f"Check. {quality.figures}" if quality.doubts else str(quality)
        tone = quality.verdict if quality else "plain"
        self.message.say(f"{problem} {words}".strip(), "error" if problem else tone)
        self.message.setVisible(bool(self.message.text()))
        lines = [self._line(doubt.message, doubt.place) for doubt in quality.doubts] if quality else []
        self._doubts.hide()
        self._doubts.deleteLater()
        self._doubts = column(*lines)
        self.layout().addWidget(self._doubts)

    def _line(self, message: str, place: Box | None) -> QWidget:
        if place is None:
            return label(message)
        line = row(
            label(message),
            button("Go there", "Look at the place of this doubt.", lambda: self.place_chosen.emit(place)),
        )
        line.layout().setStretch(0, 1)
        return line


class Results(QWidget):
    chosen = Signal()
    map_asked = Signal()

    def __init__(self, with_kinds: bool):
        super().__init__()
        self.table = Table("Click an image to see it, or its error to see the map.", _TITLES)
        self.table.setColumnHidden(_TITLES.index("Kind"), not with_kinds)
        self.verdict = Verdict()
        self.listed: list[Listed] = []
        fill(self, self.table, self.verdict).setContentsMargins(0, 0, 0, 0)
        self.table.currentCellChanged.connect(self._on_choice)
        self.table.cellClicked.connect(self._on_click)

    @property
    def current(self) -> Listed | None:
        return self.listed[self.table.currentRow()] if self.table.currentRow() >= 0 else None

    def show_images(self, listed: list[Listed], pixel_size_mm: float | None, choose: str | None = None) -> None:
        """The choice stays on the same name, unless another is given."""
        choose = choose or (self.current.name if self.current else None)
        self.listed = listed
        names = [one.name for one in listed]
        rows = [_cells(one, pixel_size_mm) for one in listed]
        self.table.show_rows(rows, names.index(choose) if choose in names else len(names) - 1)
        self.table.fit_height(_MOST_ROWS)
        self._tell()

    def _tell(self) -> None:
        current = self.current or Listed("")
        self.verdict.tell(current.result, current.problem)

    def _on_choice(self) -> None:
        self._tell()
        self.chosen.emit()

    def _on_click(self, index: int, place: int) -> None:
        self.chosen.emit()
        if _TITLES[place] in ("Verdict", "Error"):
            self.map_asked.emit()


def _cells(listed: Listed, pixel_size_mm: float | None) -> list[str | tuple[str, str | None]]:
    result = listed.result
    verdict = (listed.state, TONES["error"] if listed.problem else None)
    if result and not listed.state:
        verdict = (result.quality.verdict.capitalize(), TONES[result.quality.verdict])
    return [listed.name, listed.kind, verdict, describe_bound(result, pixel_size_mm) if result else ""]
