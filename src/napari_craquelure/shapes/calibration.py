"""What to expect of a model's fits, by cross-validation on its own examples."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from napari_craquelure.imaging.image import Image
from napari_craquelure.imaging.volume import Volume
from napari_craquelure.progress import Progress, silent
from napari_craquelure.shapes.appearance import Appearance, TrainingFeatures
from napari_craquelure.shapes.distribution import ShapeDistribution, procrustes_align
from napari_craquelure.shapes.fitting import Fitter
from napari_craquelure.shapes.scale_space import ScaleSpace

_FOLDS = 3
_MOST_TRIALS = 15
_LANDMARKS_IN_ALL_TRIALS = 20_000  # a fine mesh is slow to fit, and gives many errors from few trials
_POOLED_EXAMPLES = 4  # trials' worth of the error that all landmarks share
_HOLDS = 0.98  # of the trials, for 0.95 of new images, which are less like the examples than those are like each other
_LEAST_FACTOR = 1.73  # the radius that holds 0.95 of a round Gaussian, in root mean square spreads
_USUAL_FACTOR = 5.0  # about what the calibration gives for outlines
_LOST = 3.0  # times the median trial's error: such a fit went to the wrong place, which is the verdict's to find
_IMPLAUSIBLE = 2.5  # times the usual squared Mahalanobis distance of a shape from the mean


@dataclass(frozen=True, eq=False)
class Calibration:
    factors: np.ndarray  # (K,): from a fit's spreads to its uncertainty
    most_mahalanobis: float

    @classmethod
    def assumed(cls, prior: ShapeDistribution) -> Calibration:
        """For a model whose examples are no longer at hand."""
        return cls(np.full(len(prior.mean), _USUAL_FACTOR), _IMPLAUSIBLE * len(prior.with_bends().modes))

    @classmethod
    def measured(
        cls,
        raster: Callable[[int], Image | Volume],
        shapes: np.ndarray,
        cells: np.ndarray,
        features: Sequence[TrainingFeatures],
        progress: Progress,
    ) -> Calibration:
        """The factors include how consistently the examples were marked, which no image can show."""
        numbers = np.arange(len(shapes))
        count = np.clip(_LANDMARKS_IN_ALL_TRIALS // shapes.shape[1], _FOLDS, min(len(shapes), _MOST_TRIALS))
        tried = np.linspace(0, len(shapes), count, endpoint=False).astype(int)
        ratios = list[np.ndarray]()
        distances = list[float]()
        for left_out in (tried[fold::_FOLDS] for fold in range(_FOLDS)):
            known = np.setdiff1d(numbers, left_out)
            prior = ShapeDistribution.learn(shapes[known])
            fitter = Fitter(prior, cells, Appearance.learn([features[number] for number in known.tolist()]))
            for number in left_out:
                progress(len(ratios) / len(tried), "Trying the model on examples that it has not seen")
                image = raster(number)
                start = procrustes_align(prior.mean, shapes[number])
                found = fitter.find(image, ScaleSpace.around(image, start), start, {}, silent)
                ratios.append(np.linalg.norm(found.shape - shapes[number], axis=1) / found.spreads)
                distances.append(found.mahalanobis)
        by_the_prior = len(prior.with_bends().modes)  # what a draw from it has, on average
        return cls(_factors(np.array(ratios)), _IMPLAUSIBLE * max(by_the_prior, float(np.median(distances))))


def _factors(ratios: np.ndarray) -> np.ndarray:
    """From errors (trials, K) in units of the spreads."""
    errors = ratios.mean(axis=1)
    ratios = ratios[errors <= _LOST * np.median(errors)]
    usual = (ratios.sum(axis=0) + _POOLED_EXAMPLES * ratios.mean()) / (len(ratios) + _POOLED_EXAMPLES) + 1e-9
    # Each trial is measured against the others' errors, as a new image will be.
    without = usual + (usual - ratios) / (len(ratios) + _POOLED_EXAMPLES - 1)
    return np.asarray(np.maximum(usual * np.quantile(ratios / without, _HOLDS), _LEAST_FACTOR))
