"""An examination's scale, from a line that a person drew, or else from its files."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from napari_craquelure.errors import CraquelureError
from napari_craquelure.examination.manifest import Scale
from napari_craquelure.imaging.image import Image
from napari_craquelure.imaging.scale import Spacing, agreed_spacing
from napari_craquelure.registration.result import Registration


def scale_from_line(start: ArrayLike, end: ArrayLike, mm: float) -> Scale:
    line = np.array([start, end], float)
    pixels = float(np.linalg.norm(line[1] - line[0]))
    if not (1 <= pixels < np.inf and 0 < mm < np.inf):
        raise CraquelureError("A scale needs two points a pixel or more apart, and a length above 0 mm.")
    return Scale(pixel_size_mm=mm / pixels, source=f"from a drawn line of {mm:g} mm", line=line.tolist())


def image_with_scale(image: Image, scale: Scale | None, step: float) -> Image:
    """`step` is the side of its pixels, in the reference's."""
    return image.with_scale(scale.pixel_size_mm * step, scale.source) if scale else image.with_spacing(None)


def result_with_scale(result: Registration, scale: Scale | None) -> Registration:
    """In place of whatever its images had when it was made."""
    mm = scale.pixel_size_mm if scale else None
    return replace(
        result,
        reference=replace(result.reference, pixel_size_mm=mm, scale_source=scale.source if scale else ""),
        moving=replace(result.moving, pixel_size_mm=None, scale_source=""),
        quality=replace(result.quality, pixel_size_mm=mm and mm * result.coarser_pixel),
    )


def scale_from_files(reference: Spacing | None, others: Sequence[tuple[str, Spacing, float]]) -> Scale | None:
    """`others` are names, spacings, and pixels for each of the reference's. If any two disagree, there is no scale."""
    claims = [("", reference)] if reference and reference.is_scale else []
    for name, spacing, zoom in others:
        agreed = agreed_spacing(reference, spacing, zoom)
        if agreed and agreed.is_scale:
            claims.append((f" of {name}" if spacing.physical else "", agreed))
        elif spacing.physical:
            return None
    if not claims or not all(agreed_spacing(claims[0][1], spacing, 1) for _, spacing in claims):
        return None
    witness, spacing = claims[0]
    return Scale(pixel_size_mm=spacing.mm, source=spacing.source + witness)
