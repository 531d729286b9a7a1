"""From a refined alignment to the transform that was asked for, with its bound."""

from dataclasses import replace

import numpy as np

from napari_craquelure.geometry.choices import Model
from napari_craquelure.geometry.fit import Fit, fit_transform
from napari_craquelure.geometry.scan_lines import ScanLines
from napari_craquelure.geometry.transform import Transform
from napari_craquelure.imaging.grey import Grey
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.registration.bound import BoundMap, Cause
from napari_craquelure.registration.refine.alignment import Alignment
from napari_craquelure.registration.refine.blocks import SURE_PX
from napari_craquelure.registration.verdict.assessment import Estimate
from napari_craquelure.registration.verdict.error_bound import (
    bound_of_alignment,
    bound_of_unchecked_fit,
    distance_to_two,
)
from napari_craquelure.registration.verdict.painting import find_painting
from napari_craquelure.registration.verdict.silence import with_silence

_LINE_ERROR_PX = 0.6  # of a single scan line, which no window is narrow enough to see


def refined_estimate(
    reference: Grey, moving: Grey, alignment: Alignment, model: Model, scan_lines: ScanLines | None
) -> Estimate:
    """With `scan_lines`, the moving image and the alignment are those of an even scan."""
    fit = alignment.fit
    strays = alignment.strays
    overlap = fit.transform.overlap(reference.box, moving.box)
    bound = bound_of_alignment(alignment, overlap)
    bound = bound.on(find_painting(reference, moving, alignment, bound))
    bound = with_silence(bound, alignment, overlap)
    transform = replace(fit.transform, scan_lines=scan_lines)
    matches = fit.matches + strays
    if scan_lines:
        matches = replace(matches, moving=scan_lines.to_scan(matches.moving))
        measured = np.hypot(bound.radii, _LINE_ERROR_PX * alignment.finest.step)
        bound = bound.with_radii(measured + _unmeasured_shifts(alignment, scan_lines, bound))
    errors = np.append(fit.distances, fit.transform.misses(strays))
    if model != "spline":
        plain = fit_transform(matches, model, overlap, start=transform)
        bound = bound.widened(1.1 * plain.transform.distances_from(transform, bound.points), Cause.MODEL)
        transform = plain.transform
        errors = plain.distances

    limit = max(SURE_PX * alignment.finest.step, float(np.percentile(matches.uncertainty, 20)))
    is_sure = matches.uncertainty <= limit
    is_shown = errors[is_sure] <= max(4 * limit, float(np.median(errors[is_sure])))
    return Estimate(transform.snapped(overlap), bound, matches[is_sure], errors[is_sure], is_shown)


def _unmeasured_shifts(alignment: Alignment, scan_lines: ScanLines, bound: BoundMap) -> np.ndarray:
    """For each cell. A line that was not measured may lie as far out as any, the other way from where it is put."""
    level = alignment.finest
    scale = alignment.transform.scale(Box.around(bound.points))
    places = alignment.transform.reference_to_moving(bound.points)
    gaps = distance_to_two(scan_lines.lines[:, None], places[:, [scan_lines.axis]]) / scale
    assumed = np.linalg.norm(scan_lines.to_scan(places) - places, axis=1)
    possible = np.percentile(np.linalg.norm(scan_lines.shifts, axis=1), 95)
    # The lines' shifts and the spline can trade places where both are measured, so its bend says nothing beyond.
    bend = alignment.transform.distances_from(Transform(alignment.fit.trend.matrix), bound.points)
    errors = np.where(gaps < level.side * level.step / 2, 0, (assumed + possible) / scale + bend)
    return errors.reshape(bound.radii.shape)


def unchecked_estimate(reference: Box, moving: Box, fit: Fit) -> Estimate:
    """Of a fit to landmarks or keypoints, which was not compared with the pixels."""
    transform = fit.transform
    bound = bound_of_unchecked_fit(
        fit, transform.overlap(reference, moving), transform.coarser_pixel(reference, moving)
    )
    bound = bound.on(moving.contains(transform.reference_to_moving(bound.points)))
    return Estimate(transform, bound, fit.matches, fit.distances, np.ones(len(fit.matches), bool))
