"""Nearest-neighbour fields between two feature maps, and bidirectional similarity voting (Simakov et al., 2008)."""

from dataclasses import dataclass
from itertools import product

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

_PATCH = list(product((-1, 0, 1), repeat=2))
_EXHAUSTIVE = 2e8  # pairs of patches, up to which all are compared
_BASIS_SAMPLES = 3000
_JUMPS = 4, 1


@dataclass(frozen=True, eq=False)
class FeatureMap:
    features: Tensor  # (H * W, C), of unit length
    patches: Tensor  # (H * W, 9 C), of unit length
    used: Tensor  # (H * W,) bool
    size: tuple[int, int]

    def moved(self, places: Tensor, down: Tensor | int, across: Tensor | int) -> Tensor:
        rows, columns = self.size
        row = (places // columns + down).clamp(0, rows - 1)
        column = (places % columns + across).clamp(0, columns - 1)
        return row * columns + column


def project_features(
    maps: tuple[Tensor, Tensor], used: tuple[np.ndarray, np.ndarray], channels: int
) -> tuple[FeatureMap, FeatureMap]:
    """Each map loses its own mean, and with it the overall cast, and is reduced to the main axes of both."""
    masks = [torch.from_numpy(mask.ravel()) for mask in used]
    flat = [one.flatten(1).T for one in maps]
    flat = [functional.normalize(one - one[mask].mean(dim=0)) for one, mask in zip(flat, masks, strict=True)]
    sample = torch.cat([one[:: len(one) // _BASIS_SAMPLES + 1] for one in flat])
    basis = torch.linalg.eigh(sample.T @ sample)[1][:, -channels:]

    def patches(index: int) -> FeatureMap:
        features = functional.normalize(flat[index] @ basis)
        size = maps[index].shape[1], maps[index].shape[2]
        padded = functional.pad(features.T.unflatten(1, size)[None], (1,) * 4, mode="replicate")
        return FeatureMap(features, functional.unfold(padded, 3)[0].T.contiguous() / 3, masks[index], size)

    return patches(0), patches(1)


def nearest_neighbour_field(
    here: FeatureMap, there: FeatureMap, coarser: tuple[Tensor, FeatureMap, FeatureMap] | None
) -> Tensor:
    """For each patch here, the index of the most similar one there.

    Large maps start from the `coarser` level's field and its two ends, and improve on it by PatchMatch
    (Barnes et al., 2009).
    """
    barred = -4.0 * ~there.used
    if coarser is None or len(here.patches) * len(there.patches) < _EXHAUSTIVE:
        best = [torch.addmm(barred, rows, there.patches.T).numpy().argmax(axis=1) for rows in here.patches.split(512)]
        return torch.from_numpy(np.concatenate(best))
    field, coarse_here, coarse_there = coarser
    own = torch.arange(len(here.patches))
    rows = own // here.size[1]
    columns = own % here.size[1]
    parents = field[rows // 2 * coarse_here.size[1] + columns // 2]
    corners = 2 * (parents // coarse_there.size[1] * there.size[1] + parents % coarse_there.size[1])
    field = there.moved(corners, rows % 2, columns % 2)

    def similarity(candidates: Tensor) -> Tensor:
        pairs = zip(here.patches.split(2048), candidates.split(2048), strict=True)
        return torch.cat([(ours * there.patches[theirs]).sum(dim=1) for ours, theirs in pairs]) + barred[candidates]

    scores = similarity(field)
    generator = torch.Generator().manual_seed(0)
    for jump, (down, across) in product(_JUMPS, [(0, 0), (0, 1), (1, 0), (0, -1), (-1, 0)]):
        if down or across:
            candidates = there.moved(field[here.moved(own, jump * down, jump * across)], -jump * down, -jump * across)
        else:
            candidates = there.moved(field, *torch.randint(-jump, jump + 1, (2, len(own)), generator=generator))
        rivals = similarity(candidates)
        field = torch.where(rivals > scores, candidates, field)
        scores = torch.maximum(rivals, scores)
    return field


def vote(
    values: Tensor, source: FeatureMap, reference: FeatureMap, forth: Tensor, back: Tensor, completeness: float
) -> Tensor:
    """The reference's `values` (H * W, C), arranged as the source is.

    Each source patch takes its match, for coherence. Each reference patch goes to its own, for completeness.
    """
    values = torch.cat([values, torch.ones(len(values), 1)], dim=1) * reference.used[:, None]
    total = torch.zeros(len(forth), values.shape[1])
    offering = reference.used.nonzero()[:, 0]
    weight = completeness * float(source.used.sum() / len(offering))
    for down, across in _PATCH:
        total += values[reference.moved(forth[source.moved(torch.arange(len(forth)), down, across)], -down, -across)]
        total.index_add_(
            0, source.moved(back[offering], down, across), values[reference.moved(offering, down, across)], alpha=weight
        )
    return total[:, :-1] / total[:, -1:].clamp(min=1e-6)
