"""The registrations that a viewer's layers hold."""

from dataclasses import dataclass, replace

from napari.components import ViewerModel
from napari.layers import Layer

from napari_craquelure.examination.scale import image_with_scale, result_with_scale
from napari_craquelure.imaging.image import Image
from napari_craquelure.plugin.examination.from_layers import Source
from napari_craquelure.plugin.layers.derived import REGISTRATION, WARPED, derived_layers
from napari_craquelure.plugin.layers.images import image_of, scale_of
from napari_craquelure.registration.result import Registration
from napari_craquelure.registration.warping import output_grid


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
    def scaled(self) -> tuple[Image, Registration]:
        """The registered image and the result, with any scale that the reference has been given since."""
        image = replace(image_of(self.registered), name=self.moving.name)
        if (scale := scale_of([self.reference])) is None or scale.pixel_size_mm == self.result.reference.pixel_size_mm:
            return image, self.result
        step = output_grid(self.result, self.registered.metadata[WARPED].resolution)[1][0, 0]
        return image_with_scale(image, scale, float(step)), result_with_scale(self.result, scale)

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
