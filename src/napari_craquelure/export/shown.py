"""An examination's images and findings as the windows show them, for any part of the painting at any size."""

from dataclasses import dataclass, replace

import numpy as np

from napari_craquelure.examination.examination import Examination
from napari_craquelure.examination.findings import Finding
from napari_craquelure.geometry.transform import project
from napari_craquelure.imaging.derive import band_titles, derive, one_band
from napari_craquelure.imaging.display import default_limits
from napari_craquelure.imaging.image import Image
from napari_craquelure.imaging.lazy import mapped
from napari_craquelure.imaging.preview import mean_of_bands
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.registration.warping import output_grid
from napari_craquelure.render.annotations import Outline
from napari_craquelure.render.grid import Grid, as_exported, regrid
from napari_craquelure.render.overlays import RAMP, Shown, as_stretched


@dataclass(frozen=True, eq=False)
class Placed:
    """A registered image at its own resolution, with its levels."""

    shown: Shown
    to_reference: np.ndarray

    @classmethod
    def of(cls, examination: Examination, name: str) -> Placed:
        """A cube gives the mean of its bands, and "xrf: Pb" one band."""
        name, band = _name_and_band(examination, name)
        image = examination.registered(name, "moving")
        is_reference = name == examination.reference_name
        to_reference = np.eye(3) if is_reference else output_grid(examination.registration(name), "moving")[1]
        if image.is_cube:
            original = examination.original(name)
            return cls(Shown(_flat(image, band), as_stretched(_flat(original, band)).limits), to_reference)
        look = examination.manifest.display.looks.get(name)
        if look is None:
            return cls(Shown(image, default_limits(examination.original(name))), to_reference)
        return cls(Shown(image, look.limits, look.gamma, colours=_colour_table(look.colormap)), to_reference)

    @property
    def box(self) -> Box:
        """What it may cover of the reference."""
        corners = project(self.to_reference, Box.of(self.shown.image.size).corners)
        return Box(*np.rint([*corners[0] + 0.5, *corners[2] + 0.5]).astype(int).tolist())

    def on(self, grid: Grid) -> Shown:
        return replace(self.shown, image=regrid(self.shown.image, self.to_reference, grid))

    def picture(self, grid: Grid) -> Image:
        """In 8 bits."""
        return as_exported(self.on(grid))


def outline_of(finding: Finding, colours: dict[str, str]) -> Outline:
    rings = [np.array(ring) for ring in finding.rings]
    colour = colours.get(finding.category, "#ffffff")
    return Outline(rings, finding.area_px is not None, finding.label, finding.category, colour)


def _name_and_band(examination: Examination, title: str) -> tuple[str, int | None]:
    for name in examination.names:
        if title not in examination.names and title.startswith(f"{name}: "):
            image = examination.original(name)
            bands = [f"{name}: {band}" for band in band_titles(image)] if image.is_cube else []
            if title in bands:
                return name, bands.index(title)
    return title, None


def _flat(cube: Image, band: int | None) -> Image:
    if band is not None:
        return one_band(cube, band)
    levels = [mapped(level, mean_of_bands) for level in cube.levels]
    return derive(cube, levels, processed=f"mean of {cube.shape[2]} bands")


def _colour_table(name: str) -> np.ndarray | None:
    """napari's colormaps are matplotlib's, or go from black to a colour. None is grey."""
    from matplotlib import colormaps  # slow to import, and Compare imports this module
    from matplotlib.colors import is_color_like, to_rgb

    if name == "gray" or not (name in colormaps or is_color_like(name)):
        return None
    if name in colormaps:
        return np.ascontiguousarray(colormaps[name](np.linspace(0, 1, 256), bytes=True)[:, :3])
    colour = np.array(to_rgb(name))
    return np.rint(RAMP * colour / (colour.max() or 1)).astype(np.uint8)  # matplotlib's green is at half strength
