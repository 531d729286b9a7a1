"""What a search asks of the image, whether profiles or patches answer."""

from typing import NamedTuple, Protocol

import numpy as np

Numbers = np.ndarray | slice
ALL = slice(None)


class Observation(NamedTuple):
    points: np.ndarray  # (..., K, D): where the image puts the landmarks
    whitening: np.ndarray  # (..., K, E, D): turns an offset from there into E standard deviations


class Expert(Protocol):
    """Points are (..., K, D). `steps` lead from each to the next sample, along the way that its landmark faces."""

    def distances(self, level: int, points: np.ndarray, steps: np.ndarray, numbers: Numbers = ALL) -> np.ndarray:
        """(..., K): how unlike the examples the image is there. Their own distances are about 1."""

    def observe(self, level: int, points: np.ndarray, steps: np.ndarray) -> Observation:
        """Where each landmark lies, within a few steps of its point."""
