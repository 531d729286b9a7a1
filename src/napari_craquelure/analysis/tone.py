"""A radiograph's characteristic curve.

What lies in the beam adds up in absorbance, but film and processing squeeze the darkest and lightest tones. So the
same thread or bar is strong in the mid-tones and absent under lead white, and is only subtracted well in absorbance.
"""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

_TABLE_LENGTH = 2**14
_TONES = np.linspace(-1, 2, 3073)  # well past black and white, which are 0 and 1


@dataclass(frozen=True)
class LookupTable:
    """A function that is sampled evenly from `start` to `stop`, and has a slope of 1 beyond."""

    start: float
    stop: float
    offsets: np.ndarray  # the function less its argument

    @classmethod
    def through(cls, arguments: np.ndarray, values: np.ndarray) -> Self:
        even = np.linspace(arguments[0], arguments[-1], _TABLE_LENGTH)
        return cls(float(even[0]), float(even[-1]), np.asarray(np.interp(even, arguments, values) - even, np.float32))

    def __call__(self, values: np.ndarray) -> np.ndarray:
        last = len(self.offsets) - 1
        places = cv2.patchNaNs((np.atleast_2d(values) - self.start) * np.float32(last / (self.stop - self.start)), 0)
        found = cv2.remap(
            self.offsets[None], places, np.zeros_like(places), cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
        )
        return values + found.reshape(values.shape)


@dataclass(frozen=True)
class ToneCurve:
    """Both directions take and give float32 arrays."""

    to_absorbance: LookupTable
    to_tone: LookupTable

    @classmethod
    def with_contrast(cls, contrast: np.ndarray) -> Self:
        """`contrast` is the curve's slope at evenly spaced tones from black to white."""
        slopes = np.interp(_TONES, np.linspace(0, 1, len(contrast)), contrast)
        absorbances = np.cumsum(1 / slopes) * (_TONES[1] - _TONES[0])
        absorbances -= np.interp(0, _TONES, absorbances)
        return cls(LookupTable.through(_TONES, absorbances), LookupTable.through(absorbances, _TONES))

    def contrast(self, tones: np.ndarray) -> np.ndarray:
        step = np.float32(0.01)
        return 2 * step / (self.to_absorbance(tones + step) - self.to_absorbance(tones - step))

    def lightening(self, tones: np.ndarray, absorbance: np.ndarray) -> np.ndarray:
        """How much of these tones is due to this much of their absorbance."""
        total = self.to_absorbance(tones)
        return self.to_tone(total) - self.to_tone(total - absorbance)


LINEAR = ToneCurve.with_contrast(np.ones(2))
