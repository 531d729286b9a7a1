"""The Mosaic widget."""

from pathlib import Path
from typing import TYPE_CHECKING

import napari.viewer

import napari_craquelure as cq
from napari_craquelure.errors import CraquelureError
from napari_craquelure.imaging.image import Image
from napari_craquelure.plugin.layers.derived import IS_PICTURE, ROLE, replace_layers
from napari_craquelure.plugin.layers.images import LayerData, image_of, layer_data
from napari_craquelure.plugin.layers.placement import placed_like
from napari_craquelure.plugin.toolkit.choosers import LayerChecklist, layer_chooser, resolution_chooser
from napari_craquelure.plugin.toolkit.file_dialogs import IMAGE_FILES, suggested_path
from napari_craquelure.plugin.toolkit.layout import button, form
from napari_craquelure.plugin.toolkit.panel import Panel
from napari_craquelure.plugin.toolkit.settings import remembered_options
from napari_craquelure.progress import Progress

if TYPE_CHECKING:
    from napari_craquelure.campaign.mosaic import Mosaic


class MosaicWidget(Panel):
    def __init__(self, napari_viewer: napari.viewer.Viewer):
        super().__init__()
        self.viewer = napari_viewer
        self.joined: Image | None = None
        self.master = layer_chooser(self.viewer, "Master", "The photograph of the whole painting.")
        self.resolution = resolution_chooser()
        self.plates = LayerChecklist(
            self.viewer,
            "The plates or tiles to join.",
            lambda layer: layer is not self.master.value and ROLE not in layer.metadata,
        )
        self.master.changed.connect(self.plates.refresh)
        self.run_button = button(
            "Join plates", "Place each plate on the master, level them and blend the seams.", self.join
        )
        self.save_button = button("Save…", "Save the mosaic at full resolution.", self._ask_save)
        self.save_button.hide()
        choices = form(self.master, self.resolution)
        self.arrange(choices, self.plates, self.run_button, self.status, self.save_button)

    def join(self) -> None:
        master = self.master.value
        resolution = self.resolution.value
        plates = [layer for layer in self.plates.chosen if layer is not master]

        def work(progress: Progress) -> tuple[Mosaic, dict[str, LayerData]]:
            if not plates:
                raise CraquelureError("Open the master photograph and its plates, and tick the plates.")
            joined = cq.mosaic(
                image_of(master),
                list(map(image_of, plates)),
                remembered_options(),
                resolution=resolution,
                progress=progress,
            )
            return joined, {
                "mosaic": layer_data(
                    joined.image,
                    metadata={IS_PICTURE: True},
                    **placed_like(master, joined.to_master, joined.image.is_cube),
                ),
                "plate map": layer_data(joined.plate_map, visible=False, **placed_like(master, joined.to_master)),
            }

        def finish(outcome: tuple[Mosaic, dict[str, LayerData]]) -> None:
            joined, layers = outcome
            for plate in plates:
                plate.visible = False
            replace_layers(self.viewer, master, layers)
            self.joined = joined.image
            self.save_button.show()
            doubtful = [
                str(plate) for plate in joined.plates if not plate.result or plate.result.quality.verdict != "good"
            ]
            placed = f"Placed {len(plates) - len(joined.unplaced)} of {len(plates)} plates."
            self.status.say("\n\n".join([placed, *doubtful]), "check" if doubtful else "good")

        self.status.run(work, finish)

    def save(self, path: Path) -> None:
        if self.joined:
            self.status.save_image(path, self.joined)

    def _ask_save(self) -> None:
        if self.joined:
            self.ask_to_save(
                "the mosaic", suggested_path("mosaic", self.joined.sources, ".tif"), IMAGE_FILES, self.save
            )
