"""The pictures that a web page shows: each image, or band of a cube, at its own resolution and with its levels."""

from dataclasses import dataclass, replace

import numpy as np

from napari_craquelure.examination.examination import Examination
from napari_craquelure.export.shown import Placed
from napari_craquelure.geometry.transform import project
from napari_craquelure.imaging.derive import band_titles, one_band
from napari_craquelure.imaging.image import Image
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.registration.quality import Quality
from napari_craquelure.registration.warping import output_grid
from napari_craquelure.render.overlays import Shown, as_stretched

_MOST_BANDS = 32  # all of an XRF scan's elements, and a sample of a hyperspectral cube
_SAME_RESOLUTION = 1.05  # pixel sizes within this ratio count as equal


@dataclass(frozen=True, eq=False)
class Plate:
    name: str  # of its image in the examination
    title: str
    shown: Shown
    place: tuple[float, float, float, float]  # x, y, width and height, in the reference's pixels from its outer corner
    quality: Quality | None  # None for the reference

    @property
    def alignment(self) -> str:
        return str(self.quality) if self.quality else "The reference, to which the others are aligned."


def plates_of(examination: Examination, name: str) -> list[Plate]:
    """Of the reference or a registered image. This may read its whole file."""
    result = None if name == examination.reference_name else examination.registration(name)
    if result and result.scale > _SAME_RESOLUTION:
        image = examination.registered(name, "moving")
        corners = project(output_grid(result, "moving")[1], Box.of(image.size).corners)
        top, left = (corners[0] + 0.5).tolist()
        height, width = np.ptp(corners, axis=0).tolist()
    else:
        image = examination.registered(name)
        top = left = 0
        height, width = image.size
        if result:
            image = _coarsest_level(image, result.scale * width / _SAME_RESOLUTION)

    plate = Plate(
        name, image.caption, Shown(image, (0, 1)), (left, top, width, height), result.quality if result else None
    )
    if image.is_cube:
        return [_band_plate(plate, examination.original(name), band) for band in _bands(examination, name)]
    return [replace(plate, shown=replace(Placed.of(examination, name).shown, image=image))]


def _coarsest_level(image: Image, columns: float) -> Image:
    """The one that still has so many columns. Each level spans exactly the reference, as IIIF needs."""
    index = sum(level.shape[1] >= columns for level in image.levels[1:])
    has_data = image.has_data and Image((image.has_data.levels[index],))
    return replace(image, levels=(image.levels[index],), has_data=has_data)


def _bands(examination: Examination, name: str) -> list[int]:
    count = examination.original(name).shape[2]
    spread = np.linspace(0, count - 1, min(count, _MOST_BANDS)).round().astype(int).tolist()
    saved = [view.band for view in examination.manifest.views.values() if view.second == name and view.band < count]
    return sorted({*spread, *saved})


def _band_plate(cube: Plate, original: Image, band: int) -> Plate:
    """Each band is stretched by itself, since one element's counts may be a thousand times another's."""
    limits = as_stretched(one_band(original, band)).limits
    title = f"{cube.title}: {band_titles(original)[band]}"
    return replace(cube, title=title, shown=replace(cube.shown, limits=limits, band=band))
