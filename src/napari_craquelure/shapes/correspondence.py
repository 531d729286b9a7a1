"""Corresponding landmarks on the outlines of masks, by deforming one template onto each of them."""

from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from napari_craquelure.progress import Progress
from napari_craquelure.shapes.boundary import Boundary, Region
from napari_craquelure.shapes.distribution import fit_similarity, normals, procrustes_align, radius

_REACHES = 1.0, 0.5, 0.25, 0.12  # radii: of the deformations, from stiff to supple
_ROUNDS = 8  # at each reach
_STIFFNESS = 0.3  # the weight of the deformation's prior, beside 1 for each point
_ANCHORS = 300  # points, for the Nyström approximation
_FACING = 0.3  # radii for each unit between normals: the two sides of a finger are near, but must not be paired
_SAMPLES = 1500  # of the target, which draw the template to them
_BETTER_TURNED = 0.6  # of the misfit without a turn. A symmetric object fits about as well in several poses.


def find_correspondences(regions: Sequence[Region], progress: Progress) -> tuple[np.ndarray, np.ndarray]:
    """Landmarks (N, K, D) on the boundary of each region, and the segments or triangles that join them."""
    targets = [region.boundary() for region in regions]
    template = regions[_most_typical(targets)].template()
    # The second pass starts from the mean of the first, which favours no example.
    for done in (0, 0.5):
        shapes = []
        for number, target in enumerate(targets):
            progress(done + number / len(targets) / 2, "Pairing the outlines of the masks")
            shapes.append(_non_rigid_icp(template, target))
        template = Boundary(procrustes_align(np.array(shapes), template.points).mean(axis=0), template.cells)
    return np.array(shapes), template.cells


def _most_typical(boundaries: Sequence[Boundary]) -> int:
    """By the proportions of its principal axes, and by its area for its size."""
    traits = []
    for one in boundaries:
        size = radius(one.points)
        traits.append(np.log([*_axes(one.points)[0] / size**2, one.area / size ** (one.dimensions - 1)]))
    return int(cdist(traits, traits).sum(axis=1).argmin())


def _non_rigid_icp(template: Boundary, target: Boundary) -> np.ndarray:
    """Non-rigid ICP, with Gaussian-process deformations (Lüthi et al., 2018), and then onto the boundary itself."""
    pairing = _Pairing(target)
    points = _rigid_icp(template, pairing)
    for reach in _REACHES:
        start = points
        basis = _nystrom_basis(points, reach * float(radius(target.points)))
        for _ in range(_ROUNDS):
            goals, weights = pairing.goals(points, template.cells)
            system = basis.T @ (weights * basis) + _STIFFNESS * np.eye(basis.shape[1])
            points = start + basis @ np.linalg.solve(system, basis.T @ (weights * (goals - start)))
    return target.nearest(points)


def _rigid_icp(template: Boundary, pairing: _Pairing) -> np.ndarray:
    """On the target, the same way up as before unless it clearly lies another way."""
    target = pairing.target.points
    centred = (template.points - template.points.mean(axis=0)) * radius(target) / radius(template.points)
    poses = []
    misfits = []
    for turn in _turns(centred, target):
        points = centred @ turn + target.mean(axis=0)
        for _ in range(_ROUNDS // 2):
            goals, weights = pairing.goals(points, template.cells)
            linear, shift = fit_similarity(points, goals)
            points = points @ linear + shift
        poses.append(points)
        misfits.append(np.mean(weights * np.linalg.norm(goals - points, axis=1, keepdims=True)))
    best = int(np.argmin(misfits))
    return poses[best if misfits[best] < _BETTER_TURNED * misfits[0] else 0]


def _turns(source: np.ndarray, target: np.ndarray) -> Iterator[np.ndarray]:
    """None, and then each rotation that lays the principal axes of the source on those of the target."""
    yield np.eye(source.shape[1])
    ours = _axes(source)[1]
    theirs = _axes(target)[1]
    for signs in product((1, -1), repeat=len(ours)):
        if np.linalg.det(turn := ours * signs @ theirs.T) > 0:
            yield turn


def _axes(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.linalg.eigh(np.cov(points.T))


def _nystrom_basis(points: np.ndarray, reach: float) -> np.ndarray:
    anchors = points[:: len(points) // _ANCHORS + 1]
    across, among = (np.exp(-cdist(one, anchors, "sqeuclidean") / (2 * reach**2)) for one in (points, anchors))
    values, vectors = np.linalg.eigh(among)
    kept = values > 1e-3 * values[-1]
    return np.asarray(across @ vectors[:, kept] / np.sqrt(values[kept]))


class _Pairing:
    """Nearest points both ways, by place and by normal, so that no part of either boundary is left out."""

    def __init__(self, target: Boundary):
        self.target = target
        self._facing = _FACING * radius(target.points)
        keys = np.hstack([target.points, self._facing * target.normals])
        self._tree = KDTree(keys)
        self._samples = keys[:: len(keys) // _SAMPLES + 1]

    def goals(self, points: np.ndarray, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where each point is drawn to, and (K, 1) how strongly."""
        keys = np.hstack([points, self._facing * normals(points, cells)])
        forth = self.target.points[self._tree.query(keys, eps=1)[1]]
        back = KDTree(keys).query(self._samples, eps=1)[1]
        shares = np.full(len(back), len(points) / len(back))
        asking = sparse.coo_array((shares, (back, np.arange(len(back)))), (len(points), len(back)))
        weights = 1 + asking.sum(axis=1)[:, None]
        return (forth + asking @ self._samples[:, : points.shape[1]]) / weights, weights / 2
