"""What the workspace shows, as a figure, as an image at full resolution, or as a layer."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from qtpy.QtCore import QPointF

import napari_craquelure as cq
from napari_craquelure.errors import CraquelureError
from napari_craquelure.examination.scale import image_with_scale
from napari_craquelure.geometry.transform import project
from napari_craquelure.imaging.derive import derive
from napari_craquelure.imaging.image import Image, Shape
from napari_craquelure.imaging.lazy import lazy_pixels, load
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.plugin.compare.pictures import Picture
from napari_craquelure.plugin.compare.subjects import Grid, regrid
from napari_craquelure.plugin.layers import LayerData, layer_data, placed_like
from napari_craquelure.plugin.result_layers import IS_PICTURE, replace_layers
from napari_craquelure.plugin.widgets.panel import IMAGE_FILES, ask_where_to_save, suggested_path
from napari_craquelure.plugin.widgets.status import Status
from napari_craquelure.progress import Progress
from napari_craquelure.render.annotations import Outline
from napari_craquelure.render.legend import with_legend

if TYPE_CHECKING:
    from napari_craquelure.plugin.compare.workspace import Workspace

_FIGURE_FILES = "PNG (*.png);;PDF (*.pdf);;SVG (*.svg);;TIFF (*.tif)"
_FIGURE_SIDE = 2400  # px of a panel at most: twice what it is printed with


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
        return self._flattened(picture, grid), grid

    def figure_job(self, path: Path) -> Callable[[Progress], None]:
        """Of what is in view now, however the view changes before it runs."""
        workspace = self._workspace
        pictures = self._pictures()
        region = workspace.stage.active.region.within(Box.of(workspace.subjects[0].frame.size))
        if not region.area:
            raise CraquelureError("The view lies outside the images.")
        finest = min(grid.step for picture in pictures for _, grid in picture.exported)
        grid = Grid.around(region.corners, max(finest, max(region.shape) / _FIGURE_SIDE))
        images = [self._flattened(picture, grid) for picture in pictures]
        to_grid = partial(project, np.linalg.inv(grid.to_frame))
        findings = workspace.examination.findings if workspace.examination and workspace.stage.marks["findings"] else []
        colours = workspace.examination.categories if workspace.examination else {}
        outlines = [
            Outline(
                [to_grid(np.array(ring)) for ring in finding.rings],
                finding.area_px is not None,
                finding.label,
                finding.category,
                colours.get(finding.category, "white"),
            )
            for finding in findings
            if finding.box.within(region).area
        ]
        return lambda progress: cq.write_figure(path, images, outlines=outlines, progress=progress)

    def _pictures(self) -> list[Picture]:
        """A curtain or a spyglass is one picture."""
        stage = self._workspace.stage
        pictures = [picture for picture in self._workspace.current_pictures() if picture.exported]
        if not pictures:
            raise CraquelureError("This view has no image to export.")
        if stage.reveal not in ("curtain", "spyglass"):
            return pictures
        under, over = pictures
        window = stage.panes[1].window.geometry()
        corners = [QPointF(window.topLeft()), QPointF(window.right() + 1, window.bottom() + 1)]
        revealed = np.array([stage.panes[1].point_at(corner) for corner in corners])
        if stage.reveal == "curtain":
            revealed = np.array([[-np.inf, revealed[0, 1]], [np.inf, np.inf]])
        exported = [(_only_within(image, grid, revealed), grid) for image, grid in over.exported]
        return [replace(under, title=f"{under.title} | {over.title}", exported=[*under.exported, *exported])]

    def _flattened(self, picture: Picture, grid: Grid) -> Image:
        workspace = self._workspace
        flat, *above = (regrid(image, own.to_frame, grid) for image, own in picture.exported)
        for image in above:
            flat = derive(flat, cq.blend(flat, image, 1).levels, also=[image], rgb=True, has_data=None)
        sources = tuple(source for subject in workspace.subjects for source in subject.pixels.sources)
        flat = replace(flat, name=picture.title, sources=sources)
        return with_legend(image_with_scale(flat, workspace.scale, grid.step), picture.legend)

    def _run(self, action: Callable[[], None]) -> None:
        with self._workspace.status.reporting():
            action()

    def _suggestion(self, name: str, suffix: str) -> Path:
        examination = self._workspace.examination
        path = suggested_path(name, self._workspace.subjects[0].pixels.sources, suffix)
        return examination.folder / path.name if examination else path

    def _ask_figure(self) -> None:
        self._pictures()
        if path := ask_where_to_save(
            self._workspace, "Save the figure", self._suggestion("figure", ".png"), _FIGURE_FILES
        ):
            self.status.save(path, self.figure_job(path))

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


def _only_within(image: Image, grid: Grid, corners: np.ndarray) -> Image:
    """With no data outside a rectangle of the frame."""
    start, end = (corners - grid.corner) / grid.step / grid.size  # as shares of the image

    def draw(index: int, size: Shape, box: Box, bands: slice) -> np.ndarray:
        rows, columns = (
            (np.arange(span.start, span.stop) + 0.5) / side for span, side in zip(box.slices, size, strict=True)
        )
        inside = np.outer((rows >= start[0]) & (rows < end[0]), (columns >= start[1]) & (columns < end[1]))
        return inside & load(image.has_data.levels[index], box) if image.has_data else inside

    sizes = [(level.shape[0], level.shape[1]) for level in image.levels]
    masks = tuple(lazy_pixels(partial(draw, index, size), size, bool) for index, size in enumerate(sizes))
    return derive(image, image.levels, has_data=Image(masks))
