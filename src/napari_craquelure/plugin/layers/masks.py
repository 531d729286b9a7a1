"""Masks, from what users draw or paint."""

import numpy as np
import shapely
from napari.layers import Layer, Shapes

from napari_craquelure.examination.regions import rings_of, shape_outline, trace_mask
from napari_craquelure.geometry.transform import project, stretching
from napari_craquelure.imaging.preview import fitted
from napari_craquelure.plugin.layers.images import image_of
from napari_craquelure.plugin.layers.placement import between, size_of
from napari_craquelure.render.resample import resample

_LONGEST_SIDE = 2048


def mask_of(drawn: Layer, image: Layer) -> np.ndarray:
    """Where a Shapes or Labels layer covers an image on the screen, at a size that is cheap for any image."""
    rows, columns = fitted(size_of(image), min(_LONGEST_SIDE, max(size_of(image))))
    to_drawn = between(image, drawn) @ stretching((rows, columns), size_of(image))
    if not isinstance(drawn, Shapes):
        labels = np.asarray(resample(image_of(drawn), lambda points: project(to_drawn, points), [(rows, columns)]))
        return np.asarray(np.atleast_3d(labels).any(axis=2))
    if not drawn.data:
        return np.zeros((rows, columns), bool)
    outlines = [project(np.linalg.inv(to_drawn), vertices[:, -2:]) for vertices in drawn.data]
    return np.asarray(Shapes(outlines, shape_type=drawn.shape_type).to_labels((rows, columns)) > 0)


def regions_of(drawn: Layer, image: Layer) -> list[list[np.ndarray]]:
    """The same as rings in the image's pixels, for each region."""
    if isinstance(drawn, Shapes):
        shapes = zip(drawn.data, drawn.shape_type, strict=True)
        outlines = (shape_outline(vertices[:, -2:], kind) for vertices, kind in shapes if len(vertices) > 2)
        return [[project(between(drawn, image), outline)] for outline in outlines]
    mask = mask_of(drawn, image)
    to_image = stretching(mask.shape, size_of(image))
    return [[project(to_image, ring) for ring in rings_of(part)] for part in shapely.get_parts(trace_mask(mask))]
