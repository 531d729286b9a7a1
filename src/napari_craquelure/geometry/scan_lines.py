"""The unevenness of a scanner, which shifts each row, or each column, as a whole."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np


@dataclass(frozen=True, eq=False)
class ScanLines:
    """An even scan would show at line `lines[i]` what this one shows `shifts[i]` further on."""

    axis: int  # 0 if the lines are rows
    lines: np.ndarray  # (N,) ascending
    shifts: np.ndarray  # (N, 2)

    def to_scan(self, points: np.ndarray) -> np.ndarray:
        return np.asarray(points + self._shifts_at(points, self.lines))

    def to_even(self, points: np.ndarray) -> np.ndarray:
        return np.asarray(points - self._shifts_at(points, self._scanned_lines))

    @property
    def folds(self) -> bool:
        return bool((np.diff(self.lines) <= 0).any() or (np.diff(self._scanned_lines) <= 0).any())

    @cached_property
    def _scanned_lines(self) -> np.ndarray:
        return np.asarray(self.lines + self.shifts[:, self.axis])

    def _shifts_at(self, points: np.ndarray, lines: np.ndarray) -> np.ndarray:
        return np.stack([np.interp(points[..., self.axis], lines, shifts) for shifts in self.shifts.T], axis=-1)
