"""The stock that training paintings are cut from: pictures, brushwork and crack networks."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import skimage.data

from napari_craquelure.synthetic.brushwork import colour_fields, hatching, paint
from napari_craquelure.synthetic.cracks import CrackStyle, Craquelure, grow_cracks
from napari_craquelure.synthetic.noise import clouds, log_uniform

FRAME = 176  # px: the side of one training painting
SHEET = (640, 640)
# Shipped inside scikit-image, all CC0 or public domain.
PHOTOGRAPHS = ("astronaut", "camera", "chelsea", "coffee", "rocket", "brick", "grass", "gravel", "coins")


@dataclass(frozen=True)
class Materials:
    """Paint is (H, W, 4) uint8: colour and thickness."""

    pictures: list[np.ndarray]  # large pictures, at several scales
    real_cracks: list[np.ndarray]  # small patches of paint, whose own cracks have no labels
    brushwork: list[np.ndarray]
    prints: list[np.ndarray]
    networks: list[Craquelure]


def read_rgb(path: Path) -> np.ndarray:
    pixels = cv2.imread(str(path), cv2.IMREAD_COLOR_RGB)
    if pixels is None:
        raise SystemExit(f"{path} is not an image that can be read.")
    return pixels


def image_files(folder: Path) -> list[Path]:
    return sorted(p for p in folder.rglob("*") if p.suffix.lower() in {".jpg", ".jpeg", ".png", ".tif", ".tiff"})


def gather(textures: Path | None, sheets: int, rng: np.random.Generator) -> Materials:
    """Read the pictures in `textures`, and generate `sheets` sheets of brushwork and twice as many of cracks."""
    images = [getattr(skimage.data, name)() for name in PHOTOGRAPHS]
    images = [image if image.ndim == 3 else np.dstack([image] * 3) for image in images]
    images += map(read_rgb, image_files(textures) if textures else [])
    pictures = [level for image in images if not _is_patch(image) for level in _scales(image)]
    return Materials(
        pictures=[_with_thickness(picture, rng) for picture in pictures],
        real_cracks=[
            _with_thickness(image, rng) for image in images if _is_patch(image) and min(image.shape[:2]) > FRAME
        ],
        brushwork=[_brushwork(pictures, rng) for _ in range(sheets)],
        prints=[_print(rng) for _ in range(sheets // 4 + 1)],
        networks=[grow_cracks(SHEET, _crack_style(rng), rng) for _ in range(2 * sheets)],
    )


def _is_patch(image: np.ndarray) -> bool:
    return min(image.shape[:2]) < 280


def _scales(image: np.ndarray) -> list[np.ndarray]:
    factors = [factor for factor in 0.75 ** np.arange(10) if factor * min(image.shape[:2]) > 1.2 * FRAME]
    levels = [cv2.resize(image, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA) for factor in factors]
    is_colour_painting = min(image.shape[:2]) > 1000 and np.ptp(image[::16, ::16], axis=2).any()
    return levels * (4 if is_colour_painting else 1)


def _with_thickness(colour: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    thickness = 100 + rng.uniform(0, 6) * clouds(colour.shape[:2], log_uniform(2, 10, rng), rng)
    return np.dstack([colour, thickness.astype(np.uint8)])


def _as_paint(colour: np.ndarray, thickness: np.ndarray) -> np.ndarray:
    return (np.dstack([colour, thickness]).clip(0, 1) * 255).astype(np.uint8)


def _brushwork(pictures: list[np.ndarray], rng: np.random.Generator) -> np.ndarray:
    design = colour_fields(SHEET, log_uniform(30, 200, rng), rng)
    if rng.random() < 0.5:
        design = cv2.resize(pictures[rng.integers(len(pictures))], SHEET, interpolation=cv2.INTER_AREA) / np.float32(
            255
        )
    return _as_paint(*paint(design, log_uniform(4, 36, rng), log_uniform(0.015, 0.18, rng), rng))


def _print(rng: np.random.Generator) -> np.ndarray:
    ink = hatching(SHEET, log_uniform(3.5, 12, rng), rng.uniform(1, 5), rng)
    return _as_paint(0.6 + 0.3 * colour_fields(SHEET, 60, rng) - 0.6 * ink[..., None], 0.3 + 0.1 * ink)


def _crack_style(rng: np.random.Generator) -> CrackStyle:
    spacing = log_uniform(9, 60, rng)
    return CrackStyle(
        spacing=spacing,
        width=min(log_uniform(0.6, 3.5, rng), spacing / 8),
        waviness=rng.uniform(0.03, 0.3),
        grain=rng.choice([0, 0.5, 0.8, 1]),
        grain_angle=rng.choice([rng.normal(0, 0.05), rng.uniform(0, np.pi)]),
        kinks=rng.uniform(0, 0.12),
    )
