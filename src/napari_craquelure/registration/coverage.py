"""Which parts of the overlap have evidence near them."""

import numpy as np
from scipy.spatial import KDTree

from napari_craquelure.geometry.transform import Transform
from napari_craquelure.imaging.tiles import Box

_NEAR = 0.12  # of the overlap's side: how far a smooth deformation can be trusted from a match


def reach(transform: Transform, reference: Box, moving: Box) -> float:
    """How far a match vouches for its surroundings, in reference pixels."""
    return float(_NEAR * np.sqrt(transform.overlap(reference, moving).area))


def covered_share(evidence: np.ndarray, transform: Transform, reference: Box, moving: Box) -> float:
    overlap = transform.overlap(reference, moving)
    probes = overlap.lattice(max(1, np.sqrt(overlap.area) / 48)).reshape(-1, 2)
    probes = probes[moving.contains(transform.reference_to_moving(probes))]
    if not len(probes) or not len(evidence):
        return 0.0
    return float(np.mean(KDTree(evidence).query(probes)[0] < reach(transform, reference, moving)))
