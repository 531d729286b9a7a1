"""Work that began as layers, kept as an examination."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from napari.layers import Layer

import napari_craquelure as cq
from napari_craquelure.examination.manifest import Guides, Look
from napari_craquelure.imaging.image import Image
from napari_craquelure.imaging.scale import BY_THE_USER
from napari_craquelure.io.suffixes import name_of
from napari_craquelure.plugin.examination.drawings import Snapshot
from napari_craquelure.plugin.layers.images import file_of, image_of
from napari_craquelure.plugin.layers.membership import look_of
from napari_craquelure.plugin.layers.placement import to_world
from napari_craquelure.progress import Progress
from napari_craquelure.registration.result import Registration
from napari_craquelure.render.choices import Interpolation

if TYPE_CHECKING:
    from napari_craquelure.examination.examination import Examination


@dataclass(frozen=True, eq=False)
class Source:
    """An image to take into an examination. One with no file is written into its folder."""

    image: Path | Image
    name: str | None = None
    identity: object = None  # the same for as long as it is the same image
    look: Look | None = None
    guides: Guides = field(default_factory=Guides)
    result: Registration | None = None
    interpolation: Interpolation = "cubic"
    shown: Image | None = None  # as its layer has it, perhaps with a scale that the user set

    @classmethod
    def of(cls, layer: Layer, look: Layer | None = None, **more: Any) -> Source:
        image = image_of(layer)
        return cls(file_of(layer) or image, layer.name, layer.unique_id, look_of(look or layer), shown=image, **more)

    @property
    def title(self) -> str:
        return self.name or (name_of(self.image) if isinstance(self.image, Path) else self.image.name)


def snapshots_of(drawn: list[Layer], reference: Layer) -> dict[str, Snapshot]:
    return {layer.name: Snapshot.of(layer, np.linalg.inv(to_world(reference))) for layer in drawn}


class Intake:
    """Takes sources into one examination. Taking one in again updates it."""

    def __init__(self, examination: Examination):
        self.examination = examination
        self._taken: dict[object, tuple[str, Registration | None]] = {}
        self._drawn: set[str] = set()

    @classmethod
    def start(cls, folder: Path, reference: Source) -> Intake:
        intake = cls(cq.Examination.create(folder, reference.image, reference.name))
        intake._taken[reference.identity or reference] = intake.examination.reference_name, None
        return intake

    def has_reference(self, source: Source) -> bool:
        return self._taken.get(source.identity, [None])[0] == self.examination.reference_name

    def take(self, source: Source) -> str:
        examination = self.examination
        key = source.identity or source
        name, result = self._taken.get(key) or (examination.include(source.image, name=source.name), None)
        self._taken[key] = name, source.result
        examination.set_guides(name, source.guides)
        examination.set_interpolation(name, source.interpolation)
        if source.result and source.result is not result:
            examination.set_registration(name, source.result)
        if source.look:
            examination.set_display(looks=examination.manifest.display.looks | {name: source.look})
        shown = source.shown
        if (
            name == examination.reference_name
            and shown
            and shown.pixel_size_mm not in (None, examination.pixel_size_mm)
        ):
            examination.set_pixel_size(shown.pixel_size_mm, shown.scale_source or BY_THE_USER)
        return name

    def take_all(self, sources: list[Source], drawings: dict[str, Snapshot], progress: Progress) -> None:
        for index, source in enumerate(sources):
            progress(index / len(sources), f"Keeping {source.title}")
            self.take(source)
        self.take_drawings(drawings)

    def take_drawings(self, drawings: dict[str, Snapshot]) -> None:
        kept = {name: snapshot.attach_to(self.examination, name) for name, snapshot in drawings.items()}
        self.examination.set_drawings(dict.fromkeys(self._drawn) | kept)
        self._drawn = set(kept)
