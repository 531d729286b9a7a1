"""Landmark pairs as two ordinary Points layers, which stay paired while the user edits them."""

from collections.abc import Callable
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Layer, Points

from napari_craquelure.geometry.matches import Matches
from napari_craquelure.plugin.layers import placed_like, size_of
from napari_craquelure.plugin.result_layers import ROLE

_COLOURS = "lime", "magenta"


class LandmarkLayers:
    """The nth point of one layer belongs to the nth of the other. Each new point hands the turn to the other image."""

    def __init__(self, viewer: ViewerModel, reference: Layer, moving: Layer, changed: Callable[[], None]):
        self.viewer, self.images, self._changed, self._editing = viewer, (reference, moving), changed, False
        self.points = [self._add_layer(image, colour) for image, colour in zip(self.images, _COLOURS, strict=True)]
        self.take_turn(0)

    @property
    def pairs(self) -> Matches:
        count = min(len(layer.data) for layer in self.points)
        return Matches.between(*(layer.data[:count] for layer in self.points))

    @pairs.setter
    def pairs(self, landmarks: Matches) -> None:
        self._editing = True
        for layer, points in zip(self.points, (landmarks.reference, landmarks.moving), strict=True):
            layer.data = points
        self._editing = False
        self._changed()

    @property
    def is_whole(self) -> bool:
        return all(layer in self.viewer.layers for layer in (*self.images, *self.points))

    def take_turn(self, side: int) -> None:
        """Show one image with its points, ready for a click."""
        for layer in self.viewer.layers:
            layer.visible = layer in (self.images[side], self.points[side])
        self.viewer.layers.selection.active = self.points[side]
        self.points[side].mode = "add"

    def remove(self) -> None:
        for layer in self.points:
            layer.events.data.disconnect(self._on_edit)
            if layer in self.viewer.layers:
                self.viewer.layers.remove(layer)

    def _add_layer(self, image: Layer, colour: str) -> Points:
        layer = self.viewer.add_points(
            metadata={ROLE: "landmarks"},
            ndim=2,
            name=f"{image.name} landmarks",
            symbol="cross",
            size=max(size_of(image)) / 50,
            canvas_size_limits=(12, 22),
            face_color=colour,
            border_width=0,
            **placed_like(image),
        )
        layer.events.data.connect(self._on_edit)
        return layer

    def _on_edit(self, event: Any) -> None:
        if self._editing or event.action not in ("added", "removed", "changed") or not self.is_whole:
            return
        side = self.points.index(event.source)
        other = self.points[1 - side]
        if event.action == "removed":
            self._editing = True
            other.remove([index for index in event.data_indices if index < len(other.data)])
            self._editing = False
        elif event.action == "added":
            self.take_turn(int(len(self.points[0].data) > len(self.points[1].data)))
        self._changed()

    def renumber(self) -> None:
        for layer, colour in zip(self.points, _COLOURS, strict=True):
            was_visible, layer.visible = layer.visible, True  # a hidden layer would look for a deleted point's text
            layer.features = {"number": np.arange(len(layer.data)) + 1}
            layer.text = {"string": "{number}  ", "color": colour, "anchor": "upper_right", "size": 11}
            layer.visible = was_visible
