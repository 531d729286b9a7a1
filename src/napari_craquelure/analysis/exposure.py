"""How an X-ray was exposed, as the edges of its cradle show. Each edge gives pairs (N, 2) of tones: outside, inside."""

import numpy as np
from scipy import optimize

from napari_craquelure.analysis.filters import TINY, mad_sigma
from napari_craquelure.analysis.tone import ToneCurve

_LEAST_CONTRAST = 0.12  # of the greatest, in the tone curve: noise is never raised more than eightfold
_CURVE_KNOTS = np.linspace(-1, 1, 33)
_CURVE_PRIOR = 0.1  # how firmly the tone curve is held straight where the edges say little
_BETTER_EXPOSED = 1.5  # times the contrast


def exposure_lift(pairs: list[np.ndarray], curve: ToneCurve) -> float:
    """The absorbance to add everywhere, if the film was exposed for what lies behind the members.

    The gaps are then nearly black, and making the rest as dark would throw its detail away.
    """
    tones = np.median(np.concatenate(pairs), axis=0).astype(np.float32)
    outside, inside = curve.contrast(tones)
    return float(np.diff(curve.to_absorbance(tones))[0]) if inside > _BETTER_EXPOSED * outside else 0.0


def fit_tone_curve(pairs: list[np.ndarray]) -> ToneCurve:
    """The curve under which each edge makes the same step in absorbance, whatever paint lies over it."""
    tones = np.concatenate(pairs)
    starts = np.cumsum([len(seen) for seen in pairs])[:-1]

    def contrast_of(coefficients: np.ndarray) -> np.ndarray:
        logarithm = np.polynomial.legendre.legval(_CURVE_KNOTS, [0, *coefficients])
        return np.exp(logarithm - logarithm.max()).clip(_LEAST_CONTRAST)

    def misfits(coefficients: np.ndarray) -> np.ndarray:
        """Orthogonal regression: both sides are as noisy as each other."""
        gains = 1 / contrast_of(coefficients)
        knots = np.linspace(0, 1, len(gains))
        absorbances = np.interp(tones, knots, (np.cumsum(gains) - gains / 2) * knots[1])
        steps = np.split(absorbances[:, 1] - absorbances[:, 0], starts)
        deviations = np.concatenate([step - np.median(step) for step in steps])
        return deviations / np.linalg.norm(np.interp(tones, knots, gains), axis=1)

    noise = mad_sigma(misfits(np.zeros(3))) + TINY

    def residuals(coefficients: np.ndarray) -> np.ndarray:
        errors = np.tanh(misfits(coefficients) / (2 * noise))
        return np.concatenate([errors / np.sqrt(len(errors)), _CURVE_PRIOR * coefficients])

    fit = optimize.least_squares(residuals, np.zeros(3), diff_step=1e-3, max_nfev=12, ftol=1e-3)
    return ToneCurve.with_contrast(contrast_of(fit.x))
