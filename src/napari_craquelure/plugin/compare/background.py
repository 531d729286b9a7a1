"""Tiles that are too slow for the GUI thread. They stay clear until a worker has computed them."""

import os
from collections import OrderedDict, deque
from functools import partial
from threading import Lock

import numpy as np
from qtpy.QtCore import QObject, Signal
from superqt.utils import create_worker

from napari_craquelure.imaging.image import Pixels
from napari_craquelure.imaging.lazy import TILE, lazy_pixels, load
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.plugin.toolkit.status import describe_error

_MOST_WAITING = 48  # a screenful: older requests are for places that the user has left
_MOST_KEPT = 200
_WORKERS = min(4, os.cpu_count() or 1)

_Key = tuple[str, Box]


class BackgroundTiles(QObject):
    arrived = Signal(object)  # the shape of the level that has a new tile
    failed = Signal(str)
    _wanted = Signal()

    def __init__(self, parent: QObject):
        super().__init__(parent)
        self._kept: OrderedDict[_Key, np.ndarray] = OrderedDict()
        self._waiting: deque[tuple[_Key, Pixels]] = deque(maxlen=_MOST_WAITING)
        self._running: set[_Key] = set()
        self._lock = Lock()  # dask draws chunks in its own threads
        self._wanted.connect(self._start_more)

    @property
    def is_busy(self) -> bool:
        return bool(self._running or self._waiting)

    def defer(self, pixels: Pixels) -> Pixels:
        """Of a level that is see-through where it is NaN or has no alpha."""
        return lazy_pixels(partial(self._draw, pixels), pixels.shape, pixels.dtype).as_dask

    def cancel_requests(self) -> None:
        with self._lock:
            self._waiting.clear()

    def _draw(self, pixels: Pixels, box: Box, bands: slice) -> np.ndarray:
        block = np.full(box.shape + pixels.shape[2:], 0 if pixels.ndim == 3 else np.nan, pixels.dtype)
        aligned = box._replace(top=box.top // TILE * TILE, left=box.left // TILE * TILE)
        for part in aligned.tiles(TILE):
            tile = Box(part.top, part.left, part.top + TILE, part.left + TILE).within(Box.of(pixels.shape))
            if (ready := self._take((getattr(pixels, "name", ""), tile), pixels)) is not None:
                shared = tile.within(box)
                block[shared.relative_to(box).slices] = ready[shared.relative_to(tile).slices]
        return block[..., bands] if pixels.ndim == 3 else block

    def _take(self, key: _Key, pixels: Pixels) -> np.ndarray | None:
        with self._lock:
            if key in self._kept:
                self._kept.move_to_end(key)
                return self._kept[key]
            if key not in self._running and all(key != other for other, _ in self._waiting):
                self._waiting.append((key, pixels))
        self._wanted.emit()
        return None

    def _start_more(self) -> None:
        with self._lock:
            while self._waiting and len(self._running) < _WORKERS:
                key, pixels = self._waiting.pop()
                self._running.add(key)
                create_worker(_compute, key, pixels, _start_thread=True, _connect={"returned": self._on_done})

    def _on_done(self, outcome: tuple[_Key, tuple[int, ...], np.ndarray | Exception]) -> None:
        key, shape, tile = outcome
        with self._lock:
            self._running.discard(key)
            if isinstance(tile, Exception):
                self._waiting.clear()
            else:
                self._kept[key] = tile
            if len(self._kept) > _MOST_KEPT:
                self._kept.popitem(last=False)
        self._start_more()
        if isinstance(tile, Exception):
            self.failed.emit(describe_error(tile))
        else:
            self.arrived.emit(shape)


def _compute(key: _Key, pixels: Pixels) -> tuple[_Key, tuple[int, ...], np.ndarray | Exception]:
    try:
        return key, pixels.shape, load(pixels, key[1])
    except Exception as error:
        return key, pixels.shape, error
