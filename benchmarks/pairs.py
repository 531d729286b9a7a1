"""The pairs that the benchmarks run on: generated at any size, or the user's own."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import cv2
import numpy as np

import napari_craquelure as cq
from napari_craquelure.geometry.transform import project
from napari_craquelure.imaging.image import Image, Shape
from napari_craquelure.imaging.lazy import lazy_pixels
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.render.resample import resample
from napari_craquelure.synthetic.brushwork import colour_fields, paint
from napari_craquelure.synthetic.cracks import CrackStyle, grow_cracks
from napari_craquelure.synthetic.sample import camera

_SHEET = 900, 1200


@dataclass(frozen=True)
class Generated:
    reference: Image
    moving: Image
    moving_to_reference: Callable[[np.ndarray], np.ndarray]

    def errors(self, result: cq.Registration) -> np.ndarray:
        points = Box.of(self.moving.size).lattice(max(self.moving.size) / 15)[1:-1, 1:-1].reshape(-1, 2)
        return np.linalg.norm(result.moving_to_reference(points) - self.moving_to_reference(points), axis=1)

    def write(self, folder: Path) -> tuple[Path, Path]:
        paths = folder / "reference.tif", folder / "moving.tif"
        for path, image in zip(paths, (self.reference, self.moving), strict=True):
            cq.write_image(path, image)
        return paths


@cache
def _sheets(seed: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(seed)
    return paint(colour_fields(_SHEET, 200, rng), 14, 0.05, rng)[0], grow_cracks(
        _SHEET, CrackStyle(spacing=34), rng
    ).depth


def generated(megapixels: float, seed: int = 0, aspect: float = 4 / 3) -> Generated:
    """A lazy colour photograph, and a turned and sagging X-ray of it, with detail at every scale."""
    size: Shape = round(np.sqrt(megapixels * 1e6 / aspect)), round(np.sqrt(megapixels * 1e6 * aspect))
    colours, cracks = _sheets(seed)
    density = 0.5 + 0.3 * np.sin(colours @ np.float32([7, -3, 2]))
    zoom = max(np.divide(size, _SHEET))

    def painting(broad: np.ndarray, crack_gain: float, box: Box, bands: slice) -> np.ndarray:
        def enlarged(sheet: np.ndarray, factor: float) -> np.ndarray:
            to_sheet = (
                np.array([[1, 0, box.left % (factor * _SHEET[1])], [0, 1, box.top % (factor * _SHEET[0])]]) / factor
            )
            return cv2.warpAffine(
                sheet,
                to_sheet,
                box.shape[::-1],
                flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
                borderMode=cv2.BORDER_WRAP,
            )

        fine = crack_gain * (enlarged(cracks, 1) + 0.4 * enlarged(cracks, 1.1 * np.sqrt(zoom)))
        tile = enlarged(broad, zoom) + fine.reshape(box.shape + (1,) * (broad.ndim - 2))
        return cv2.convertScaleAbs(tile.clip(0), alpha=255)[(..., bands)[: broad.ndim - 1]]

    reference = lazy_pixels(lambda box, bands: painting(colours, -0.25, box, bands), (*size, 3), np.uint8)
    film = lazy_pixels(lambda box, bands: painting(density, 0.2, box, bands), size, np.uint8)
    pose = camera(size, size, degrees=1.5, zoom=1.04)

    def to_reference(points: np.ndarray) -> np.ndarray:
        return project(pose, points) + max(size) / 800 * np.sin(points[..., ::-1] * 5 / max(size))

    moving = resample(Image((film,)), to_reference, [size]).levels
    return Generated(Image((reference,), "reference", rgb=True), Image(moving, "moving"), to_reference)
