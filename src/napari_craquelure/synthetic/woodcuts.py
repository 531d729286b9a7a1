"""Generated woodcuts: a design, blocks cut from it, their wear, impressions of them, and pages."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from napari_craquelure.imaging.image import Shape
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.synthetic.noise import clouds, draw_curve, log_uniform, patches

_FINE = 2  # pixels of a block for each pixel of an impression
_MARGIN = 12
_LETTERS = list("eeetttaaoooiinnssrrhhdlcumfpgwy")


class Design(NamedTuple):
    size: Shape
    lines: list[tuple[np.ndarray, float]]  # each a path (N, 2) and a width


def draw_design(size: Shape, rng: np.random.Generator) -> Design:
    """Figures with outlines and shading, perhaps in a frame."""
    spacing = rng.uniform(5, 9)
    inner = Box.of(size).grown(-_MARGIN)
    lines = [(inner.corners[[side, side - 1]], rng.uniform(2, 4)) for side in range(4 * rng.integers(2))]
    for _ in range(size[0] * size[1] // 4500):
        centre = inner.origin + rng.uniform(0.1, 0.9, 2) * inner.shape
        turns = np.linspace(0, 2 * np.pi, 40)
        radii = rng.uniform(14, 48) * (
            1 + sum(rng.normal(0, 0.14) * np.sin(k * turns + rng.uniform(0, 7)) for k in (2, 3, 5))
        )
        outline = centre + np.column_stack([radii * np.cos(turns), radii * np.sin(turns)])
        polygon = outline.astype(np.float32)
        lines = [part for path, width in lines for part in _outside(path, width, polygon)]
        lines.append((outline, rng.uniform(1.6, 4)))
        heading = np.exp(1j * rng.uniform(0, np.pi))
        bend = rng.normal(0, 0.006)
        width = rng.uniform(0.2, 0.5) * spacing
        for offset in np.arange(rng.uniform(-60, 20), 60, spacing):
            along = np.linspace(-70, 70, 36)
            stroke = heading * (along + 1j * (offset + rng.normal(0, 0.5) + bend * along**2))
            lines += _outside(centre + np.column_stack([stroke.real, stroke.imag]), width, polygon, side=-1)
    return Design(size, [(path.clip(inner.origin, inner.origin + inner.shape), width) for path, width in lines])


def cut_block(design: Design, stray: float, rng: np.random.Generator) -> np.ndarray:
    """1 where the wood prints. Each line is about `stray` px from the design's, as when a print is traced and recut."""
    block = np.zeros(np.multiply(design.size, _FINE), np.uint8)
    for path, width in design.lines:
        wobble = np.column_stack([clouds((len(path), 1), 7, rng) for _ in range(2)])
        draw_curve(
            block, (path + stray * wobble) * _FINE, (255,), max(1, round(_FINE * width * rng.lognormal(0, 0.15)))
        )
    return block / np.float32(255)


def wear_out(block: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """The block with so many more wormholes, breaks and lost pieces."""
    lost = np.zeros(block.shape, np.uint8)
    standing = np.argwhere(block > 0.9)
    for spot in rng.choice(standing, count):
        length, width = [(0, rng.uniform(5, 9)), (rng.uniform(15, 60), rng.uniform(2.5, 4)), (12, 11)][rng.integers(3)]
        reach = _FINE * length / 2 * np.sin(rng.uniform(0, np.pi) + np.array([0, np.pi / 2]))
        draw_curve(lost, np.array([spot - reach, spot + reach]), (255,), round(_FINE * width))
    return np.asarray(block * (1 - lost / np.float32(255)))


def pull_impression(block: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The ink on damp paper, from 0 to 1: fat or starved, uneven, and a little stretched."""
    shape = block.shape[0], block.shape[1]
    coarseness = rng.random()  # of the ink and the paper
    grain = coarseness * (0.2 * clouds(shape, 3, rng) + 0.16 * clouds(shape, 7, rng))
    pressure = rng.uniform(-0.12, 0.22) + 0.06 * clouds(shape, 150, rng) + grain
    spread = cv2.GaussianBlur(block, (0, 0), 1.3 + 0.7 * coarseness)
    ink = np.clip(4 * (spread + pressure - 0.5) + 0.5, 0, 1) * (spread > 0.03)
    ink *= (1 - rng.uniform(0, 0.6) * patches(shape, 60, 1.5, rng)) * (1 + 0.8 * grain).clip(0, 1)
    stretch = np.eye(2) + rng.normal(0, 0.007, (2, 2))
    centre = np.divide(shape[::-1], 2)
    sag = np.dstack([clouds(shape, 300, rng) for _ in range(2)])
    positions = (np.moveaxis(np.indices(shape)[::-1], 0, -1) - centre) @ stretch + centre + sag
    printed = cv2.remap(ink.astype(np.float32), positions.astype(np.float32), None, cv2.INTER_LINEAR)
    return cv2.resize(printed, None, fx=1 / _FINE, fy=1 / _FINE, interpolation=cv2.INTER_AREA)


def scan(ink: np.ndarray, rng: np.random.Generator, dirt: float = 0.2) -> np.ndarray:
    """Grey uint8, on stained paper through which the other side shows."""
    shape = ink.shape[0], ink.shape[1]
    paper = rng.uniform(0.6, 0.9) * (
        1 + 0.03 * clouds(shape, 200, rng) + (0.01 + 0.06 * dirt) * clouds(shape, 2.5, rng)
    )
    paper *= 1 - dirt * rng.uniform(0.2, 0.4) * cv2.GaussianBlur(ink[::-1, ::-1].copy(), (0, 0), 1.1)
    ink = (ink * (1 + 0.22 * dirt * clouds(shape, 2.5, rng))).clip(0, 1.15)
    grey = cv2.GaussianBlur(paper * (1 - rng.uniform(0.55, 0.85) * ink), (0, 0), rng.uniform(0.4, 0.9))
    return np.rint(255 * grey.clip(0, 1)).astype(np.uint8)


def two_prints(one_block: bool, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Scans of one design. The second is from the same block after more wear, or else from a close copy."""
    design = draw_design((int(rng.integers(240, 460)), int(rng.integers(200, 460))), rng)
    block = wear_out(cut_block(design, 0.3, rng), int(rng.integers(8)), rng)
    later = wear_out(
        block if one_block else cut_block(design, log_uniform(1.2, 7, rng), rng), int(rng.integers(3, 25)), rng
    )
    zoom = rng.uniform(0.85, 1.2)
    dirt = rng.random()
    return scan(pull_impression(block, rng), rng, dirt), cv2.resize(
        scan(pull_impression(later, rng), rng, dirt), None, fx=zoom, fy=zoom
    )


def set_page(cuts: Sequence[np.ndarray], rng: np.random.Generator) -> tuple[np.ndarray, list[Box]]:
    """A scanned page with a title, the impressions side by side, and verse; and where they are."""
    gap = int(rng.integers(4, 30))
    size = (1200, max(820, sum(cut.shape[1] for cut in cuts) + 200))
    type_ = np.zeros(size, np.uint8)
    top = 230
    bottom = 230 + max((cut.shape[0] for cut in cuts), default=0)
    for baseline, height in [(120, 44), (195, 24), *((row, 15) for row in range(bottom + 50, size[0] - 70, 27))]:
        words = " ".join("".join(rng.choice(_LETTERS, rng.integers(2, 8))) for _ in range(size[1] // (6 * height)))
        scale = cv2.getFontScaleFromHeight(cv2.FONT_HERSHEY_COMPLEX, height)
        text = words.upper() if baseline < top else words
        cv2.putText(type_, text, (90, baseline), cv2.FONT_HERSHEY_COMPLEX, scale, (255,), 1 + height // 20, cv2.LINE_AA)
    if rng.random() < 0.5:
        cv2.rectangle(type_, (45, 45), (size[1] - 45, size[0] - 45), (255,), 3)
    ink = type_ / np.float32(255)
    boxes = []
    left = 80
    for cut in cuts:
        cut = cut[Box.around(np.argwhere(cut > 0.5)).slices]
        boxes.append(Box(bottom - cut.shape[0], left, bottom, left + cut.shape[1]))
        left = boxes[-1].right + gap
        ink[boxes[-1].slices] = cut
    table = int(rng.integers(0, 40))
    page = np.pad(scan(ink, rng), table, constant_values=rng.choice([20, 245]))
    return page, [box.relative_to(Box.of(size).grown(table)) for box in boxes]


def _outside(path: np.ndarray, width: float, polygon: np.ndarray, side: int = 1) -> list[tuple[np.ndarray, float]]:
    """The runs of a line that lie outside a polygon, or for `side` -1 inside it."""
    kept = np.array([side * cv2.pointPolygonTest(polygon, point, False) < 0 for point in path.tolist()])
    runs = np.split(np.arange(len(path)), np.flatnonzero(np.diff(kept)) + 1)
    return [(path[run], width) for run in runs if kept[run[0]] and len(run) > 1]
