"""The workspace's controls."""

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QCheckBox, QComboBox, QHBoxLayout, QLabel, QMenu, QPushButton, QSlider, QWidget

from napari_craquelure.plugin.compare.views import VIEWS, View

_COLORMAPS = "inferno", "viridis", "red", "green", "cyan", "magenta", "yellow"


class Toolbar(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.view = QComboBox(toolTip="How to look at the images.", maxVisibleItems=len(VIEWS))
        for index, (name, view) in enumerate(VIEWS.items()):
            self.view.addItem(name)
            self.view.setItemData(index, view.tip, Qt.ItemDataRole.ToolTipRole)
        self.first = _narrow_choice("The image underneath, or on the left.")
        self.second = _narrow_choice("The image on top, or on the right.")
        self.band = _narrow_choice("Which band of the cube to show: an element or a wavelength.")
        self.colormap = QComboBox(toolTip="The colours of the overlay.")
        self.colormap.addItems(_COLORMAPS)
        self.slider_label = QLabel()
        self.slider = QSlider(Qt.Orientation.Horizontal, maximum=100, value=50, minimumWidth=110, maximumWidth=260)
        self.patch = QPushButton(
            "Level on grey",
            checkable=True,
            toolTip="Then drag over a grey patch of the colour target. Press again to undo.",
        )
        self.connected = QCheckBox("Connect views", checked=True, toolTip="Zoom and pan all panes together.")
        self.fit = QPushButton("Fit", toolTip="Show the whole painting in every pane (F).")
        self.export = QPushButton("Export", toolTip="Save a figure of what you see, or the overlay at full resolution.")
        self.export.setMenu(QMenu(self.export))
        self.export_figure = self.export.menu().addAction("This region as a figure…")
        self.export_image = self.export.menu().addAction("This overlay at full resolution…")

        layout = QHBoxLayout(self)
        layout.setContentsMargins(4, 2, 4, 2)
        for control in (self.view, self.first, self.second, self.band, self.colormap, self.patch, self.slider_label):
            layout.addWidget(control)
        layout.addWidget(self.slider, 3)
        layout.addStretch(1)
        for control in (self.connected, self.fit, self.export):
            layout.addWidget(control)
        for control in self.findChildren(QWidget, options=Qt.FindChildOption.FindDirectChildrenOnly):
            control.setFocusPolicy(Qt.FocusPolicy.NoFocus)  # the arrows and the space bar belong to the pictures

    def adapt(self, view: View, panes: int, band_names: list[str], band: int) -> None:
        """Show only the controls that do something in this view."""
        self.slider_label.setText(view.slider)
        self.slider.setToolTip(view.tip)
        refill(self.band, band_names, band)
        for control, is_needed in (
            (self.slider, view.slider),
            (self.slider_label, view.slider),
            (self.band, band_names),
            (self.patch, "patch" in view.controls),
            (self.colormap, "colormap" in view.controls),
            (self.connected, panes > 1 and not view.reveal),
        ):
            control.setVisible(bool(is_needed))


def refill(choice: QComboBox, names: list[str], index: int) -> None:
    """Without signalling a change."""
    choice.blockSignals(True)
    choice.clear()
    choice.addItems(names)
    choice.setCurrentIndex(index)
    choice.blockSignals(False)


def _narrow_choice(tip: str) -> QComboBox:
    choice = QComboBox(toolTip=tip, minimumContentsLength=18, minimumWidth=90)
    choice.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    return choice
