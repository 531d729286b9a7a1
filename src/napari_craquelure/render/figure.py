"""One region of several registered images, side by side, with labels and a scale bar."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from mpl_toolkits.axes_grid1.anchored_artists import AnchoredSizeBar

from napari_craquelure.errors import CraquelureError
from napari_craquelure.imaging.image import Image
from napari_craquelure.imaging.lazy import load
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.io.files import PathLike, check_destination, writing
from napari_craquelure.render.overlays import Showable, plain

_PANEL_PX, _DPI = 1200, 300
_SUFFIXES = ".png", ".pdf", ".svg", ".tif", ".jpg"


def write_figure(path: PathLike, images: Sequence[Showable], region: Box | None = None) -> None:
    """Each image is labelled with its name. `region` is (top, left, bottom, right) in pixels; by default, all."""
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
    figure = Figure((columns * (width + 0.1), rows * (height + 0.35)), _DPI, layout="constrained")
    pixel_mm = next((picture.pixel_size_mm for picture in pictures if picture.pixel_size_mm), None)
    for index, picture in enumerate(pictures):
        axes = figure.add_subplot(rows, columns, index + 1)
        _draw(axes, picture, region)
        if index == 0:
            _scale_bar(axes, region, pixel_mm)
    save_figure(path, figure)


def save_figure(path: PathLike, figure: Figure) -> None:
    with writing(path) as draft:
        figure.savefig(draft, format=Path(path).suffix.lower()[1:])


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
    axes.set_title(picture.name, fontsize=10, parse_math=False)
    axes.set_axis_off()


def _scale_bar(axes: Axes, region: Box, pixel_mm: float | None) -> None:
    room = region.shape[1] * (pixel_mm or 1) / 3
    decade = 10 ** np.floor(np.log10(room))
    length = max(step * decade for step in (1, 2, 5) if step * decade <= room)
    label = f"{length:g} {'mm' if pixel_mm else 'px'}"
    bar = AnchoredSizeBar(axes.transData, length / (pixel_mm or 1), label, "lower right", pad=0.4, borderpad=0.5, sep=3)
    bar.patch.set(alpha=0.85, linewidth=0)
    axes.add_artist(bar)
