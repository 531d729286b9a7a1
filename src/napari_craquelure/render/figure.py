"""Figures for print: panes in rows, with letters, captions, a scale bar, what was marked, and a locator."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from io import BytesIO
from pathlib import Path
from string import ascii_lowercase

import matplotlib
import numpy as np
import PIL.Image
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties

from napari_craquelure.errors import CraquelureError
from napari_craquelure.imaging.image import Image
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.io.files import PathLike, check_destination, printable, writing
from napari_craquelure.progress import Progress, silent
from napari_craquelure.render import figure_panes
from napari_craquelure.render.annotations import Outline
from napari_craquelure.render.figure_options import FigureOptions
from napari_craquelure.render.figure_panes import Pane
from napari_craquelure.render.grid import Grid, as_exported, regrid
from napari_craquelure.render.legend import legend_of, with_legend
from napari_craquelure.render.lettering import font_for, width_of, wrap
from napari_craquelure.render.overlays import Showable, as_shown
from napari_craquelure.render.srgb import SRGB_PROFILE

_RASTERS: dict[str, dict[str, object]] = {
    ".png": {"format": "PNG", "compress_level": 3},
    ".tif": {"format": "TIFF", "compression": "tiff_lzw"},
    ".jpg": {"format": "JPEG", "quality": 95, "subsampling": 0},
}
_RASTERS |= {".tiff": _RASTERS[".tif"], ".jpeg": _RASTERS[".jpg"]}
_SUFFIXES = ".pdf", ".svg", *_RASTERS
_MM_PER_INCH = 25.4
_POINTS_PER_INCH = 72
_TEXT = 8  # pt
_LINE = 11  # pt
_GAP = 5  # pt
_WIDEST_LEGEND = 0.65  # of its pane
_NARROWEST_PANE = 28  # pt
_TALLEST_PANE = 2  # times the figure's width
_MOST_MEGAPIXELS = 40  # more than a full page at 600 dpi
_UNLETTERED = FigureOptions(letters=False)


def write_figure(
    path: PathLike,
    images: Sequence[Showable],
    region: Box | None = None,
    *,
    options: FigureOptions = _UNLETTERED,
    outlines: Sequence[Outline] = (),
    progress: Progress = silent,
) -> None:
    """Write images of one size side by side, each labelled with its name.

    Args:
        path: A name that ends in .png, .tif, .jpg, .pdf or .svg.
        images: In the panes' order.
        region: (top, left, bottom, right) in pixels; by default, all.
        options: The print width, the resolution, captions and more. With none, panes have no letters.
        outlines: Findings to draw over every image.
        progress: Called with the share done. It may raise `Cancelled`, and then nothing is written.

    >>> cq.write_figure("figure.pdf", [reference, registered], region=(400, 600, 700, 1000))
    """
    pictures = [with_legend(as_exported(one), legend_of(one.image)) for one in map(as_shown, images)]
    if len({picture.size for picture in pictures}) != 1:
        raise CraquelureError("A figure needs one or more images, all of one size. Register them first.")
    whole = Box.of(pictures[0].size)
    outlines = outlines if options.findings else ()
    panes = [Pane(partial(_on_grid, picture), region_within(region, whole), outlines) for picture in pictures]
    pixel_size_mm = next(filter(None, (picture.pixel_size_mm for picture in pictures)), None)
    write_panes(path, panes, replace(panes[0], region=whole), pixel_size_mm, options, progress)


def region_within(region: Sequence[float] | None, whole: Box) -> Box:
    if region is None:
        return whole
    if len(region) != 4 or not np.isfinite(region).all():
        raise CraquelureError("A region is four numbers: top, left, bottom and right.")
    box = Box(*map(round, region)).within(whole)
    if not box.area:
        raise CraquelureError("The region lies outside the images.")
    return box


def write_panes(
    path: PathLike,
    panes: Sequence[Pane],
    whole: Pane,
    pixel_size_mm: float | None,
    options: FigureOptions,
    progress: Progress,
) -> None:
    """`whole` is for the locator."""
    page = _Page(panes, options)
    check_destination(path, [source for picture in page.pictures for source in picture.sources], _SUFFIXES)
    for index, (pane, grid, picture) in enumerate(zip(panes, page.grids, page.pictures, strict=True)):
        progress(index / (len(panes) + 1), f"Drawing {picture.name}")
        axes = page.add_pane(index)
        figure_panes.draw_picture(axes, picture, grid)
        for outline in pane.outlines_in_view:
            figure_panes.draw_outline(axes, outline)
            if outline.label:
                figure_panes.draw_label(axes, outline, pane.region, page.font)
        if keys := legend_of(picture):
            figure_panes.draw_keys(axes, keys, _WIDEST_LEGEND * grid.size[1] / page.point)
        if index == 0 or len({one.step for one in page.grids}) > 1:
            figure_panes.draw_scale_bar(axes, pane.region, pixel_size_mm)
        if index == 0 and options.locator:
            figure_panes.draw_locator(axes, grid.size, whole, list({one.region for one in panes}))
    page.add_categories()
    save_figure(path, page.figure, progress)


def save_figure(path: PathLike, figure: Figure, progress: Progress = silent) -> None:
    """As journals ask: pixels in RGB without alpha and with their resolution, and no Type 3 fonts."""
    suffix = Path(path).suffix.lower()
    with writing(path) as draft, matplotlib.rc_context({"pdf.fonttype": 42, "savefig.bbox": None}):
        if suffix in _RASTERS:
            figure.savefig(buffer := BytesIO(), format="rgba", dpi="figure")
            pixels = PIL.Image.frombuffer("RGBA", figure.canvas.get_width_height(), buffer.getvalue()).convert("RGB")
            pixels.save(draft, dpi=(figure.dpi, figure.dpi), icc_profile=SRGB_PROFILE, **_RASTERS[suffix])  # type: ignore[arg-type]
        else:
            figure.savefig(draft, format=suffix[1:], dpi="figure")
        progress(1, "Saving")


class _Page:
    """Where everything goes, in whole pixels from the top left, so that no picture is resampled again."""

    def __init__(self, panes: Sequence[Pane], options: FigureOptions):
        if len(options.captions) > len(panes):
            raise CraquelureError(f"There are {len(options.captions)} captions for {len(panes)} panes.")
        self.point = options.dpi / _POINTS_PER_INCH
        self._width = round(options.width_mm / _MM_PER_INCH * options.dpi)
        columns = min(len(panes), options.columns or _columns_for(len(panes)))
        gap = round(_GAP * self.point)
        cell = (self._width - gap * (columns - 1)) // columns
        if cell < _NARROWEST_PANE * self.point:
            raise CraquelureError(f"{columns} panes don't fit in {options.width_mm:g} mm. Use fewer columns.")
        room = _TALLEST_PANE * self._width, cell
        self.grids = [Grid.around(pane.region.corners, max(np.divide(pane.region.shape, room))) for pane in panes]
        self.pictures = [pane.picture_on(grid) for pane, grid in zip(panes, self.grids, strict=True)]
        outlines = [outline for pane in panes for outline in pane.outlines_in_view]
        self._colours = {outline.category: outline.colour for outline in outlines if outline.category}
        captions = _captions(self.pictures, options)
        self.font: FontProperties = font_for([*captions, *self._colours, *(one.label for one in outlines)], _TEXT)
        self._captions = [wrap(caption, self.font, cell / self.point) for caption in captions]
        self._corners: list[tuple[int, int]] = []
        top = 0
        for start in range(0, len(panes), columns):
            row = range(start, min(start + columns, len(panes)))
            self._corners += [(top, (index - start) * (cell + gap)) for index in row]
            top += max(self.grids[index].size[0] + self._height_of(self._captions[index]) for index in row) + gap
        self._keys, self._height = self._flow_categories(top)
        if self._width * self._height > _MOST_MEGAPIXELS * 1e6:
            raise CraquelureError(
                f"This figure would have {self._width} by {self._height} pixels, and the most is {_MOST_MEGAPIXELS} "
                "million. Choose a smaller width or resolution, or more columns."
            )
        self.figure = Figure((self._width / options.dpi, self._height / options.dpi), options.dpi, facecolor="white")

    def add_pane(self, index: int) -> Axes:
        top, left = self._corners[index]
        height, width = self.grids[index].size
        self._write(self._captions[index], top + height, left)
        shares = np.divide((left, self._height - top - height, width, height), (self._width, self._height) * 2)
        return self.figure.add_axes(tuple(shares))

    def add_categories(self) -> None:
        for colour, name, top, left in self._keys:
            self._write("■", top, left, colour)
            self._write(name, top, left + _LINE * self.point)

    def _flow_categories(self, top: int) -> tuple[list[tuple[str, str, int, float]], int]:
        """The legend, in lines from `top` down: each colour, name and corner, and where it ends."""
        keys = []
        left = 0.0
        bottom = top
        for category, colour in self._colours.items():
            name = wrap(category, self.font, self._width / self.point - _LINE)
            width = (_LINE + width_of(name, self.font)) * self.point
            if left + width > self._width:
                top = bottom
                left = 0
            keys.append((colour, name, top, left))
            bottom = max(bottom, top + self._height_of(name))
            left += width + _LINE * self.point
        return keys, bottom

    def _height_of(self, text: str) -> int:
        return round((_LINE * len(text.splitlines()) + _GAP / 2) * self.point)

    def _write(self, text: str, top: float, left: float, colour: str = "black") -> None:
        for number, line in enumerate(text.splitlines(), 1):
            place = left / self._width, 1 - (top + number * _LINE * self.point) / self._height
            self.figure.text(*place, line, color=colour, fontproperties=self.font, parse_math=False, usetex=False)


def _columns_for(count: int) -> int:
    return count if count <= 3 else math.ceil(math.sqrt(count))


def _captions(pictures: Sequence[Image], options: FigureOptions) -> list[str]:
    """A caption of the user's still says that a picture was processed, or that its colours are simulated."""
    captions = []
    for index, picture in enumerate(pictures):
        own = options.captions[index] if index < len(options.captions) else ""
        caption = printable(replace(picture, name=own or picture.name).caption)
        rounds, place = divmod(index, len(ascii_lowercase))
        has_letter = options.letters and len(pictures) > 1
        captions.append(f"({ascii_lowercase[place] * (rounds + 1)}) {caption}" if has_letter else caption)
    return captions


def _on_grid(picture: Image, grid: Grid) -> Image:
    return with_legend(regrid(picture, np.eye(3), grid), legend_of(picture))
