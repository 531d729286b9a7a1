"""What the screen and figures both draw over a picture."""

import math
from typing import NamedTuple

import numpy as np


class Outline(NamedTuple):
    rings: list[np.ndarray]  # each (N, 2), in the picture's pixels; one point is drawn as a cross
    is_closed: bool
    label: str
    category: str  # for the legend
    colour: str


def label_anchor(rings: list[np.ndarray]) -> np.ndarray:
    """The point that is furthest up and to the right, so that a label beyond it hides nothing of the shape."""
    points = np.concatenate(rings)
    return np.asarray(points[np.argmax(points[:, 1] - points[:, 0])])


def scale_bar_length(room: float) -> float:
    """The longest that fits, of 1, 2 or 5 times a power of ten."""
    decade = 10.0 ** math.floor(math.log10(room))
    return max(step * decade for step in (1, 2, 5) if step == 1 or step * decade <= room)


def scale_bar(width: float, pixel_size_mm: float | None) -> tuple[float, str]:
    """For a printed picture that is `width` pixels wide: the bar's length in pixels, and its label."""
    step = pixel_size_mm or 1
    length = scale_bar_length(width * step / 3)
    return length / step, f"{length:g} {'mm' if pixel_size_mm else 'px'}"
