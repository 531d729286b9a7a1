"""What the workspace shows, as a figure, as an image at full resolution, or as a layer."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np
from qtpy.QtCore import QPointF

from napari_craquelure.errors import CraquelureError
from napari_craquelure.examination.scale import image_with_scale
from napari_craquelure.export.shown import outline_of
from napari_craquelure.imaging.derive import derive
from napari_craquelure.imaging.image import Image
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.plugin.compare.figure_dialog import ask_for_figure
from napari_craquelure.plugin.compare.pictures import Picture, single
from napari_craquelure.plugin.compare.subjects import colour_table
from napari_craquelure.plugin.layers import LayerData, layer_data, placed_like
from napari_craquelure.plugin.result_layers import ERROR_COLOURS, IS_PICTURE, QualityMap, replace_layers
from napari_craquelure.plugin.widgets.panel import IMAGE_FILES, ask_where_to_save, suggested_path
from napari_craquelure.plugin.widgets.status import Status
from napari_craquelure.progress import Progress
from napari_craquelure.render.annotations import Outline
from napari_craquelure.render.figure_options import FigureOptions
from napari_craquelure.render.grid import Grid, only_within, regrid, stacked
from napari_craquelure.render.legend import Key, with_legend
from napari_craquelure.render.overlays import Shown, overlay
from napari_craquelure.render.srgb import as_srgb

if TYPE_CHECKING:
    from napari_craquelure.plugin.compare.workspace import Workspace

_FIGURE_FILES = "PNG (*.png);;PDF (*.pdf);;SVG (*.svg);;TIFF (*.tif);;JPEG (*.jpg)"


class Exports:
    def __init__(self, workspace: "Workspace"):
        self._workspace = workspace
        self.status = Status()
        self.status.hide()
        self.status.busy_changed.connect(self.status.show)
        for title, action in {
            "This region as a figure…": self._ask_figure,
            "This picture at full resolution…": self._ask_image,
            "This picture as a layer": self._add_layer,
        }.items():
            workspace.toolbar.export.menu().addAction(title).triggered.connect(partial(self._run, action))

    def image(self) -> tuple[Image, Grid]:
        """The last picture."""
        picture = self._pictures()[-1]
        grids = [grid for _, grid in picture.exported]
        grid = min(grids, key=lambda one: one.step)
        flat = _flattened(picture, self._sources, grid)
        return with_legend(image_with_scale(flat, self._workspace.scale, grid.step), picture.legend), grid

    def figure_job(self, path: Path, order: Sequence[int], options: FigureOptions) -> Callable[[Progress], None]:
        """Of what is in view now, however the view changes before it runs. `order` counts the panes from 0."""
        from napari_craquelure.render.figure import write_panes  # matplotlib is slow to import
        from napari_craquelure.render.figure_panes import Pane

        workspace = self._workspace
        pictures = self._pictures()
        if not set(order) <= set(range(len(pictures))):
            raise CraquelureError(f"This view's panes are counted from 0 to {len(pictures) - 1}.")
        whole = Box.of(workspace.subjects[0].frame.size)
        panes = []
        for index in order or range(len(pictures)):
            # A view that is still being prepared has other panes on the stage.
            place = min(index, len(workspace.stage.panes) - 1)
            region = workspace.stage.panes[place].region.within(whole)
            if not region.area:
                raise CraquelureError("The view lies outside the images.")
            result = pictures[index].result
            picture_on = partial(
                _for_print, pictures[index], self._sources, result and workspace.painter.maps.get(result)
            )
            panes.append(Pane(picture_on, region, self._outlines(place, options.findings)))
        locator = Pane(partial(_for_print, single(workspace.subjects[0]), (), None), whole)
        return partial(write_panes, path, panes, locator, workspace.pixel_size_mm, options)

    @property
    def _sources(self) -> tuple[Path, ...]:
        return tuple(source for subject in self._workspace.subjects for source in subject.pixels.sources)

    def _pictures(self) -> list[Picture]:
        """A curtain or a spyglass is one picture."""
        reveal = self._workspace.stage.reveal
        pictures = [picture for picture in self._workspace.current_pictures() if picture.exported]
        if not pictures:
            raise CraquelureError("This view has no image to export.")
        if reveal not in ("curtain", "spyglass"):
            return pictures
        under, over = pictures
        exported = [(only_within(image, grid, self._revealed()), grid) for image, grid in over.exported]
        return [replace(under, title=f"{under.title} | {over.title}", exported=[*under.exported, *exported])]

    def _revealed(self) -> np.ndarray:
        """Two corners of where a curtain or a spyglass shows the second image. A curtain's reach beyond the frame."""
        stage = self._workspace.stage
        window = stage.panes[1].window.geometry()
        corners = [QPointF(window.topLeft()), QPointF(window.right() + 1, window.bottom() + 1)]
        revealed = np.array([stage.panes[1].point_at(corner) for corner in corners])
        if stage.reveal == "spyglass":
            return revealed
        beyond = 2 * max(stage.panes[1].extent)
        return np.array([[-beyond, revealed[0, 1]], [beyond, beyond]])

    def _outlines(self, pane: int, with_findings: bool) -> list[Outline]:
        """What is drawn over a pane."""
        stage = self._workspace.stage
        examination = self._workspace.examination
        findings = stage.marks.get("findings", [])
        marks = [mark for mark in stage.marks_in(pane) if mark not in findings]
        outlines = [Outline(mark.rings, mark.is_closed, mark.label, "", mark.colour) for mark in marks]
        if stage.reveal in ("curtain", "spyglass"):
            (top, left), (bottom, right) = self._revealed()
            edge = np.array([[top, left], [top, right], [bottom, right], [bottom, left]])
            outlines.append(Outline([edge], True, "", "", "white"))
        if examination and findings and with_findings:
            colours = examination.categories
            outlines += [outline_of(finding, colours) for finding in examination.findings]
        return outlines

    def _run(self, action: Callable[[], None]) -> None:
        with self._workspace.status.reporting():
            action()

    def _suggestion(self, name: str, suffix: str) -> Path:
        examination = self._workspace.examination
        path = suggested_path(name, self._workspace.subjects[0].pixels.sources, suffix)
        return examination.folder / path.name if examination else path

    def _ask_figure(self) -> None:
        choice = ask_for_figure(self._workspace, [picture.title for picture in self._pictures()])
        if choice is None:
            return
        if path := ask_where_to_save(
            self._workspace, "Save the figure", self._suggestion("figure", ".png"), _FIGURE_FILES
        ):
            self.status.save(path, self.figure_job(path, *choice))

    def _ask_image(self) -> None:
        image, _ = self.image()
        if path := ask_where_to_save(
            self._workspace, "Save the picture", self._suggestion(image.name, ".tif"), IMAGE_FILES
        ):
            self.status.save_image(path, image)

    def _add_layer(self) -> None:
        """A processed image keeps its own values."""
        workspace = self._workspace
        picture = self._pictures()[-1]
        image, grid = (picture.processed, picture.grid) if picture.processed else self.image()
        place = placed_like(workspace.subjects[0].layer, grid.to_frame)

        def add(data: LayerData) -> None:
            (layer,) = replace_layers(workspace.viewer, picture.subject.layer, {picture.title: data})
            self.status.say(f"Added {layer.name} to the main window.")

        self.status.run(lambda _: layer_data(image, see_through=True, metadata={IS_PICTURE: True}, **place), add)


def _flattened(picture: Picture, sources: tuple[Path, ...], grid: Grid) -> Image:
    return with_legend(replace(stacked(picture.exported, grid), name=picture.title, sources=sources), picture.legend)


def _for_print(picture: Picture, sources: tuple[Path, ...], chart: QualityMap | None, grid: Grid) -> Image:
    """In sRGB, and with the error map if that is shown."""
    exported = [(as_srgb(image), own) for image, own in picture.exported]
    flat = _flattened(replace(picture, exported=exported), sources, grid)
    if chart is None:
        return flat
    colours = colour_table(ERROR_COLOURS)
    opacities = ERROR_COLOURS.map(np.linspace(0, 1, 256))[:, 3].astype(np.float32)
    bounds = Image((np.nan_to_num(chart.pixels).astype(np.float32),), has_data=Image((np.isfinite(chart.pixels),)))

    def paint(under: Shown, over: Shown, level: int, box: Box) -> np.ndarray:
        share = opacities[over.grey(level, box)]
        tile = under.colour(level, box)
        return over.or_else(level, box, cv2.blendLinear(tile, over.colour(level, box), 1 - share, share), tile)

    tints = Shown(regrid(bounds, chart.to_reference, grid), (0, chart.most_px), colours=colours)
    key = Key(f"Error bound ({chart.unit})", colours, chart.limits)
    return with_legend(derive(flat, overlay("", [flat, tints], paint).levels), [*picture.legend, key])
