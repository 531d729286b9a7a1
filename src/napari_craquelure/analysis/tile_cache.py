"""A cache for the stages of a tiled computation."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from threading import Lock
from typing import Any

import numpy as np

from napari_craquelure.analysis.filters import whole_squares
from napari_craquelure.imaging.tiles import Box


@dataclass
class _Slot:
    lock: Lock = field(default_factory=Lock)
    values: np.ndarray | None = None


class TileCache:
    """An unbounded plane of values that is computed in squares, of which the latest `capacity` are kept."""

    def __init__(self, compute: Callable[[Box], np.ndarray], side: int, capacity: int):
        self._compute = compute
        self._side = side
        self._capacity = capacity
        self._slot = lru_cache(capacity)(lambda square: _Slot())

    def __reduce__(self) -> tuple[Any, ...]:
        """A cluster's workers start with an empty cache."""
        return TileCache, (self._compute, self._side, self._capacity)

    def read(self, box: Box) -> np.ndarray:
        parts = {square: self._values(square) for square in whole_squares(box, self._side).tiles(self._side)}
        first = next(iter(parts.values()))
        whole = np.empty(box.shape + first.shape[2:], first.dtype)
        for square, values in parts.items():
            shared = square.within(box)
            whole[shared.relative_to(box).slices] = values[shared.relative_to(square).slices]
        return whole

    def _values(self, square: Box) -> np.ndarray:
        slot = self._slot(square)
        with slot.lock:
            if slot.values is None:
                slot.values = self._compute(square)
            return slot.values
