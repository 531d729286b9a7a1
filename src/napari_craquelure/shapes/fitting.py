"""Find a shape in one image, and judge the result."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from napari_craquelure.imaging.image import Image
from napari_craquelure.imaging.volume import Volume
from napari_craquelure.progress import Progress
from napari_craquelure.shapes.appearance import Appearance
from napari_craquelure.shapes.distribution import ShapeDistribution
from napari_craquelure.shapes.scale_space import ScaleSpace
from napari_craquelure.shapes.search import Pins, Search, axis_of, steps_of

POOR = 1.6  # times the distance of a typical example
_MOST_POOR = 0.08  # of the landmarks
_SURROGATES = 2
_NEAR_CHANCE = 0.8  # of the distances that chance achieves. True fits come to 0.5 or 0.7, and fits to noise to about 1.
_CHANCE_LEVELS = 2  # the coarsest, which see enough of the image to tell a thing from a texture
_JUDGED_LEVELS = 3  # the finest follows every speck
_CANDIDATE_LEVEL = 1


@dataclass(frozen=True, eq=False)
class ShapeFit:
    """Where a model's landmarks lie in one image, and how far to believe it."""

    landmarks: np.ndarray  # (K, D)
    distances: np.ndarray  # (K,): how unlike the examples the image is there. Their own are about 1.
    uncertainty: np.ndarray  # (K,): radii that hold 95 % of the time, in pixels, or in a volume's units of spacing
    doubt: str  # empty if there is none

    @property
    def poor(self) -> np.ndarray:
        """The numbers of the landmarks at which the image is unlike the examples."""
        return np.flatnonzero(self.distances > POOR)

    @property
    def sure(self) -> bool:
        return not self.doubt

    def __str__(self) -> str:
        if self.doubt:
            return f"Check: {self.doubt}. Start nearer, or click some landmarks."
        unit = " px" if self.landmarks.shape[1] == 2 else ""
        return (
            f"{len(self.landmarks) - len(self.poor)} of {len(self.landmarks)} landmarks fit the image well. "
            f"Their uncertainty is typically {np.median(self.uncertainty):.1f}{unit}, "
            f"and at most {self.uncertainty.max():.1f}{unit}, at landmark {self.uncertainty.argmax()}."
        )


class RawFit(NamedTuple):
    shape: np.ndarray  # (K, D), in the scale space's frame
    distances: np.ndarray  # (K,)
    spreads: np.ndarray  # (K,): in proportion to the uncertainty, until they are calibrated
    mahalanobis: float  # the shape's squared Mahalanobis distance from the mean


@dataclass(frozen=True, eq=False)
class Fitter:
    """What is learnt from examples, in the scale space's frame and without the checks that a user's input needs."""

    prior: ShapeDistribution
    cells: np.ndarray
    appearance: Appearance

    def find(
        self, raster: Image | Volume, space: ScaleSpace, start: np.ndarray, pinned: Pins, progress: Progress
    ) -> RawFit:
        search = self._search(space, pinned)
        shape = search.run(start, progress=progress)
        distances = _distances(search, shape, _JUDGED_LEVELS).max(axis=0)
        spreads, mahalanobis = search.posterior(shape)
        if descent := self.appearance.descent:
            is_free = ~np.isin(np.arange(len(shape)), list(pinned))
            shape[is_free] = descent.refined(raster, shape, axis_of(shape, self.prior))[is_free]
        return RawFit(shape, distances, spreads * distances.clip(1) ** 2, mahalanobis)

    def doubt(self, found: RawFit, space: ScaleSpace, start: np.ndarray, pinned: Pins, most_mahalanobis: float) -> str:
        """A search finds something in any texture. A fit must be clearly better than that, and like the examples."""
        rng = np.random.default_rng(0)
        by_chance = []
        for _ in range(_SURROGATES):
            search = self._search(space.surrogate(rng), pinned)
            by_chance.append(_distances(search, search.run(start, _CHANCE_LEVELS), _CHANCE_LEVELS))
        achieved = _distances(self._search(space, pinned), found.shape, _CHANCE_LEVELS)
        if achieved.mean() > _NEAR_CHANCE * np.mean(by_chance):
            return "the shape fits little better than it does by chance"
        is_poor = found.distances > POOR
        if is_poor.mean() > _MOST_POOR:
            return f"only {np.sum(~is_poor)} of {len(is_poor)} landmarks fit the image well"
        if found.mahalanobis > most_mahalanobis and not pinned:  # a user who clicks knows better what shape it has
            return "the shape is far from any that the examples have"
        return ""

    def distances(self, space: ScaleSpace, shape: np.ndarray, number: int, points: np.ndarray) -> np.ndarray:
        """(N,) if one landmark of the shape lay at each of the points."""
        steps = steps_of(shape, self.prior, self.cells, _CANDIDATE_LEVEL)[[number]]
        experts = self.appearance.experts(space)
        found = [expert.distances(_CANDIDATE_LEVEL, points[:, None], steps, np.array([number])) for expert in experts]
        return np.mean(found, axis=0).ravel()

    def _search(self, space: ScaleSpace, pinned: Pins) -> Search:
        return Search(self.prior, self.cells, self.appearance.experts(space), pinned)


def _distances(search: Search, shape: np.ndarray, levels: int) -> np.ndarray:
    """(experts, K), over so many levels."""
    return np.asarray(np.mean([search.distances(level, shape) for level in range(levels)], axis=0))
