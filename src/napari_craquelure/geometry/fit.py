"""One robust fit for every kind of match, with its error on matches that were left out."""

from dataclasses import dataclass

import numpy as np

from napari_craquelure.geometry.choices import Model
from napari_craquelure.geometry.matches import Matches
from napari_craquelure.geometry.matrix_fit import fit_matrix
from napari_craquelure.geometry.spline import Spline
from napari_craquelure.geometry.spline_fit import FOLDS, fit_spline, folds, surprise
from napari_craquelure.geometry.transform import Transform, project
from napari_craquelure.imaging.tiles import Box

_FEWEST_FOR_SPLINE = 12


@dataclass(frozen=True, eq=False)
class Fit:
    transform: Transform
    matches: Matches
    errors: np.ndarray  # (N, 2) in reference pixels: what each match missed by while it was left out

    @property
    def distances(self) -> np.ndarray:
        return np.asarray(np.linalg.norm(self.errors, axis=1))


def fit_transform(matches: Matches, model: Model, box: Box, cells: int = 6, start: Transform | None = None) -> Fit:
    """Fit over `box` of the reference. Matches far from the consensus, or from `start`, get little say."""
    whitening = matches.whitening

    def misses(matrix: np.ndarray, chosen: Matches = matches) -> np.ndarray:
        return np.asarray(project(np.linalg.inv(matrix), chosen.moving) - chosen.reference)

    def trust(errors: np.ndarray) -> np.ndarray:
        squares = surprise(errors, whitening)
        return np.asarray(1 / (1 + squares / (8 * max(1.0, float(np.median(squares))))) ** 2)

    weights = trust(start.moving_to_reference(matches.moving) - matches.reference) if start else np.ones(len(matches))
    for _ in range(4):
        matrix = fit_matrix(matches, weights, model, box)
        weights = trust(misses(matrix))

    if model == "spline" and len(matches) >= _FEWEST_FOR_SPLINE:
        grid, shifts = Spline.flat(box, cells), misses(matrix)
        if (first := fit_spline(grid, matches.reference, shifts, whitening, weights)) is not None:
            nearby = first.stiffness * np.array([1, 0.2])
            final = fit_spline(grid, matches.reference, shifts, whitening, trust(first.errors), nearby) or first
            return Fit(Transform(matrix, final.spline), matches, final.errors)

    errors = misses(matrix)
    if len(matches) > 3:
        sets = np.arange(len(matches)) if len(matches) < 3 * FOLDS else folds(len(matches))
        for left_out in sets == np.unique(sets)[:, None]:
            errors[left_out] = misses(fit_matrix(matches[~left_out], weights[~left_out], model, box), matches[left_out])
    return Fit(Transform(matrix), matches, errors)
