"""Uncompressed pixels at a known place in a file, read a box at a time."""

import math
from pathlib import Path

import numpy as np

from napari_craquelure.imaging.lazy import LazyPixels, lazy_pixels
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.io.files import check_unchanged, stamp

_MAPPED_BYTES = 2**25  # at once


def raw_pixels(path: Path, offset: int, dtype: np.dtype, shape: tuple[int, ...], order: str) -> LazyPixels:
    """`shape` is (H, W) or (H, W, bands). `order` is that of the file's axes: "YXB", "YBX" or "BYX"."""
    height, width, depth = (*shape, 1)[:3]
    needed = offset + math.prod(shape) * dtype.itemsize
    if min(shape) < 1 or offset < 0:
        raise ValueError("its header gives an impossible size")
    if (present := path.stat().st_size) < needed:
        raise ValueError(f"it is cut short: its header describes {needed} bytes, and there are {present}")
    as_opened = stamp(path)
    native = dtype.newbyteorder("=")

    def map_rows(first: int, count: int, row_shape: tuple[int, ...]) -> np.ndarray:
        # A map of the whole file would count as memory in use, more with each page that is read.
        return np.memmap(
            as_opened.path, dtype, "r", offset + first * math.prod(row_shape) * dtype.itemsize, (count, *row_shape)
        )

    def draw(box: Box, bands: slice) -> np.ndarray:
        check_unchanged(as_opened)
        columns = box.slices[1]
        count = box.shape[0]
        block = np.empty((*box.shape, len(range(depth)[bands])), native)
        if order == "BYX":
            for index, band in enumerate(range(depth)[bands]):
                block[..., index] = map_rows(band * height + box.top, count, (width,))[:, columns]
            return block.reshape(box.shape + block.shape[2 : len(shape)])
        row_shape = (width, depth) if order == "YXB" else (depth, width)
        stride = max(1, _MAPPED_BYTES // (width * depth * dtype.itemsize))
        for start in range(0, count, stride):
            stored = map_rows(box.top + start, min(stride, count - start), row_shape)
            bands_last = stored if order == "YXB" else stored.swapaxes(1, 2)
            block[start : start + stride] = bands_last[:, columns, bands]
        return block.reshape(box.shape + block.shape[2 : len(shape)])

    return lazy_pixels(draw, shape, native)
