"""Turn a fit, automatic or clicked, into a result with a verdict."""

from collections.abc import Iterable
from importlib.metadata import version

import numpy as np
from scipy.spatial import KDTree

from napari_craquelure.geometry.fit import Fit
from napari_craquelure.imaging.image import Image
from napari_craquelure.registration.coverage import covered_share
from napari_craquelure.registration.options import Options
from napari_craquelure.registration.quality import Quality
from napari_craquelure.registration.result import Input, Registration

_LEAST_COVERAGE, _LEAST_IN_THE_MIDDLE = 0.5, 0.2
_LARGEST_MISFIT_PX = 1.5, 3.5  # the median, and the 95th percentile
_NEIGHBOURS = 5


def assess(
    reference: Image, moving: Image, fit: Fit, doubts: Iterable[str], options: Options, weights: str | None
) -> Registration:
    first, second, transform = Input.of(reference), Input.of(moving), fit.transform
    pixel = transform.coarser_pixel(first.box, second.box)
    residuals = fit.distances / pixel
    median, p95 = np.percentile(residuals, [50, 95]).tolist()
    coverage = covered_share(fit.matches.reference, transform, first.box, second.box)

    reasons = list(doubts)
    if coverage < _LEAST_COVERAGE:
        reasons.append("Most of the overlap has no evidence, and is unverified. The coverage layer shows where.")
    elif covered_share(fit.matches.reference, transform, first.box, second.box, middle=True) < _LEAST_IN_THE_MIDDLE:
        reasons.append("The middle has no evidence, so the alignment may follow a frame or a wall. Mask those.")
    if median > 2 * _LARGEST_MISFIT_PX[0] or (np.percentile(_misfit(fit) / pixel, [50, 95]) > _LARGEST_MISFIT_PX).any():
        reasons.append("The matches don't follow the alignment closely. The residual layer shows where.")

    scale = transform.scale(transform.overlap(first.box, second.box))
    reference_mm = first.pixel_size_mm or (second.pixel_size_mm and second.pixel_size_mm * scale)
    if (
        first.pixel_size_mm
        and second.pixel_size_mm
        and abs(second.pixel_size_mm * scale / first.pixel_size_mm - 1) > 0.03
    ):
        reference_mm = None  # one of the files is wrong, and nothing says which
    quality = Quality(
        verdict="check" if reasons else "good",
        reasons=tuple(reasons) or ("Fine detail agrees across the overlap.",),
        median_error_px=median,
        p95_error_px=p95,
        coverage=coverage,
        pixel_size_mm=reference_mm and reference_mm * pixel,
    )
    return Registration(
        first, second, transform, fit.matches, residuals, quality, options, version("napari-craquelure"), weights
    )


def _misfit(fit: Fit) -> np.ndarray:
    """The part of each match's error that its neighbours share. That is the transform's fault; the rest is noise."""
    points = fit.matches.reference
    _, nearest = KDTree(points).query(points, range(1, min(_NEIGHBOURS, len(points)) + 1))
    return np.asarray(np.linalg.norm(np.median(fit.errors[nearest], axis=1), axis=1))
