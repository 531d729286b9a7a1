"""Find the illustrations on a page, by taking away everything else.

After Chung, Arandjelović, Bergel, Franklin and Zisserman, "Re-presentations of art collections" (2014).
"""

import cv2
import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from napari_craquelure.imaging.image import Image
from napari_craquelure.imaging.preview import fitted, preview
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.io.images import ImageLike, as_image
from napari_craquelure.prints.ink import darkness, ink_threshold, paper_mask

# Every page is brought to one size, so that the lengths below, in its pixels, hold for any scan.
_PAGE = 1200
_TALLEST_LETTER = 90
_SMALLEST_LETTER = 7
_SMALLEST_SIDE = 50  # of an illustration
_LETTERS_ACROSS = 11  # heights of a letter: the side of a square with the least area that an illustration has
_SMALLEST_SPAN = 70, 135  # the limits of that side
_GAP = 7  # that a worn line may have
_RULE_LENGTH = 300  # at least
_RULE_WIDTH = 45  # at most
_SLOPES = np.linspace(-0.04, 0.04, 17)  # of the gap between stacked blocks
_TOUCHING = 0.005  # of a stack's width: the most ink in that gap
_ONE_WIDTH = 0.8  # of a stack's width: the narrowest block in it
_LETTERS_OF_A_PAGE = 20  # the fewest around its pictures
_MOST_OF_A_PAGE = 0.7  # the largest share that they fill


def find_illustrations(page: ImageLike) -> np.ndarray:
    """The woodcuts on a page, as boxes (N, 4) of top, left, bottom and right, in reading order.

    Args:
        page: A scan, upright, in dark ink on light paper.

    >>> top, left, bottom, right = cq.prints.find_illustrations("page.tif")[0]
    """
    return _analyse_layout(as_image(page))[0]


def illustrations_in(image: Image) -> list[Box]:
    """Those of a page. An image with little type around its pictures is taken to be one illustration already."""
    boxes, letters = _analyse_layout(image)
    found = [Box(*box) for box in boxes.tolist()]
    outside = ~np.any([box.contains(letters) for box in found], axis=0)
    covered = sum(box.area for box in found) / Box.of(image.size).area
    is_page = found and outside.sum() >= _LETTERS_OF_A_PAGE and covered < _MOST_OF_A_PAGE
    return found if is_page else [Box.of(image.size)]


def _analyse_layout(page: Image) -> tuple[np.ndarray, np.ndarray]:
    """The boxes (N, 4) of the illustrations, and the centres (M, 2) of the letters."""
    grey = np.atleast_3d(preview(page, fitted(page.size, _PAGE)))[..., -1].copy()  # in blue, library stamps fade
    dark = darkness(grey, 20)
    paper = paper_mask(grey)
    ink = (dark > ink_threshold(dark[paper] if paper.any() else dark)) & paper
    marks, boxes = _components(ink)
    is_text = _is_in_text_line(boxes)
    text = np.append(False, is_text)[marks]
    rest = ink & ~text & ~_binding(ink)
    rest &= ~_rules(rest, text)
    joined = _closed(rest, _GAP)
    joined &= ~_rules(joined, text)  # a border of flowers only shows as one mark now
    # The sheets of a broadside are large, and their type and cuts look small.
    letter = np.median((boxes[:, 2] - boxes[:, 0])[is_text]) if is_text.any() else np.inf
    smallest = np.clip(_LETTERS_ACROSS * letter, *_SMALLEST_SPAN)
    found = [
        part for box in _clusters(joined) for cut in _split_stack(box, ink) for part in _split_at_gutters(cut, ink)
    ]
    found = [box for box in found if box.area > smallest**2 and _is_picture(box, ink, rest)]
    found = _in_reading_order(found)
    zoom = np.divide(page.size, grey.shape)
    letters = boxes[is_text].reshape(-1, 2, 2).mean(axis=1)
    return np.rint(np.reshape(found, (-1, 4)) * np.tile(zoom, 2)).astype(int), letters * zoom


def _in_reading_order(boxes: list[Box]) -> list[Box]:
    def top_of_row(box: Box) -> int:
        return min(other.top for other in boxes if other.bottom > box.centre[0] > other.top)

    return sorted(boxes, key=lambda box: (top_of_row(box), box.left))


def _binding(ink: np.ndarray) -> np.ndarray:
    """The shadow of a book's fold, which runs down one side and touches whatever is printed near it."""
    widened = cv2.dilate(ink.astype(np.uint8), np.ones((2 * _GAP + 1, _GAP), np.uint8))
    lines = cv2.morphologyEx(widened, cv2.MORPH_OPEN, np.ones((len(ink) // 2 | 1, 1), np.uint8), borderValue=(0,)) > 0
    margin = ink.shape[1] // 12
    lines[:, margin : ink.shape[1] - margin] = False
    return lines


def _components(ink: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The marks, numbered from 1, and their boxes (N, 4)."""
    _, marks, stats, _ = cv2.connectedComponentsWithStats(ink.astype(np.uint8))
    corners = stats[1:, [cv2.CC_STAT_TOP, cv2.CC_STAT_LEFT]]
    return marks, np.hstack([corners, corners + stats[1:, [cv2.CC_STAT_HEIGHT, cv2.CC_STAT_WIDTH]]])


def _closed(ink: np.ndarray, gap: int) -> np.ndarray:
    return cv2.morphologyEx(ink.astype(np.uint8), cv2.MORPH_CLOSE, np.ones((gap, gap), np.uint8)) > 0


def _is_in_text_line(boxes: np.ndarray) -> np.ndarray:
    """Which marks stand in a row with others of their height, as letters and printer's flowers do."""
    top, left, bottom, right = boxes.T
    height = bottom - top
    letters = np.flatnonzero((height >= _SMALLEST_LETTER) & (height <= _TALLEST_LETTER))
    if len(letters) < 3:
        return np.zeros(len(boxes), bool)
    middle = (top + bottom) / 2
    ends, starts = (np.column_stack([2 * middle, side])[letters] for side in (right, left))
    one = np.repeat(letters, 3)
    other = letters[KDTree(starts).query(ends, 3)[1].ravel()]
    taller = np.maximum(height[one], height[other])
    shorter = np.minimum(height[one], height[other])
    level = np.minimum(abs(bottom[one] - bottom[other]), abs(top[one] - top[other])) <= 1 + 0.15 * shorter
    gap = left[other] - right[one]
    linked = level & (taller < 1.9 * shorter) & (gap > -0.3 * shorter) & (gap < 1.6 * taller)
    links = coo_array((np.ones(linked.sum()), (one[linked], other[linked])), (len(boxes),) * 2)
    lines = connected_components(links, directed=False)[1]
    return np.asarray(np.bincount(lines)[lines] >= 3)


def _rules(ink: np.ndarray, text: np.ndarray) -> np.ndarray:
    """The marks that are edges of the sheet, lines, or frames and borders around type."""
    marks, boxes = _components(ink)
    rules = np.zeros_like(ink)
    for index in np.flatnonzero((boxes[:, 2:] - boxes[:, :2]).max(axis=1) > _RULE_LENGTH):
        box = Box(*boxes[index].tolist())
        own = marks[box.slices] == index + 1
        inner = box.grown(-_RULE_WIDTH).within(box)
        is_hollow = own[inner.relative_to(box).slices].sum() < 0.15 * own.sum()
        inside = (ink[inner.slices] | text[inner.slices]).mean() if inner.area else 0
        frames_type = inner.area and (text[inner.slices].mean() > 0.3 * inside or inside < 0.03)
        is_edge = box.grown(3).within(Box.of(marks.shape)) != box.grown(3) and own.mean() < 0.08
        if is_edge or (is_hollow and frames_type) or (not inner.area and box.shape[0] > box.shape[1]):
            rules[box.slices] |= own
    return rules


def _clusters(ink: np.ndarray) -> list[Box]:
    """Large marks, with those whose boxes reach well into theirs."""
    boxes = [Box(*box) for box in _components(ink)[1].tolist()]
    clusters: list[Box] = []
    for box in sorted((box for box in boxes if min(box.shape) > 25), key=lambda box: -box.area):
        host = next((index for index, one in enumerate(clusters) if _belongs(box, one)), None)
        if host is None:
            clusters.append(box)
        else:
            clusters[host] = Box.around(np.vstack([one.corners for one in (box, clusters[host])]))
    return clusters


def _belongs(part: Box, host: Box) -> bool:
    reaching = host._replace(top=host.top - _GAP, bottom=host.bottom + _GAP)
    is_stacked = part.within(reaching).area > 0 and part.within(reaching).shape[1] > 0.8 * part.shape[1]
    return part.within(host).area > 0.25 * part.area or (is_stacked and part.shape[0] > _SMALLEST_SIDE)


def _split_stack(box: Box, ink: np.ndarray) -> list[Box]:
    """Blocks of one width, set one above the other. The gap between them is narrow, and seldom quite level."""
    rows, columns = box.shape
    lowest = max(2 * _SMALLEST_SIDE, columns // 4)
    if rows <= 2 * lowest:
        return [box]
    down, across = np.nonzero(ink[box.slices])
    levelled = np.rint(down + _SLOPES[:, None] * (across - columns / 2)).astype(int).clip(0)
    crossings = np.array([np.bincount(one, minlength=rows)[lowest : rows - lowest] for one in levelled]).min(axis=0)
    if crossings.min() > _TOUCHING * columns:
        return [box]
    gap = box.top + lowest + int(crossings.argmin())
    halves = _trimmed(box._replace(bottom=gap), ink), _trimmed(box._replace(top=gap), ink)
    if min(half.shape[1] for half in halves) < _ONE_WIDTH * columns:
        return [box]
    return [part for half in halves for part in _split_stack(half, ink)]


def _split_at_gutters(box: Box, ink: np.ndarray) -> list[Box]:
    """A recursive X-Y cut. Printers set blocks side by side, and so close that they may touch."""
    rows = box.shape[0]
    narrowest = max(_SMALLEST_SIDE, rows // 5)
    crossing = ink[box.slices].sum(axis=0)[narrowest:-narrowest]
    if not len(crossing) or crossing.min() > 0:
        return [box]
    gutter = box.left + narrowest + int(crossing.argmin())
    halves = _trimmed(box._replace(right=gutter), ink), _trimmed(box._replace(left=gutter), ink)
    if min(half.shape[0] for half in halves) < 0.35 * rows:
        return [box]
    return [part for half in halves for part in _split_at_gutters(half, ink)]


def _trimmed(box: Box, ink: np.ndarray) -> Box:
    return Box.around(np.argwhere(ink[box.slices]) + box.origin)


def _is_picture(box: Box, ink: np.ndarray, rest: np.ndarray) -> bool:
    if min(box.shape) < _SMALLEST_SIDE or max(box.shape) > 6 * min(box.shape):
        return False
    inner = box.grown(-min(box.shape) // 8).slices
    body = cv2.distanceTransform(np.pad(_closed(rest[box.slices], 25), 1).astype(np.uint8), cv2.DIST_L2, 3).max()
    is_solid = ink[inner].mean() > 0.05 and body > 0.3 * _SMALLEST_SIDE
    return bool(is_solid and rest[box.slices].sum() > 0.5 * ink[box.slices].sum())
