"""Keeps a viewer's layers and an examination in step."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Layer
from napari.utils.colormaps.standardize_color import transform_color
from qtpy.QtCore import QObject, Signal
from superqt.utils import create_worker

from napari_craquelure.examination.manifest import Camera, Drawing, Look
from napari_craquelure.plugin.examination.drawings import Snapshot, is_drawing
from napari_craquelure.plugin.examination.layers import FINDINGS, LayerKey, make_layer, wanted_layers
from napari_craquelure.plugin.layers.derived import derived_layers, remove_overlays
from napari_craquelure.plugin.layers.images import LayerData, set_pixel_size
from napari_craquelure.plugin.layers.membership import MEMBERSHIP, Membership, apply_levels, look_of, membership_of
from napari_craquelure.plugin.toolkit.status import describe_error

if TYPE_CHECKING:
    from napari_craquelure.examination.examination import Examination


class LayerKeeper(QObject):
    """Images are read one at a time, off the GUI thread and the reference first, so that the first picture is soon."""

    changed = Signal()
    replacing = Signal(object)  # a layer has come, and this one is about to go
    drawn_on = Signal()
    image_added = Signal(str)

    def __init__(self, viewer: ViewerModel, examination: Examination, parent: QObject):
        super().__init__(parent)
        self.problems: dict[LayerKey, tuple[object, str]] = {}  # with the content that had them
        self.loading: LayerKey | None = None
        self._viewer = viewer
        self._examination = examination
        self._pixel_size_mm = examination.pixel_size_mm
        self._made: dict[LayerKey, object] = {}  # a layer that the user has deleted is not made again unasked
        self._snapshots: dict[str, Snapshot] = {}
        self._is_stopped = False
        for layer, member in list(self._members()):
            self._rescale(layer, member.pixel_size_mm)  # recovered work may have another scale
            layer.name = member.name  # napari numbered it if the examination before had one of that name
            self._settle(layer)
        viewer.layers.events.inserted.connect(self._on_inserted)
        viewer.layers.events.removed.connect(self._on_touched)

    @property
    def layers(self) -> dict[LayerKey, Layer]:
        return {(member.part, member.name): layer for layer, member in self._members()}

    @property
    def images(self) -> dict[str, Layer]:
        """From the bottom up."""
        return {name: layer for (part, name), layer in self.layers.items() if part == "image"}

    @property
    def to_screen(self) -> np.ndarray:
        """From the reference's pixels."""
        return np.diag([self._pixel_size_mm or 1, self._pixel_size_mm or 1, 1])

    def update(self) -> None:
        if self._is_stopped:
            return
        self._follow_scale()
        wanted = wanted_layers(self._examination)
        for key in self._made.keys() - wanted.keys():
            del self._made[key]
            if key[0] == "drawing":
                self._snapshots.pop(key[1], None)
            if layer := self.layers.get(key):
                self._remove(layer)
        self.problems = {key: problem for key, problem in self.problems.items() if problem[0] == wanted.get(key)}
        due = [key for key, content in wanted.items() if self._made.get(key) != content and key not in self.problems]
        if due and not self.loading:
            self.loading = due[0]
            create_worker(
                self._load, due[0], wanted[due[0]], _start_thread=True, _connect={"returned": self._on_loaded}
            )
        self.changed.emit()

    def restore(self, name: str) -> None:
        """An image whose layer was deleted, or whose file was not found."""
        if name not in self.images:
            self._made.pop(("image", name), None)
            self.problems.pop(("image", name), None)
            self.update()

    def remember(self) -> None:
        """Put the drawings and the display into the examination."""
        if changes := self._drawing_changes():
            self._made |= {("drawing", name): drawing for name, drawing in changes.items() if drawing}
            self._examination.set_drawings(changes)
        if not self.images:
            return
        looks = self._examination.manifest.display.looks
        shown = {name: look_of(layer) for name, layer in self.images.items()}
        camera = self._viewer.scene.camera
        step = self._pixel_size_mm or 1
        self._examination.set_display(
            looks={name: look for name, look in looks.items() if name not in shown} | shown,
            camera=Camera(centre=np.divide(camera.center[-2:], step).tolist(), zoom=camera.zoom * step),
        )

    def stop(self) -> None:
        self._is_stopped = True
        self._viewer.layers.events.inserted.disconnect(self._on_inserted)
        self._viewer.layers.events.removed.disconnect(self._on_touched)
        for layer in list(self.layers.values()):
            self._remove(layer)

    def _members(self) -> Iterator[tuple[Layer, Membership]]:
        for layer in self._viewer.layers:
            if (member := membership_of(layer)) and member.examination is self._examination:
                yield layer, member

    def _drawing_changes(self) -> dict[str, Drawing | None]:
        drawn = [(layer, member) for layer, member in self._members() if member.part == "drawing"]
        is_emptied = not (drawn or self.images)  # as by closing the viewer, which deletes nothing
        gone = set() if is_emptied else self._snapshots.keys() - {layer.name for layer, _ in drawn}
        changes: dict[str, Drawing | None] = dict.fromkeys(gone)
        snapshots = {}
        for layer, member in drawn:
            member.name = layer.name
            snapshots[layer.name] = snapshot = Snapshot.of(layer, np.linalg.inv(self.to_screen))
            if layer.name not in self._snapshots or not snapshot.is_like(self._snapshots[layer.name]):
                changes[layer.name] = snapshot.attach_to(self._examination, layer.name)
        self._snapshots = snapshots
        return changes

    def _load(self, key: LayerKey, content: object) -> tuple[LayerKey, object, LayerData | Exception]:
        try:
            return key, content, make_layer(self._examination, key, content, self._pixel_size_mm)
        except Exception as error:
            return key, content, error

    def _on_loaded(self, outcome: tuple[LayerKey, object, LayerData | Exception]) -> None:
        key, content, data = outcome
        self.loading = None
        if self._is_stopped:
            return
        try:
            if isinstance(data, Exception):
                raise data
            if key == FINDINGS and key in self.layers:
                self._refill_findings(*data[:2])
            elif content == wanted_layers(self._examination).get(key):
                self._add(key, Layer.create(*data))
        except Exception as error:
            self.problems[key] = content, describe_error(error)
        self.update()

    def _refill_findings(self, paths: list[np.ndarray], settings: dict[str, Any]) -> None:
        """In place, because napari takes long to remove a layer."""
        layer = self.layers[FINDINGS]
        colours = settings["edge_color"]
        kept = len(layer.data)
        is_extension = kept <= len(paths) and np.allclose(layer.edge_color, transform_color(colours)[:kept])
        if not (is_extension and all(map(_is_same_path, layer.data, paths, strict=False))):
            layer.data = []
            kept = 0
        if paths[kept:]:
            layer.add(paths[kept:], shape_type="path", edge_width=settings["edge_width"], edge_color=colours[kept:])
        layer.features = settings["features"]
        layer.editable = False
        self._made[FINDINGS] = settings["metadata"][MEMBERSHIP].content

    def _add(self, key: LayerKey, layer: Layer) -> None:
        layers = self._viewer.layers
        earlier = self.layers.get(key)
        order = list(wanted_layers(self._examination))
        above = [other for other_key, other in self.layers.items() if other_key in order[order.index(key) + 1 :]]
        active = layers.selection.active
        name = layer.name
        self._rescale(layer, layer.metadata[MEMBERSHIP].pixel_size_mm)
        if earlier is not None:
            layer.visible = earlier.visible
        place = layers.index(earlier) + 1 if earlier else min(map(layers.index, above), default=len(layers))
        layers.insert(place, layer)
        self._settle(layer, look_of(earlier) if earlier and key[0] == "image" else None)
        if earlier is not None:
            self._remove(earlier)
            layer.name = name
        if active in layers:
            layers.selection.active = active
        if key[0] == "image":
            self.image_added.emit(key[1])

    def _settle(self, layer: Layer, look: Look | None = None) -> None:
        """What can only be done once a layer exists."""
        member = layer.metadata[MEMBERSHIP]
        display = self._examination.manifest.display
        self._made[member.part, member.name] = member.content
        if member.part == "drawing":
            self._snapshots[member.name] = Snapshot.of(layer, np.linalg.inv(self.to_screen))
            layer.events.connect(self._on_touched)
        elif member.part == "findings":
            layer.editable = False
        elif look := look or display.looks.get(member.name):
            apply_levels(layer, look)
            if look.colormap in layer.colormaps:
                layer.colormap = look.colormap
            layer.opacity = look.opacity
        if member.part == "image" and display.camera and len(self._made) == 1:
            step = self._pixel_size_mm or 1
            self._viewer.scene.camera.center = (0, *np.multiply(display.camera.centre, step).tolist())
            self._viewer.scene.camera.zoom = display.camera.zoom / step
        self._viewer.canvas.overlays.scale_bar.visible |= bool(self._pixel_size_mm)

    def _remove(self, layer: Layer) -> None:
        self.replacing.emit(layer)
        remove_overlays(self._viewer, layer)
        self._viewer.layers.remove(layer)

    def _on_inserted(self, event: Any) -> None:
        """What the user draws on the examination's images belongs to it."""
        layer = event.value
        if self.images and is_drawing(layer) and not membership_of(layer):
            layer.metadata[MEMBERSHIP] = Membership(self._examination, "drawing", layer.name, None, None)
            layer.events.connect(self._on_touched)
            self.drawn_on.emit()

    def _on_touched(self) -> None:
        self.drawn_on.emit()

    def _follow_scale(self) -> None:
        scale = self._examination.scale
        before = self._pixel_size_mm
        self._pixel_size_mm = scale.pixel_size_mm if scale else None
        if self._pixel_size_mm == before:
            return
        ours = list(self.layers.values())
        factor = (self._pixel_size_mm or 1) / (before or 1)
        camera = self._viewer.scene.camera
        centre = np.multiply(camera.center, factor)
        zoom = camera.zoom / factor
        for layer in ours:
            remove_overlays(self._viewer, layer)  # first, since napari then draws, and would find the units mixed
        for layer in ours:
            for each in (layer, *derived_layers(self._viewer, layer).values()):
                self._rescale(each, before)
        camera.center = tuple(centre.tolist())
        camera.zoom = zoom
        self._viewer.canvas.overlays.scale_bar.visible = bool(scale)

    def _rescale(self, layer: Layer, before: float | None) -> None:
        """From a world in which a pixel of the reference had that size, to the present one."""
        scale = self._examination.scale
        if before == self._pixel_size_mm:
            return
        factors = np.r_[np.ones(layer.ndim - 2), [(self._pixel_size_mm or 1) / (before or 1)] * 2]
        matrix = layer.affine.affine_matrix.copy()
        matrix[:-1, -1] *= factors
        layer.affine = matrix
        layer.scale = layer.scale * factors
        layer.translate = layer.translate * factors
        layer.units = (*layer.units[:-2], *["mm" if scale else "pixel"] * 2)
        set_pixel_size(layer, float(layer.scale[-1]) if scale else None, scale.source if scale else "")


def _is_same_path(shown: np.ndarray, path: np.ndarray) -> bool:
    return np.array_equal(shown, path.astype(shown.dtype))
