"""A rough alignment on the screen, while it is still being refined."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
from napari.components import ViewerModel
from napari.layers import Layer
from qtpy.QtCore import QObject, Signal

from napari_craquelure.geometry.transform import project
from napari_craquelure.imaging.derive import one_band
from napari_craquelure.imaging.image import Image
from napari_craquelure.plugin.layers.derived import IS_ABOUT_RESULT, IS_PROVISIONAL, replace_layers
from napari_craquelure.plugin.layers.images import LayerData, layer_data
from napari_craquelure.plugin.layers.placement import placed_like
from napari_craquelure.registration.result import Registration
from napari_craquelure.render.grid import Grid
from napari_craquelure.render.resample import resample

_LONGEST_SIDE = 1024  # px: quick to draw, and a rough alignment is no better than that


class ProvisionalLayers(QObject):
    """One for each image, by its name. None holds a registration, so no chooser offers it and nothing keeps it."""

    _drawn = Signal(str, object)  # with the arguments of `_add`, or None to remove it

    def __init__(self, viewer: ViewerModel, parent: QObject):
        super().__init__(parent)
        self._viewer = viewer
        self._shown: dict[str, tuple[Layer, Layer | None]] = {}  # each with the layer that it has hidden
        self._drawn.connect(self._on_drawn)

    def show(
        self, name: str, image: Image, rough: Registration | None, reference: Layer, original: Layer | None = None
    ) -> None:
        """From any thread. None withdraws it. `original` is the image's layer, if any, which is hidden meanwhile."""
        self._drawn.emit(name, rough and (*_draw(name, image, rough), reference, original))

    def remove(self, name: str) -> bool:
        """Gives whether there was one."""
        if name not in self._shown:
            return False
        layer, hidden = self._shown.pop(name)
        if hidden is not None:
            hidden.visible = True
        with suppress(ValueError):  # the user has deleted it
            self._viewer.layers.remove(layer)
        return True

    def clear(self) -> None:
        for name in list(self._shown):
            self.remove(name)

    def _on_drawn(self, name: str, drawn: tuple[LayerData, Grid, Layer, Layer | None] | None) -> None:
        self.remove(name)
        if drawn:
            self._add(name, *drawn)

    def _add(self, name: str, data: LayerData, grid: Grid, reference: Layer, original: Layer | None) -> None:
        layers = self._viewer.layers
        if reference not in layers:
            return
        pixels, settings, kind = data
        settings |= placed_like(reference, grid.to_frame)
        if original is not None:
            settings |= {look: getattr(original, look) for look in ("contrast_limits", "gamma", "colormap")}
        active = layers.selection.active
        (layer,) = replace_layers(self._viewer, reference, {f"provisional {name}": (pixels, settings, kind)})
        layer.name_overlay.visible = True
        layers.selection.active = active
        hidden = original if original is not None and original.visible else None
        if hidden is not None:
            hidden.visible = False
        self._shown[name] = layer, hidden


def _draw(name: str, image: Image, rough: Registration) -> tuple[LayerData, Grid]:
    grid = Grid.fitting(rough.overlap, _LONGEST_SIDE)
    flat = one_band(image, image.shape[2] // 2) if image.is_cube else image
    moved = resample(flat, lambda points: rough.reference_to_moving(project(grid.to_frame, points)), [grid.size])
    data = layer_data(
        replace(moved, labels=False),
        see_through=True,
        keep=np.asarray,
        name=f"{name} (provisional)",
        metadata={IS_PROVISIONAL: True, IS_ABOUT_RESULT: True},
    )
    return data, grid
