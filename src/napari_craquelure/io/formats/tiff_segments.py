"""Lazy pixels from the tiles or compressed strips of a large TIFF."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
import tifffile
import zarr

from napari_craquelure.imaging.tiles import Box
from napari_craquelure.io.files import reading

_ONE_BELT_AT_A_TIME = Lock()


@dataclass(frozen=True)
class Segments:
    """Holds no open file, so that it can be sent to another process."""

    path: Path
    modified: int
    level: int
    shape: tuple[int, ...]  # (H, W) or (H, W, bands)
    planar: bool
    belt: int | None  # for strips: how many rows to decode together, since every box in them needs them whole

    def draw(self, box: Box, bands: slice) -> np.ndarray:
        with reading(self.path, "an image"):
            if self.belt is None:
                return self.decode(box, bands)
            parts = []
            for top in range(box.top // self.belt * self.belt, box.bottom, self.belt):
                belt = Box(top, 0, top + self.belt, self.shape[1]).within(Box.of(self.shape))
                with _ONE_BELT_AT_A_TIME:
                    pixels = _belt(self, belt, bands.start, bands.stop)
                parts.append(pixels[box.within(belt).relative_to(belt).slices])
            return np.concatenate(parts)

    def decode(self, box: Box, bands: slice) -> np.ndarray:
        array = _opened(self.path, self.modified, self.level)
        if not self.planar:
            return np.asarray(array[(*box.slices, bands)[: array.ndim]])
        planes = np.ndindex(array.shape[:-2])
        return np.dstack([array[(*plane, *box.slices)] for plane in list(planes)[bands]])


@lru_cache(maxsize=4)
def _belt(segments: Segments, belt: Box, start: int | None, stop: int | None) -> np.ndarray:
    return segments.decode(belt, slice(start, stop))


@lru_cache(maxsize=32)
def _opened(path: Path, modified: int, level: int) -> Any:
    if path.stat().st_mtime_ns != modified:
        raise ValueError("it has changed since it was opened")
    return zarr.open(tifffile.imread(path, aszarr=True, level=level), mode="r")
