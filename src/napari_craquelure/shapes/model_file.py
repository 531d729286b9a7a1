"""Shape models as files.

Version 1 had only profiles, and those were shorter. Version 2 adds patches, the descent and the calibration.
"""

from collections.abc import Iterable
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from napari_craquelure.io.arrays import reading_arrays, write_arrays
from napari_craquelure.io.files import PathLike
from napari_craquelure.shapes.appearance import Appearance
from napari_craquelure.shapes.calibration import Calibration
from napari_craquelure.shapes.descent import FEATURES, SupervisedDescent
from napari_craquelure.shapes.distribution import ShapeDistribution
from napari_craquelure.shapes.fitting import Fitter
from napari_craquelure.shapes.landmarks import checked_cells
from napari_craquelure.shapes.patches import CHANNELS, SIDE, PatchModel
from napari_craquelure.shapes.profiles import ProfileModel
from napari_craquelure.shapes.scale_space import STEPS

_FORMAT = "shape model", 2
_NOTES_OF_VERSION_1 = {"half": 3}


def write_model(
    path: PathLike, fitter: Fitter, usual_place: np.ndarray, calibration: Calibration, inputs: Iterable[Path]
) -> None:
    arrays = {"cells": fitter.cells, "usual_place": usual_place, "factors": calibration.factors}
    for part in filter(None, (fitter.prior, *vars(fitter.appearance).values())):
        arrays |= {field.name: getattr(part, field.name) for field in fields(part)}
    notes = {"half": arrays.pop("half", None), "most_strain": calibration.most_mahalanobis}
    write_arrays(path, *_FORMAT, arrays, notes, inputs)


def read_model(path: PathLike) -> tuple[Fitter, np.ndarray, Calibration]:
    """What `write_model` was given."""
    with reading_arrays(path, *_FORMAT) as (arrays, notes):
        _check_sizes(arrays)
        stored = arrays | (notes or _NOTES_OF_VERSION_1)
        appearance = Appearance(*(_part(kind, stored) for kind in (ProfileModel, PatchModel, SupervisedDescent)))
        cells = checked_cells(arrays["cells"], *arrays["mean"].shape)
        if appearance.profiles:
            np.linalg.cholesky(appearance.profiles.covariances)
            if not 0 < 4 * int(appearance.profiles.half) < appearance.profiles.means.shape[-1]:
                raise ValueError("its profiles have the wrong length")
        elif not appearance.patches:
            raise ValueError("it holds no appearance")
        prior = ShapeDistribution(arrays["mean"], arrays["modes"])
        calibration = (
            Calibration(arrays["factors"], float(notes["most_strain"])) if notes else Calibration.assumed(prior)
        )
        return Fitter(prior, cells, appearance), arrays["usual_place"], calibration


def _part(kind: Any, stored: dict[str, Any]) -> Any:
    names = [field.name for field in fields(kind)]
    return kind(*(stored[name] for name in names)) if names[0] in stored else None


def _check_sizes(arrays: dict[str, np.ndarray]) -> None:
    shape = arrays["mean"].shape
    each = len(STEPS), shape[0]
    features = arrays["means"].shape[-1] if "means" in arrays else 0
    sizes = {
        "modes": (len(arrays["modes"]), *shape),
        "usual_place": shape,
        "factors": shape[:1],
        "means": (*each, features),
        "covariances": (*each, features, features),
        "filters": (*each, CHANNELS, SIDE, SIDE),
        "biases": each,
        "spreads": each,
        "whitening": (*each, 2, 2),
        "usual": (shape[0], FEATURES),
        "moves": (shape[0], FEATURES, 2),
    }
    if any(array.shape != sizes.get(name, array.shape) for name, array in arrays.items()):
        raise ValueError("its parts don't fit together")
