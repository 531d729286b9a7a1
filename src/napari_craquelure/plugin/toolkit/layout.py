"""Rows, forms, buttons and tables, in one look."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from magicgui.widgets import Widget
from magicgui.widgets.bases import ButtonWidget
from qtpy.QtCore import QSignalBlocker, QSize, Qt
from qtpy.QtGui import QColor
from qtpy.QtWidgets import (
    QComboBox,
    QFormLayout,
    QHBoxLayout,
    QHeaderView,
    QLabel,
    QMenu,
    QPushButton,
    QTableWidget,
    QTableWidgetItem,
    QVBoxLayout,
    QWidget,
)

Action = Callable[[], object]


def button(text: str, tip: str, action: Action) -> QPushButton:
    pushable = QPushButton(text, toolTip=tip)
    pushable.clicked.connect(lambda: action())
    return pushable


def menu_button(text: str, tip: str, actions: Mapping[str, Action]) -> QPushButton:
    pushable = QPushButton(f"{text} ▾", toolTip=tip)
    pushable.setStyleSheet("QPushButton::menu-indicator {width: 0}")
    pushable.setMenu(QMenu(pushable))
    for title, action in actions.items():
        pushable.menu().addAction(title).triggered.connect(lambda _, action=action: action())
    return pushable


def label(text: str = "") -> QLabel:
    return QLabel(text, wordWrap=True, textFormat=Qt.TextFormat.PlainText)


def narrow_choice(tip: str, letters: int = 14) -> QComboBox:
    """It doesn't grow with its longest entry."""
    choice = QComboBox(toolTip=tip, minimumContentsLength=letters, minimumWidth=80)
    choice.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    return choice


def refill(choice: QComboBox, names: Iterable[str], index: int) -> None:
    """Without signalling a change."""
    with QSignalBlocker(choice):
        choice.clear()
        choice.addItems(list(names))
        choice.setCurrentIndex(index)


def fill(parent: QWidget, *parts: QWidget) -> QVBoxLayout:
    layout = QVBoxLayout(parent)
    layout.setContentsMargins(2, 2, 2, 2)
    for part in parts:
        layout.addWidget(part)
    return layout


def column(*parts: QWidget) -> QWidget:
    holder = QWidget()
    fill(holder, *parts).setContentsMargins(0, 0, 0, 0)
    return holder


def row(*parts: QWidget | None) -> QWidget:
    """None is a gap that takes up the spare room."""
    holder = QWidget()
    layout = QHBoxLayout(holder)
    layout.setContentsMargins(0, 0, 0, 0)
    for part in parts:
        if part is None:
            layout.addStretch(1)
        else:
            layout.addWidget(part)
    return holder


def section(title: str, *parts: QWidget) -> QWidget:
    """Folded until its title is clicked."""
    holder = QWidget()
    body = QWidget(visible=False)
    heading = QPushButton(f"▸ {title}", checkable=True, objectName=title)
    heading.setStyleSheet("text-align: left; background: transparent; font-weight: bold")
    heading.toggled.connect(body.setVisible)
    heading.toggled.connect(lambda is_open: heading.setText(f"{'▾' if is_open else '▸'} {title}"))
    fill(body, *parts)
    fill(holder, heading, body)
    return holder


def form(*controls: Widget | tuple[str, QWidget]) -> QWidget:
    """magicgui controls, or Qt's with their titles, with the labels in a column."""
    holder = QWidget()
    layout = QFormLayout(holder)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
    for control in controls:
        if isinstance(control, tuple):
            layout.addRow(*control)
        elif isinstance(control, ButtonWidget):
            layout.addRow(control.native)
        else:
            layout.addRow(control.label, control.native)
    return holder


class Table(QTableWidget):
    """Rows of text, one of which can be chosen. The `wide` column takes the spare room."""

    def __init__(self, tip: str, titles: Sequence[str], wide: int = 0):
        super().__init__(0, len(titles), toolTip=tip, showGrid=False, iconSize=QSize(10, 10), wordWrap=False)
        self.setHorizontalHeaderLabels(titles)
        self.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.horizontalHeader().setSectionResizeMode(wide, QHeaderView.ResizeMode.Stretch)
        self.horizontalHeader().setMaximumSectionSize(150)
        self.horizontalHeader().setHighlightSections(False)
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 8)
        self.setSelectionBehavior(QTableWidget.SelectionBehavior.SelectRows)
        self.setSelectionMode(QTableWidget.SelectionMode.SingleSelection)
        self.setEditTriggers(QTableWidget.EditTrigger.NoEditTriggers)
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)

    def show_rows(self, rows: Sequence[Sequence[str | tuple[str, str | None]]], chosen: int = -1) -> None:
        """Without signalling a change. A cell may have a colour after its text, for a swatch."""
        with QSignalBlocker(self):
            self.setRowCount(len(rows))
            for index, cells in enumerate(rows):
                for place, cell in enumerate(cells):
                    text, colour = cell if isinstance(cell, tuple) else (cell, None)
                    item = QTableWidgetItem(text)
                    item.setData(Qt.ItemDataRole.DecorationRole, colour and QColor(colour))
                    self.setItem(index, place, item)
            self.setCurrentCell(chosen, 0)

    def fit_height(self, most_rows: int) -> None:
        rows = min(self.rowCount(), most_rows) * self.verticalHeader().defaultSectionSize()
        self.setFixedHeight(self.horizontalHeader().sizeHint().height() + rows + 6)
