"""What the workspace shows, as a figure, as an image at full resolution, or as a layer."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from qtpy.QtCore import QPointF

from napari_craquelure.errors import CraquelureError
from napari_craquelure.examination.scale import image_with_scale
from napari_craquelure.imaging.image import Image
from napari_craquelure.plugin.compare.pictures import Picture
from napari_craquelure.plugin.layers.derived import IS_PICTURE, replace_layers
from napari_craquelure.plugin.layers.images import LayerData, layer_data
from napari_craquelure.plugin.layers.placement import placed_like
from napari_craquelure.plugin.toolkit.figure_dialog import ask_for_figure
from napari_craquelure.plugin.toolkit.file_dialogs import FIGURE_FILES, IMAGE_FILES, ask_where_to_save, suggested_path
from napari_craquelure.plugin.toolkit.status import Status
from napari_craquelure.progress import Progress
from napari_craquelure.render.figure_options import FigureOptions
from napari_craquelure.render.grid import Grid, curtain_corners, only_within, stacked
from napari_craquelure.render.legend import with_legend

if TYPE_CHECKING:
    from napari_craquelure.plugin.compare.workspace import Workspace


class Exports:
    def __init__(self, workspace: Workspace):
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

    @property
    def sources(self) -> tuple[Path, ...]:
        return tuple(source for subject in self._workspace.subjects for source in subject.pixels.sources)

    @property
    def revealed(self) -> np.ndarray | None:
        """Two corners of where a curtain or a spyglass shows the second image."""
        stage = self._workspace.stage
        if stage.reveal not in ("curtain", "spyglass"):
            return None
        window = stage.panes[1].window.geometry()
        corners = [QPointF(window.topLeft()), QPointF(window.right() + 1, window.bottom() + 1)]
        revealed = np.array([stage.panes[1].point_at(corner) for corner in corners])
        return curtain_corners(revealed[0, 1]) if stage.reveal == "curtain" else revealed

    def pictures(self) -> list[Picture]:
        if pictures := [picture for picture in self._workspace.current_pictures() if picture.exported]:
            return pictures
        raise CraquelureError("This view has no image to export.")

    def image(self) -> tuple[Image, Grid]:
        """The last picture."""
        picture = self._as_seen()[-1]
        grid = min((grid for _, grid in picture.exported), key=lambda one: one.step)
        flat = replace(stacked(picture.exported, grid), name=picture.title, sources=self.sources)
        return with_legend(image_with_scale(flat, self._workspace.scale, grid.step), picture.legend), grid

    def figure_job(self, path: Path, order: Sequence[int], options: FigureOptions) -> Callable[[Progress], None]:
        from napari_craquelure.plugin.compare.figures import figure_job  # matplotlib is slow to import

        return figure_job(self._workspace, path, order, options)

    def _as_seen(self) -> list[Picture]:
        """A curtain or a spyglass is one picture."""
        if (corners := self.revealed) is None:
            return self.pictures()
        under, over = self.pictures()
        exported = [(only_within(image, grid, corners), grid) for image, grid in over.exported]
        return [replace(under, title=f"{under.title} | {over.title}", exported=[*under.exported, *exported])]

    def _run(self, action: Callable[[], None]) -> None:
        with self._workspace.status.reporting():
            action()

    def _suggestion(self, name: str, suffix: str) -> Path:
        examination = self._workspace.examination
        path = suggested_path(name, self._workspace.subjects[0].pixels.sources, suffix)
        return examination.folder / path.name if examination else path

    def _ask_figure(self) -> None:
        choice = ask_for_figure(self._workspace, [picture.title for picture in self._as_seen()])
        if choice is None:
            return
        if path := ask_where_to_save(
            self._workspace, "Save the figure", self._suggestion("figure", ".png"), FIGURE_FILES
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
        picture = self._as_seen()[-1]
        image, grid = (picture.processed, picture.grid) if picture.processed else self.image()
        place = placed_like(workspace.subjects[0].layer, grid.to_frame)

        def add(data: LayerData) -> None:
            (layer,) = replace_layers(workspace.viewer, picture.subject.layer, {picture.title: data})
            self.status.say(f"Added {layer.name} to the main window.")

        self.status.run(lambda _: layer_data(image, see_through=True, metadata={IS_PICTURE: True}, **place), add)
