"""The dossier's pictures. Each goes to a file at once, and is described for the template, with its marks as vectors."""

from collections.abc import Sequence
from io import BytesIO
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image
import shapely

from napari_craquelure.export.shown import Placed
from napari_craquelure.imaging.image import Image
from napari_craquelure.imaging.lazy import load
from napari_craquelure.imaging.preview import fitted, in_colour, preview
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.render.annotations import Outline, label_anchor, scale_bar
from napari_craquelure.render.grid import Grid
from napari_craquelure.render.srgb import in_srgb, on_paper

_NO_DATA = 235  # a grey
_QUALITY = 85
_TOLERANCE = 0.25  # px of the picture, by which an outline may be simplified

Plate = dict[str, Any]


class Plates:
    def __init__(self, folder: Path, pixel_size_mm: float | None):
        self._folder = folder
        self._pixel_size_mm = pixel_size_mm
        self._numbers = count()

    def draw(self, placed: Placed, grid: Grid, outlines: Sequence[Outline] = ()) -> Plate | None:
        """None if the image shows nothing there. Places are (x, y), as shares of the picture."""
        if not placed.box.within(grid.box).area:
            return None
        picture = placed.picture(grid)
        if picture.has_data and not load(picture.has_data.levels[-1], Box.of(picture.levels[-1].shape)).any():
            return None
        pixels = on_paper(picture, _NO_DATA)
        width = grid.size[1] * grid.step
        length, words = scale_bar(width, self._pixel_size_mm)
        marks = [_mark(outline, grid) for outline in outlines]
        return self._store(pixels, picture.caption) | {"marks": marks, "bar": {"share": length / width, "label": words}}

    def draw_unregistered(self, image: Image, longest: int) -> Plate:
        pixels = in_colour(preview(image, fitted(image.size, min(longest, max(image.size)))))
        return self._store(in_srgb(pixels, image.icc_profile), image.caption)

    def keep(self, jpeg: bytes, caption: str) -> Plate:
        return self._store(np.asarray(PIL.Image.open(BytesIO(jpeg))), caption)

    def _store(self, pixels: np.ndarray, caption: str) -> Plate:
        # Typst keeps every JPEG that it is given decoded in memory, but copies one that is inside a PDF as it is.
        name = f"{next(self._numbers)}.pdf"
        PIL.Image.fromarray(pixels).save(self._folder / name, quality=_QUALITY)
        aspect = pixels.shape[0] / pixels.shape[1]
        return {"file": name, "caption": caption, "aspect": aspect, "marks": [], "bar": None}


def _mark(outline: Outline, grid: Grid) -> dict[str, Any]:
    def shares(points: np.ndarray) -> list[Any]:
        return list(((points - grid.corner) / grid.step / grid.size)[..., ::-1].round(5).tolist())

    def simplified(ring: np.ndarray) -> np.ndarray:
        if len(ring) == 1:
            return ring
        return shapely.get_coordinates(shapely.LineString(ring).simplify(_TOLERANCE * grid.step))

    return {
        "rings": [shares(simplified(ring)) for ring in outline.rings],
        "is_closed": outline.is_closed,
        "colour": outline.colour,
        "label": outline.label,
        "anchor": shares(label_anchor(outline.rings)),
    }
