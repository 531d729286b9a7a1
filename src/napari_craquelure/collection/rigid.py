"""Rigid verification: does RANSAC find one affine map for the keypoints, and do the pictures fit under it?"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from napari_craquelure.collection.shortlist import Hypothesis
from napari_craquelure.collection.signature import Signature
from napari_craquelure.features.correlation import BORDER, correlate, edge_directions
from napari_craquelure.features.matching import mutual_neighbours
from napari_craquelure.features.symmetry import symmetry_matrix
from napari_craquelure.geometry.choices import Model
from napari_craquelure.geometry.fit import fit_transform
from napari_craquelure.geometry.matches import Matches
from napari_craquelure.geometry.matrix_fit import fit_matrix
from napari_craquelure.geometry.transform import Transform
from napari_craquelure.geometry.voting import independent_votes, ransac_motions
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.registration.refine.blocks import BlockMatches, match_blocks

_TOLERANCE = 5  # px of the levels
_FEWEST_INLIERS = 4
_LARGEST_SIDE = 224  # px at which the overlap is correlated as a whole
_WINDOWS = 64
_WINDOW_SIDE = 40  # px
_LEAST_COARSE_SCORE = 6
_BEYOND_CHANCE = 22  # the least score of a confirmed match
_FEWEST_KEYPOINTS = 20
_FEWEST_FOR_A_FIT = 6  # windows
_SPLINE_CELLS = 6
_HOMOGRAPHY_WINDOWS = 150, 150, 150  # at each of three steps, coarse to fine
_SPLINE_WINDOWS = 150, 300, 900
_MOSTLY_EXACT = 0.7  # of the located windows. Five close copies of one painting reach 0.48.


class Alignment(NamedTuple):
    transform: Transform
    finest: BlockMatches


@dataclass(frozen=True, eq=False)
class RigidMatch:
    """The query's preview is the reference, and the other image's is the moving one."""

    query: Signature
    other: Signature
    query_level: int
    matches: Matches
    putative: int  # matches before the pose was known
    independent_inliers: int  # matches that agree on it, and lie apart

    @property
    def step(self) -> float:
        """The query's pixels for each pixel of the level that matched."""
        return self.query.step(self.query_level)

    @cached_property
    def transform(self) -> Transform:
        return Transform(fit_matrix(self.matches, np.ones(len(self.matches)), "affine", self.query.grey.box))

    @cached_property
    def overlap(self) -> Box:
        return self.transform.overlap(self.query.grey.box, self.other.grey.box)

    @cached_property
    def correlation(self) -> float:
        """How well the edges of the whole overlap fit, in standard deviations of chance."""
        step = max(self.step, np.sqrt(self.overlap.area) / _LARGEST_SIDE)
        rows, columns = (int(side / step) + 2 * BORDER + 8 for side in self.overlap.shape)
        centre = self.overlap.centre[None]
        here = self.query.grey.sample(centre, step * np.eye(2)[None], (rows, columns))
        axes = step * self.transform.axes(centre)
        there = self.other.grey.sample(self.transform.reference_to_moving(centre), axes, (rows, columns))
        surface = correlate(edge_directions(there), edge_directions(here))[0]
        return float(np.roll(surface, 3, axis=(0, 1))[:7, :7].max())

    @cached_property
    def blocks(self) -> BlockMatches:
        """Windows count if they fit near where the pose puts them. The round side of a vase is never quite there."""
        return match_blocks(self.query.grey, self.other.grey, self.transform, self.step, _WINDOWS, _WINDOW_SIDE)

    @property
    def coverage(self) -> float:
        """The share of the overlap's windows that fit."""
        return len(self.blocks.sure) / max(1, int(self.blocks.windows.is_filled.sum()))

    @property
    def coarse_score(self) -> float:
        """The part of the score that is quick to find."""
        return self.correlation + self.independent_inliers / 4

    @property
    def score(self) -> float:
        return self.coarse_score + 2 * len(self.blocks.sure)

    @property
    def is_confirmed(self) -> bool:
        return self.coarse_score > _LEAST_COARSE_SCORE and self.score > _BEYOND_CHANCE and len(self.blocks.sure) > 0

    @property
    def is_decisive(self) -> bool:
        """So far beyond chance that no other size or pose needs to be tried."""
        return self.coarse_score > 2 * _BEYOND_CHANCE

    @cached_property
    def exact_windows(self) -> Matches:
        """Those that lie within a pixel of one homography, at the finest scale. None if many others are further off.

        In a painted copy, each figure is a few pixels from its place. In an X-ray it is fainter, but in its place.
        """
        transform, finest = self._refined("homography", _HOMOGRAPHY_WINDOWS)
        is_exact = transform.misses(finest.sure) < finest.level.step
        return finest.sure[is_exact & (is_exact.sum() >= _MOSTLY_EXACT * len(is_exact))]

    @cached_property
    def alignment(self) -> Alignment:
        """To a fraction of a pixel of the previews. It follows stretched paper, and is too stiff to follow a copy."""
        return self._refined("spline", _SPLINE_WINDOWS)

    @cached_property
    def agreement(self) -> float:
        """The share of the query's keypoints in the overlap around which both show the same fine detail."""
        level = int(self.query.places[0, 0])
        points = self.query.to_preview(level, self.query.keypoints(level).points)
        points = points[self.other.grey.box.contains(self.transform.reference_to_moving(points))]
        transform, finest = self.alignment
        distances = KDTree(finest.confirming(transform).reference).query(points, p=np.inf)[0]
        return float(np.sum(distances < 0.75 * finest.level.spacing) / max(len(points), _FEWEST_KEYPOINTS))

    def _refined(self, model: Model, windows: tuple[int, int, int]) -> Alignment:
        transform = self.transform
        finest = transform.coarser_pixel(self.query.grey.box, self.other.grey.box)
        for step, count in zip(np.maximum(finest, [self.step, self.step / 2, 0]), windows, strict=True):
            found = match_blocks(self.query.grey, self.other.grey, transform, step, count, _WINDOW_SIDE)
            if len(found.sure) >= _FEWEST_FOR_A_FIT:
                transform = fit_transform(found.matches, model, self.overlap, _SPLINE_CELLS, transform).transform
        return Alignment(transform, found)


def match_rigidly(hypothesis: Hypothesis, query: Signature, other: Signature) -> RigidMatch | None:
    """Mutual nearest neighbours at the levels and in the pose of the hypothesis, if enough of them are inliers."""
    _, level, query_level, symmetry = hypothesis
    there = other.keypoints(level)
    here = query.keypoints(query_level)
    pairs = mutual_neighbours(there, here, symmetry)
    theirs = there.points[pairs[:, 0]]
    ours = here.points[pairs[:, 1]]
    for inliers in ransac_motions(theirs, ours @ symmetry_matrix(symmetry).T, _TOLERANCE, 1):
        if (count := independent_votes(ours[inliers])) >= _FEWEST_INLIERS:
            ends = query.to_preview(query_level, ours[inliers]), other.to_preview(level, theirs[inliers])
            matches = Matches.between(*ends, 2 * query.step(query_level))
            return RigidMatch(query, other, query_level, matches, len(pairs), count)
    return None
