"""Coarse to fine: measure and fit, one level of detail at a time, and more densely where there is doubt."""

import logging
from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from napari_craquelure.geometry.fit import Fit, bend_pieces_apart
from napari_craquelure.geometry.partition import Join, piece_of
from napari_craquelure.geometry.transform import Transform
from napari_craquelure.imaging.grey import Grey
from napari_craquelure.progress import Progress
from napari_craquelure.registration.refine.alignment import COARSE_CELLS, COARSE_WINDOWS, FEWEST_MATCHES, Alignment
from napari_craquelure.registration.refine.blocks import RADIUS, BlockMatcher, Level
from napari_craquelure.registration.refine.consensus import Consensus
from napari_craquelure.registration.refine.propagation import grow_matches, on_a_pattern

log = logging.getLogger(__name__)

_CLEAR_RATIO, _FAINT_RATIO = 3.8, 2.9  # the most by which a level is finer than the one before
_ROUNDS = 4
_FINE_CELLS = 24
_FINE_WINDOWS = 900
_CELL_PX, _COARSE_CELL_PX = 50, 400  # the smallest cell of the spline, at the finest level and before
_DOUBTFUL_PX = 0.5
_WORTH_A_ROUND = 0.015  # of the windows


def refine(
    reference: Grey, moving: Grey, alignment: Alignment, progress: Progress, drawn: tuple[Join, ...] = ()
) -> Alignment:
    """Go on to the full resolution of the coarser image. `drawn` are joins that a person has pointed out."""
    coarsest = alignment.finest.step
    finest = alignment.transform.coarser_pixel(reference.box, moving.box)
    while True:
        step = alignment.finest.step
        progress(np.log(coarsest / step) / max(1, np.log(coarsest / finest)), "Refining the alignment")
        largest_ratio = _CLEAR_RATIO if alignment.is_clear else _FAINT_RATIO
        levels_left = np.ceil(np.log(step / finest) / np.log(largest_ratio))
        if levels_left <= 1:
            return refine_level(reference.exact(), moving.exact(), alignment, finest, drawn, is_finest=True)
        next_step = step * (finest / step) ** (1 / levels_left)
        alignment = refine_level(reference, moving, alignment, next_step, drawn, is_finest=False)


def refine_level(
    reference: Grey, moving: Grey, earlier: Alignment, step: float, drawn: tuple[Join, ...], is_finest: bool
) -> Alignment:
    """Measure and fit in rounds, for as long as the fit moves windows or leaves doubts."""
    overlap = earlier.transform.overlap(reference.box, moving.box)
    level = Level.over(overlap, step, _FINE_WINDOWS if is_finest else COARSE_WINDOWS, earlier.next_side)
    cell = step * (_CELL_PX if is_finest else _COARSE_CELL_PX)
    cells = int(np.clip(max(overlap.shape) / cell, COARSE_CELLS, _FINE_CELLS))
    matcher = BlockMatcher(reference, moving, earlier.transform, level)
    lattice = matcher.lattice()
    fit = earlier.fit
    strays = earlier.strays
    coarser = fit.matches + strays
    found = grow_matches(matcher, lattice, coarser, Transform(fit.trend.matrix), search_widely=True)
    has_moved = True
    for round_ in range(1, _ROUNDS + 1):
        if len(found.matches) < FEWEST_MATCHES:
            break
        consensus = Consensus(matcher, found.filled_in_from(coarser), fit, cells, is_finest)
        fit, strays = consensus.seeking_joins(drawn) if has_moved else consensus.with_joins(fit.transform.joins)
        log.debug(
            "At 1/%.2f, round %d: %d windows of %d px, %d sure matches, %d strays, %d joins, spline %s",
            *(step, round_, len(found.windows.centres), level.side, len(found.sure), len(strays)),
            *(len(fit.transform.joins), fit.posterior.prior),
        )
        # A window that was far from where it belonged was also skewed, or missed its paint altogether.
        moved = fit.transform.distances_from(matcher.transform, lattice) / step
        is_settled = (KDTree(found.sure.reference).query(lattice)[0] < level.spacing / 2) & (not is_finest)
        centres = lattice[moved > np.where(is_settled, RADIUS, RADIUS / 2)]
        has_moved = len(centres) > _WORTH_A_ROUND * len(lattice)
        if is_finest and round_ == 1:
            centres = np.vstack([centres, _doubtful(lattice + level.spacing / 2, fit, level)])
        if round_ == _ROUNDS or len(centres) <= _WORTH_A_ROUND * len(lattice):
            break
        matcher = replace(matcher, transform=fit.transform)
        found = found.updated(grow_matches(matcher, centres, fit.matches + strays, Transform(fit.trend.matrix)))
    # Where the shared bend already predicts the matches to within their noise, there is nothing to gain.
    if is_finest and fit.transform.joins:
        doubts = np.bincount(piece_of(fit.transform.joins, fit.matches.moving), _is_doubtful(fit, level))
        fit = bend_pieces_apart(fit, np.flatnonzero(doubts), cells)
    if is_finest:
        strays = strays[~on_a_pattern(matcher, strays, fit.transform.moving_to_reference(strays.moving))]
    return Alignment(fit, (*earlier.levels, found), strays)


def _doubtful(points: np.ndarray, fit: Fit, level: Level) -> np.ndarray:
    """Those of the points around which the fit doesn't predict left-out matches well."""
    doubtful = fit.matches.reference[_is_doubtful(fit, level)]
    return points[KDTree(doubtful).query(points)[0] < level.spacing]


def _is_doubtful(fit: Fit, level: Level) -> np.ndarray:
    return np.asarray(level.is_sure(fit.matches) & (fit.misfit > _DOUBTFUL_PX * level.step + fit.matches.uncertainty))
