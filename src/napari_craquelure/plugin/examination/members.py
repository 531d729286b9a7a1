"""Which layers belong to an examination, and how they look."""

from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from napari.layers import Layer
from qtpy.QtCore import QObject, Qt, Signal

from napari_craquelure.examination.kinds import Kind
from napari_craquelure.examination.manifest import Look
from napari_craquelure.plugin.layers import Shared

if TYPE_CHECKING:
    from napari_craquelure.examination.examination import Examination

MEMBER = "examination"  # a key of a layer's metadata
Part = Literal["image", "findings", "drawing"]


@dataclass(eq=False)
class Member(Shared):
    examination: "Examination"
    part: Part
    name: str
    content: object  # what the layer was made from: when that changes, the layer is out of date
    pixel_size_mm: float | None  # the examination's, when the layer was made
    layer_id: object = None

    @property
    def kind(self) -> Kind:
        entry = self.examination.manifest.images.get(self.name)
        return entry.kind if entry else "other"


def member_of(layer: Layer) -> Member | None:
    """None for a copy that the user made of one of our layers, too."""
    member: Member | None = layer.metadata.get(MEMBER)
    if member and member.layer_id is None:
        member.layer_id = layer.unique_id
    return member if member and member.layer_id == layer.unique_id else None


class Watcher(QObject):
    """Tells the GUI thread of changes to an examination, whichever thread made them."""

    changed = Signal()
    _announced = Signal()

    def __init__(self, examination: "Examination", parent: QObject):
        super().__init__(parent)
        self._examination = examination
        self._announced.connect(self.changed, Qt.ConnectionType.AutoConnection)
        examination.listeners.append(self._announce)

    def stop(self) -> None:
        with suppress(ValueError):
            self._examination.listeners.remove(self._announce)

    def _announce(self) -> None:
        self._announced.emit()


def look_of(layer: Layer) -> Look:
    return Look(
        limits=layer.contrast_limits,
        gamma=layer.gamma,
        colormap=layer.colormap.name,
        opacity=layer.opacity,
        blending=layer.blending,
        visible=layer.visible,
    )


def apply_levels(layer: Layer, look: Look) -> None:
    layer.contrast_limits = look.limits
    layer.gamma = look.gamma
