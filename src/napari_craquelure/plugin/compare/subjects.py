"""The user's layers, as the workspace sees them. The layers themselves are never moved or resampled."""

from dataclasses import dataclass, field, replace

import numpy as np
from napari.layers import Layer

from napari_craquelure.examination.kinds import Kind, guess_kind
from napari_craquelure.geometry.transform import project
from napari_craquelure.imaging.derive import band_titles, one_band
from napari_craquelure.imaging.image import Image
from napari_craquelure.imaging.lazy import remembered
from napari_craquelure.imaging.pyramid import with_overviews
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.plugin.layers.derived import REGISTRATION, WARPED
from napari_craquelure.plugin.layers.images import colour_table, image_of, with_contrast_of
from napari_craquelure.plugin.layers.membership import membership_of
from napari_craquelure.plugin.layers.placement import between, size_of
from napari_craquelure.plugin.layers.results import DETAIL_SHARE, FINER, Warped
from napari_craquelure.registration.result import Registration
from napari_craquelure.registration.warping import output_grid, warp
from napari_craquelure.render.grid import Grid, regrid
from napari_craquelure.render.overlays import Shown


@dataclass(eq=False)
class Subject:
    layer: Layer
    pixels: Image  # the finest that there are
    to_frame: np.ndarray
    frame: Grid
    result: Registration | None = None  # to the frame
    band: int = 0
    _drawn: dict[tuple[Grid, int], Image] = field(default_factory=dict)

    @classmethod
    def of(cls, layer: Layer, frame: Layer) -> Subject:
        """This may read a whole file."""
        image = image_of(layer)
        to_frame = between(layer, frame)
        result: Registration | None = layer.metadata.get(REGISTRATION)
        warped: Warped | None = layer.metadata.get(WARPED)
        if result and warped and warped.resolution == "reference" and result.scale > FINER:
            image = warp(warped.original, result, resolution="moving", interpolation=warped.interpolation)
            to_frame = to_frame @ output_grid(result, "moving")[1]
        is_to_frame = result and result.reference.size == size_of(frame) and REGISTRATION not in frame.metadata
        return cls(layer, with_overviews(image), to_frame, Grid(size_of(frame)), result if is_to_frame else None)

    @property
    def name(self) -> str:
        return str(self.layer.name)

    @property
    def key(self) -> str:
        """Its name in the examination, which stays when the layer is renamed."""
        member = membership_of(self.layer)
        return member.name if member else self.name

    @property
    def is_detail(self) -> bool:
        return self.grid.box.area < DETAIL_SHARE * self.frame.box.area

    @property
    def kind(self) -> Kind:
        member = membership_of(self.layer)
        return member.kind if member else guess_kind(self.name, self.pixels.rgb)

    @property
    def grid(self) -> Grid:
        """The frame's, unless that would lose detail."""
        step = float(np.sqrt(abs(np.linalg.det(self.to_frame))))
        if step * FINER > 1:
            return self.frame
        return Grid.around(project(self.to_frame, Box.of(self.pixels.size).corners), step)

    @property
    def image(self) -> Image:
        return self.on(self.frame)

    @property
    def own(self) -> Image:
        return self.on(self.grid)

    @property
    def band_names(self) -> list[str]:
        return band_titles(self.pixels) if self.pixels.is_cube else []

    @property
    def shown(self) -> Shown:
        return self.shown_on(self.frame)

    def with_band(self, band: int) -> Subject:
        return replace(self, band=band)

    def on(self, grid: Grid) -> Image:
        """Flat: of a cube, the chosen band."""
        if (grid, self.band) not in self._drawn:
            flat = one_band(self.pixels, self.band) if self.pixels.is_cube else self.pixels
            self._drawn[grid, self.band] = _with_tile_cache(regrid(flat, self.to_frame, grid))
        name = f"{self.name}: {self.band_names[self.band]}" if self.pixels.is_cube else self.name
        if self._drawn[grid, self.band].name != name:
            self._drawn[grid, self.band] = replace(self._drawn[grid, self.band], name=name)
        return self._drawn[grid, self.band]

    def shown_on(self, grid: Grid) -> Shown:
        colours = None if self.layer.colormap.name == "gray" else colour_table(self.layer.colormap)
        return replace(with_contrast_of(self.layer, self.on(grid)), colours=colours)


def _with_tile_cache(image: Image) -> Image:
    """Several panes and views share the tiles."""
    has_data = image.has_data and _with_tile_cache(image.has_data)
    return replace(image, levels=tuple(map(remembered, image.levels)), has_data=has_data)
