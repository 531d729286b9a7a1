"""All that a model knows of the image around its landmarks."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from napari_craquelure.imaging.image import Image
from napari_craquelure.imaging.volume import Volume
from napari_craquelure.shapes.descent import Descent, displaced_views
from napari_craquelure.shapes.distribution import Distribution
from napari_craquelure.shapes.experts import Expert
from napari_craquelure.shapes.patches import Patches, surroundings
from napari_craquelure.shapes.profiles import Profiles, cross_sections
from napari_craquelure.shapes.scene import STEPS, Scene
from napari_craquelure.shapes.search import axis_of, steps_of

MOST_PATCHES = 300  # an outline with more landmarks is sampled too densely for any of them to have a look of its own
_MOST_PATCH_EXAMPLES = 100  # each takes up to 4 MB, and more would change little


class Sighting(NamedTuple):
    """What one example shows, for each part of an `Appearance` that its model has."""

    profiles: np.ndarray | None
    patches: np.ndarray | None
    descent: tuple[np.ndarray, np.ndarray] | None

    @classmethod
    def of(
        cls, subject: Image | Volume, shape: np.ndarray, prior: Distribution, cells: np.ndarray, number: int
    ) -> "Sighting":
        scene = Scene.around(subject, shape)
        places = [(scene, level, shape, steps_of(shape, prior, cells, level)) for level in range(len(STEPS))]
        profiles = patches = descent = None
        if len(cells):
            profiles = np.array([cross_sections(*place) for place in places])
        if isinstance(subject, Image) and len(shape) <= MOST_PATCHES and number < _MOST_PATCH_EXAMPLES:
            patches = np.array([surroundings(*place) for place in places])
            if not len(cells):
                descent = displaced_views(subject, shape, axis_of(shape, prior), np.random.default_rng(number))
        return cls(profiles, patches, descent)


@dataclass(frozen=True, eq=False)
class Appearance:
    profiles: Profiles | None = None  # for outlines and meshes
    patches: Patches | None = None  # in flat images
    descent: Descent | None = None  # for separate points

    @classmethod
    def learn(cls, sightings: Sequence[Sighting]) -> "Appearance":
        profiles, patches, descent = ([one for one in part if one is not None] for part in zip(*sightings, strict=True))
        return cls(
            Profiles.learn(profiles) if profiles else None,
            Patches.learn(patches) if patches else None,
            Descent.learn(descent) if descent else None,
        )

    def experts(self, scene: Scene) -> list[Expert]:
        """The quickest first."""
        return [part.seen_in(scene) for part in (self.profiles, self.patches) if part]
