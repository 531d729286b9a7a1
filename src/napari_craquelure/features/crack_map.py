"""Where the network sees cracks."""

from functools import partial

import numpy as np

from napari_craquelure.features.keypoints import OVERLAP, Detector
from napari_craquelure.features.network import ALIGNMENT
from napari_craquelure.features.weights import load_network
from napari_craquelure.imaging.derive import derive
from napari_craquelure.imaging.grey import Grey
from napari_craquelure.imaging.image import Image, Shape
from napari_craquelure.imaging.lazy import lazy_pixels
from napari_craquelure.imaging.pyramid import level_sizes
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.io.images import ImageLike, as_image


def crack_map(image: ImageLike) -> Image:
    """A lazy image from 0 (sound paint) to 255 (surely a crack). Each level shows the cracks visible at its size.

    Args:
        image: An `Image`, a path, or a NumPy or dask array.

    >>> write_image("cracks.tif", crack_map("visible.tif"))
    """
    image = as_image(image)
    draw = partial(_draw, Grey(image), Detector(load_network()[0]))
    levels = tuple(lazy_pixels(partial(draw, size), size, np.uint8) for size in level_sizes(image.size))
    return derive(image, levels, name=f"{image.name or 'image'} cracks", icc_profile=None, labels=False)


def _draw(grey: Grey, detector: Detector, size: Shape, box: Box, bands: slice) -> np.ndarray:
    aligned = box._replace(top=box.top - box.top % ALIGNMENT, left=box.left - box.left % ALIGNMENT)
    context = aligned.grown(OVERLAP).within(Box.of(size))
    step = np.divide(grey.box.shape, size)
    window = grey.sample((context.centre[None] + 0.5) * step - 0.5, np.diag(step)[None], context.shape)
    cracks = detector.cracks(window, grey.tonal_range or 1)[0][box.relative_to(context).slices]
    return np.rint(255 * cracks).astype(np.uint8)
