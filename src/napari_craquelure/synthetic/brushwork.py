"""Generated paint: brush strokes with relief, and the lines of a drawing or a print."""

import cv2
import numpy as np

from napari_craquelure.synthetic.noise import Shape, clouds, draw_curve


def colour_fields(shape: Shape, size: float, rng: np.random.Generator) -> np.ndarray:
    """An abstract design: (H, W, 3) float32 from 0 to 1."""
    light = 0.5 + 0.17 * clouds(shape, size, rng)
    return np.clip(np.dstack([light + 0.1 * clouds(shape, size, rng) for _ in range(3)]), 0, 1)


def _stroke(centre: np.ndarray, heading: float, length: float, rng: np.random.Generator) -> np.ndarray:
    headings = heading + np.linspace(-1, 1, 8) * rng.normal(0, 0.5) + rng.normal(0, 0.06, 8)
    path = np.cumsum(np.column_stack([np.cos(headings), np.sin(headings)]), axis=0) * length / 8
    return centre + path - path.mean(axis=0)


def paint(design: np.ndarray, brush: float, freedom: float, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Paint a design with strokes about `brush` px wide, whose colours stray from it by `freedom`.

    Returns the colours (H, W, 3) and the thickness of the paint (H, W), both float32 from 0 to 1.
    """
    shape = design.shape[0], design.shape[1]
    canvas = np.dstack([design * 255, np.full(shape, 80)]).astype(np.uint8)
    flow = 1.2 * clouds(shape, 20 * brush, rng) + rng.uniform(0, np.pi)
    count = int(0.45 * shape[0] * shape[1] / brush**2)
    for width in np.sort(brush * rng.lognormal(-0.3, 0.55, count))[::-1]:
        row, column = centre = rng.integers(shape)
        heading = flow[row, column] + rng.normal(0, 0.4)
        path = _stroke(centre, heading, width * rng.uniform(1, 7), rng)
        colour = design[row, column] + rng.normal(0, freedom) + rng.normal(0, 0.6 * freedom, 3)
        load = 255 * np.append(colour, rng.beta(2, 3))
        draw_curve(canvas, path, tuple(load), max(1, round(width)))
        across = np.array([-np.sin(heading), np.cos(heading)])
        for offset in rng.uniform(-0.5, 0.5, int(width / 2)) * width:
            bristle = load + rng.normal(0, 90 * freedom) + np.array([0, 0, 0, rng.normal(0, 25)])
            draw_curve(canvas, path[rng.integers(3) : 8 - rng.integers(3)] + offset * across, tuple(bristle), 1)
    layers = canvas / np.float32(255)
    return layers[..., :3].copy(), cv2.GaussianBlur(layers[..., 3], (0, 0), 0.8)


def hatching(shape: Shape, spacing: float, density: float, rng: np.random.Generator) -> np.ndarray:
    """Outlines and groups of parallel lines: (H, W) float32, 1 on ink."""
    ink = np.zeros(shape, np.uint8)
    for _ in range(int(density * shape[0] * shape[1] / (12 * spacing) ** 2) + 1):
        heading = rng.uniform(0, np.pi)
        path = _stroke(rng.integers(shape), heading, spacing * rng.uniform(3, 20), rng)
        across = spacing * np.array([-np.sin(heading), np.cos(heading)])
        width = max(1, round(spacing * rng.uniform(0.1, 0.45)))
        for line in range(rng.choice([1, 1, 2, 5, 9])):
            draw_curve(ink, path[rng.integers(3) :] + line * across + rng.normal(0, spacing / 8, 2), (255,), width)
    return ink / np.float32(255)
