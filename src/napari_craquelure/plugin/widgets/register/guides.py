"""The Register widget's guides: those marked in the Correct window, and masks that were drawn as layers."""

from collections.abc import Callable

import shapely
from napari.components import ViewerModel
from napari.layers import Layer

from napari_craquelure.errors import RegistrationError
from napari_craquelure.examination.manifest import Guides
from napari_craquelure.examination.regions import region_of, rings_of
from napari_craquelure.plugin.layers.masks import regions_of
from napari_craquelure.plugin.toolkit.choosers import is_drawn_area, layer_chooser, mask_chooser
from napari_craquelure.plugin.toolkit.layout import form


class GuideControls:
    def __init__(self, viewer: ViewerModel):
        self.ignored = [mask_chooser(viewer, side) for side in ("reference", "moving")]
        tip = "A shape around the painting in the reference. All outside it is ignored."
        self.kept = layer_chooser(viewer, "Keep only", tip, is_drawn_area, optional=True)
        self.native = form(self.kept, *self.ignored)
        self._marked: dict[tuple[object, object], Guides] = {}  # by the ids of the reference and of the image

    @property
    def layers(self) -> list[Layer]:
        return [chooser.value for chooser in (self.kept, *self.ignored) if chooser.value is not None]

    def marked(self, reference: Layer, moving: Layer) -> tuple[Guides, Guides]:
        return self._of(reference, reference), self._of(reference, moving)

    def keep(self, reference: Layer, moving: Layer, own: Guides, other: Guides) -> None:
        self._marked[reference.unique_id, reference.unique_id] = own
        self._marked[reference.unique_id, moving.unique_id] = other

    def reader(self, reference: Layer, movings: list[Layer], chosen: Layer | None) -> Callable[[], list[Guides]]:
        """For a worker: all guides of the reference and of each image. The moving mask is the `chosen` image's."""
        images = [reference, *movings]
        marked = [self._of(reference, image) for image in images]
        masks = {reference: self.ignored[0].value, chosen: self.ignored[1].value}
        kept = self.kept.value

        def read() -> list[Guides]:
            guides = [
                own.but(ignored=[*own.ignored, *regions_of(masks[image], image)]) if masks.get(image) else own
                for own, image in zip(marked, images, strict=True)
            ]
            if kept is not None:
                guides[0] = guides[0].but(within=_outline(kept, reference))
            return guides

        return read

    def _of(self, reference: Layer, image: Layer) -> Guides:
        return self._marked.get((reference.unique_id, image.unique_id), Guides())


def _outline(drawn: Layer, reference: Layer) -> object:
    rings = rings_of(shapely.union_all([region_of(region) for region in regions_of(drawn, reference)]))
    if len(rings) != 1:
        raise RegistrationError(f"Keep only needs one shape with no holes, and {drawn.name} has {len(rings)} outlines.")
    return rings[0]
