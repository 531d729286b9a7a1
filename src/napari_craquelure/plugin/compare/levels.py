"""Black, white and gamma for each image. They are the layer's own, so the main window shows the same."""

from typing import TYPE_CHECKING

import numpy as np
from qtpy.QtCore import QSignalBlocker, Qt
from qtpy.QtWidgets import QWidget
from superqt import QDoubleRangeSlider, QDoubleSlider

from napari_craquelure.geometry.transform import project, stretching
from napari_craquelure.imaging.image import Image
from napari_craquelure.imaging.lazy import load
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.plugin.compare.subjects import Subject
from napari_craquelure.plugin.toolkit.layout import button, fill, form, label, narrow_choice, refill, row

if TYPE_CHECKING:
    from napari_craquelure.plugin.compare.workspace import Workspace

_CLIPPED_PERCENT = 0.5  # at each end, so that a glint or a hole doesn't decide
_SAMPLED_SIDE = 256  # px


class LevelsPanel(QWidget):
    def __init__(self, workspace: Workspace):
        super().__init__()
        self._workspace = workspace
        self.image = narrow_choice("The image to adjust.")
        self.limits = QDoubleRangeSlider(Qt.Orientation.Horizontal)
        self.limits.setToolTip("The values that show as black and as white.")
        self.gamma = QDoubleSlider(Qt.Orientation.Horizontal)
        self.gamma.setToolTip("Lighter or darker mid-tones.")
        self.gamma.setRange(0.2, 2)
        self.values = label()
        self.stretch = button("Stretch to view", "Use the whole range for what is in view.", self._stretch)
        self.reset = button("Reset", "Show the image as it came.", self._reset)
        controls = form(("Image", self.image), ("Black, white", self.limits), ("Gamma", self.gamma))
        fill(self, controls, self.values, row(self.stretch, self.reset)).addStretch()
        self.image.activated.connect(self.refresh)
        self.limits.valueChanged.connect(self._on_limits)
        self.gamma.valueChanged.connect(lambda gamma: setattr(self._subject.layer, "gamma", gamma))

    @property
    def _subject(self) -> Subject:
        return self._workspace.subjects[self.image.currentIndex()]

    def choose(self, subject: Subject) -> None:
        subjects = self._workspace.subjects
        refill(self.image, [one.name for one in subjects], subjects.index(subject))
        self.refresh()

    def refresh(self) -> None:
        layer = self._subject.layer
        with QSignalBlocker(self.limits), QSignalBlocker(self.gamma):
            self.limits.setRange(*layer.contrast_limits_range)
            self.limits.setValue(tuple(layer.contrast_limits))
            self.gamma.setValue(layer.gamma)
        self.values.setText("Black {:.5g}, white {:.5g}, gamma {:.2f}".format(*layer.contrast_limits, layer.gamma))

    def _on_limits(self, limits: tuple[float, float]) -> None:
        if limits[0] < limits[1]:
            self._subject.layer.contrast_limits = limits

    def _reset(self) -> None:
        self._on_limits(self._subject.layer.contrast_limits_range)
        self._subject.layer.gamma = 1

    def _stretch(self) -> None:
        subject = self._subject
        in_view = project(np.linalg.inv(subject.grid.to_frame), self._workspace.stage.active.region.corners)
        self._workspace.status.run(lambda _: _value_range(subject.own, in_view), self._on_limits)


def _value_range(image: Image, corners: np.ndarray) -> tuple[float, float]:
    """Of the pixels that have data, in the box around some points. Both ends are 0 if there are none."""
    for index in reversed(range(len(image.levels))):
        size = image.levels[index].shape[:2]
        box = Box.around(project(stretching(image.size, size), corners)).within(Box.of(size))
        if max(box.shape) >= _SAMPLED_SIDE:
            break
    if not box.area:
        return 0, 0
    values = load(image.levels[index], box, slice(3)).astype(np.float32)
    values = values[load(image.has_data.levels[index], box)] if image.has_data else values
    values = values[np.isfinite(values)]
    low, high = np.percentile(values, [_CLIPPED_PERCENT, 100 - _CLIPPED_PERCENT]) if values.size else (0, 0)
    return float(low), float(high)
