"""Pairs above 1.5 Mpx, and seeded ways to make each harder to find."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

import napari_craquelure as cq
from benchmarks.pairs import generated
from napari_craquelure.geometry.transform import project
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.synthetic.sample import camera

_SMALLEST_PIXELS = 1.5e6
_MACRO_SIDE = 1500


@dataclass(frozen=True)
class Posed:
    pixels: np.ndarray
    to_original: np.ndarray  # (3, 3)


def large_pairs(lists: list[Path]) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Those of these lists of pairs, or else three generated ones."""
    for seed, megapixels in enumerate(() if lists else (4, 8, 24), start=11):
        pair = generated(megapixels, seed)
        yield f"generated, {megapixels} Mpx", np.asarray(pair.reference), np.asarray(pair.moving)
    for pair in (pair for path in lists for pair in cq.read_pairs(path)):
        images = [cq.read_image(path) for path in (pair.reference, pair.moving)]
        if min(np.prod(image.size) for image in images) > _SMALLEST_PIXELS:
            yield f"{pair.moving.parent.name} {pair.reference.stem}-{pair.moving.stem}", *map(np.asarray, images)


def poses(moving: np.ndarray, rng: np.random.Generator) -> dict[str, Posed]:
    """Mirrored and at any angle; a plate of a quarter of the side; and a macro of a tenth, enlarged."""
    size = moving.shape[:2]
    plate = (min(size) // 4,) * 2
    mirror = np.array([[1, 0, 0], [0, -1, size[1] - 1], [0, 0, 1]])
    cameras = {
        "any pose": (size, mirror @ camera(size, size, rng.uniform(0, 360), 0.85)),
        "a plate": (plate, camera(plate, size, shift=rng.uniform(-0.25, 0.25) * min(size))),
        "a macro": (
            (_MACRO_SIDE,) * 2,
            camera((_MACRO_SIDE,) * 2, size, 0, 10 * _MACRO_SIDE / min(size), rng.uniform(-0.2, 0.2) * min(size)),
        ),
    }
    return {name: Posed(_photograph(moving, *arguments), arguments[1]) for name, arguments in cameras.items()}


def miss(result: cq.Registration, upright: cq.Registration, posed: Posed) -> float:
    """The median distance from where the upright pair's registration puts the same paint, in reference pixels."""
    box = Box.of(posed.pixels.shape)
    points = box.grown(-min(box.shape) // 4).lattice(min(box.shape) / 16).reshape(-1, 2)
    wanted = upright.moving_to_reference(project(posed.to_original, points))
    return float(np.median(np.linalg.norm(result.moving_to_reference(points) - wanted, axis=1)))


def _photograph(pixels: np.ndarray, size: tuple[int, ...], to_original: np.ndarray) -> np.ndarray:
    in_x_and_y = to_original[np.ix_([1, 0], [1, 0, 2])]
    return cv2.warpAffine(pixels, in_x_and_y, size[::-1], flags=cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP)
