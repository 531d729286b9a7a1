"""Training pairs: two views of one painting, with the points that correspond."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from torch.utils.data import IterableDataset, get_worker_info

from models.degradations import cradled, degrade, element_map
from models.materials import FRAME, Materials, gather, image_files, read_rgb
from napari_craquelure.features.contrast import standard_contrast
from napari_craquelure.features.network import STRIDE
from napari_craquelure.geometry.transform import rotation
from napari_craquelure.synthetic.modalities import MODALITIES, Painting
from napari_craquelure.synthetic.noise import log_uniform

VIEW = 128
POINTS = 128
CORNER_SIGMA = 2.2
_LARGEST_TURN = 14  # degrees, of each view
_SCALES = 0.82, 1.16
_TILT = 0.025


class View(NamedTuple):
    image: np.ndarray  # (1, VIEW, VIEW), as the network takes it
    points: np.ndarray  # (POINTS, 2), in the same order in both views
    corners: np.ndarray  # (1, VIEW / 4, VIEW / 4) target
    cracks: np.ndarray  # (1, VIEW, VIEW) target; negative where unknown


class Scene(NamedTuple):
    """Two aligned grey images of FRAME px, and what is known of them."""

    images: list[np.ndarray]
    corners: np.ndarray
    cracks: np.ndarray | None


@dataclass(frozen=True)
class Pairs(IterableDataset[tuple[View, View]]):
    """An endless seeded stream. Half of it is cut from `aligned` sets of real images, if there are any."""

    textures: Path | None
    sheets: int
    aligned: list[list[np.ndarray]]
    seed: int

    def __iter__(self) -> Iterator[tuple[View, View]]:
        worker = get_worker_info()
        rng = np.random.default_rng([self.seed, worker.id if worker else 0])
        materials = gather(self.textures, self.sheets, rng)
        while True:
            is_real = self.aligned and rng.random() < 0.5
            yield _two_views(_real_scene(_pick(self.aligned, rng), rng) if is_real else _scene(materials, rng), rng)


def read_aligned(folder: Path) -> list[list[np.ndarray]]:
    """Each subfolder holds two or more images of one painting, already aligned and of one size."""
    sets = []
    for painting in sorted(path for path in folder.iterdir() if path.is_dir()):
        images = [cv2.cvtColor(read_rgb(path), cv2.COLOR_RGB2GRAY) for path in image_files(painting)]
        if len(images) < 2 or len({image.shape for image in images}) > 1 or min(images[0].shape) < FRAME:
            raise SystemExit(f"{painting} must hold two or more images of one size, at least {FRAME} px a side.")
        sets.append(images)
    if not sets:
        raise SystemExit(f"{folder} has no subfolders. Put each painting's aligned images in a folder of its own.")
    return sets


def _pick[T](items: list[T], rng: np.random.Generator) -> T:
    return items[rng.integers(len(items))]


def _window(shape: tuple[int, ...], side: int, rng: np.random.Generator) -> tuple[slice, slice]:
    top, left = rng.integers(np.subtract(shape[:2], side - 1))
    return slice(top, top + side), slice(left, left + side)


def _cut(stock: list[np.ndarray], rng: np.random.Generator) -> np.ndarray:
    sheet = _pick(stock, rng)
    return sheet[_window(sheet.shape, FRAME, rng)] * np.float32(1 / 255)


def _grey(image: np.ndarray) -> np.ndarray:
    image = image.astype(np.float32, copy=False)
    return cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) if image.ndim == 3 else image


def _paint_corners(image: np.ndarray) -> np.ndarray:
    found = cv2.goodFeaturesToTrack(cv2.GaussianBlur(_grey(image), (0, 0), 1), 150, 0.02, 7, blockSize=5)
    return np.empty((0, 2)) if found is None else found[:, 0, ::-1]


def _real_scene(images: list[np.ndarray], rng: np.random.Generator) -> Scene:
    window = _window(images[0].shape, int(log_uniform(FRAME, min(*images[0].shape, 6 * FRAME), rng)), rng)
    chosen = [images[index][window] for index in rng.choice(len(images), 2, replace=False)]
    crops = [cv2.resize(crop, (FRAME, FRAME), interpolation=cv2.INTER_AREA) / np.float32(255) for crop in chosen]
    return Scene(crops, _paint_corners(crops[0]), None)


def _scene(materials: Materials, rng: np.random.Generator) -> Scene:
    stocks = [materials.pictures, materials.brushwork, materials.prints, materials.real_cracks or materials.brushwork]
    stock = stocks[rng.choice(len(stocks), p=[0.42, 0.33, 0.05, 0.2])]
    has_own_cracks = stock is materials.real_cracks

    def painting(cracks: np.ndarray, stock: list[np.ndarray]) -> Painting:
        layers = _cut(stock, rng)
        hidden = _grey(_cut(stocks[rng.integers(3)], rng)[..., :3])
        return Painting(np.ascontiguousarray(layers[..., :3]), layers[..., 3].copy(), cracks, hidden)

    cracks = np.zeros((FRAME, FRAME), np.float32)
    junctions = np.empty((0, 2))
    if not has_own_cracks and rng.random() < 0.5:
        network = _pick(materials.networks, rng)
        window = _window(network.depth.shape, FRAME, rng)
        cracks = network.depth[window]
        junctions = network.junctions - [window[0].start, window[1].start]
    first = second = painting(cracks, stock)
    corners = junctions
    if len(junctions) and rng.random() < 0.35:  # nothing but the cracks is shared
        second = painting(cracks, stocks[rng.integers(2)])
    else:
        corners = np.vstack([junctions, _paint_corners(first.colour)])
    if has_own_cracks:  # real cracks, over paint that differs
        second = replace(first, colour=first.colour + rng.uniform(0, 0.4) * (_cut(stocks[0], rng)[..., :3] - 0.5))
    names = list(MODALITIES)
    chosen = rng.choice(names, p=[0.7, 0.14, 0.08, 0.08]), rng.choice(names, p=[0.1, 0.27, 0.23, 0.4])
    images = [_grey(MODALITIES[name](layers, rng)) for name, layers in zip(chosen, (first, second), strict=True)]
    if chosen[1] == "xray" and rng.random() < 0.3:
        images[1] = cradled(images[1], rng)
    elif rng.random() < 0.1:
        images[1] = element_map(first.colour, rng)
    return Scene(images, corners, None if has_own_cracks else cracks)


def _two_views(scene: Scene, rng: np.random.Generator) -> tuple[View, View]:
    poses = [_pose(rng), _pose(rng)]
    # Points of interest, and points anywhere, because the detector will not always fire on the same spot.
    candidates = np.vstack([rng.permutation(scene.corners)[: POINTS // 2], rng.uniform(0, FRAME, (12 * POINTS, 2))])
    seen = np.stack([_moved(candidates, pose) for pose in poses])
    points = seen[:, ((seen > 3) & (seen < VIEW - 4)).all(axis=(0, 2))][:, :POINTS]
    first, second = (_view(scene, *arguments, rng) for arguments in zip(scene.images, poses, points, strict=True))
    return first, second


def _pose(rng: np.random.Generator) -> np.ndarray:
    """(2, 3), from the scene to a view. Two of them differ by up to 28 degrees, and 41 % in scale."""
    angle = rng.uniform(-_LARGEST_TURN, _LARGEST_TURN)
    scale = log_uniform(*_SCALES, rng)
    linear = scale * rotation(angle) @ (np.eye(2) + rng.normal(0, _TILT, (2, 2)))
    return np.column_stack([linear, VIEW / 2 + rng.uniform(-18, 18, 2) - linear @ [FRAME / 2, FRAME / 2]])


def _moved(points: np.ndarray, pose: np.ndarray) -> np.ndarray:
    return points @ pose[:, :2].T + pose[:, 2]


def _view(scene: Scene, image: np.ndarray, pose: np.ndarray, points: np.ndarray, rng: np.random.Generator) -> View:
    def posed(layer: np.ndarray) -> np.ndarray:
        return cv2.warpAffine(layer, pose[::-1, [1, 0, 2]], (VIEW, VIEW), borderMode=cv2.BORDER_REFLECT)

    cells = np.arange(VIEW // STRIDE) * STRIDE + (STRIDE - 1) / 2
    corners = _moved(scene.corners, pose)
    corners = corners[((corners > -4) & (corners < VIEW + 4)).all(axis=1)]
    near_row, near_column = np.exp(-0.5 * ((corners.T[..., None] - cells) / CORNER_SIGMA) ** 2)
    cracks = np.full((VIEW, VIEW), -1) if scene.cracks is None else np.clip(2 * posed(scene.cracks), 0, 1)
    on_painting = cv2.warpAffine(np.ones_like(image), pose[::-1, [1, 0, 2]], (VIEW, VIEW)) > 0.5
    seen = np.where(on_painting, degrade(posed(image), rng), np.float32("nan"))
    shown = standard_contrast(seen, 1)
    # Cracks that blur or noise has wiped out would teach the tracer to guess.
    on_cracks = shown[cracks > 0.9]
    is_traceable = not on_cracks.size or np.abs(on_cracks).mean() > 1.35 * np.abs(shown[cracks < 0.5]).mean()
    maps = shown, np.minimum(near_row.T @ near_column, 1), np.where(on_painting & is_traceable, cracks, -1)
    image, corners, cracks = (layer[None].astype(np.float32) for layer in maps)
    return View(image, points.astype(np.float32), corners, cracks)
