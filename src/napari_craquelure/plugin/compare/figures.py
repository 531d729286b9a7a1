"""What the workspace shows, as the panes of a figure. They are drawn later, however the view changes meanwhile."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np

from napari_craquelure.errors import CraquelureError
from napari_craquelure.export.shown import outline_of
from napari_craquelure.imaging.derive import derive
from napari_craquelure.imaging.image import Image
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.plugin.compare.pictures import Picture, single
from napari_craquelure.plugin.layers.images import colour_table
from napari_craquelure.plugin.layers.quality import ERROR_COLOURS, QualityMap
from napari_craquelure.progress import Progress
from napari_craquelure.render.annotations import Outline
from napari_craquelure.render.figure import write_panes
from napari_craquelure.render.figure_options import FigureOptions
from napari_craquelure.render.figure_panes import Pane, with_reveal
from napari_craquelure.render.grid import Grid, regrid, stacked
from napari_craquelure.render.legend import with_legend
from napari_craquelure.render.overlays import Shown, overlay
from napari_craquelure.render.srgb import as_srgb

if TYPE_CHECKING:
    from napari_craquelure.plugin.compare.workspace import Workspace


def figure_job(
    workspace: Workspace, path: Path, order: Sequence[int], options: FigureOptions
) -> Callable[[Progress], None]:
    """`order` counts the panes from 0. A curtain or a spyglass is one pane."""
    exports = workspace.exports
    whole = Box.of(workspace.subjects[0].frame.size)
    panes = []
    for index, picture in enumerate(exports.pictures()):
        # While a view is being prepared, the stage may have fewer panes than it will have.
        place = min(index, len(workspace.stage.panes) - 1)
        chart = workspace.painter.maps.get(picture.result) if picture.result else None
        region = workspace.stage.panes[place].region.within(whole)
        outlines = _outlines(workspace, place, options.findings)
        panes.append(Pane(partial(_for_print, picture, exports.sources, chart), region, outlines))
    if (corners := exports.revealed) is not None:
        panes = [with_reveal(panes[0], panes[1], corners)]
    if not set(order) <= set(range(len(panes))):
        raise CraquelureError(f"This view's panes are counted from 0 to {len(panes) - 1}.")
    chosen = [panes[index] for index in order] or panes
    if not all(pane.region.area for pane in chosen):
        raise CraquelureError("The view lies outside the images.")
    locator = Pane(partial(_for_print, single(workspace.subjects[0]), (), None), whole)
    return partial(write_panes, path, chosen, locator, workspace.pixel_size_mm, options)


def _outlines(workspace: Workspace, pane: int, with_findings: bool) -> list[Outline]:
    """What is drawn over a pane."""
    examination = workspace.examination
    shown_findings = set(workspace.stage.marks.get("findings", []))
    marks = [mark for mark in workspace.stage.marks_in(pane) if mark not in shown_findings]
    outlines = [Outline(mark.rings, mark.is_closed, mark.label, "", mark.colour) for mark in marks]
    if examination and shown_findings and with_findings:
        colours = examination.categories
        outlines += [outline_of(finding, colours) for finding in examination.findings]
    return outlines


def _for_print(picture: Picture, sources: tuple[Path, ...], chart: QualityMap | None, grid: Grid) -> Image:
    flat = stacked([(as_srgb(image), own) for image, own in picture.exported], grid)
    flat = replace(flat, name=picture.title, sources=sources)
    if chart is None:
        return with_legend(flat, picture.legend)
    return with_legend(_tinted(flat, chart, grid), [*picture.legend, chart.key])


def _tinted(flat: Image, chart: QualityMap, grid: Grid) -> Image:
    opacities = ERROR_COLOURS.map(np.linspace(0, 1, 256))[:, 3].astype(np.float32)
    lengths = np.nan_to_num(chart.pixels).clip(0, chart.most_px).astype(np.float32)
    bounds = regrid(Image((lengths,), has_data=Image((~np.isnan(chart.pixels),))), chart.to_reference, grid)

    def paint(under: Shown, over: Shown, level: int, box: Box) -> np.ndarray:
        share = opacities[over.grey(level, box)]
        tile = under.colour(level, box)
        return over.or_else(level, box, cv2.blendLinear(tile, over.colour(level, box), 1 - share, share), tile)

    tints = Shown(bounds, (0, chart.most_px), colours=colour_table(ERROR_COLOURS))
    return derive(flat, overlay("", [flat, tints], paint).levels)
