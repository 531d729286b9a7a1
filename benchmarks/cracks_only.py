"""Pairs that share nothing but their cracks, beside SIFT.

The cracks are the warped walls of Voronoi cells, and the paint is blotches of noise. Training used neither.
"""

import numpy as np
import typer
from scipy.spatial import KDTree

import napari_craquelure as cq
from napari_craquelure.evaluation.sift import register_with_sift
from napari_craquelure.geometry.transform import project
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.synthetic.noise import clouds
from napari_craquelure.synthetic.sample import camera, photograph


def cell_walls(size: tuple[int, int], rng: np.random.Generator) -> np.ndarray:
    seeds = rng.random((int(np.prod(size) / rng.uniform(18, 50) ** 2), 2)) * size
    points = np.moveaxis(np.indices(size), 0, -1) + np.dstack([1.5 * clouds(size, 12, rng) for _ in range(2)])
    distances, _ = KDTree(seeds).query(points, 2, workers=-1)
    return np.exp(-np.square(np.diff(distances)[..., 0] / rng.uniform(1.2, 2.4)), dtype=np.float32)


def over_own_paint(walls: np.ndarray, polarity: int, rng: np.random.Generator) -> np.ndarray:
    size = walls.shape
    blotches = sum(0.06 * np.tanh(4 * clouds(size, scale, rng)) for scale in (25, 70, 200))
    grain = 0.015 * clouds(size, 3, rng) + 0.015 * clouds(size, 1, rng)
    patchy = np.clip(0.8 + 0.4 * clouds(size, 50, rng), 0, 1)
    return 0.5 + blotches + grain + polarity * rng.uniform(0.1, 0.25) * walls * patchy


def main(count: int = 40, seed: int = 0) -> None:
    errors: dict[str, list[float]] = {"napari-craquelure": [], "SIFT": []}
    for index in range(count):
        rng = np.random.default_rng([seed, index])
        size = int(rng.integers(600, 1500)), int(rng.integers(600, 1500))
        walls, zoom = cell_walls(size, rng), rng.uniform(0.75, 1.3)
        moving_size = round(size[0] * zoom * 0.9), round(size[1] * zoom * 0.9)
        truth = camera(moving_size, size, rng.normal(0, 4), zoom, rng.normal(0, 20))
        reference = photograph(over_own_paint(walls, -1, rng), size, np.eye(3))
        moving = photograph(over_own_paint(walls, rng.choice([-1, 1]), rng), moving_size, truth)
        points = Box.of(moving_size).lattice(min(moving_size) / 8).reshape(-1, 2)
        control = cq.Matches.between(project(truth, points), points)
        for name, method in zip(errors, (lambda *pair: cq.register(*pair).transform, register_with_sift), strict=True):
            try:
                errors[name].append(method(reference, moving).misses(control).mean())
            except cq.RegistrationError:
                errors[name].append(np.inf)
    for name, means in errors.items():
        print(f"{name}: {np.less_equal(means, 3).sum()} of {count} within 3 px, median {np.median(means):.2f} px")


if __name__ == "__main__":
    typer.run(main)
