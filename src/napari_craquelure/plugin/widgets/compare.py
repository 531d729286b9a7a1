"""The Compare widget, which opens the workspace."""

import napari.viewer
from napari.layers import Layer

import napari_craquelure as cq
from napari_craquelure.plugin.layers.derived import in_line
from napari_craquelure.plugin.toolkit.choosers import LayerChecklist
from napari_craquelure.plugin.toolkit.layout import button
from napari_craquelure.plugin.toolkit.panel import Panel


class CompareWidget(Panel):
    def __init__(self, napari_viewer: napari.viewer.Viewer):
        super().__init__()
        self.viewer = napari_viewer
        tip = "Tick two or more images that are registered to each other. The first one gives the frame."
        self.layers = LayerChecklist(self.viewer, tip, self._is_in_line)
        self.run_button = button("Compare", "Open the ticked images in a window of their own.", self.open)
        self.arrange(self.layers, self.run_button, self.status)

    def open(self) -> None:
        self.status.say("")
        with self.status.reporting():
            self.workspace = cq.compare(self.viewer, self.layers.chosen)

    def _is_in_line(self, layer: Layer) -> bool:
        return layer in in_line(self.viewer)
