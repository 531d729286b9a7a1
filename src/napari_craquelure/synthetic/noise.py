"""Random fields that the generated paintings are built from."""

import cv2
import numpy as np

from napari_craquelure.imaging.image import Shape


def clouds(shape: Shape, size: float | tuple[float, float], rng: np.random.Generator) -> np.ndarray:
    """Smooth float32 noise of about unit spread, with blobs `size` px across (or high and wide)."""
    rows, columns = np.ceil(np.divide(shape, size)).astype(int) + 1
    return cv2.resize(rng.standard_normal((rows, columns), np.float32), shape[::-1], interpolation=cv2.INTER_CUBIC)


def patches(shape: Shape, size: float, rarity: float, rng: np.random.Generator) -> np.ndarray:
    """Ragged islands of 1 in a sea of 0. At a `rarity` of 0 they cover half the area, at 2 a few per cent."""
    return np.clip(6 * (clouds(shape, size, rng) + 0.3 * clouds(shape, max(2, size / 4), rng) - rarity), 0, 1)


def log_uniform(low: float, high: float, rng: np.random.Generator) -> float:
    return float(low * (high / low) ** rng.random())


def draw_curve(canvas: np.ndarray, points: np.ndarray, colour: tuple[float, ...], width: int) -> None:
    """Draw a smooth line through (row, column) points on a uint8 canvas, to a sixteenth of a pixel."""
    cv2.polylines(canvas, [np.rint(points[:, ::-1] * 16).astype(np.int32)], False, colour, width, cv2.LINE_AA, 4)
