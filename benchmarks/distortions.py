"""What happens to paintings and their images between two shots, with the exact truth.

Each function takes an image's box and a random generator, and gives the shift from each point of the distorted image
to the same paint in the original. Sizes are shares of the longer side, so that they suit any image.
"""

import cv2
import numpy as np

from napari_craquelure.geometry.transform import rotation
from napari_craquelure.imaging.tiles import Box


def _step(box, rng, least, most):
    """At least 3 px: a smaller step is not told from a bend."""
    return rotation(rng.uniform(0, 360))[0] * max(3, rng.uniform(least, most) * max(box.shape))


def _shares(box, points):
    return points / box.shape


def flat(box, rng):
    return np.zeros_like


def planks(box, rng):
    axis, count = rng.integers(2), rng.integers(2, 5)
    joins = (np.arange(1, count) + rng.uniform(-0.2, 0.2, count - 1)) / count
    offsets = np.cumsum([_step(box, rng, 0.002, 0.006) for _ in range(count)], axis=0)
    return lambda points: offsets[np.digitize(_shares(box, points)[..., axis], joins)]


def edge_strip(box, rng):
    axis, width, offset = rng.integers(2), rng.uniform(0.12, 0.2), _step(box, rng, 0.01, 0.025)
    return lambda points: offset * (_shares(box, points)[..., axis, None] > 1 - width)


def one_plate(box, rng):
    """One of six, along the border."""
    plate, offset = (rng.integers(2), rng.integers(3)), _step(box, rng, 0.005, 0.012)
    return lambda points: offset * (_shares(box, points) * (2, 3) // 1 == plate).all(axis=-1, keepdims=True)


def plates(box, rng):
    offsets = np.reshape([_step(box, rng, 0.001, 0.004) for _ in range(6)], (2, 3, 2))
    turns = np.radians(rng.normal(0, 0.15, (2, 3, 1)))

    def shift(points):
        row, column = np.moveaxis((_shares(box, points) * (2, 3)).astype(int).clip(0, (1, 2)), -1, 0)
        return offsets[row, column] + turns[row, column] * (points - box.centre)[..., ::-1] * (-1, 1)

    return shift


def slanting_join(box, rng):
    normal, offset = rotation(rng.uniform(20, 70))[0], _step(box, rng, 0.003, 0.008)
    return lambda points: offset * ((points - box.centre) @ normal > 0)[..., None]


def bowed_plank(box, rng):
    """The step at the join grows and shrinks along it."""
    join, offset, bow = rng.uniform(0.35, 0.65), _step(box, rng, 0.004, 0.006), _step(box, rng, 0.002, 0.003)

    def shift(points):
        down, across = np.moveaxis(_shares(box, points)[..., None], -2, 0)
        return (offset + bow * np.sin(np.pi * down)) * (across > join)

    return shift


def frame(box, rng):
    """It stands proud of the painting, and is seen from another place."""
    width, parallax = rng.uniform(0.1, 0.14), _step(box, rng, 0.005, 0.015)

    def shift(points):
        is_frame = (np.abs(_shares(box, points) - 0.5) > 0.5 - width).any(axis=-1, keepdims=True)
        return is_frame * (parallax + 0.004 * (points - box.centre))

    return shift


def bulge(box, rng):
    centre, height = rng.uniform(0.25, 0.75, 2) * box.shape, _step(box, rng, 0.004, 0.008)
    radius = rng.uniform(0.05, 0.08) * max(box.shape)
    return lambda points: height * np.exp(-np.square((points - centre) / radius).sum(axis=-1, keepdims=True) / 2)


def closed_tear(box, rng):
    """Its lips were drawn together, and the canvas around them gave way."""
    centre, axes = rng.uniform(0.3, 0.7, 2) * box.shape, rotation(rng.uniform(0, 180))
    reach, width = np.array([0.12, 0.06]) * max(box.shape), rng.uniform(0.001, 0.002) * max(box.shape)

    def shift(points):
        own = (points - centre) @ axes.T / reach
        return width * axes[1] * np.sign(own[..., 1:]) * np.exp(-np.square(own).sum(axis=-1, keepdims=True))

    return shift


def lens(box, rng):
    strength = rng.choice([-1, 1]) * rng.uniform(0.03, 0.1) / np.square(box.centre).sum()
    return lambda points: strength * (points - box.centre) * np.square(points - box.centre).sum(axis=-1, keepdims=True)


def sag(box, rng):
    waves, phases = rng.normal(0, 4, (2, 2)) / max(box.shape), rng.uniform(0, 7, 2)
    return lambda points: 0.003 * max(box.shape) * np.sin(points @ waves + phases)


def scan_lines(box, rng):
    axis, periods, phases = rng.integers(2), rng.uniform([50, 130], [110, 400]), rng.uniform(0, 7, 2)
    direction = rotation(rng.uniform(0, 360))[0]
    return lambda points: (
        2 * direction * np.sin(2 * np.pi * points[..., axis, None] / periods + phases).sum(-1, keepdims=True)
    )


DISTORTIONS = {
    one.__name__: one
    for one in (
        flat,
        planks,
        edge_strip,
        one_plate,
        plates,
        slanting_join,
        bowed_plank,
        frame,
        bulge,
        closed_tear,
        lens,
        sag,
        scan_lines,
    )
}


def distorted(pixels, shift):
    points = np.moveaxis(np.indices(pixels.shape[:2]), 0, -1).astype(float)
    positions = (points + shift(points))[..., ::-1].astype(np.float32)
    return cv2.remap(pixels, positions, None, cv2.INTER_CUBIC)


def after(shift, points, box: Box):
    """Where points of the original lie in the distorted image, and which of them it shows."""
    moved = points.copy()
    for _ in range(40):
        moved = (moved + points - shift(moved)) / 2
    return moved, (np.abs(moved + shift(moved) - points) < 0.01).all(axis=1) & box.grown(-8).contains(moved)
