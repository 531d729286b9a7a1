"""Rigid verification: do the keypoints agree on one affine map, and do the pictures themselves fit under it?"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from napari_craquelure.collection.shortlist import Hypothesis
from napari_craquelure.collection.signature import Signature
from napari_craquelure.features.correlation import BORDER, correlate, edge_directions
from napari_craquelure.features.matching import mutual_neighbours
from napari_craquelure.features.symmetry import symmetry_matrix
from napari_craquelure.geometry.fit import fit_transform
from napari_craquelure.geometry.matches import Matches
from napari_craquelure.geometry.matrix_fit import fit_matrix
from napari_craquelure.geometry.transform import Transform
from napari_craquelure.geometry.voting import common_motions, independent_votes
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.progress import silent
from napari_craquelure.registration.refinement import Alignment, first_alignment, refine
from napari_craquelure.registration.windows import Survey, survey

_TOLERANCE = 5  # px of the levels
_FEWEST_VOTES = 4
_LARGEST_SIDE = 224  # px at which the overlap is correlated as a whole
_WINDOWS, _WINDOW_SIDE = 64, 40
_PROMISING, _BEYOND_CHANCE = 6, 22
_FEWEST_KEYPOINTS = 20
_FINE_WINDOWS, _FEWEST_FOR_HOMOGRAPHY = 150, 6
_MOSTLY_EXACT = 0.7  # of the located windows. Five close copies of one painting reach 0.48.


@dataclass(frozen=True, eq=False)
class RigidMatch:
    """The query's preview is the reference, and the other image's is the moving one."""

    query: Signature
    other: Signature
    query_level: int
    matches: Matches
    putative: int  # matches before the pose was known
    votes: int  # matches that agree on it, and lie apart

    @property
    def step(self) -> float:
        """The query's pixels for each pixel of the levels."""
        return self.query.step(self.query_level)

    @cached_property
    def transform(self) -> Transform:
        return Transform(fit_matrix(self.matches, np.ones(len(self.matches)), "affine", self.query.grey.box))

    @cached_property
    def overlap(self) -> Box:
        return self.transform.overlap(self.query.grey.box, self.other.grey.box)

    @cached_property
    def fit(self) -> float:
        """How well the edges of the whole overlap fit, in standard deviations of chance."""
        step = max(self.step, np.sqrt(self.overlap.area) / _LARGEST_SIDE)
        rows, columns = (int(side / step) + 2 * BORDER + 8 for side in self.overlap.shape)
        centre, shape = self.overlap.centre[None], (rows, columns)
        here = self.query.grey.sample(centre, step * np.eye(2)[None], shape)
        there = self.other.grey.sample(
            self.transform.reference_to_moving(centre), step * self.transform.axes(centre), shape
        )
        surface = correlate(edge_directions(there), edge_directions(here))[0]
        return float(np.roll(surface, 3, axis=(0, 1))[:7, :7].max())

    @cached_property
    def survey(self) -> Survey:
        return survey(self.query.grey, self.other.grey, self.transform, self.step, _WINDOWS, _WINDOW_SIDE)

    @cached_property
    def evidence(self) -> Matches:
        """Windows that fit near where the pose puts them. The round side of a vase is never quite there."""
        return self.survey.matches[self.survey.is_sure]

    @property
    def promise(self) -> float:
        """The part of the score that is quick to find."""
        return self.fit + self.votes / 4

    @property
    def score(self) -> float:
        return self.promise + 2 * len(self.evidence)

    @property
    def is_confirmed(self) -> bool:
        return self.promise > _PROMISING and self.score > _BEYOND_CHANCE and len(self.evidence) > 0

    @property
    def is_plain(self) -> bool:
        """So far beyond chance that no other size or pose needs to be tried."""
        return self.promise > 2 * _BEYOND_CHANCE

    @cached_property
    def exact_windows(self) -> Matches:
        """Those that lie within a pixel of one homography, at the finest scale. None if many others are further off.

        In a painted copy, each figure is a few pixels from its place. In an X-ray it is fainter, but where it should be.
        """
        transform = self.transform
        finest = transform.coarser_pixel(self.query.grey.box, self.other.grey.box)
        for step in np.maximum(finest, [self.step, self.step / 2, 0]):
            found = survey(self.query.grey, self.other.grey, transform, step, _FINE_WINDOWS, _WINDOW_SIDE)
            located = found.matches[found.is_sure]
            if len(located) >= _FEWEST_FOR_HOMOGRAPHY:
                transform = fit_transform(located, "homography", self.query.grey.box).transform
        is_exact = transform.misses(located) < finest
        return located[is_exact & (is_exact.sum() >= _MOSTLY_EXACT * len(located))]

    @cached_property
    def alignment(self) -> Alignment:
        """To a fraction of a pixel of the previews."""
        greys = self.query.grey, self.other.grey
        return refine(*greys, first_alignment(*greys, self.matches, self.step), silent)

    @cached_property
    def agreement(self) -> float:
        """The share of the query's keypoints in the overlap around which both show the same fine detail."""
        level = int(self.query.places[0, 0])
        finest = self.alignment.surveys[-1]
        points = self.query.to_preview(level, self.query.keypoints(level).points)
        points = points[self.other.grey.box.contains(self.transform.reference_to_moving(points))]
        distances = KDTree(self.alignment.evidence).query(points, p=np.inf)[0]
        return float(np.sum(distances < 0.75 * finest.spacing) / max(len(points), _FEWEST_KEYPOINTS))


def match_rigidly(hypothesis: Hypothesis, query: Signature, other: Signature) -> RigidMatch | None:
    _, level, query_level, symmetry = hypothesis
    there = other.keypoints(level)
    here = query.keypoints(query_level)
    pairs = mutual_neighbours(there, here, symmetry)
    theirs = there.points[pairs[:, 0]]
    ours = here.points[pairs[:, 1]]
    for inliers in common_motions(theirs, ours @ symmetry_matrix(symmetry).T, _TOLERANCE, 1):
        if (votes := independent_votes(ours[inliers])) >= _FEWEST_VOTES:
            ends = query.to_preview(query_level, ours[inliers]), other.to_preview(level, theirs[inliers])
            matches = Matches.between(*ends, 2 * query.step(query_level))
            return RigidMatch(query, other, query_level, matches, len(pairs), votes)
    return None
