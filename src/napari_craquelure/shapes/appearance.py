"""All that a model knows of the image around its landmarks."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from napari_craquelure.imaging.image import Image
from napari_craquelure.imaging.volume import Volume
from napari_craquelure.shapes.descent import SupervisedDescent, displaced_views
from napari_craquelure.shapes.distribution import ShapeDistribution
from napari_craquelure.shapes.experts import Expert
from napari_craquelure.shapes.patches import PatchModel, patch_features
from napari_craquelure.shapes.profiles import ProfileModel, profile_features
from napari_craquelure.shapes.scale_space import STEPS, ScaleSpace
from napari_craquelure.shapes.search import axis_of, steps_of

MOST_PATCHES = 300  # an outline with more landmarks is sampled too densely for any of them to have a look of its own
_MOST_PATCH_EXAMPLES = 100  # each takes up to 4 MB, and more would change little


class TrainingFeatures(NamedTuple):
    """What one example shows, for each part of an `Appearance` that its model has."""

    profiles: np.ndarray | None
    patches: np.ndarray | None
    descent: tuple[np.ndarray, np.ndarray] | None

    @classmethod
    def of(
        cls, raster: Image | Volume, shape: np.ndarray, prior: ShapeDistribution, cells: np.ndarray, number: int
    ) -> TrainingFeatures:
        space = ScaleSpace.around(raster, shape)
        places = [(space, level, shape, steps_of(shape, prior, cells, level)) for level in range(len(STEPS))]
        profiles = patches = descent = None
        if len(cells):
            profiles = np.array([profile_features(*place) for place in places])
        if isinstance(raster, Image) and len(shape) <= MOST_PATCHES and number < _MOST_PATCH_EXAMPLES:
            patches = np.array([patch_features(*place) for place in places])
            if not len(cells):
                descent = displaced_views(raster, shape, axis_of(shape, prior), np.random.default_rng(number))
        return cls(profiles, patches, descent)


@dataclass(frozen=True, eq=False)
class Appearance:
    profiles: ProfileModel | None = None  # for outlines and meshes
    patches: PatchModel | None = None  # in flat images
    descent: SupervisedDescent | None = None  # for separate points

    @classmethod
    def learn(cls, features: Sequence[TrainingFeatures]) -> Appearance:
        profiles, patches, descent = ([one for one in part if one is not None] for part in zip(*features, strict=True))
        return cls(
            ProfileModel.learn(profiles) if profiles else None,
            PatchModel.learn(patches) if patches else None,
            SupervisedDescent.learn(descent) if descent else None,
        )

    def experts(self, space: ScaleSpace) -> list[Expert]:
        """The quickest first."""
        return [part.expert(space) for part in (self.profiles, self.patches) if part]
