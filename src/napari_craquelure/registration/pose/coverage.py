"""Which parts of the overlap have evidence near them."""

import numpy as np
from scipy.spatial import KDTree

from napari_craquelure.geometry.transform import Transform
from napari_craquelure.imaging.tiles import Box

# How far a smooth deformation can be trusted from a match, as a share of the overlap's side.
# A small crop has less room to bend in, so there a match vouches for a larger share.
_NEAR = 0.12
_NEAR_IN_A_CROP = 0.2
_CROP_PX = 512


def reach(transform: Transform, reference: Box, moving: Box) -> float:
    """How far a match vouches for its surroundings, in reference pixels."""
    side = float(np.sqrt(transform.overlap(reference, moving).area))
    return max(_NEAR * side, _NEAR_IN_A_CROP * min(side, _CROP_PX * transform.coarser_pixel(reference, moving)))


def covered_share(
    evidence: np.ndarray, transform: Transform, reference: Box, moving: Box, middle: bool = False
) -> float:
    """Of the whole overlap, or of its `middle` ninth."""
    overlap = transform.overlap(reference, moving)
    probes = overlap.lattice(max(1, np.sqrt(overlap.area) / 48)).reshape(-1, 2)
    probes = overlap.centre + (probes - overlap.centre) / (3 if middle else 1)
    probes = probes[moving.contains(transform.reference_to_moving(probes))]
    if not len(probes) or not len(evidence):
        return 0.0
    return float(np.mean(KDTree(evidence).query(probes)[0] < reach(transform, reference, moving)))
