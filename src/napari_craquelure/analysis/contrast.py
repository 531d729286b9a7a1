"""Stretch the tones of each part of an image by itself."""

import cv2
import numpy as np
from scipy import ndimage

from napari_craquelure.analysis.filters import TINY, or_zero
from napari_craquelure.analysis.outputs import subtract_excess
from napari_craquelure.analysis.planes import Planes
from napari_craquelure.imaging.image import Image
from napari_craquelure.imaging.preview import fitted, rescaled
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.io.images import ImageLike
from napari_craquelure.progress import Progress, silent

_CELLS = 24  # along the longer side
_WINDOW = 1.2  # cells: curves change so gradually that an edge gets no rim
_BINS = 64
_CLIP = 3.0  # times an even histogram's height: the limit on how much any tone is stretched


def local_contrast(image: ImageLike, *, progress: Progress = silent) -> Image:
    """Shadows and highlights opened up at once, by contrast-limited adaptive histogram equalisation.

    Args:
        image: A grey or colour image.
        progress: Told of the reading. The pixels are only drawn when they are used.

    Returns:
        A lazy Image of the same type. Its tones can no longer be compared between distant places.

    >>> cq.write_image("xray_contrast.tif", cq.analysis.local_contrast("xray.tif"))
    """
    progress(0, "Reading the image")
    planes = Planes(image)
    curves = _local_curves(planes.grey(planes.coarsest, planes.box(planes.coarsest)))
    cells = curves.shape[:2]
    atlas = curves.reshape(cells[0], -1)

    def excess(level: int, box: Box) -> np.ndarray:
        grey = planes.grey(level, box)
        tones = or_zero(grey).clip(0, 1)
        rows, columns = (
            rescaled(np.arange(span.start, span.stop), (length,), (count,)).clip(0, count - 1).astype(np.float32)
            for span, length, count in zip(box.slices, planes.sizes[level], cells, strict=True)
        )
        down = np.repeat(rows[:, None], len(columns), axis=1)
        left, right = (
            cv2.remap(
                atlas, tones * _BINS + column * (_BINS + 1), down, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
            )
            for column in (np.floor(columns), np.ceil(columns))
        )
        return (tones - left - (right - left) * (columns % 1)) * np.isfinite(grey)

    progress(1, "Reading the image")
    return subtract_excess(planes, excess, "local contrast")


def _local_curves(overview: np.ndarray) -> np.ndarray:
    """(rows, columns, bins + 1): where each cell's curve takes evenly spaced tones."""
    cells = fitted(overview.shape, _CELLS)
    rows, columns = np.nonzero(np.isfinite(overview))
    spans = (0, overview.shape[0]), (0, overview.shape[1]), (0, 1)
    counts, _ = np.histogramdd((rows, columns, overview[rows, columns].clip(0, 1)), (*cells, _BINS), spans)
    counts = ndimage.gaussian_filter(counts, (_WINDOW, _WINDOW, 1))
    clipped = np.minimum(counts / (counts.sum(axis=2, keepdims=True) + TINY), _CLIP / _BINS)
    shares = clipped + (1 - clipped.sum(axis=2, keepdims=True)) / _BINS
    return np.pad(np.cumsum(shares, axis=2), ((0, 0), (0, 0), (1, 0))).astype(np.float32)
