"""Apply a registration to an image."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from napari_craquelure.errors import RegistrationError
from napari_craquelure.geometry.choices import Resolution
from napari_craquelure.geometry.transform import affine, project, scaling
from napari_craquelure.imaging.image import Image, Shape
from napari_craquelure.imaging.pyramid import level_sizes
from napari_craquelure.io.images import ImageLike, as_image
from napari_craquelure.registration.result import Registration
from napari_craquelure.render.resample import resample


def warp(
    image: ImageLike,
    result: Registration,
    *,
    resolution: Resolution = "reference",
    inverse: bool = False,
    labels: bool = False,
    sizes: Sequence[Shape] | None = None,
) -> Image:
    """The moving image, or any other on its grid, as it lies on the reference. Nothing is drawn until it is used.

    With `resolution="moving"` the result has the reference's frame but pixels as fine as the moving image's, and covers
    only the overlap's bounding box if that is a small part of it. `inverse` takes an image on the reference's grid
    to the moving image's instead. `labels` keeps values from being mixed. `sizes` are those of the pyramid's levels.
    """
    source, target = (result.reference, result.moving) if inverse else (result.moving, result.reference)
    image = as_image(image, size=source.size)
    if image.size != source.size:
        raise RegistrationError(
            f"{image.name or 'This image'} has {image.size[1]} x {image.size[0]} pixels, "
            f"but the registration is for an image of {source.size[1]} x {source.size[0]}."
        )
    to_source = result.moving_to_reference if inverse else result.reference_to_moving
    size, to_target = (target.size, np.eye(3)) if inverse else output_grid(result, resolution)

    pixel_mm = target.pixel_size_mm
    if not pixel_mm and (own_mm := image.pixel_size_mm or source.pixel_size_mm):
        pixel_mm = own_mm * result.scale ** (-1 if inverse else 1)
    described = replace(
        image,
        name=f"{image.name or 'image'} registered",
        labels=labels or image.labels,
        pixel_size_mm=pixel_mm and pixel_mm * float(to_target[0, 0]),
        sources=image.sources + result.sources,
    )
    return resample(described, lambda points: to_source(project(to_target, points)), sizes or level_sizes(size))


def output_grid(result: Registration, resolution: Resolution) -> tuple[Shape, np.ndarray]:
    """The size of a warped image, and the (3, 3) matrix from its pixels to the reference's."""
    whole = result.reference.box
    if resolution == "reference":
        return whole.shape, np.eye(3)
    overlap = result.overlap
    frame = overlap if overlap.area < 0.5 * whole.area else whole
    rows, columns = (max(1, round(side * result.scale)) for side in frame.shape)
    return (rows, columns), affine(np.eye(2), frame.origin) @ scaling(1 / result.scale)
