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
_ALL_SYMMETRIES = np.array([channel_order(symmetry, DESCRIPTOR_SIZE) for symmetry in range(FIELD)])


def neighbours_in_every_symmetry(
    queries: Tensor, stored: Tensor, count: int, device: torch.device = CPU
) -> tuple[np.ndarray, np.ndarray]:
    """Indices and cosines (N, 8, count) of stored descriptors that are like each query, after each flip or turn.

    They are the nearest in each of `count` equal parts of the stored ones, which costs no more than the nearest of all.
    """
    part = len(stored) // count
    posed = queries[:, _ALL_SYMMETRIES].flatten(0, 1)
    with using(device, half_precision=True):
        found = [_row_maxima(block.view(-1, part)) for block in _similarities(posed, stored[: part * count], device)]
    indices, cosines = (np.concatenate(blocks).reshape(-1, FIELD, count) for blocks in zip(*found, strict=True))
    return indices + part * np.arange(count), cosines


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
    """Cosines (rows, M), for a few rows of the first at a time."""
    kind = device.type
    dtype = torch.get_autocast_dtype(kind) if torch.is_autocast_enabled(kind) else torch.float32
    columns = second.to(device, dtype).T.contiguous()
    for rows in first.to(device, dtype).split(max(256, _SIMILARITIES_AT_ONCE[kind] // len(second))):
        yield rows @ columns


def _row_maxima(block: Tensor) -> tuple[np.ndarray, np.ndarray]:
    """Where each row is highest, and how high."""
    if block.is_cpu:
        # NumPy's is several times quicker. It has no bfloat16, but positive floats sort as their bits do.
        sortable = block.view(torch.int16) if block.dtype == torch.bfloat16 else block
        columns = torch.from_numpy(sortable.numpy().argmax(axis=1))
    else:
        columns = block.argmax(dim=1)
    return columns.cpu().numpy(), block.gather(1, columns[:, None])[:, 0].float().cpu().numpy()
