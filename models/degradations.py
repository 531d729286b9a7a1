"""What supports, scanners, cameras and compression do to a training image."""

import cv2
import numpy as np

from napari_craquelure.geometry.transform import rotation
from napari_craquelure.synthetic.noise import clouds, log_uniform, patches


def cradled(xray: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Battens that cross, each with sharp edges and a grain of its own."""
    across = np.tensordot(rotation(rng.normal(0, 2)), np.indices(xray.shape), 1)
    for axis, places in enumerate(across):
        period = log_uniform(14, 150, rng)
        battens = (places / period + rng.random()) % 1 < rng.uniform(0.3, 0.6)
        grain = clouds(xray.shape, (2, 40) if axis == 0 else (40, 2), rng)
        shadow = battens * (log_uniform(0.03, 0.3, rng) + rng.uniform(0, 0.025) * grain)
        xray = xray + cv2.GaussianBlur(shadow.astype(np.float32), (0, 0), rng.uniform(0.4, 1))
    return xray - xray.mean() + np.float32(0.5)


def element_map(colour: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """An XRF scan: the few photons that one pigment gives, counted in coarse pixels."""
    pigment = colour @ rng.normal(0, 1, 3).astype(np.float32)
    amount = np.maximum(pigment - np.quantile(pigment, rng.uniform(0, 0.6)), 0)
    side = round(len(colour) / log_uniform(1, 3, rng))
    coarse = cv2.resize(amount / (amount.max() + 1e-6), (side, side), interpolation=cv2.INTER_AREA)
    photons = log_uniform(30, 1000, rng)
    counts = rng.poisson(photons * (coarse + 0.03)) / photons
    return cv2.resize(counts.astype(np.float32), colour.shape[1::-1], interpolation=cv2.INTER_LINEAR)


def degrade(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """What cameras, later damage and compression add."""
    shape = image.shape
    if rng.random() < 0.25:
        image = image + rng.normal(0, 0.25) * patches(shape, log_uniform(2, 30, rng), rng.uniform(1, 2.8), rng)
    if rng.random() < 0.4:
        image = cv2.GaussianBlur(image, (0, 0), log_uniform(0.4, 1.8, rng))
    elif rng.random() < 0.5:
        image = cv2.addWeighted(image, 2, cv2.GaussianBlur(image, (0, 0), 0.9), -1, 0)
    image = image + log_uniform(0.001, 0.025, rng) * clouds(shape, rng.choice([1, 1, 1.5, 2.5]), rng)
    image = (image - 0.5) * log_uniform(0.25, 1.4, rng) + 0.5
    if rng.random() < 0.25:
        pixels = (image.clip(0, 1) * 255).astype(np.uint8)
        _, jpeg = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(50, 95))])
        image = np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_GRAYSCALE)) / np.float32(255)
    return image.astype(np.float32)
