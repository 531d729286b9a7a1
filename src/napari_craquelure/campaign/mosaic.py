"""Place X-ray plates or infrared tiles on a master photograph, and join them."""

from collections.abc import Sequence
from contextlib import suppress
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
from napari_craquelure.registration.loops.reconcile import reconcile
from napari_craquelure.registration.options import Options
from napari_craquelure.registration.result import Registration
from napari_craquelure.render.stitch import Piece, stitch

_OVERLAP_MARGIN = 1 / 30  # of a plate's length, as a bent edge may bulge out of its overlap's box
_NEIGHBOURS = 4  # with which each plate is compared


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
    """Place plates on a master and against each other, level their exposure, and blend their seams.

    Args:
        master: A photograph of the whole painting.
        plates: X-ray plates or infrared tiles, any way round.
        options: The settings of each registration.
        resolution: "reference" for the master's grid, or "moving" for one as fine as the plates.
        progress: Is told the share done and the activity.

    >>> write_image("xray.tif", mosaic("visible.tif", ["plate1.tif", "plate2.tif"]).image)
    """
    registrar = Registrar(master, options)
    failures: dict[int, str] = {}
    placing = part(progress, 0, 0.7)
    images: dict[int, Image] = {}
    results: dict[int, Registration] = {}
    for index, plate in enumerate(plates):
        share = part(placing, index / len(plates), (index + 1) / len(plates))
        try:
            images[index] = with_overviews(as_image(plate))
            results[index] = registrar.register(images[index], progress=share, scale=_usual_scale(results))
        except (FileError, RegistrationError) as error:
            failures[index] = str(error)
    if not results:
        raise RegistrationError(" ".join(["None of the plates could be placed.", *list(failures.values())[:1]]))
    if len({images[index].shape[2:] for index in results}) > 1:
        raise CraquelureError("The plates must all be grey, or all have the same bands.")
    if strays := [index for index in images if index not in results]:
        results |= _by_neighbours(registrar, images, results, strays, part(progress, 0.7, 0.8))
    results = reconcile(
        registrar.reference,
        {index: images[index] for index in results},
        results,
        partners=_NEIGHBOURS,
        progress=part(progress, 0.8, 1),
    )

    zoom = (resolution == "moving" and _usual_scale(results)) or 1.0
    joined, plate_map = _joined(registrar.reference, images, results, zoom)
    outcomes = (
        Plate(_name(plate) or f"plate {index + 1}", results.get(index), "" if index in results else failures[index])
        for index, plate in enumerate(plates)
    )
    return Mosaic(joined, plate_map, tuple(outcomes), scaling(1 / zoom))


def _name(plate: ImageLike) -> str:
    if isinstance(plate, str | Path):
        return name_of(Path(plate))
    return plate.name if isinstance(plate, Image) else ""


def _usual_scale(results: dict[int, Registration]) -> float | None:
    """Plates are usually scanned alike. It is the first one's, so that the master's keypoints serve them all."""
    return next((result.scale for result in results.values()), None)


def _by_neighbours(
    registrar: Registrar,
    images: dict[int, Image],
    results: dict[int, Registration],
    strays: list[int],
    progress: Progress,
) -> dict[int, Registration]:
    """A plate that has little in common with the master still overlaps its neighbours, which show it where to look."""
    so_far, numbers = _joined(registrar.reference, images, results, 1)
    neighbours = Registrar(so_far, registrar.options, np.asarray(numbers.levels[-1]) == 0)
    found = {}
    for index in strays:
        if images[index].shape[2:] == so_far.shape[2:]:
            with suppress(RegistrationError):
                shared = neighbours.register(images[index], progress=progress, scale=_usual_scale(results)).matches
                found[index] = registrar.register(images[index], landmarks=shared, progress=progress)
    return found


def _joined(
    master: Image, images: dict[int, Image], results: dict[int, Registration], zoom: float
) -> tuple[Image, Image]:
    rows, columns = (round(side * zoom) for side in master.size)
    pieces = [_piece(index + 1, images[index], result, scaling(1 / zoom)) for index, result in sorted(results.items())]
    joined, plate_map = stitch(pieces, (rows, columns))
    # A scale that any plate's registration contradicts is not written.
    scales = [result.pixel_size for result in results.values()]
    scale = scales[0].times(1 / zoom) if scales[0] and all(scales) else None
    sources = master.sources + joined.sources
    stamps = master.stamps + joined.stamps
    return (
        replace(joined, name="mosaic", sources=sources, stamps=stamps).with_spacing(scale),
        replace(plate_map, name="mosaic plates", sources=sources, stamps=stamps).with_spacing(scale),
    )


def _piece(number: int, image: Image, result: Registration, to_master: np.ndarray) -> Piece:
    covered = result.overlap.grown(int(_OVERLAP_MARGIN * max(result.overlap.shape)))
    bounds = Box.around(project(np.linalg.inv(to_master), covered.corners))
    return Piece(number, image, lambda points: result.transform.seen_at(project(to_master, points)), bounds)
