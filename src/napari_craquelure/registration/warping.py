"""Apply a registration to an image."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from napari_craquelure.errors import RegistrationError
from napari_craquelure.geometry.choices import Resolution
from napari_craquelure.geometry.transform import affine, project, scaling
from napari_craquelure.imaging.derive import derive
from napari_craquelure.imaging.image import Image, Shape
from napari_craquelure.imaging.lazy import mapped
from napari_craquelure.imaging.pyramid import level_sizes
from napari_craquelure.imaging.scale import Spacing, agreed_spacing, spacing_of
from napari_craquelure.io.images import ImageLike, as_image
from napari_craquelure.registration.result import Registration
from napari_craquelure.render.choices import Interpolation
from napari_craquelure.render.resample import resample


def warp(
    image: ImageLike,
    result: Registration,
    *,
    resolution: Resolution = "reference",
    inverse: bool = False,
    labels: bool = False,
    interpolation: Interpolation = "cubic",
    sizes: Sequence[Shape] | None = None,
) -> Image:
    """The moving image, or any other on its grid, as it lies on the reference. Nothing is drawn until it is used.

    Args:
        image: An `Image`, a path or an array.
        result: The registration.
        resolution: With "moving", the result has the reference's frame but pixels as fine as the moving image's. If the
            overlap is a small part of the reference it covers only that, and its `offset` says where.
        inverse: Take an image on the reference's grid to the moving image's instead.
        labels: The values name regions, and are never mixed.
        interpolation: "cubic", "linear" or "nearest". None of them leaves the range of the neighbouring values.
        sizes: Those of the pyramid's levels.

    >>> registered = cq.warp("xray.tif", result)
    >>> counts = cq.warp("lead.tif", result, interpolation="nearest")
    """
    source, target = (result.reference, result.moving) if inverse else (result.moving, result.reference)
    image = as_image(image, size=source.size)
    if image.size != source.size:
        raise RegistrationError(
            f"{image.name or 'This image'} has {image.size[1]} x {image.size[0]} pixels, "
            f"but the registration is for an image of {source.size[1]} x {source.size[0]}."
        )
    to_source = result.moving_to_reference if inverse else result.transform.seen_at
    size, to_target = (target.size, np.eye(3)) if inverse else output_grid(result, resolution)
    step = float(to_target[0, 0])
    warped = resample(
        replace(image, labels=labels or image.labels),
        lambda points: to_source(project(to_target, points)),
        sizes or level_sizes(size),
        interpolation,
    )
    spacing = _spacing(image, result, inverse)
    top, left = (project(to_target, np.full(2, -0.5)) + 0.5) / step
    return replace(
        warped.with_spacing(spacing and spacing.times(step)),
        name=f"{image.name or 'image'} registered",
        offset=(round(float(top), 6), round(float(left), 6)),
        sources=tuple(dict.fromkeys(image.sources + result.sources)),
    )


def error_image(result: Registration) -> Image:
    """The error bound, in reference pixels, as a lazy image on the reference's grid. It is NaN off the painting."""
    from napari_craquelure.registration.maps import quality_maps  # slow to import, and warping needs none of it

    maps = quality_maps(result)
    cells = Image((maps.bound.astype(np.float32),), "error bound", sources=result.sources)
    sizes = level_sizes(result.reference.size)
    drawn = resample(cells, lambda points: (points - maps.origin) / maps.spacing, sizes, "linear", overhang=1)
    return derive(drawn, [mapped(level, _nan_for_zero) for level in drawn.levels]).with_spacing(result.pixel_size)


def _nan_for_zero(bounds: np.ndarray) -> np.ndarray:
    """Beyond the overlap, 0 would claim a perfect alignment."""
    return np.where(bounds > 0, bounds, np.float32(np.nan))


def _spacing(image: Image, result: Registration, inverse: bool) -> Spacing | None:
    """Of a pixel of the grid that the image goes to. The image may have been given a scale since it was registered."""
    source, target = (result.reference, result.moving) if inverse else (result.moving, result.reference)
    own = image.spacing if image.spacing and image.spacing.physical else spacing_of(source)
    return agreed_spacing(spacing_of(target), own, 1 / result.scale if inverse else result.scale)


def output_grid(result: Registration, resolution: Resolution) -> tuple[Shape, np.ndarray]:
    """The size of a warped image, and the (3, 3) matrix from its pixels to the reference's."""
    whole = result.reference.box
    if resolution == "reference":
        return whole.shape, np.eye(3)
    overlap = result.overlap
    frame = overlap if overlap.area < 0.5 * whole.area else whole
    rows, columns = (max(1, round(side * result.scale)) for side in frame.shape)
    return (rows, columns), affine(np.eye(2), frame.origin) @ scaling(1 / result.scale)
