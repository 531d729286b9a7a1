"""Apply a registration to an image."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from napari_craquelure.errors import RegistrationError
from napari_craquelure.imaging.image import Image, Shape
from napari_craquelure.imaging.pyramid import level_sizes
from napari_craquelure.io.images import ImageLike, as_image
from napari_craquelure.registration.result import Registration
from napari_craquelure.render.resample import resample

Resolution = Literal["reference", "moving"]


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
    frame, zoom = target.box, np.ones(2)
    if resolution == "moving" and not inverse:
        overlap = result.transform.overlap(target.box, source.box)
        frame = overlap if overlap.area < 0.5 * frame.area else frame
        zoom = np.rint(np.multiply(frame.shape, result.scale)) / frame.shape
    rows, columns = np.rint(frame.shape * zoom).astype(int).tolist()

    pixel_mm = target.pixel_size_mm
    if not pixel_mm and source.pixel_size_mm:
        pixel_mm = source.pixel_size_mm * result.scale ** (-1 if inverse else 1)
    described = replace(
        image,
        name=f"{image.name or 'image'} registered",
        labels=labels or image.labels,
        pixel_size_mm=pixel_mm and pixel_mm / float(zoom.mean()),
        sources=image.sources + result.sources,
    )
    return resample(described, lambda points: to_source((points + 0.5) / zoom - 0.5 + frame.origin), sizes or level_sizes((rows, columns)))
