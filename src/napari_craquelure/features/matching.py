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


def nearest_in_every_symmetry(queries: Tensor, stored: Tensor, device: torch.device = CPU) -> np.ndarray:
    """(N, 8) the most alike of the stored descriptors, for each query after each flip or quarter turn."""
    posed = queries[:, _ALL_SYMMETRIES].flatten(0, 1)
    with using(device, half_precision=True):
        nearest = [_argmax(block) for block in _similarities(posed, stored, device)]
    return np.concatenate(nearest).reshape(-1, FIELD)


def mutual_neighbours(first: Keypoints, second: Keypoints, symmetry: int = 0, device: torch.device = CPU) -> np.ndarray:
    """(N, 2) indices of keypoints that are each other's best match once the second image is flipped or turned.

    The most alike come first.
    """
    if not len(first) or not len(second):
        return np.empty((0, 2), int)
    posed = second.descriptors[:, _ALL_SYMMETRIES[symmetry]]
    row_bests = []
    partners = []
    with using(device):
        column_best = torch.full((len(second),), -1.0, device=device)
        for block in _similarities(first.descriptors, posed, device):
            row_bests.append(block.amax(dim=1))
            partners.append(_argmax(block))
            column_best = torch.maximum(column_best, block.amax(dim=0))
        best = torch.cat(row_bests).cpu().numpy()
        partner = np.concatenate(partners)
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


def _argmax(block: Tensor) -> np.ndarray:
    if not block.is_cpu:
        return block.argmax(dim=1).cpu().numpy()
    # NumPy's is several times quicker. It has no bfloat16, but positive floats sort as their bits do.
    return np.asarray((block.view(torch.int16) if block.dtype == torch.bfloat16 else block).numpy().argmax(axis=1))
