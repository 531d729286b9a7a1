"""Place X-ray plates or infrared tiles on a master photograph, and join them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from napari_craquelure.errors import CraquelureError, FileError, RegistrationError
from napari_craquelure.geometry.choices import Resolution
from napari_craquelure.geometry.transform import project, scaling
from napari_craquelure.imaging.image import Image
from napari_craquelure.imaging.pyramid import with_overviews
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.io.images import ImageLike, as_image
from napari_craquelure.io.suffixes import name_of
from napari_craquelure.progress import Progress, part, silent
from napari_craquelure.registration.automatic import Registrar
from napari_craquelure.registration.options import Options
from napari_craquelure.registration.result import Registration
from napari_craquelure.render.stitch import Piece, stitch


@dataclass(frozen=True)
class Plate:
    name: str
    result: Registration | None
    failure: str = ""

    def __str__(self) -> str:
        return f"{self.name}: {self.result.quality if self.result else f'Not placed. {self.failure}'}"


@dataclass(frozen=True, eq=False)
class Mosaic:
    image: Image
    plate_map: Image  # which plate has the most say in each pixel, counting from 1; 0 where none does
    plates: tuple[Plate, ...]
    to_master: np.ndarray  # (3, 3), from the mosaic's pixels to the master's

    @property
    def unplaced(self) -> list[str]:
        return [plate.name for plate in self.plates if plate.result is None]


def mosaic(
    master: ImageLike,
    plates: Sequence[ImageLike],
    options: Options | None = None,
    *,
    resolution: Resolution = "reference",
    progress: Progress = silent,
) -> Mosaic:
    """Level the plates' exposure and blend their seams, on the master's grid or one as fine as the plates."""
    registrar = Registrar(master, options)
    sources, outcomes = registrar.reference.sources, []
    placed: dict[int, tuple[Image, Registration]] = {}
    for index, plate in enumerate(plates):
        name = name_of(Path(plate)) if isinstance(plate, str | Path) else f"plate {index + 1}"
        scale = next((result.scale for _, result in placed.values()), None)  # plates are usually scanned alike
        try:
            image = as_image(plate)
            name, sources = image.name or name, sources + image.sources
            share = part(progress, index / len(plates), (index + 1) / len(plates))
            result = registrar.register(image, progress=share, scale=scale)
        except (FileError, RegistrationError) as error:
            outcomes.append(Plate(name, None, str(error)))
        else:
            outcomes.append(Plate(name, result))
            placed[index + 1] = with_overviews(image), result
    if not placed:
        raise RegistrationError("None of the plates could be placed. " + " ".join(map(str, outcomes[:1])))
    if len({image.shape[2:] for image, _ in placed.values()}) > 1:
        raise CraquelureError("The plates must all be grey, or all have the same bands.")

    zoom = float(np.median([result.scale for _, result in placed.values()])) if resolution == "moving" else 1.0
    to_master, (rows, columns) = scaling(1 / zoom), (round(side * zoom) for side in registrar.reference.size)
    pieces = [_piece(number, image, result, to_master) for number, (image, result) in placed.items()]
    joined, plate_map = stitch(pieces, (rows, columns))
    pixel_mm = registrar.reference.pixel_size_mm
    joined = replace(joined, name="mosaic", pixel_size_mm=pixel_mm and pixel_mm / zoom, sources=sources)
    plate_map = replace(plate_map, name="mosaic plates", pixel_size_mm=joined.pixel_size_mm, sources=sources)
    return Mosaic(joined, plate_map, tuple(outcomes), to_master)


def _piece(number: int, image: Image, result: Registration, to_master: np.ndarray) -> Piece:
    overlap = result.transform.overlap(result.reference.box, result.moving.box)
    bounds = Box.around(project(np.linalg.inv(to_master), overlap.grown(max(overlap.shape) // 30).corners))
    return Piece(number, image, lambda points: result.reference_to_moving(project(to_master, points)), bounds)
