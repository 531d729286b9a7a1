"""The workspace's two rows of controls, and the buttons that choose a tool."""

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QCheckBox, QComboBox, QLabel, QPushButton, QSlider, QWidget

from napari_craquelure.plugin.compare.pictures import View
from napari_craquelure.plugin.toolkit.layout import fill, menu_button, narrow_choice, refill, row

_COLORMAPS = "inferno", "viridis", "red", "green", "cyan", "magenta", "yellow"


class Toolbar(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.view = QComboBox(toolTip="How to look at the images.", maxVisibleItems=30)
        self.first = narrow_choice("The image underneath, or on the left.")
        self.second = narrow_choice("The image on top, or on the right.")
        self.third = narrow_choice("The third image.")
        self.band = narrow_choice("Which band of the cube to show: an element or a wavelength.", 9)
        self.colormap = QComboBox(toolTip="The colours of the overlay.")
        self.colormap.addItems(_COLORMAPS)
        self.slider_label = QLabel()
        self.slider = QSlider(Qt.Orientation.Horizontal, maximum=100, value=50, minimumWidth=160)
        self.patch = QPushButton("Level on grey", checkable=True)
        self.patch.setToolTip("Then drag over a grey patch of the colour target. Press again to undo.")
        self.original = QPushButton("Original", checkable=True, toolTip="Show the image as it is, without processing.")
        self.error_map = QCheckBox("Error map", toolTip="How far out the alignment may be at each spot.")
        self.connected = QCheckBox("Connect views", checked=True, toolTip="Zoom and pan all panes together.")
        self.fit = QPushButton("Fit", toolTip="Show the whole painting in every pane (F).")
        self.actual_size = QPushButton("1:1", toolTip="One pixel of the finest image shown to one of the screen.")
        self.zoom = QLabel(toolTip="The zoom of the finest image shown.", minimumWidth=55)
        self.export = menu_button("Export", "Save a figure of what you see, or the picture at full resolution.", {})

    def arrange(self, *tools: QWidget) -> None:
        choices = self.view, self.first, self.second, self.third, self.band, self.colormap, self.patch, self.original
        fill(
            self,
            row(*choices, self.slider_label, self.slider, None, self.export),
            row(*tools, None, self.error_map, self.connected, self.fit, self.actual_size, self.zoom),
        )
        for control in self.findChildren(QWidget):
            control.setFocusPolicy(Qt.FocusPolicy.NoFocus)  # the arrows and the space bar belong to the pictures

    def adapt(self, view: View, panes: int, band_names: list[str], band: int, is_processed: bool) -> None:
        """Show only the controls that do something in this view."""
        self.slider_label.setText(view.slider)
        self.slider.setToolTip(view.tip)
        refill(self.band, band_names, band)
        for control, is_needed in (
            (self.first, view.images >= 2),
            (self.second, view.images >= 1),
            (self.third, view.images >= 3),
            (self.slider, view.slider),
            (self.slider_label, view.slider),
            (self.band, band_names),
            (self.patch, "patch" in view.controls),
            (self.colormap, "colormap" in view.controls),
            (self.original, is_processed),
            (self.connected, panes > 1 and not view.reveal),
        ):
            control.setVisible(bool(is_needed))
