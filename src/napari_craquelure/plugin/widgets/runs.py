"""The registrations that a viewer's layers hold."""

from dataclasses import dataclass

from napari.components import ViewerModel
from napari.layers import Layer

from napari_craquelure.plugin.examination.from_layers import Source
from napari_craquelure.plugin.result_layers import (
    REGISTRATION,
    WARPED,
    derived_layers,
)
from napari_craquelure.registration.result import Registration


@dataclass(frozen=True)
class Run:
    """A registration whose three layers are open."""

    reference: Layer
    moving: Layer
    registered: Layer

    @property
    def result(self) -> Registration:
        result: Registration = self.registered.metadata[REGISTRATION]
        return result

    @property
    def source(self) -> Source:
        interpolation = self.registered.metadata[WARPED].interpolation
        return Source.of(self.moving, self.registered, result=self.result, interpolation=interpolation)


def runs_onto(viewer: ViewerModel, reference: Layer) -> list[Run]:
    pairs = ((layer, derived_layers(viewer, layer).get("registered")) for layer in viewer.layers)
    warped = ((moving, made) for moving, made in pairs if made is not None and WARPED in made.metadata)
    return [
        Run(reference, moving, made)
        for moving, made in warped
        if made.metadata[WARPED].reference == reference.unique_id
    ]
