"""Outline the changed places and rank them: hysteresis thresholding, and connected components joined across tiles."""

import heapq
import os
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial, reduce

import cv2
import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from napari_craquelure.analysis.differencing import ChangeDetector
from napari_craquelure.analysis.filters import reach
from napari_craquelure.imaging.lazy import TILE
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.progress import Progress

MOST_REGIONS = 1000
LOW_THRESHOLD = 3.0  # standard deviations: a region reaches as far as its change is this significant
HIGH_THRESHOLD = 6.0  # and it must be this significant somewhere
_LEAST_SHARPNESS = 0.16  # the slope at its outline, over its mean change. A step has 0.4; a sheen or a shadow fades out
_MOST_GLARE = 0.1  # of a region's area
_GAP = 1  # px: parts with up to twice this between them are one region
_LARGE_HOLE = 0.01  # of a region's area
_OUTLINE_SIDE = 1024  # px: a larger region is outlined in a smaller copy


@dataclass(frozen=True, eq=False)
class Region:
    """A place that has changed. Positions are (row, column), in the pixels of the aligned images."""

    centre: tuple[float, float]
    outline: np.ndarray  # (N, 2)
    area_px: int
    area_mm2: float | None  # None if the images have no scale
    change: float  # the mean distance between the colours, as a share of the tonal range; negative if darker after
    score: float  # by which regions are ranked: it grows with the change and with the area

    @property
    def box(self) -> Box:
        return Box.around(self.outline)


@dataclass(frozen=True, eq=False)
class _Component:
    """Connected changed pixels. Two that meet at a tile's side add up."""

    area: int
    moment: np.ndarray  # the sum of the pixels' positions
    change: float  # sums over its pixels
    magnitude: float
    evidence: float
    rim: float  # the pixels on its outline, and the sum of their slopes
    rim_slope: float
    glare: int  # the pixels that are burnt out
    peak: float
    contours: tuple[list[np.ndarray], ...]  # for each part, its own and those of its holes, as OpenCV's (x, y)

    def __add__(self, other: _Component) -> _Component:
        sums = {
            name: getattr(self, name) + getattr(other, name)
            for name in ("area", "moment", "change", "magnitude", "evidence", "rim", "rim_slope", "glare", "contours")
        }
        return _Component(**sums, peak=max(self.peak, other.peak))

    @property
    def is_change(self) -> bool:
        is_sharp = self.rim_slope * self.area >= _LEAST_SHARPNESS * self.magnitude * self.rim
        return self.peak >= HIGH_THRESHOLD and is_sharp and self.glare < _MOST_GLARE * self.area


def find_regions(detector: ChangeDetector, pixel_mm: float | None, progress: Progress) -> tuple[Region, ...]:
    """Clearest first."""
    tiles = list(detector.before.box(0).tiles(TILE))
    best: list[_Component] = []
    groups = DisjointSet()
    sides: dict[tuple[str, int, int], list[_Component | None]] = {}
    pool = ThreadPoolExecutor(os.cpu_count())
    try:
        scans = zip(tiles, pool.map(partial(_scan, detector), tiles), strict=True)
        for done, (tile, (inner, edges)) in enumerate(scans):
            progress(done / len(tiles), "Looking for changes")
            best = _clearest([*best, *inner])
            top, bottom, left, right = edges
            for component in filter(None, dict.fromkeys(top + bottom + left + right)):
                groups.add(component)
            above = sides.pop(("row", tile.top, tile.left), [])
            beside = sides.pop(("column", tile.top, tile.left), [])
            for one, other in [*zip(above, top, strict=False), *zip(beside, left, strict=False)]:
                if one and other:
                    groups.merge(one, other)
            sides["row", tile.bottom, tile.left] = bottom
            sides["column", tile.top, tile.right] = right
    finally:
        pool.shutdown(cancel_futures=True)
    joined = [reduce(_Component.__add__, group) for group in groups.subsets()]
    return tuple(_region(component, pixel_mm) for component in _clearest([*best, *joined]))


def _clearest(components: Iterable[_Component]) -> list[_Component]:
    changes = (component for component in components if component.is_change)
    return heapq.nlargest(MOST_REGIONS, changes, lambda component: component.evidence)


def _scan(detector: ChangeDetector, tile: Box) -> tuple[list[_Component], list[list[_Component | None]]]:
    """The changes that lie wholly in a tile, and the piece at each pixel of its top, bottom, left and right sides."""
    radius = reach(detector.sigma(0))
    window = tile.grown(radius + 2 * _GAP + 1)
    found = detector.at(0, window)
    magnitude = np.abs(found.change)
    square = np.ones((2 * radius + 1,) * 2, np.uint8)
    # An outline runs where the change is at half its height, however strong that is.
    is_high = 2 * magnitude > cv2.dilate(magnitude, square)
    changed = cv2.dilate(np.asarray(found.significance >= LOW_THRESHOLD, np.uint8), np.ones((3, 3), np.uint8)) & is_high
    changed = cv2.morphologyEx(changed, cv2.MORPH_CLOSE, np.ones((2 * _GAP + 1,) * 2, np.uint8))
    rim = changed - cv2.erode(changed, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3)))
    inside = tile.relative_to(window)
    found = found.part(inside)
    rim = rim[inside.slices]
    _, labels, stats, centres = cv2.connectedComponentsWithStats(changed[inside.slices], connectivity=4)
    borders = labels[0], labels[-1], labels[:, 0], labels[:, -1]
    at_sides: set[int] = set(np.concatenate(borders).tolist()) - {0}
    certain = set(map(int, np.unique(labels[found.significance >= HIGH_THRESHOLD]))) - {0}
    components = {}
    for label in sorted(at_sides | certain):
        left, top, width, height, area = stats[label].tolist()
        box = Box(top, left, top + height, left + width)
        mask = labels[box.slices] == label
        change, significance, slope, on_rim, in_glare = (
            values[box.slices][mask] for values in (found.change, found.significance, found.slope, rim, found.glare)
        )
        components[label] = _Component(
            area=area,
            moment=area * (centres[label, ::-1] + tile.origin),
            change=float(change.sum()),
            magnitude=float(np.abs(change).sum()),
            evidence=float(significance @ significance),
            rim=float(on_rim.sum()),
            rim_slope=float(slope @ on_rim),
            peak=float(significance.max()),
            glare=int(in_glare.sum()),
            contours=(_contours(mask, box.origin + tile.origin),),
        )
    inner = [components[label] for label in sorted(certain - at_sides)]
    return inner, [[components.get(label) for label in border.tolist()] for border in borders]


def _contours(mask: np.ndarray, origin: np.ndarray) -> list[np.ndarray]:
    found, _ = cv2.findContours(
        mask.astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE, offset=origin[::-1].tolist()
    )
    return [contour[:, 0] for contour in found]


def _region(component: _Component, pixel_mm: float | None) -> Region:
    row, column = (component.moment / component.area).tolist()
    area_mm2 = pixel_mm and component.area * pixel_mm**2
    score = float(np.sqrt(component.evidence))
    mean_change = component.change / component.area
    return Region((row, column), _outline(component.contours), component.area, area_mm2, mean_change, score)


def _outline(parts: tuple[list[np.ndarray], ...]) -> np.ndarray:
    """One polygon around the outer sides of the pixels, so that it encloses their area."""
    box = Box.around(np.concatenate([contour for part in parts for contour in part])[:, ::-1]).grown(1)
    shrinking = max(1, max(box.shape) / _OUTLINE_SIDE)
    pixels = np.zeros(np.ceil(np.divide(box.shape, shrinking)).astype(int) + 2, np.uint8)
    for part in parts:
        cv2.fillPoly(
            pixels, [np.asarray((contour - box.origin[::-1]) / shrinking + 0.5, np.int32) for contour in part], 1
        )
    corners = cv2.dilate(pixels, np.ones((2, 2), np.uint8))
    _slit_holes(corners)
    outer = max(_contours(corners, np.zeros(2, int)), key=cv2.contourArea)
    return np.asarray((outer[:, ::-1] - 0.5) * shrinking + box.origin)


def _slit_holes(mask: np.ndarray) -> None:
    """Cut upwards from each large hole, or a change all round the margins would enclose the whole painting."""
    _, labels, stats, _ = cv2.connectedComponentsWithStats(1 - mask, connectivity=4)
    for label in np.flatnonzero(stats[:, cv2.CC_STAT_AREA] >= _LARGE_HOLE * mask.sum()):
        top = stats[label, cv2.CC_STAT_TOP]
        if label and top:
            column = np.argmax(labels[top] == label)
            above = np.flatnonzero(mask[:top, column] == 0)
            mask[above.max(initial=0) : top, column] = 0
