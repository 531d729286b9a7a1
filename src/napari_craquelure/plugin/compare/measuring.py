"""The ruler, and the setting of the scale."""

import re
from typing import TYPE_CHECKING

import numpy as np
from qtpy.QtWidgets import QInputDialog

from napari_craquelure.errors import CraquelureError
from napari_craquelure.examination.findings import distance_bound
from napari_craquelure.examination.scale import scale_from_line
from napari_craquelure.examination.sizes import describe_length
from napari_craquelure.io.tables import Row, numbers
from napari_craquelure.plugin.layers.images import set_pixel_size
from napari_craquelure.plugin.stage.marks import Mark
from napari_craquelure.plugin.stage.tools import Span, Spot

if TYPE_CHECKING:
    from napari_craquelure.plugin.compare.workspace import Workspace

_MM_IN = {"": 1, "mm": 1, "cm": 10, "m": 1000, "in": 25.4, "inch": 25.4, "inches": 25.4}


class Measuring:
    def __init__(self, workspace: Workspace):
        self._workspace = workspace
        tools = workspace.tools
        self.buttons = [
            tools.add(
                "Ruler",
                "Drag, or click twice. To measure between two images, start in one and end in the other.",
                lambda: Span(self._measure, self._length),
            ),
            tools.add("Set scale", "Drag along something whose length you know.", lambda: Span(self._ask_length)),
        ]
        self.buttons[0].toggled.connect(lambda: workspace.stage.show_marks("ruler", []))

    def _length(self, start: Spot, end: Spot, bound: float | None = None) -> str:
        return describe_length(float(np.linalg.norm(end.point - start.point)), self._workspace.pixel_size_mm, bound)

    def _measure(self, start: Spot, end: Spot) -> None:
        workspace = self._workspace
        first, second = (workspace.pictures[spot.pane] for spot in (start, end))
        beneath = first.beneath if start.pane == end.pane else None
        ends = [(beneath or first.subject, start), (second.subject, end)]
        moved = [(subject, spot) for subject, spot in ends if subject is not workspace.subjects[0]]
        known = [(subject.result, spot.point) for subject, spot in moved if subject.result]
        label = self._length(start, end)
        if ends[0][0] is ends[1][0]:
            words = f"{label}, in {first.subject.name}."
        elif len(known) < len(moved):
            words = f"{label}. These images were aligned elsewhere, so the error of that is not known."
        elif beneath:
            bounded = self._length(start, end, distance_bound(known))
            words = f"{label}. If its ends were seen in different images: {bounded}."
        else:
            label = self._length(start, end, distance_bound(known))
            words = f"{label}, from {first.subject.name} to {second.subject.name}. ± is the alignment's error bound."
        workspace.stage.show_marks("ruler", [Mark("line", [np.array([start.point, end.point])], "#ffffff", label)])
        if workspace.pixel_size_mm is None:
            words += " Set scale gives millimetres."
        workspace.status.say(words)

    def _ask_length(self, start: Spot, end: Spot) -> None:
        self._workspace.stage.show_marks("ruler", [Mark("line", [np.array([start.point, end.point])], "#ffffff")])
        dialog = QInputDialog(self._workspace, windowTitle="Set scale")
        dialog.setLabelText("How long is that line? For example, 480 mm or 48 cm.")
        dialog.textValueSelected.connect(lambda text: self._set_scale(start.point, end.point, text))
        dialog.finished.connect(lambda: self._workspace.stage.show_marks("ruler", []))
        dialog.finished.connect(dialog.deleteLater)
        dialog.open()

    def _set_scale(self, start: np.ndarray, end: np.ndarray, text: str) -> None:
        workspace = self._workspace
        with workspace.status.reporting():
            scale = scale_from_line(start, end, parse_length(text))
            if workspace.examination:
                workspace.examination.set_pixel_size(scale.pixel_size_mm, scale.source, scale.line)
            else:
                set_pixel_size(workspace.subjects[0].layer, scale.pixel_size_mm, scale.source)
            workspace.tools.drop()
            workspace.status.say(f"A pixel of {workspace.subjects[0].name} is {scale}.")


def parse_length(text: str) -> float:
    """In mm, from a number with a decimal point or comma, and perhaps a unit."""
    digits, unit = re.sub(r"([a-z]*)$", r"|\1", text.strip().lower(), count=1).rsplit("|", 1)
    try:
        return numbers([Row(1, [digits.strip()])])[0][0] * _MM_IN[unit]
    except (ValueError, KeyError) as error:
        raise CraquelureError(f"“{text}” is not a clear length. Type it like 1200 mm or 48.5 cm.") from error
