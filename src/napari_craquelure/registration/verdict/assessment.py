"""Put a transform, its bound and the doubts about it together as a result."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from importlib.metadata import version

import numpy as np

from napari_craquelure.geometry.matches import Matches
from napari_craquelure.geometry.transform import Transform
from napari_craquelure.imaging.image import Image
from napari_craquelure.imaging.scale import agreed_scale
from napari_craquelure.registration.bound import BoundMap
from napari_craquelure.registration.options import Options
from napari_craquelure.registration.quality import Doubt, Quality
from napari_craquelure.registration.result import Input, Registration
from napari_craquelure.registration.verdict.areas import judged

_WORTH_SAYING = 0.1  # of the overlap


@dataclass(frozen=True, eq=False)
class Estimate:
    transform: Transform
    bound: BoundMap
    matches: Matches  # those that disagree as well
    errors: np.ndarray  # (N,) in reference pixels: what each missed by while it was left out
    is_shown: np.ndarray  # (N,) which are kept in the result


def assess(
    reference: Image, moving: Image, estimate: Estimate, doubts: Iterable[Doubt], options: Options, weights: str | None
) -> Registration:
    first, second = Input.of(reference), Input.of(moving)
    transform = estimate.transform
    pixel = transform.coarser_pixel(first.box, second.box)
    residuals = estimate.errors / pixel
    scale = agreed_scale(first, second, transform.scale(transform.overlap(first.box, second.box)))
    quality = Quality(
        doubts=tuple(doubts),
        checked=_what_was_checked(estimate),
        median_bound_px=0,
        p95_bound_px=0,
        coverage=0,
        median_error_px=float(np.median(residuals)),
        p95_error_px=float(np.percentile(residuals, 95)),
        pixel_size_mm=scale.mm * pixel if scale else None,
    )
    return Registration(
        reference=first,
        moving=second,
        transform=transform,
        bound=estimate.bound,
        matches=estimate.matches[estimate.is_shown],
        residuals=residuals[estimate.is_shown],
        quality=judged(quality, estimate.bound, pixel),
        options=options,
        software=version("napari-craquelure"),
        weights=weights,
    )


def _what_was_checked(estimate: Estimate) -> str:
    transform = estimate.transform
    left_out = 1 - estimate.bound.painting.mean()
    pieces = f", in {len(transform.pieces)} pieces" if transform.joins else ""
    lines = ", once uneven scan lines are evened out" if transform.scan_lines else ""
    rest = f" {100 * left_out:.0f} % of the overlap is surround, masked or blank, and was not judged."
    return f"Fine detail agrees{pieces}{lines}.{rest if left_out > _WORTH_SAYING else ''}"


def revised(result: Registration, transform: Transform, bound: BoundMap) -> Registration:
    """The same registration with a corrected transform, and the verdict that its new bound calls for."""
    return replace(
        result, transform=transform, bound=bound, quality=judged(result.quality, bound, result.coarser_pixel)
    )
