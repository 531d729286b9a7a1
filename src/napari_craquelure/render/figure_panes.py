"""One pane of a figure, and what is drawn over its picture."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np
import shapely
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.font_manager import FontProperties
from matplotlib.offsetbox import AnchoredOffsetbox, OffsetImage
from matplotlib.patheffects import withStroke
from mpl_toolkits.axes_grid1.anchored_artists import AnchoredSizeBar

from napari_craquelure.imaging.image import Image
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.render.annotations import Outline, label_anchor, scale_bar
from napari_craquelure.render.grid import Grid, only_within, stacked
from napari_craquelure.render.legend import Key, draw_legend, legend_of, with_legend
from napari_craquelure.render.srgb import as_srgb, on_paper

_WHITE = "#ffffff"
_PAPER = 255
_SMALL_TEXT = 7  # pt
_LEGEND_SCALE = 4  # so that its text is sharp at 500 dpi
_LEGEND_ZOOM = _SMALL_TEXT / (12 * _LEGEND_SCALE)  # pt for each of its pixels
_LOCATOR_SHARE = 0.3  # of the pane's shorter side
_LOCATOR_MARGIN = 0.02  # of the same
_RIGHTMOST_LABEL = 0.8  # of the pane's width: a label that starts beyond it would be cut off
_HIGHEST_LABEL = 0.9  # of its height
_LABEL_GAP = 3  # pt
_LABEL_BACKGROUND = {"facecolor": "black", "alpha": 0.6, "linewidth": 0, "pad": 1}
_DARK_EDGE = [withStroke(linewidth=1.4, foreground="black")]


@dataclass(frozen=True, eq=False)
class Pane:
    """Places are in the frame, which is the reference's pixels."""

    picture_on: Callable[[Grid], Image]  # lazily and in 8 bits. The figure knows how many pixels it needs.
    region: Box
    outlines: Sequence[Outline] = ()

    @cached_property
    def outlines_in_view(self) -> list[Outline]:
        return [outline for outline in self.outlines if len(_points_in_view(outline, self.region))]


class _Pixels(Artist):
    """Fills axes that have exactly as many pixels. `imshow` would resample them, in 100 bytes for each."""

    def __init__(self, pixels: np.ndarray, axes: Axes):
        super().__init__()
        self.set_transform(axes.transAxes)
        self._pixels = pixels

    def draw(self, renderer: RendererBase) -> None:
        left, bottom = self.get_transform().transform((0, 0)) + 1e-6  # rasters round this down
        context = renderer.new_gc()
        renderer.draw_image(context, left, bottom, cv2.cvtColor(self._pixels, cv2.COLOR_RGB2RGBA)[::-1])
        context.restore()


def with_reveal(under: Pane, over: Pane, corners: np.ndarray) -> Pane:
    """A curtain or a spyglass: the second picture shows between two corners, with a white edge."""

    def picture_on(grid: Grid) -> Image:
        first = under.picture_on(grid)
        second = over.picture_on(grid)
        both = stacked([(as_srgb(first), grid), (only_within(as_srgb(second), grid, corners), grid)], grid)
        named = replace(both, name=f"{first.caption} | {second.caption}")
        return with_legend(named, [*legend_of(first), *legend_of(second)])

    beyond = under.region.grown(max(under.region.shape)).corners
    (top, left), (bottom, right) = corners.clip(beyond[0], beyond[2])
    edge = np.array([[top, left], [top, right], [bottom, right], [bottom, left]])
    return Pane(picture_on, under.region, [Outline([edge], True, "", "", _WHITE), *under.outlines])


def draw_picture(axes: Axes, picture: Image, grid: Grid) -> None:
    """The axes then count in the frame's pixels."""
    top, left = grid.corner
    bottom, right = np.add(grid.corner, np.multiply(grid.size, grid.step))
    axes.set(xlim=(left, right), ylim=(bottom, top))
    axes.add_artist(_Pixels(on_paper(picture, _PAPER), axes))
    axes.set_axis_off()


def draw_outline(axes: Axes, outline: Outline) -> None:
    for line in _lines(outline):
        rows, columns = line.T
        marker = "+" if len(line) == 1 else ""
        axes.plot(columns, rows, linewidth=0.7, marker=marker, color=outline.colour, path_effects=_DARK_EDGE)


def draw_label(axes: Axes, outline: Outline, region: Box, font: FontProperties) -> None:
    """Beyond the shape, unless the pane ends there."""
    row, column = label_anchor([_points_in_view(outline, region)])
    across, up = axes.transLimits.transform((column, row))
    is_leftwards = across > _RIGHTMOST_LABEL
    is_downwards = up > _HIGHEST_LABEL
    axes.annotate(
        outline.label,
        (across, up),
        (-_LABEL_GAP if is_leftwards else _LABEL_GAP, -_LABEL_GAP if is_downwards else _LABEL_GAP),
        xycoords="axes fraction",
        textcoords="offset points",
        ha="right" if is_leftwards else "left",
        va="top" if is_downwards else "bottom",
        fontproperties=font,
        fontsize=_SMALL_TEXT,
        color=_WHITE,
        parse_math=False,
        bbox=_LABEL_BACKGROUND,
    )


def draw_scale_bar(axes: Axes, region: Box, pixel_size_mm: float | None) -> None:
    length, label = scale_bar(region.shape[1], pixel_size_mm)
    font = FontProperties(size=_SMALL_TEXT)
    bar = AnchoredSizeBar(
        axes.transData, length, label, "lower right", pad=0.4, borderpad=0.5, sep=3, fontproperties=font
    )
    bar.patch.set(alpha=0.85, linewidth=0)
    axes.add_artist(bar)


def draw_keys(axes: Axes, keys: Sequence[Key], room: float) -> None:
    """What the picture's colours mean, in at most `room` points of width."""
    pixels = draw_legend(keys, _LEGEND_SCALE)
    image = OffsetImage(pixels, zoom=min(_LEGEND_ZOOM, room / pixels.shape[1]))
    axes.add_artist(AnchoredOffsetbox("upper left", child=image, pad=0, frameon=False))


def draw_locator(axes: Axes, size: tuple[int, int], whole: Pane, regions: Sequence[Box]) -> None:
    """In the top right corner of a pane with `size` pixels."""
    grid = Grid.fitting(whole.region, max(1, round(_LOCATOR_SHARE * min(size))))
    height, width = np.divide(grid.size, size)
    above, beside = _LOCATOR_MARGIN * min(size) / np.array(size)
    inset = axes.inset_axes((1 - width - beside, 1 - height - above, width, height))
    draw_picture(inset, whole.picture_on(grid), grid)
    inset.set_axis_on()
    inset.set(xticks=[], yticks=[])
    inset.spines[:].set_color(_WHITE)
    for region in regions:
        draw_outline(inset, Outline([region.corners], True, "", "", _WHITE))


def _lines(outline: Outline) -> list[np.ndarray]:
    return [np.vstack([ring, ring[:1]]) if outline.is_closed else ring for ring in outline.rings]


def _points_in_view(outline: Outline, region: Box) -> np.ndarray:
    """Its corners there, and where it leaves."""
    lines = _lines(outline)
    shapes = [shapely.LineString(line) if np.ptp(line, axis=0).any() else shapely.Point(line[0]) for line in lines]
    return np.asarray(shapely.get_coordinates(shapely.intersection(shapes, shapely.Polygon(region.corners))))
