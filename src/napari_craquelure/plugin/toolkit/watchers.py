"""Objects that tell widgets of changes to an examination or to a viewer's layers."""

from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from napari.components import ViewerModel
from qtpy.QtCore import QObject, Qt, Signal

if TYPE_CHECKING:
    from napari_craquelure.examination.examination import Examination


class ExaminationWatcher(QObject):
    """Tells the GUI thread of changes to an examination, whichever thread made them."""

    changed = Signal()
    _announced = Signal()

    def __init__(self, examination: Examination, parent: QObject):
        super().__init__(parent)
        self._examination = examination
        self._announced.connect(self.changed, Qt.ConnectionType.AutoConnection)
        examination.listeners.append(self._announce)

    def stop(self) -> None:
        with suppress(ValueError):
            self._examination.listeners.remove(self._announce)

    def _announce(self) -> None:
        self._announced.emit()


class LayerWatcher(QObject):
    """Calls back when layers come, go or are renamed. It dies with its widget, and napari only holds it weakly."""

    def __init__(self, viewer: ViewerModel, widget: QObject, callback: Callable[[], object]):
        super().__init__(widget)
        self._callback = callback
        for emitter in (viewer.layers.events.inserted, viewer.layers.events.removed, viewer.layers.events.renamed):
            emitter.connect(self._on_change, position="last")

    def _on_change(self) -> None:
        self._callback()
