"""Which layers belong to an examination, and how they look."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from napari.layers import Layer

from napari_craquelure.examination.kinds import Kind
from napari_craquelure.examination.manifest import Look
from napari_craquelure.plugin.layers.images import Shared

if TYPE_CHECKING:
    from napari_craquelure.examination.examination import Examination

MEMBERSHIP = "examination"  # a key of a layer's metadata
Part = Literal["image", "findings", "drawing"]


@dataclass(eq=False)
class Membership(Shared):
    examination: Examination
    part: Part
    name: str
    content: object  # what the layer was made from: when that changes, the layer is out of date
    pixel_size_mm: float | None  # the examination's, when the layer was made
    layer_id: object = None

    @property
    def kind(self) -> Kind:
        entry = self.examination.manifest.images.get(self.name)
        return entry.kind if entry else "other"


def membership_of(layer: Layer) -> Membership | None:
    """None for a copy that the user made of one of our layers, too."""
    member: Membership | None = layer.metadata.get(MEMBERSHIP)
    if member and member.layer_id is None:
        member.layer_id = layer.unique_id
    return member if member and member.layer_id == layer.unique_id else None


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
