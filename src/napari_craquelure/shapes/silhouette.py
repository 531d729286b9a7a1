"""Cut an object out of its photograph, with two stages of GrabCut (Rother, Kolmogorov and Blake, 2004)."""

import cv2
import numpy as np
from scipy import ndimage

from napari_craquelure.errors import CraquelureError
from napari_craquelure.imaging.preview import fitted, in_colour, preview
from napari_craquelure.imaging.pyramid import shrink
from napari_craquelure.io.images import ImageLike, as_image

OBJECT = 1  # the labels of correcting strokes
BACKGROUND = 2
_COARSE = 128  # px on the longer side
_FINE = 288
_BLUR = 0.5  # px: hides how sharp the photograph was, and how it was resized
_SIDES = 0.02, 0.04, 0.07, 0.93, 0.96, 0.98  # of the width. A scanned plate may have a white edge.
_EDGE = 2  # px
_HANDLE = 0.22  # of the body's radius: the thickest
_PLAIN = 9  # CIELAB units from the wall's colour
_SMOOTH = 2.0  # CIELAB units among neighbours
_SMALLEST_OPENING = 80  # px
_SOLID = 0.8  # of the part of the object that lies opposite a hole


def find_silhouette(image: ImageLike, strokes: np.ndarray | None = None) -> np.ndarray:
    """A mask of the upright object in the middle, 288 px on its longer side.

    Args:
        image: A photograph of one whole object before a plain wall.
        strokes: Corrections that cover it at any resolution, with 1 on the object and 2 on the background.

    >>> find_silhouette("vase.tif").shape
    (288, 251)
    """
    image = as_image(image)
    fine = in_colour(preview(image, fitted(image.size, _FINE)))
    if min(fitted(fine.shape, _COARSE)) < 12 or np.ptp(fine, axis=(0, 1)).max() < 8:
        raise CraquelureError(f"{image.name or 'This image'} shows no object: it is blank, or a mere strip.")
    # GrabCut is not quite symmetric, so a photograph and its mirror image are both cut with the lighter side left.
    middle = fine.shape[1] // 2
    across = np.s_[:, :: 1 if fine[:, :middle].sum() >= fine[:, -middle:].sum() else -1]
    strokes = np.zeros((1, 1), int) if strokes is None else np.asarray(strokes)
    mask = _cut_out(fine[across], strokes[across])[across]
    if mask.mean() < 0.01:
        raise CraquelureError(f"No object stands out in {image.name or 'this image'}. Mark it with a few strokes.")
    return np.ascontiguousarray(mask)


def share_cut_off(mask: np.ndarray) -> float:
    """How much of a silhouette's width and height lies along the edges of its picture, summed over the four."""
    width = mask.any(axis=0).sum()
    height = mask.any(axis=1).sum()
    ends = mask[:_EDGE].any(axis=0).sum() + mask[-_EDGE:].any(axis=0).sum()
    sides = mask[:, :_EDGE].any(axis=1).sum() + mask[:, -_EDGE:].any(axis=1).sum()
    return float(ends / width + sides / height)


def _cut_out(pixels: np.ndarray, strokes: np.ndarray) -> np.ndarray:
    size = fitted(pixels.shape, _COARSE)
    lab = cv2.cvtColor(cv2.GaussianBlur(pixels.astype(np.float32) / 255, (0, 0), _BLUR), cv2.COLOR_RGB2Lab)
    difference = _difference_from_wall(lab)
    contrast = np.linalg.norm(difference, axis=2)
    roughness = cv2.morphologyEx(lab[..., 0], cv2.MORPH_GRADIENT, np.ones((3, 3)))
    level = 0.8 * cv2.threshold(contrast.astype(np.uint8), 0, 1, cv2.THRESH_OTSU)[0]
    wall = _bare_wall(contrast, roughness, level)
    # GrabCut models three channels. In a grey photograph, only its roughness tells a light figure from the wall.
    channels = 128 + 2 * difference[..., 0], 5 * np.linalg.norm(difference[..., 1:], axis=2), 25 * np.log1p(roughness)
    features = np.dstack(channels).clip(0, 255).astype(np.uint8)
    first = _coarse_trimap(shrink(contrast, size), _resized_mask(wall, size) > 0.9, level)
    rough = _resized_mask(_grab_cut(shrink(features, size), first, strokes, 3), pixels.shape) > 0.5
    mask = _grab_cut(features, _fine_trimap(rough, wall, (contrast > level) & (roughness > 3 * _SMOOTH)), strokes, 1)
    return _without_decoration(mask) & ~_stroked(strokes, BACKGROUND, mask.shape)


def _difference_from_wall(lab: np.ndarray) -> np.ndarray:
    """The wall has the commonest colour at the sides of the picture, and may shade off up or down."""
    sides = lab[:, np.rint(np.multiply(_SIDES, lab.shape[1] - 1)).astype(int)].reshape(-1, 3)
    trends = np.polynomial.legendre.legvander(np.linspace(-1, 1, len(lab)), 2)
    design = np.repeat(trends, 6, axis=0)
    samples = sides[:: len(sides) // 100 + 1]
    misses = np.linalg.norm(sides - samples[:, None], axis=2)
    misses = misses[(misses < 6).sum(axis=1).argmax()]
    for _ in range(4):
        weights = 1 / (1 + (misses[:, None] / 6) ** 2)
        wall = trends @ np.linalg.lstsq(design * weights, sides * weights)[0]
        misses = np.linalg.norm(sides - np.repeat(wall, 6, axis=0), axis=1)
    difference = lab - wall[:, None]
    # A light floor is no part of a dark object, nor a shadow of a light one.
    towards = np.sign(difference[:, lab.shape[1] // 3 : -lab.shape[1] // 3, 0].mean())
    difference[..., 0] *= np.where(difference[..., 0] * towards > 0, 1, 0.3)
    return np.asarray(difference)


def _bare_wall(contrast: np.ndarray, roughness: np.ndarray, level: float) -> np.ndarray:
    """What is certainly background: around the object, shadows included, and through its handles."""
    parts, _ = ndimage.label((roughness < _SMOOTH) & (contrast < level))
    margin = np.ones(contrast.shape, bool)
    margin[4:-4, 4:-4] = False
    is_wall = np.bincount(parts.ravel(), contrast.ravel() < _PLAIN) > _SMALLEST_OPENING
    is_wall[parts[margin & (contrast < _PLAIN)]] = True
    return np.asarray((is_wall[parts] & (parts > 0)) | (margin & (contrast < 0.7 * level)))


def _coarse_trimap(contrast: np.ndarray, wall: np.ndarray, level: float) -> np.ndarray:
    trimap = np.full(contrast.shape, cv2.GC_PR_FGD, np.uint8)
    trimap[ndimage.binary_erosion(contrast > level, iterations=2)] = cv2.GC_FGD
    trimap[ndimage.binary_dilation(wall) & (contrast < 0.5 * level)] = cv2.GC_PR_BGD
    trimap[wall] = cv2.GC_BGD
    # The axis holds the lid and the foot to the body, across bands as light as the wall.
    axis = round(np.median(np.nonzero(contrast > level)[1])) if (contrast > level).any() else 0
    on_axis = np.flatnonzero(contrast[:, axis] > 0.7 * level)
    if len(on_axis):
        trimap[on_axis[0] : on_axis[-1], max(0, axis - 1) : axis + 2] = cv2.GC_FGD
    return trimap


def _fine_trimap(mask: np.ndarray, wall: np.ndarray, bold: np.ndarray) -> np.ndarray:
    """The inside, the bare wall and bold lines, such as thin handles, are clamped. The rest is cut again."""
    trimap = np.where(mask, cv2.GC_PR_FGD, cv2.GC_PR_BGD).astype(np.uint8)
    trimap[ndimage.binary_erosion(mask, iterations=3) | bold] = cv2.GC_FGD
    trimap[wall] = cv2.GC_BGD
    return trimap


def _grab_cut(pixels: np.ndarray, trimap: np.ndarray, strokes: np.ndarray, rounds: int) -> np.ndarray:
    on_object = _stroked(strokes, OBJECT, trimap.shape)
    trimap[on_object] = cv2.GC_FGD
    trimap[_stroked(strokes, BACKGROUND, trimap.shape)] = cv2.GC_BGD
    if 20 < np.count_nonzero(trimap & 1) < trimap.size - 20:  # each side needs some pixels to learn its colours from
        cv2.setRNGSeed(0)
        cv2.grabCut(pixels, trimap, (0, 0, 1, 1), np.zeros((1, 65)), np.zeros((1, 65)), rounds, cv2.GC_INIT_WITH_MASK)
    parts, _ = ndimage.label(trimap & 1, np.ones((3, 3)))
    return np.isin(parts, [np.bincount(parts.ravel(), minlength=2)[1:].argmax() + 1, *np.unique(parts[on_object])])


def _without_decoration(mask: np.ndarray) -> np.ndarray:
    """Figures as light as the wall leave holes in the body.

    Behind the hole in a handle there is only the handle, and opposite it another handle's hole, or nothing.
    """
    whole = ndimage.binary_fill_holes(mask)
    holes, count = ndimage.label(whole & ~mask)
    depth = cv2.distanceTransform(np.pad(whole, 1).astype(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1]
    numbers = np.arange(count + 1)
    is_handle = np.bincount(holes.ravel()) > _SMALLEST_OPENING / 2
    is_handle &= ndimage.minimum(depth, holes, numbers) < _HANDLE * depth.max()
    is_handle &= np.bincount(holes.ravel(), _reflected(mask).ravel()) < _SOLID * np.bincount(holes.ravel())
    return np.asarray(whole & ~(is_handle[holes] & (holes > 0)))


def _reflected(mask: np.ndarray) -> np.ndarray:
    """In the object's own axis."""
    mirrored = mask[:, ::-1]
    rows = mask.any(axis=1)
    shift = np.median((mask.argmax(axis=1) - mirrored.argmax(axis=1))[rows]) if rows.any() else 0
    return np.asarray(ndimage.shift(mirrored, (0, round(shift)), order=0))


def _stroked(strokes: np.ndarray, label: int, size: tuple[int, ...]) -> np.ndarray:
    return _resized_mask(strokes == label, size) > 0.2


def _resized_mask(mask: np.ndarray, size: tuple[int, ...]) -> np.ndarray:
    return cv2.resize(mask.astype(np.float32), size[1::-1], interpolation=cv2.INTER_AREA)
