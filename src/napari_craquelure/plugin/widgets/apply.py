"""The Apply widget."""

import napari.viewer
from magicgui.widgets import ComboBox, FileEdit
from napari.layers import Labels, Layer, Points, Shapes

import napari_craquelure as cq
from napari_craquelure.errors import CraquelureError
from napari_craquelure.plugin.layers.apply import moved_layer_data
from napari_craquelure.plugin.layers.derived import REGISTRATION, ROLE, is_picture, replace_layers
from napari_craquelure.plugin.layers.placement import size_of
from napari_craquelure.plugin.toolkit.choosers import (
    chosen_path,
    interpolation_chooser,
    layer_chooser,
    resolution_chooser,
)
from napari_craquelure.plugin.toolkit.layout import button, form
from napari_craquelure.plugin.toolkit.panel import Panel
from napari_craquelure.registration.result import Input, Registration


class ApplyWidget(Panel):
    def __init__(self, napari_viewer: napari.viewer.Viewer):
        super().__init__()
        self.viewer = viewer = napari_viewer
        self.done = layer_chooser(
            viewer, "As was done to", "A registered layer.", lambda layer: REGISTRATION in layer.metadata
        )
        self.record = FileEdit(
            label="Or from a file", filter="*.json", tooltip="A saved registration. If given, it is the one used."
        )
        self.layer = layer_chooser(viewer, "Apply to", "A cube, another band, labels, points or shapes.", _can_move)
        directions = [("moving to reference", False), ("reference to moving", True)]
        self.direction = ComboBox(
            label="Direction", choices=directions, tooltip="Which image the layer belongs to now."
        )
        self.resolution = resolution_chooser()
        self.interpolation = interpolation_chooser()
        choices = form(self.done, self.record, self.layer, self.direction, self.resolution, self.interpolation)
        self.run_button = button("Apply", "Add a moved copy of the layer.", self.apply)
        self.arrange(choices, self.run_button, self.status)

    def apply(self) -> None:
        with self.status.reporting():
            result = self._registration()
            layer = self.layer.value
            inverse = self.direction.value
            grid = self.resolution.value, self.interpolation.value
            if layer is None:
                raise CraquelureError("Open the layer to apply the registration to.")
            ends = [self._layer_of(result.reference), self._layer_of(result.moving)]
            onto, drawn_on = ends[::-1] if inverse else ends
            self.status.run(
                lambda _: moved_layer_data(layer, result, onto, drawn_on, inverse, *grid),
                lambda layers: self.status.say(f"Added {replace_layers(self.viewer, layer, layers)[0].name}."),
            )

    def _registration(self) -> Registration:
        if path := chosen_path(self.record):
            return cq.load_registration(path)
        if self.done.value is None:
            raise CraquelureError("Register two images first, or choose a saved registration.")
        result: Registration = self.done.value.metadata[REGISTRATION]
        return result

    def _layer_of(self, image: Input) -> Layer | None:
        """The open layer that is most likely this image: of its size, and if possible of its name."""
        fitting = [
            layer
            for layer in self.viewer.layers
            if is_picture(layer) and ROLE not in layer.metadata and size_of(layer) == image.size
        ]
        return max(fitting, key=lambda layer: layer.name == image.name, default=None)


def _can_move(layer: Layer) -> bool:
    return is_picture(layer) or isinstance(layer, Labels | Points | Shapes)
