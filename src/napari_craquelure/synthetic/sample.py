"""A generated painting, photographed four ways, for trying the product without any files."""

import cv2
import numpy as np

from napari_craquelure.geometry.transform import affine, project, rotation
from napari_craquelure.imaging.image import Image, Shape
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.synthetic.brushwork import paint
from napari_craquelure.synthetic.cracks import CrackStyle, grow_cracks
from napari_craquelure.synthetic.modalities import MODALITIES, Painting
from napari_craquelure.synthetic.noise import clouds

_SIZE = 900, 1200
_PIXEL_MM = 0.2
_SEEDS = {"visible": 2, "infrared": 3, "ultraviolet": 3, "xray": 3}
# Degrees, zoom and shift of each camera.
_CAMERAS = {"visible": (0, 1, 0), "infrared": (2.5, 0.9, 14), "ultraviolet": (-1.5, 0.8, -10), "xray": (-4, 1.1, 20)}


def sample_images() -> dict[str, Image]:
    """A landscape under the names visible, infrared, ultraviolet and xray. The painter moved the sun.

    >>> images = sample_images()
    >>> result = register(images["visible"], images["xray"])
    """
    rng = np.random.default_rng(0)
    colour, thickness = paint(_landscape(sun=(210, 860)), 8, 0.022, rng)
    underdrawing = cv2.Canny((255 * _landscape(sun=(260, 700))).astype(np.uint8), 12, 24)
    hidden = cv2.GaussianBlur(underdrawing / np.float32(255), (0, 0), 1.2) * 3
    painting = Painting(
        colour, thickness, grow_cracks(_SIZE, CrackStyle(spacing=30, width=1.0), rng).depth, hidden.clip(0, 1)
    )
    images = {}
    for name, (degrees, zoom, shift) in _CAMERAS.items():
        view = MODALITIES[name](painting, np.random.default_rng(_SEEDS[name]))
        size = round(_SIZE[0] * zoom), round(_SIZE[1] * zoom)
        pixels = photograph(view, size, camera(size, _SIZE, degrees, zoom, shift))
        images[name] = Image((pixels,), f"generated {name}", pixels.ndim == 3).with_scale(
            _PIXEL_MM / zoom, "as generated"
        )
    return images


def camera(size: Shape, painting: Shape, degrees: float = 0, zoom: float = 1, shift: float = 0) -> np.ndarray:
    """The (3, 3) matrix from the pixels of a photograph of this size to the painting's."""
    linear = rotation(degrees) / zoom
    return affine(linear, Box.of(painting).centre + shift - linear @ Box.of(size).centre)


def photograph(view: np.ndarray, size: Shape, to_painting: np.ndarray) -> np.ndarray:
    """An 8-bit picture of a view whose values run from 0 to 1."""
    positions = project(to_painting, np.moveaxis(np.indices(size), 0, -1))[..., ::-1].astype(np.float32)
    pixels = cv2.remap(
        view.astype(np.float32), positions[..., 0], positions[..., 1], cv2.INTER_CUBIC, borderValue=(0.05,) * 3
    )
    return np.rint(255 * pixels.clip(0, 1)).astype(np.uint8)


def _landscape(sun: tuple[int, int]) -> np.ndarray:
    rng = np.random.default_rng(4)
    (rows, columns) = np.indices(_SIZE)
    height = np.clip(rows / 480, 0, 1)[..., None]
    design = (1 - height) * [0.3, 0.46, 0.62] + height * [0.92, 0.8, 0.58]
    design[np.hypot(rows - sun[0], columns - sun[1]) < 75] = 0.98, 0.88, 0.55
    hills = (430, (0.45, 0.52, 0.58)), (530, (0.36, 0.46, 0.36)), (650, (0.66, 0.56, 0.28)), (790, (0.34, 0.29, 0.16))
    for horizon, colour in hills:
        design[rows > horizon + 35 * clouds((1, _SIZE[1]), 260, rng)] = colour
    design[(abs(rows - 610) < 45) & (abs(columns - 800) < 85)] = 0.9, 0.85, 0.74
    design[(rows < 570) & (rows > 500) & (abs(columns - 800) < rows - 465)] = 0.6, 0.24, 0.16
    design[(abs(rows - 625) < 30) & (abs(columns - 780) < 16)] = 0.25, 0.17, 0.12
    design[(rows > 400) & (rows < 830) & (abs(columns - 250) < 6 + rows / 50)] = 0.24, 0.17, 0.11
    design[np.hypot((rows - 330) / 1.25, columns - 250) < 140 + 14 * clouds(_SIZE, 45, rng)] = 0.17, 0.3, 0.17
    return design.astype(np.float32)
