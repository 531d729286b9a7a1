"""Relative radiometric normalisation: give one photograph the tone curves and the lighting of another."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from napari_craquelure.analysis.filters import TINY, blur, enlarge_map, or_zero, shrink_known
from napari_craquelure.analysis.regression import irls_weights
from napari_craquelure.analysis.tone import LookupTable
from napari_craquelure.imaging.image import Shape
from napari_craquelure.imaging.preview import fitted
from napari_craquelure.imaging.pyramid import shrink
from napari_craquelure.imaging.tiles import Box

_THUMBNAIL = 320  # px on the longer side
_CELL = 4  # px of the thumbnail
_WINDOWS = 8, 8, 5, 3, 3, 2, 1.5  # cells, in turn. Light varies smoothly, so it is followed inwards; a loss is not
_GLOBAL_ITERATIONS = 4  # in which the tone curves are fitted anew
_CURVE_DOUBT = 0.1  # of a tone's distance from the median: how far out the curves may be until then
_QUANTILES = np.array([0.005, 0.03, 0.1, 0.25, 0.5, 0.75, 0.9, 0.97, 0.995])
_BEND = 2.5  # how many times steeper or flatter than its middle a tone curve may be
_GAIN_RANGE = 2.0  # the same for a local gain
_FLAT = 0.02  # of the tonal range: with less contrast than this, an area is brightened rather than stretched
_TIE = 0.0025  # of the tonal range: between quantiles as close as this, a curve keeps its usual slope
_UNSUPPORTED = 0.02  # where less than this share of a window agrees, the broader window's light is kept
# Lightness, red to green and yellow to blue: cleaning changes each in its own way, and noise is mostly in the first.
_OPPONENTS = np.array([[0.299, 0.587, 0.114], [0.5, -0.5, 0], [0.25, 0.25, -0.5]], np.float32)


@dataclass(frozen=True)
class Lighting:
    """From the colours of `before` to the opponent colours of `after`.

    Each colour has a rising curve, and then each opponent colour has a gain and an offset that vary slowly. A freer
    model, or one fitted by least squares, learns that white means paint, and so explains every filled loss away.
    """

    curves: list[LookupTable]
    gains: np.ndarray  # small maps, with a band for each opponent colour
    offsets: np.ndarray

    @classmethod
    def fit(cls, before: np.ndarray, after: np.ndarray) -> Self:
        """From two overviews with the same bands. What disagrees in one iteration hardly counts in the next."""
        cells = fitted(before.shape, min(_THUMBNAIL, max(before.shape)) / _CELL)
        size = cells[0] * _CELL, cells[1] * _CELL
        old, new = shrink_known(before, size), shrink_known(after, size)
        weights = np.isfinite(old + new).all(axis=2).astype(np.float32)
        target = opponent_colours(new)
        middle = np.nanmedian(target[..., 0])
        gains = np.ones((*cells, new.shape[2]), np.float32)
        offsets = np.zeros_like(gains)
        curves = _matching_curves(old, new, weights, _QUANTILES[3:6])
        for iteration, sigma in enumerate(_WINDOWS):
            relit = cls(curves, gains, offsets).relit(old, Box.of(size), size)
            if iteration < _GLOBAL_ITERATIONS:
                weights = irls_weights(target - relit, _CURVE_DOUBT * np.abs(relit[..., 0] - middle))
                unlit = (target - _enlarged(offsets, Box.of(size), size)) / _enlarged(gains, Box.of(size), size)
                curves = _matching_curves(old, opponent_colours(unlit, inverse=True), weights, _QUANTILES)
                relit = cls(curves, gains, offsets).relit(old, Box.of(size), size)
            else:
                # Beside a change there is more of it, if fainter. Fitting that would leave a halo of the other sign.
                weights = cv2.erode(irls_weights(target - relit), np.ones((3, 3), np.uint8))
            gain, mean_relit, mean_shift = _local_moments(or_zero(relit), or_zero(target), weights[..., None], sigma)
            gain = (gains * gain).clip(1 / _GAIN_RANGE, _GAIN_RANGE) / gains
            gains = gains * gain
            offsets = (offsets - mean_relit) * gain + mean_relit + mean_shift
        return cls(curves, gains, offsets)

    def relit(self, colours: np.ndarray, box: Box, size: Shape) -> np.ndarray:
        """`colours` is a box of a level of that size."""
        toned = cv2.merge([curve(band) for curve, band in zip(self.curves, cv2.split(colours), strict=True)])
        return opponent_colours(np.atleast_3d(toned)) * _enlarged(self.gains, box, size) + _enlarged(
            self.offsets, box, size
        )


def opponent_colours(colours: np.ndarray, inverse: bool = False) -> np.ndarray:
    if colours.shape[2] == 1:
        return colours
    return cv2.transform(colours, np.linalg.inv(_OPPONENTS) if inverse else _OPPONENTS)


def _enlarged(field: np.ndarray, box: Box, size: Shape) -> np.ndarray:
    return enlarge_map(field, box, size).reshape(*box.shape, -1)


def _matching_curves(old: np.ndarray, new: np.ndarray, weights: np.ndarray, quantiles: np.ndarray) -> list[LookupTable]:
    """Weighted histogram matching."""
    sampled = (weights > 0) & (np.indices(weights.shape) % 2 == 0).all(axis=0)
    old_knots, new_knots = (
        np.quantile(one[sampled], quantiles, axis=0, weights=weights[sampled], method="inverted_cdf")
        for one in (old, new)
    )
    middle = len(quantiles) // 2
    curves = []
    for tones, targets in zip(old_knots.T, new_knots.T, strict=True):
        usual = (targets[middle + 1] - targets[middle - 1] + _FLAT) / (tones[middle + 1] - tones[middle - 1] + _FLAT)
        slopes = (np.diff(targets) + _TIE * usual) / (np.diff(tones) + _TIE)
        slopes = slopes.clip(usual / _BEND, usual * _BEND)
        tones = np.concatenate([[tones[0] - 2], tones, [tones[-1] + 2]])
        rises = np.cumsum([0, *(np.diff(tones) * [usual, *slopes, usual])])
        curves.append(LookupTable.through(tones, rises - rises[middle + 1] + targets[middle]))
    return curves


def _local_moments(
    relit: np.ndarray, target: np.ndarray, weights: np.ndarray, sigma: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """In a sliding window: the ratio of the spreads, the mean of `relit`, and the difference of the means."""
    cells = weights.shape[0] // _CELL, weights.shape[1] // _CELL

    def total(values: np.ndarray) -> np.ndarray:
        return np.atleast_3d(blur(shrink(values, cells), sigma))

    support = total(weights) + TINY
    means = [total(weights * one) / support for one in (relit, target)]
    variances = [
        np.maximum(total(weights * one**2) / support - mean**2, 0) + _FLAT**2
        for one, mean in zip((relit, target), means, strict=True)
    ]
    confidence = support / (support + _UNSUPPORTED)
    return (variances[1] / variances[0]) ** (confidence / 2), means[0], (means[1] - means[0]) * confidence
