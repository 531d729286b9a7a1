"""The small pictures that a batch's report and the dossier show of each result."""

from pathlib import Path

import cv2
import imagecodecs
import numpy as np

from napari_craquelure.geometry.transform import project
from napari_craquelure.imaging.derive import derive
from napari_craquelure.imaging.image import Image
from napari_craquelure.imaging.preview import in_colour, in_grey, preview, rescaled
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.io.files import writing
from napari_craquelure.io.outputs import RECEIPTS
from napari_craquelure.registration.quality import TOLERANCE_PX
from napari_craquelure.registration.result import Registration
from napari_craquelure.render.grid import Grid, regrid
from napari_craquelure.render.overlays import checkerboard, red_cyan
from napari_craquelure.render.resample import with_levels

CAPTIONS = (
    "Checkerboard",
    "Red-cyan overlay",
    "Error bound: blue within 1 px, yellow within 3 px, orange beyond, pale off the painting",
)
_NAMES = "checkerboard", "red-cyan", "error-bound"
_BOUNDS_PX = 1, TOLERANCE_PX
_TINTS = np.array([[0, 114, 178], [240, 228, 66], [213, 94, 0]], np.uint8)  # for within each bound, and beyond both
_MAP_CELL = 4  # px
_DETAIL_SHARE = 0.5  # of the reference
_DETAIL_PX = 700


def draw_pictures(reference: Image, warped: Image, result: Registration) -> tuple[bytes, ...]:
    """A checkerboard, a red-cyan overlay and the error bound, as JPEG. Of a detail, they show its surroundings."""
    box = result.overlap.grown(max(result.overlap.shape) // 2).within(result.reference.box)
    grid = Grid(reference.size)
    if 0 < box.area < _DETAIL_SHARE * result.reference.box.area:
        grid = Grid.fitting(box, _DETAIL_PX)
        reference, warped = (regrid(image, np.eye(3), grid) for image in (reference, warped))
    smallest = np.asarray(warped.levels[-1][..., :4] if warped.is_cube else warped.levels[-1])
    beside = with_levels(reference, [reference.size, (smallest.shape[0], smallest.shape[1])]).levels[-1]
    pair = derive(reference, [np.asarray(beside)]), derive(warped, [smallest])
    pictures = checkerboard(*pair), red_cyan(*pair), _tinted_by_bound(pair[0], grid, result)
    return tuple(bytes(imagecodecs.jpeg8_encode(np.asarray(picture), 80)) for picture in pictures)


def store_pictures(output: Path, pictures: tuple[bytes, ...]) -> None:
    """For later reports, when the originals may be out of reach."""
    for path, picture in zip(_paths(output), pictures, strict=True):
        with writing(path) as draft:
            draft.write_bytes(picture)


def stored_pictures(output: Path) -> tuple[bytes, ...]:
    paths = _paths(output)
    return tuple(path.read_bytes() for path in paths) if all(map(Path.is_file, paths)) else ()


def _paths(output: Path) -> list[Path]:
    return [output.parent / RECEIPTS / f"{output.stem}.{name}" for name in _NAMES]


def _tinted_by_bound(small: Image, grid: Grid, result: Registration) -> np.ndarray:
    points = project(grid.to_frame, rescaled(Box.of(small.size).lattice(_MAP_CELL), small.size, grid.size))
    tints = _TINTS[np.digitize(result.error_bound(points) / result.coarser_pixel, _BOUNDS_PX, right=True)]
    is_painting = result.moving.box.contains(result.reference_to_moving(points)) & result.bound.is_painting(points)
    tints[~is_painting] = 255
    grey = in_colour(in_grey(preview(small, small.size)))
    return cv2.addWeighted(grey, 0.5, cv2.resize(tints, small.size[::-1], interpolation=cv2.INTER_NEAREST), 0.5, 0)
