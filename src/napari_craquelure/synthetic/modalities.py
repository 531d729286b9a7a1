"""How a generated painting looks in visible light, infrared, ultraviolet and X-rays.

Every call draws its own pigment responses and crack contrast, so that no two images relate in a fixed way.
"""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from napari_craquelure.synthetic.noise import clouds, log_uniform, patches


@dataclass(frozen=True)
class Painting:
    """Float32 layers of one size, from 0 to 1."""

    colour: np.ndarray  # (H, W, 3)
    thickness: np.ndarray  # of the paint
    cracks: np.ndarray
    hidden: np.ndarray  # what lies under the paint: a drawing or an earlier picture

    @property
    def shape(self) -> tuple[int, int]:
        return self.cracks.shape[0], self.cracks.shape[1]


def visible(painting: Painting, rng: np.random.Generator) -> np.ndarray:
    """(H, W, 3): the colours, with the relief lit from one side."""
    lamp = rng.normal(0, 0.12, 2).tolist()
    slope = np.add(*(lamp[axis] * cv2.Sobel(painting.thickness, -1, axis, 1 - axis) for axis in range(2)))
    glints = np.maximum(slope - 0.08, 0) * rng.uniform(0, 2)
    lit = painting.colour * (1 + slope)[..., None] + glints[..., None]
    dirt = rng.choice([0.02, 0.08, 0.15, 0.8])  # cracks are dark in light paint and light in dark paint
    return lit + (np.float32(dirt) - lit) * _crack_opacity(painting, rng)[..., None]


def infrared(painting: Painting, rng: np.random.Generator) -> np.ndarray:
    """(H, W): many pigments turn transparent and show what lies beneath."""
    red = painting.colour[..., 0]
    tone = red + rng.random() * (_pigment_response(painting, rng) - red)
    opacity = np.clip(rng.uniform(0.3, 1) + 0.25 * clouds(painting.shape, 60, rng), 0.05, 1)
    tone = 0.6 + opacity * (tone - 0.6) - rng.uniform(0, 0.5) * (1.1 - opacity) * painting.hidden
    tone += rng.uniform(0, 0.03) * _wood_grain(painting, rng) + rng.normal(0, 0.08) * painting.thickness
    return _with_cracks(tone, painting, rng)


def ultraviolet(painting: Painting, rng: np.random.Generator) -> np.ndarray:
    """(H, W, 3): the varnish glows over the paint, and retouchings are dark."""
    tone = _pigment_response(painting, rng) * rng.uniform(0.2, 0.8)
    varnish = 0.25 + rng.uniform(0, 0.06) * clouds(painting.shape, 30, rng)
    varnish += rng.uniform(0, 0.025) * _wood_grain(painting, rng) + rng.normal(0, 0.08) * painting.thickness
    retouched = patches(painting.shape, log_uniform(6, 50, rng), rng.uniform(1, 3), rng)
    glow = _with_cracks(tone + varnish, painting, rng)
    return (glow + retouched * (0.12 - 0.9 * glow))[..., None] * np.array([0.55, 0.95, 1], np.float32)


def xray(painting: Painting, rng: np.random.Generator) -> np.ndarray:
    """(H, W): thick and heavy paint is bright, in front of the canvas or the panel and its cradle."""
    shape = painting.shape
    tone = _pigment_response(painting, rng) * (0.4 + painting.thickness) * rng.uniform(0.3, 1)
    tone += rng.uniform(0.1, 0.8) * painting.thickness + rng.uniform(0, 0.3) * painting.hidden
    support = _weave(painting, rng) if rng.random() < 0.5 else _wood_grain(painting, rng)
    tone += log_uniform(0.005, 0.06, rng) * support + rng.uniform(0, 0.08) * clouds(shape, 25, rng)
    if rng.random() < 0.25:
        period = rng.uniform(60, 300)
        battens = (np.arange(shape[1]) / period + rng.random()) % 1 < 0.4
        tone += np.float32(rng.uniform(0.05, 0.2)) * battens
    return _with_cracks(0.5 + 0.5 * np.tanh((tone - tone.mean()) * rng.uniform(1.5, 4)), painting, rng)


MODALITIES: dict[str, Callable[[Painting, np.random.Generator], np.ndarray]] = {
    "visible": visible,
    "infrared": infrared,
    "ultraviolet": ultraviolet,
    "xray": xray,
}


def _pigment_response(painting: Painting, rng: np.random.Generator) -> np.ndarray:
    """A random smooth function of colour, which need not keep the order of light and dark."""
    mixes = (rng.normal(0, 1.6, (3, 3)) + rng.normal(0, 1.2, (3, 1))).astype(np.float32)
    waves = np.sin(cv2.transform(painting.colour, np.column_stack([mixes, rng.uniform(0, 7, 3)])))
    return 0.5 + cv2.transform(waves, np.full((1, 3), 0.2))


def _crack_opacity(painting: Painting, rng: np.random.Generator) -> np.ndarray:
    unevenness = np.clip(0.8 + 0.35 * clouds(painting.shape, 40, rng), 0, 1)
    return np.minimum(1.6 * painting.cracks, 1) * unevenness * log_uniform(0.4, 1, rng)


def _with_cracks(tone: np.ndarray, painting: Painting, rng: np.random.Generator) -> np.ndarray:
    polarity = np.tanh(3 * clouds(painting.shape, 70, rng) + rng.normal(-2, 8))
    texture = float(np.std(tone - cv2.GaussianBlur(tone, (0, 0), 2)))  # which a crack must stand out from
    return tone + min(0.6, 0.12 + 7 * texture) * polarity * _crack_opacity(painting, rng)


def _wood_grain(painting: Painting, rng: np.random.Generator) -> np.ndarray:
    along = log_uniform(8, 120, rng)
    across = log_uniform(1.5, 6, rng)
    return clouds(painting.shape, (along, across), rng)


def _weave(painting: Painting, rng: np.random.Generator) -> np.ndarray:
    shape = painting.shape
    pitch = log_uniform(3, 14, rng)
    rows, columns = np.indices(shape, np.float32) * (2 * np.pi / pitch)
    threads = np.sin(rows + clouds(shape, 8 * pitch, rng)) + np.sin(columns + clouds(shape, 8 * pitch, rng))
    return threads * (0.8 + 0.3 * clouds(shape, pitch, rng))
