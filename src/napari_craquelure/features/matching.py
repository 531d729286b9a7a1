"""Mutual nearest neighbours between two sets of descriptors."""

import numpy as np
import torch

from napari_craquelure.features.keypoints import Keypoints
from napari_craquelure.features.network import DESCRIPTOR_SIZE
from napari_craquelure.features.symmetry import channel_order

_SIMILARITIES_AT_ONCE = 2**20


def mutual_neighbours(first: Keypoints, second: Keypoints, symmetry: int = 0) -> np.ndarray:
    """(N, 2) indices of keypoints that are each other's best match once the second image is flipped or turned.

    The most alike come first.
    """
    if not len(first) or not len(second):
        return np.empty((0, 2), int)
    posed = second.descriptors[:, channel_order(symmetry, DESCRIPTOR_SIZE)].T.contiguous()
    row_bests, partners, column_best = [], [], posed.new_full((len(second),), -1)
    for rows in first.descriptors.split(_SIMILARITIES_AT_ONCE // len(second) + 1):
        similarity = rows @ posed
        row_bests.append(similarity.amax(dim=1))
        partners.append(similarity.numpy().argmax(axis=1))  # several times quicker than torch's
        column_best = torch.maximum(column_best, similarity.amax(dim=0))
    best, partner = torch.cat(row_bests).numpy(), np.concatenate(partners)
    mutual = np.flatnonzero(best >= column_best.numpy()[partner])
    mutual = mutual[np.argsort(-best[mutual], kind="stable")]
    return np.column_stack([mutual, partner[mutual]])
