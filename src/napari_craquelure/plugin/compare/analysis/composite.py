"""The view of three images or bands as red, green and blue."""

from typing import TYPE_CHECKING

import napari_craquelure as cq
from napari_craquelure.plugin.compare.analysis.panel import ViewPanel
from napari_craquelure.plugin.compare.pictures import Choice, Picture, View, processed
from napari_craquelure.plugin.compare.subjects import Subject
from napari_craquelure.plugin.toolkit.layout import fill, form, narrow_choice, refill
from napari_craquelure.progress import Progress

if TYPE_CHECKING:
    from napari_craquelure.plugin.compare.workspace import Workspace


class CompositePanel(ViewPanel):
    def __init__(self, workspace: Workspace):
        super().__init__(workspace)
        tip = "Any three images or bands, as red, green and blue."
        self.view = View(self._pictures, tip, images=0, prepare=self._prepare, panel=self)
        self._wanted = ["", "", ""]
        self.channels = {
            colour: narrow_choice(f"What is shown in {colour.lower()}.") for colour in ("Red", "Green", "Blue")
        }
        fill(self, form(*self.channels.items())).addStretch(1)
        for channel in self.channels.values():
            channel.currentIndexChanged.connect(self._on_channel)

    def refresh(self) -> None:
        bands = _bands_of(self.workspace.subjects)
        for channel, name in zip(self.channels.values(), self._chosen(bands), strict=True):
            refill(channel, bands, list(bands).index(name))

    def _chosen(self, bands: dict[str, Subject]) -> list[str]:
        """At first, the last three: those of a cube, if there is one."""
        defaults = (list(bands) * 3)[-3:]
        return [name if name in bands else default for name, default in zip(self._wanted, defaults, strict=True)]

    def _prepare(self, choice: Choice, progress: Progress) -> Picture:
        bands = _bands_of(choice.subjects)
        subjects = [bands[name] for name in self._chosen(bands)]
        return processed(cq.analysis.composite(*(subject.image for subject in subjects)), subjects[0])

    @staticmethod
    def _pictures(choice: Choice) -> list[Picture]:
        return [choice.prepared]

    def _on_channel(self) -> None:
        self._wanted = [channel.currentText() for channel in self.channels.values()]
        self.workspace.prepare_again()


def _bands_of(subjects: list[Subject]) -> dict[str, Subject]:
    bands = {subject.name: subject for subject in subjects if not subject.band_names}
    for subject in subjects:
        bands |= {f"{subject.name}: {name}": subject.with_band(band) for band, name in enumerate(subject.band_names)}
    return bands
