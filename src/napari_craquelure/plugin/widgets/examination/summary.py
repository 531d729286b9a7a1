"""The dock's lines on the scale and the findings."""

from typing import TYPE_CHECKING

import numpy as np
from qtpy.QtWidgets import QWidget

from napari_craquelure.plugin.examination.drawings import Snapshot, is_drawing
from napari_craquelure.plugin.examination.session import Session
from napari_craquelure.plugin.toolkit.layout import button, fill, label, row
from napari_craquelure.plugin.toolkit.scale_line import ScaleLine
from napari_craquelure.plugin.toolkit.status import Status

if TYPE_CHECKING:
    from napari_craquelure.examination.examination import Examination


class Summary(QWidget):
    def __init__(self, session: Session, status: Status):
        super().__init__()
        self._session = session
        self._status = status
        self.scale = ScaleLine()
        self.set_scale = button("Set scale…", "Draw along something whose length you know.", self._draw_scale)
        self.totals = label()
        self.from_layer = button("Make findings of the selected layer", "Its name is their category.", self._convert)
        lines = row(self.scale, self.set_scale)
        lines.layout().setStretch(0, 1)
        fill(self, lines, self.totals, self.from_layer).setContentsMargins(0, 6, 0, 0)
        self.scale.confirmed.connect(lambda mm, source: self._examination.set_pixel_size(mm, source))
        session.viewer.layers.selection.events.active.connect(self._offer_conversion)
        self._offer_conversion()

    def refresh(self, examination: Examination) -> None:
        self._examination = examination
        self.scale.tell(examination.scale, examination.entry(examination.reference_name).spacing)
        lines = [
            ", ".join(filter(None, [f"{name}: {total.count}", str(total)]))
            for name, total in examination.totals.items()
        ]
        self.totals.setText("\n".join(lines) or "No findings yet. Mark them in Compare.")

    def _draw_scale(self) -> None:
        with self._status.reporting():
            self._session.compare().tools.choose("Set scale")

    def _offer_conversion(self) -> None:
        active = self._session.viewer.layers.selection.active
        self.from_layer.setVisible(active is not None and is_drawing(active))

    def _convert(self) -> None:
        layer = self._session.viewer.layers.selection.active
        examination = self._examination
        snapshot = Snapshot.of(layer, np.linalg.inv(self._session.keeper.to_screen))

        def add(found: list) -> None:
            with examination.one_step():
                for form, rings, note in found:
                    if form == "area":
                        examination.add_area(rings, layer.name, note)
                    else:
                        examination.add_finding(rings[0], layer.name, note, form=form)
            layer.visible = False
            self._status.say(f"Made {len(found)} findings of {layer.name}, which is now hidden.")

        self._status.run(lambda _: list(snapshot.findings()), add)
