"""Least-squares adjustment of several registrations to one reference, as surveyors adjust a network.

At each point of the reference, each image's own registration and each link between two images is an observation,
weighted by its error bound. Two registrations and a link form a loop, which should close.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve
from scipy.spatial import KDTree

from napari_craquelure.geometry.regression import Regression
from napari_craquelure.geometry.spline import Spline
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.registration.bound import Cause
from napari_craquelure.registration.loops.links import Link
from napari_craquelure.registration.quality import TOLERANCE_PX
from napari_craquelure.registration.result import Registration
from napari_craquelure.registration.verdict.assessment import revised

_CELLS_IN_AN_IMAGE, _MOST_CELLS = 48, 400  # along the smallest image's side, and along the reference's
_SLACK_PX = 1.0  # by which a loop may miss, beyond its bounds
_FAILING_SHARE = 0.01  # of the points that two images share
_DISTRUST = 3  # times its misclosure is the bound of an image that is at fault
_WORTH_CORRECTING_PX = 0.3
_SPLINE_CELLS = 20


@dataclass(frozen=True, eq=False)
class _Nodes:
    """Every image's lattice points, in one list. Lengths are in reference pixels."""

    points: np.ndarray  # (N, 2)
    images: np.ndarray  # (N,) the number of the image
    cells: np.ndarray  # (N,) the number of the lattice point
    bounds: np.ndarray
    pixels: np.ndarray  # of the coarser image
    spacing: float


@dataclass(frozen=True, eq=False)
class _Loops:
    ends: np.ndarray  # (M, 2) the two nodes
    misclosures: np.ndarray  # (M, 2) how much further the second's correction must go than the first's
    bounds: np.ndarray  # (M,) of the link

    def take(self, chosen: np.ndarray) -> _Loops:
        return _Loops(self.ends[chosen], self.misclosures[chosen], self.bounds[chosen])


def adjust[Name](results: Mapping[Name, Registration], links: list[Link[Name]]) -> dict[Name, Registration]:
    """An image moves where others know better. Where a loop doesn't close and nothing says why, its bound widens."""
    if not links:
        return dict(results)
    nodes = _nodes(list(results.values()))
    loops = _loops(nodes, results, links)
    bounds, loops, conflicts = _blamed(nodes, loops)
    corrections = _least_squares(bounds, loops)

    # Routes share the reference and its flaws, so together they are taken to be no surer than the surest one.
    surest = bounds.copy()
    tightest_link = np.full(len(bounds), np.inf)
    for here, there in (loops.ends.T, loops.ends.T[::-1]):
        np.minimum.at(surest, here, np.hypot(bounds[there], loops.bounds))
        np.minimum.at(tightest_link, here, loops.bounds)
    adjusted = {}
    for number, (name, result) in enumerate(results.items()):
        own = nodes.images == number
        weights = np.minimum(bounds, tightest_link)[own] ** -2
        adjusted[name] = _corrected(result, nodes.points[own], corrections[own], weights, surest[own], conflicts[own])
    return adjusted


def _nodes(results: list[Registration]) -> _Nodes:
    whole = results[0].reference.box
    smallest = min(max(result.overlap.shape) for result in results)
    spacing = max(smallest / _CELLS_IN_AN_IMAGE, max(whole.shape) / _MOST_CELLS)
    lattice = whole.lattice(spacing).reshape(-1, 2)
    own = []
    for result in results:
        inside = np.flatnonzero(result.overlap.contains(lattice))
        own.append(inside[result.moving.box.contains(result.reference_to_moving(lattice[inside]))])
    images = np.repeat(np.arange(len(results)), [len(cells) for cells in own])
    bounds = np.concatenate([result.error_bound(lattice[cells]) for result, cells in zip(results, own, strict=True)])
    pixels = np.array([result.coarser_pixel for result in results])[images]
    return _Nodes(lattice[np.concatenate(own)], images, np.concatenate(own), bounds, pixels, spacing)


def _loops[Name](nodes: _Nodes, results: Mapping[Name, Registration], links: list[Link[Name]]) -> _Loops:
    names = list(results)
    parts = []
    for link in links:
        first, second = (np.flatnonzero(nodes.images == names.index(name)) for name in (link.first, link.second))
        _, in_first, in_second = np.intersect1d(nodes.cells[first], nodes.cells[second], return_indices=True)
        points = nodes.points[first[in_first]]
        on_first = results[link.first].reference_to_moving(points)
        back = results[link.second].moving_to_reference(link.transform.reference_to_moving(on_first))
        bounds = link.bound(on_first) / results[link.first].scale
        parts.append((np.column_stack([first[in_first], second[in_second]]), back - points, bounds))
    return _Loops(*map(np.concatenate, zip(*parts, strict=True)))


def _blamed(nodes: _Nodes, loops: _Loops) -> tuple[np.ndarray, _Loops, np.ndarray]:
    """Bounds that allow for the loops that fail, the loops that can be used, and each node's unresolved misclosure.

    Of the two images in a loop that fails, the one that is in more such loops is taken to be at fault, or else the one
    that is unverified there.
    """
    misses = np.linalg.norm(loops.misclosures, axis=1)
    allowed = np.hypot(np.linalg.norm(nodes.bounds[loops.ends], axis=1), loops.bounds)
    fails = misses > allowed + _SLACK_PX * nodes.pixels[loops.ends].max(axis=1)
    images = nodes.images[loops.ends]
    pairs, link = np.unique(images, axis=0, return_inverse=True)
    failing_pairs = pairs[np.bincount(link, fails) > _FAILING_SHARE * np.bincount(link)]
    failures = np.bincount(failing_pairs.ravel(), minlength=nodes.images.max() + 1)[images]
    is_unverified = (nodes.bounds > TOLERANCE_PX * nodes.pixels)[loops.ends]
    suspicion = failures + is_unverified / 2
    is_at_fault = fails[:, None] & (suspicion > suspicion[:, ::-1])
    is_unexplained = fails & ~is_at_fault.any(axis=1)

    bounds = nodes.bounds.copy()
    conflicts = np.zeros(len(nodes.bounds))
    np.maximum.at(bounds, loops.ends[is_at_fault], _DISTRUST * misses[is_at_fault.any(axis=1)])
    np.maximum.at(conflicts, loops.ends[is_unexplained], misses[is_unexplained, None])
    return bounds, loops.take(~is_unexplained), conflicts


def _least_squares(bounds: np.ndarray, loops: _Loops) -> np.ndarray:
    """(N, 2) how far to shift each node's point before its image's transform is applied."""
    rows = np.arange(len(loops.bounds)).repeat(2)
    signs = np.outer(1 / loops.bounds, [-1, 1])
    incidence = sparse.csr_array((signs.ravel(), (rows, loops.ends.ravel())), (len(loops.bounds), len(bounds)))
    normal = incidence.T @ incidence + sparse.diags_array(bounds**-2)
    return np.asarray(spsolve(normal.tocsc(), incidence.T @ (loops.misclosures / loops.bounds[:, None])))


def _corrected(
    result: Registration,
    points: np.ndarray,
    shifts: np.ndarray,
    weights: np.ndarray,
    bounds: np.ndarray,
    conflicts: np.ndarray,
) -> Registration:
    if not len(points):
        return result
    transform = result.transform
    unfollowed = np.linalg.norm(shifts, axis=1)
    if np.percentile(unfollowed, 98) > _WORTH_CORRECTING_PX * result.coarser_pixel and (
        spline := _smoothed(result.overlap, points, shifts, weights)
    ):
        transform = replace(transform, corrections=(spline, *transform.corrections))
        unfollowed = np.linalg.norm(shifts - spline(points), axis=1)
    nearest = KDTree(points).query(result.bound.points)[1]
    bound = result.bound.with_radii(np.hypot(bounds, unfollowed)[nearest])
    return revised(result, transform, bound.widened(1.1 * conflicts[nearest], Cause.LOOP))


def _smoothed(box: Box, points: np.ndarray, shifts: np.ndarray, weights: np.ndarray) -> Spline | None:
    precision = weights[:, None, None] * np.eye(2)
    no_trend = np.zeros((len(points), 2, 1))
    return Regression(Spline.flat(box, _SPLINE_CELLS), points, shifts, precision, no_trend, np.ones(1)).best().spline
