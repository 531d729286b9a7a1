"""Generated things with a known truth, for the study tools' benchmarks and tests."""

import cv2
import numpy as np
import trimesh
from scipy import ndimage
from scipy.interpolate import PchipInterpolator

from napari_craquelure.colour.cielab import from_lab, to_lab
from napari_craquelure.synthetic.brushwork import colour_fields, hatching, paint
from napari_craquelure.synthetic.noise import clouds

# Radii from lip to foot, as shares of the height.
VASES = {
    "neck amphora": (0.14, 0.08, 0.09, 0.24, 0.27, 0.23, 0.14, 0.06, 0.13),
    "bell krater": (0.45, 0.36, 0.34, 0.34, 0.31, 0.24, 0.11, 0.08, 0.2),
    "lekythos": (0.08, 0.03, 0.04, 0.15, 0.16, 0.15, 0.13, 0.06, 0.1),
}


def picture(seed: int, size: tuple[int, int] = (300, 400), brush: float = 9) -> np.ndarray:
    rng = np.random.default_rng(seed)
    return np.rint(255 * paint(colour_fields(size, 90, rng), brush, 0.05, rng)[0]).astype(np.uint8)


def vase(kind: str, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A photograph, its true silhouette, and 40 landmarks around the body. Amphorae have handles."""
    height, levels = rng.uniform(270, 320), np.linspace(0, 1, 20)
    radii = PchipInterpolator(np.linspace(0, 1, 9), VASES[kind] * rng.normal(1, 0.05, 9))(levels) * height
    top, axis = rng.uniform(30, 50), rng.uniform(185, 215)
    outline = np.column_stack([top + height * np.append(levels, levels[::-1]), axis + np.append(radii, -radii[::-1])])
    mask = cv2.fillPoly(np.zeros((400, 400), np.uint8), [np.rint(outline[:, ::-1]).astype(np.int32)], (1,))
    for side in (-1, 1) if "amphora" in kind else ():
        handle = np.array([[0.07 * side, 0.08], [0.22 * side, 0.08], [0.21 * side, 0.38]]) * height + [axis, top]
        cv2.polylines(mask, [handle.astype(np.int32)], False, (1,), 7)
    figures = hatching(mask.shape, 9, 1.5, rng) * ndimage.binary_erosion(mask, iterations=8)
    clay = [35, 30, 28] + figures[..., None] * [170, 95, 35]
    wall = np.linspace(165, 200, 400)[:, None, None] + rng.normal(0, 0.6, (400, 400, 3))
    return cv2.GaussianBlur(np.where(mask[..., None], clay, wall).astype(np.uint8), (3, 3), 0), mask > 0, outline


def lattice(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """A grey photograph of a web of dark lines, like leading or veins, and the eight junctions at which they meet."""
    junctions = np.array([[50, 60], [190, 250], [40, 240], [200, 70], [100, 130], [120, 290], [150, 170], [30, 150]])
    junctions = junctions + rng.normal(0, 4, junctions.shape) + rng.uniform(0, 20, 2)
    lines = np.zeros((260, 340), np.uint8)
    for ends in ("03", "04", "07", "72", "25", "51", "13", "46", "47", "63", "61", "62"):
        start, end = np.rint(16 * junctions[list(map(int, ends)), ::-1]).astype(int).tolist()
        cv2.line(lines, start, end, (255,), 2, cv2.LINE_AA, 4)
    return (200 - 0.5 * lines + rng.normal(0, 5, lines.shape)).astype(np.uint8), junctions


def solid(rng: np.random.Generator, side: int = 64) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A noisy scan of a lobed body, with the vertices and faces of its surface."""
    amounts, centre = rng.normal(0, 0.09, 5), side / 2 + rng.normal(0, side / 40, 3)

    def reach(directions: np.ndarray) -> np.ndarray:
        z, y, x = np.moveaxis(directions, -1, 0)
        lobes = np.stack([z * z, y * y, x * y, z * x * x, z * y * x], axis=-1)
        return 0.24 * side * (1 + 0.3 * z * z - 0.2 * y * y + 0.25 * x * x * x + lobes @ amounts)

    offsets = np.moveaxis(np.indices((side,) * 3), 0, -1) - centre
    distances = np.linalg.norm(offsets, axis=-1) + 1e-9
    voxels = np.clip(reach(offsets / distances[..., None]) - distances + 0.5, 0, 1) + rng.normal(0, 0.15, (side,) * 3)
    ball = trimesh.creation.icosphere(2)
    vertices = centre + ball.vertices * reach(ball.vertices)[:, None]
    return np.rint(1000 * voxels).astype(np.int16), vertices, np.asarray(ball.faces)


def discoloured(pixels: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Six pigments that each change in their own way, under an uneven yellow varnish; and a scratch, with its mask."""
    lab = to_lab(pixels / 255)
    pigments = rng.choice(lab.reshape(-1, 3), 6)
    shares = np.exp(-np.square(lab[:, :, None] - pigments).sum(axis=3) / (2 * 0.14**2)) + 1e-9
    lab += shares / shares.sum(axis=2, keepdims=True) @ rng.normal(0, [0.05, 0.08, 0.09], (6, 3))
    lab += (1 + 0.6 * clouds(pixels.shape[:2], max(pixels.shape) / 3, rng))[..., None] * [-0.05, 0.02, 0.11]
    ends = [tuple(int(share * side) for side in pixels.shape[1::-1]) for share in (0.15, 0.7)]
    scratch = cv2.line(np.zeros(pixels.shape[:2], np.uint8), *ends, (1,), 2) > 0
    return np.where(scratch[..., None], 245, np.rint(255 * from_lab(lab))).astype(np.uint8), scratch


def varnished(pixels: np.ndarray) -> np.ndarray:
    """Under a yellow filter that also scatters a little light."""
    linear = (pixels / 255) ** 2.2 * [0.8, 0.68, 0.38] + [0.012, 0.009, 0.004]
    return np.rint(255 * linear ** (1 / 2.2)).astype(np.uint8)


def turned(pixels: np.ndarray, degrees: float = 12) -> np.ndarray:
    size = pixels.shape[1::-1]
    return cv2.warpAffine(
        pixels, cv2.getRotationMatrix2D((size[0] / 2, size[1] / 2), degrees, 0.95), size, borderMode=cv2.BORDER_REFLECT
    )


def shuffled(pixels: np.ndarray, rng: np.random.Generator, across: int = 6) -> np.ndarray:
    rows, columns = np.array(pixels.shape[:2]) // across
    tiles = pixels[: rows * across, : columns * across].reshape(across, rows, across, columns, 3).swapaxes(1, 2)
    mixed = rng.permutation(tiles.reshape(-1, rows, columns, 3)).reshape(tiles.shape)
    return mixed.swapaxes(1, 2).reshape(rows * across, columns * across, 3)


def colour_errors(first: object, second: object) -> np.ndarray:
    """CIE76, for each pixel of two 8-bit sRGB images."""
    return 100 * np.linalg.norm(
        to_lab(np.asarray(first)[..., :3] / 255) - to_lab(np.asarray(second)[..., :3] / 255), axis=2
    )
