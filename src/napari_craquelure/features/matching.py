"""Nearest neighbours between two sets of descriptors, on the network's device."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from napari_craquelure.features.devices import CPU, using
from napari_craquelure.features.keypoints import Keypoints
from napari_craquelure.features.network import DESCRIPTOR_SIZE
from napari_craquelure.features.symmetry import FIELD, channel_order

_SIMILARITIES_AT_ONCE = {"cpu": 2**19, "cuda": 2**26, "mps": 2**24}  # on a CPU, what fits its cache
_FEWEST_ROWS = 128
_ALL_SYMMETRIES = np.array([channel_order(symmetry, DESCRIPTOR_SIZE) for symmetry in range(FIELD)])


def neighbours_in_every_symmetry(
    queries: Tensor, stored: Tensor, count: int, device: torch.device = CPU
) -> tuple[np.ndarray, np.ndarray]:
    """Indices and cosines (N, 8, count) of stored descriptors that are like each query, after each flip or turn.

    They are the nearest in each of `count` equal parts of the stored ones, which costs no more than the nearest of all.
    """
    posed = queries[:, _ALL_SYMMETRIES].flatten(0, 1)
    indices = np.empty((len(posed), count), int)
    cosines = np.empty((len(posed), count), np.float32)
    start = 0
    with using(device, half_precision=True):
        for number, part in enumerate(stored.tensor_split(count)):
            found = map(_row_maxima, _similarities(posed, part, device))
            nearest, cosines[:, number] = map(np.concatenate, zip(*found, strict=True))
            indices[:, number] = start + nearest
            start += len(part)
    return indices.reshape(-1, FIELD, count), cosines.reshape(-1, FIELD, count)


def mutual_neighbours(first: Keypoints, second: Keypoints, symmetry: int = 0, device: torch.device = CPU) -> np.ndarray:
    """(N, 2) indices of keypoints that are each other's best match once the second image is flipped or turned.

    The most alike come first.
    """
    if not len(first) or not len(second):
        return np.empty((0, 2), int)
    posed = second.descriptors[:, _ALL_SYMMETRIES[symmetry]]
    found = []
    with using(device):
        column_best = torch.full((len(second),), -1.0, device=device)
        for block in _similarities(first.descriptors, posed, device):
            found.append(_row_maxima(block))
            column_best = torch.maximum(column_best, block.amax(dim=0))
        partner, best = map(np.concatenate, zip(*found, strict=True))
        mutual = np.flatnonzero(best >= column_best.cpu().numpy()[partner])
    mutual = mutual[np.argsort(-best[mutual], kind="stable")]
    return np.column_stack([mutual, partner[mutual]])


def _similarities(first: Tensor, second: Tensor, device: torch.device) -> Iterator[Tensor]:
    """Cosines (rows, M), for a few rows of the first at a time. Each block overwrites the last."""
    kind = device.type
    dtype = torch.get_autocast_dtype(kind) if torch.is_autocast_enabled(kind) else torch.float32
    columns = second.to(device, dtype).T.contiguous()
    blocks = first.to(device, dtype).split(max(_FEWEST_ROWS, _SIMILARITIES_AT_ONCE[kind] // len(second)))
    cosines = columns.new_empty(len(blocks[0]), len(second))  # fresh memory for each block would double the time
    for rows in blocks:
        yield torch.matmul(rows, columns, out=cosines[: len(rows)])


def _row_maxima(block: Tensor) -> tuple[np.ndarray, np.ndarray]:
    """Where each row is highest, and how high."""
    if block.is_cpu:
        # NumPy's is several times quicker. It has no bfloat16, but positive floats sort as their bits do.
        sortable = block.view(torch.int16) if block.dtype == torch.bfloat16 else block
        columns = torch.from_numpy(sortable.numpy().argmax(axis=1))
    else:
        columns = block.argmax(dim=1)
    return columns.cpu().numpy(), block.gather(1, columns[:, None])[:, 0].float().cpu().numpy()
