"""The user's layers, brought onto one grid for the workspace. The layers themselves are never changed."""

from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np
from napari.layers import Layer
from napari.utils.colormaps import Colormap

import napari_craquelure as cq
from napari_craquelure.geometry.transform import project
from napari_craquelure.imaging.image import Image
from napari_craquelure.imaging.lazy import remembered
from napari_craquelure.imaging.pyramid import with_overviews
from napari_craquelure.plugin.layers import between, display_sizes, image_of, shown
from napari_craquelure.render.overlays import Shown
from napari_craquelure.render.resample import resample, with_levels


@dataclass(eq=False)
class Subject:
    layer: Layer
    frame: Layer  # whose grid is used
    band: int = 0
    _cracks: dict[int, Image] = field(default_factory=dict)

    @cached_property
    def _on_grid(self) -> Image:
        image, sizes, to_layer = (
            with_overviews(image_of(self.layer)),
            display_sizes(self.frame),
            between(self.frame, self.layer),
        )
        if image.size == sizes[0] and np.allclose(to_layer, np.eye(3), atol=1e-6):
            image = with_levels(image, sizes)
        else:
            image = replace(resample(image, partial(project, to_layer), sizes), pixel_size_mm=None)
        has_data = image.has_data and replace(image.has_data, levels=tuple(map(remembered, image.has_data.levels)))
        return replace(image, levels=tuple(map(remembered, image.levels)), has_data=has_data)

    @property
    def image(self) -> Image:
        """Flat: of a cube, the chosen band."""
        image = replace(self._on_grid, name=self.layer.name)
        if not image.is_cube:
            return image
        levels = tuple(level[..., self.band] for level in image.levels)
        return replace(image, levels=levels, name=f"{image.name}: {self.band_names[self.band]}", band_names=())

    @property
    def cracks(self) -> Image:
        if self.band not in self._cracks:
            found = cq.crack_map(self.image)
            self._cracks[self.band] = replace(found, levels=tuple(map(remembered, found.levels)))
        return with_levels(self._cracks[self.band], display_sizes(self.frame))

    @property
    def band_names(self) -> list[str]:
        image = self._on_grid
        return (
            list(image.band_names or (f"band {index + 1}" for index in range(image.shape[2]))) if image.is_cube else []
        )

    @property
    def shown(self) -> Shown:
        colours = None if self.layer.colormap.name == "gray" else colour_table(self.layer.colormap)
        return replace(shown(self.layer, self.image), colours=colours)


def colour_table(colormap: Colormap) -> np.ndarray:
    return np.rint(255 * colormap.map(np.linspace(0, 1, 256))[:, :3]).astype(np.uint8)
