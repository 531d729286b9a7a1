"""One region of several registered images, side by side, with labels, a scale bar, and what was marked."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.offsetbox import AnchoredOffsetbox, OffsetImage
from matplotlib.patches import Patch
from matplotlib.patheffects import withStroke
from mpl_toolkits.axes_grid1.anchored_artists import AnchoredSizeBar

from napari_craquelure.errors import CraquelureError
from napari_craquelure.imaging.image import Image
from napari_craquelure.imaging.lazy import load
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.io.files import PathLike, check_destination, writing
from napari_craquelure.progress import Progress, silent
from napari_craquelure.render.annotations import Outline, label_anchor, scale_bar_length
from napari_craquelure.render.legend import draw_legend, legend_of
from napari_craquelure.render.overlays import Showable, plain

_PANEL_PX, _DPI = 1200, 300
_LEGEND_SCALE = 2
_SUFFIXES = ".png", ".pdf", ".svg", ".tif", ".jpg"
_PLATE = {"facecolor": "black", "alpha": 0.6, "linewidth": 0, "pad": 1}
_DARK_EDGE = [withStroke(linewidth=1.4, foreground="black")]


def write_figure(
    path: PathLike,
    images: Sequence[Showable],
    region: Box | None = None,
    *,
    outlines: Sequence[Outline] = (),
    progress: Progress = silent,
) -> None:
    """Write images of one size side by side, each labelled with its name.

    `region` is (top, left, bottom, right) in pixels; by default, all. `outlines` are drawn over every image.

    >>> cq.write_figure("figure.pdf", [reference, registered], region=(400, 600, 700, 1000))
    """
    pictures = [plain(image) for image in images]
    check_destination(path, [source for picture in pictures for source in picture.sources], _SUFFIXES)
    if len({picture.size for picture in pictures}) != 1:
        raise CraquelureError("A figure needs one or more images, all of one size. Register them first.")
    whole = Box.of(pictures[0].size)
    region = Box(*region).within(whole) if region else whole
    if not region.area:
        raise CraquelureError("The region lies outside the images.")
    columns = len(pictures) if len(pictures) <= 3 else int(np.ceil(np.sqrt(len(pictures))))
    rows = -(-len(pictures) // columns)
    height, width = np.maximum(np.divide(region.shape, max(region.shape)) * _PANEL_PX / _DPI, [0.5, 1.5])
    figure = Figure(
        (columns * (width + 0.1), rows * (height + 0.35) + 0.3 * bool(outlines)), _DPI, layout="constrained"
    )
    for index, picture in enumerate(pictures):
        progress(index / (len(pictures) + 1), f"Drawing {picture.name}")
        axes = figure.add_subplot(rows, columns, index + 1)
        _draw(axes, picture, region)
        for outline in outlines:
            _draw_outline(axes, outline)
    _scale_bar(figure.axes[0], region, next(filter(None, (picture.pixel_size_mm for picture in pictures)), None))
    if colours := {outline.category: outline.colour for outline in outlines}:
        keys = [Patch(color=colour) for colour in colours.values()]
        legend = figure.legend(
            keys, list(colours), loc="outside lower center", ncols=3 * columns, fontsize=7, frameon=False
        )
        for text in legend.get_texts():
            text.set_parse_math(False)
    save_figure(path, figure, progress)


def save_figure(path: PathLike, figure: Figure, progress: Progress = silent) -> None:
    with writing(path) as draft:
        figure.savefig(draft, format=Path(path).suffix.lower()[1:])
        progress(1, "Saving")


def _draw(axes: Axes, picture: Image, region: Box) -> None:
    sharp_enough = (
        level for level in reversed(picture.levels) if max(region.shape) * level.shape[0] >= _PANEL_PX * picture.size[0]
    )
    level = next(sharp_enough, picture.levels[0])
    steps = np.tile(np.divide(picture.size, level.shape[:2]), 2)
    box = Box(*(np.divide(region, steps).astype(int) + np.array([0, 0, 1, 1])).tolist()).within(Box.of(level.shape))
    top, left, bottom, right = box * steps
    axes.imshow(load(level, box), extent=(left, right, bottom, top))
    axes.set(xlim=(region.left, region.right), ylim=(region.bottom, region.top))
    axes.set_title(picture.caption, fontsize=10, parse_math=False, wrap=True)
    axes.set_axis_off()
    if legend := legend_of(picture):
        keys = OffsetImage(draw_legend(legend, _LEGEND_SCALE), dpi_cor=True, zoom=72 / _DPI)
        axes.add_artist(AnchoredOffsetbox("lower left", child=keys, pad=0, frameon=False))


def _draw_outline(axes: Axes, outline: Outline) -> None:
    for ring in outline.rings:
        rows, columns = (np.vstack([ring, ring[:1]]) if outline.is_closed else ring).T + 0.5
        axes.plot(
            columns,
            rows,
            linewidth=0.7,
            marker="+" if len(ring) == 1 else "",
            color=outline.colour,
            path_effects=_DARK_EDGE,
        )
    row, column = label_anchor(outline.rings) + 0.5
    axes.annotate(
        outline.label, (column, row), (3, 3), textcoords="offset points", fontsize=6, color=outline.colour, bbox=_PLATE
    )


def _scale_bar(axes: Axes, region: Box, pixel_mm: float | None) -> None:
    length = scale_bar_length(region.shape[1] * (pixel_mm or 1) / 3)
    label = f"{length:g} {'mm' if pixel_mm else 'px'}"
    bar = AnchoredSizeBar(axes.transData, length / (pixel_mm or 1), label, "lower right", pad=0.4, borderpad=0.5, sep=3)
    bar.patch.set(alpha=0.85, linewidth=0)
    axes.add_artist(bar)
