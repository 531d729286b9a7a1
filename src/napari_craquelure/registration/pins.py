"""Correct one spot of a registration, and leave the rest."""

from dataclasses import replace

import numpy as np
from scipy.spatial.distance import cdist

from napari_craquelure.errors import RegistrationError
from napari_craquelure.geometry.matches import Matches
from napari_craquelure.geometry.spline import STEEPEST, Spline
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.registration.landmarks import CLICK_ERROR_PX, check_inside
from napari_craquelure.registration.result import Registration
from napari_craquelure.registration.verdict.assessment import revised

_LEAST_REACH = 0.1  # of the overlap's longer side
_REACH_PER_PX = 8  # of the correction, which keeps its slope gentle
_CELLS_PER_REACH = 5


def pin(result: Registration, pins: Matches) -> Registration:
    """A registration that obeys these pairs exactly, and is unchanged away from them. No pixels are read.

    A pin reaches a tenth of the painting's side, or eight times as far as it moves its spot if that is more.

    Args:
        result: The registration to correct. Its earlier pins still hold.
        pins: Pairs of points that show the same spot.

    >>> corrected = pin(result, Matches.between([[410, 655]], [[388, 602]]))
    """
    if not len(pins):
        return result
    check_inside(pins, result.reference.box, result.moving.box, "Pin")
    pins = result.pins + pins
    shifts = result.moving_to_reference(pins.moving) - pins.reference
    largest = float(np.linalg.norm(shifts, axis=1).max())
    reach = max(_LEAST_REACH * max(result.overlap.shape), _REACH_PER_PX * largest)
    correction = _interpolating(pins.reference, shifts, reach)
    if correction.slope > 2 * STEEPEST or np.abs(correction(pins.reference) - shifts).max() > 0.05:
        raise RegistrationError("Two pins lie close together and pull different ways. Move or delete one of them.")
    transform = replace(result.transform, corrections=(correction, *result.transform.corrections))

    # At a pin the error is the click's. Further out the old bound holds, and the correction may be needless.
    points = result.bound.points
    say = _wendland(cdist(points, pins.reference).min(axis=1) / reach)
    before = result.bound.radii.ravel() + np.linalg.norm(correction(points), axis=1)
    bound = result.bound.with_radii(say * CLICK_ERROR_PX * result.coarser_pixel + (1 - say) * before)
    return replace(revised(result, transform, bound), pins=pins)


def _interpolating(points: np.ndarray, shifts: np.ndarray, reach: float) -> Spline:
    """A sum of radial basis functions with compact support, as a spline that is zero at its edges."""
    box = Box.around(points).grown(int(reach * (1 + 2 / _CELLS_PER_REACH)) + 1)
    grid = Spline.flat(box, int(np.ceil(max(box.shape) / reach * _CELLS_PER_REACH)))
    bumps = _wendland(cdist(grid.knots, points) / reach)
    indices, basis = grid.support(points)
    at_points = np.einsum("nk,nkp->np", basis, bumps[indices])
    return grid.with_coefficients(bumps @ np.linalg.lstsq(at_points, shifts, rcond=1e-6)[0])


def _wendland(radii: np.ndarray) -> np.ndarray:
    return np.asarray((1 - radii).clip(0) ** 4 * (4 * radii + 1))
