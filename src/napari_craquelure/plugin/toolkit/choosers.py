"""Controls for choosing layers, which follow the viewer as layers come, go and are renamed."""

from collections.abc import Callable
from pathlib import Path

from magicgui.types import FileDialogMode
from magicgui.widgets import ComboBox, FileEdit
from napari.components import ViewerModel
from napari.layers import Labels, Layer, Shapes
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QComboBox, QListWidget, QListWidgetItem

from napari_craquelure.examination.kinds import Kind, guess_kind
from napari_craquelure.io.suffixes import TABLES
from napari_craquelure.plugin.layers.derived import ROLE, is_picture
from napari_craquelure.plugin.toolkit.watchers import LayerWatcher
from napari_craquelure.render.choices import Interpolation

INTERPOLATIONS: dict[Interpolation, str] = {"cubic": "sharp (cubic)", "linear": "soft (linear)", "nearest": "nearest"}
Wanted = Callable[[Layer], bool]


def layer_chooser(
    viewer: ViewerModel, label: str, tip: str, wanted: Wanted = is_picture, optional: bool = False
) -> ComboBox:
    def choices(_: object) -> list[tuple[str, Layer]]:
        return [(layer.name, layer) for layer in viewer.layers if wanted(layer)]

    chooser = ComboBox(label=label, tooltip=tip, choices=choices, nullable=optional)
    chooser.native.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    LayerWatcher(viewer, chooser.native, chooser.reset_choices)
    return chooser


def two_choosers(
    viewer: ViewerModel, first: tuple[str, str], second: tuple[str, str], usual: Kind | None = None
) -> tuple[ComboBox, ComboBox]:
    """Each has a label and a tip. As layers come and go, the second keeps off the first's.

    The first takes a newly opened image whose name says that it is of the `usual` kind, unless it has such a one.
    """
    one, other = layer_chooser(viewer, *first), layer_chooser(viewer, *second)

    seen: set[object] = set()

    def is_usual(layer: Layer) -> bool:
        return ROLE not in layer.metadata and guess_kind(layer.name) == usual

    def keep_apart() -> None:
        new = [layer for layer in viewer.layers if is_picture(layer) and layer.unique_id not in seen]
        seen.update(layer.unique_id for layer in new)
        if any(map(is_usual, new)) and not is_usual(one.value):
            one.value = next(filter(is_usual, new))
        others = [layer for layer in other.choices if layer is not one.value]
        if others and other.value is one.value:
            other.value = others[0]

    LayerWatcher(viewer, other.native, keep_apart)
    keep_apart()
    return one, other


def mask_chooser(viewer: ViewerModel, side: str) -> ComboBox:
    tip = "Shapes or labels over what is not the painting: a frame, a colour target or a cradle."
    return layer_chooser(viewer, f"Ignore in {side}", tip, is_drawn_area, optional=True)


def is_drawn_area(layer: Layer) -> bool:
    return isinstance(layer, Shapes | Labels)


def folder_chooser(label: str, tip: str) -> FileEdit:
    return FileEdit(label=label, mode=FileDialogMode.EXISTING_DIRECTORY, tooltip=tip)


def table_chooser(label: str, tip: str) -> FileEdit:
    return FileEdit(label=label, filter=" ".join(f"*{suffix}" for suffix in TABLES), tooltip=tip)


def resolution_chooser() -> ComboBox:
    tip = "Keep the finer pixels of an X-ray or a macro photograph, or match the reference pixel for pixel."
    choices = [("as the reference", "reference"), ("the image's own", "moving")]
    return ComboBox(label="Resolution", tooltip=tip, choices=choices)


def interpolation_chooser() -> ComboBox:
    tip = "How values between pixels are found. Nearest keeps the measured values, such as an element's counts."
    return ComboBox(label="Interpolation", tooltip=tip, choices=[(title, one) for one, title in INTERPOLATIONS.items()])


class LayerChecklist(QListWidget):
    """Until the user ticks a layer on or off, `default` decides."""

    def __init__(self, viewer: ViewerModel, tip: str, default: Wanted):
        super().__init__(toolTip=tip)
        self._viewer = viewer
        self._default = default
        self._layers: list[Layer] = []
        self._decided: dict[object, bool] = {}
        self.itemChanged.connect(self._on_tick)
        LayerWatcher(viewer, self, self.refresh)
        self.refresh()

    @property
    def chosen(self) -> list[Layer]:
        return [layer for layer in self._layers if self._decided.get(layer.unique_id, self._default(layer))]

    def refresh(self) -> None:
        self._layers = list(filter(is_picture, self._viewer.layers))
        chosen = self.chosen
        self.clear()
        for layer in self._layers:
            item = QListWidgetItem(layer.name)
            item.setCheckState(Qt.CheckState.Checked if layer in chosen else Qt.CheckState.Unchecked)
            self.addItem(item)

    def _on_tick(self, item: QListWidgetItem) -> None:
        self._decided[self._layers[self.row(item)].unique_id] = item.checkState() == Qt.CheckState.Checked


def chosen_path(edit: FileEdit) -> Path | None:
    """Unlike `edit.value`, this doesn't take an empty box for the current folder."""
    text = edit.line_edit.value.strip()
    return Path(text).expanduser() if text else None
