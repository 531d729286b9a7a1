"""Routes through the window. Each sets the scene, and gives the step that is timed."""

import time
from collections.abc import Callable
from pathlib import Path

import napari
from qtpy.QtCore import QTimer
from qtpy.QtWidgets import QApplication, QDialog, QWidget

import napari_craquelure as cq

Step = Callable[[], object]
Route = Callable[[napari.Viewer], Step]
_PLUGIN = "napari-craquelure"


def in_widget(name: str, files: list[str], controls: dict[str, object], actions: str) -> Route:
    def prepare(viewer: napari.Viewer) -> Step:
        viewer.open(files, plugin=_PLUGIN)
        widget = _dock(viewer, name)
        for control, value in controls.items():
            getattr(widget, control).value = value

        def act() -> None:
            for action in actions.split():
                getattr(widget, action)()
                _finish(widget)

        return act

    return prepare


def dropping(*paths: str) -> Route:
    """On the Examination dock: a folder to open, or the images of a new examination."""

    def prepare(viewer: napari.Viewer) -> Step:
        dock = _dock(viewer, "Examination")
        return lambda: _drop(dock, *paths)

    return prepare


def saving(viewer: napari.Viewer) -> Step:
    dock = _open_examination(viewer)
    dock.session.examination.add_finding((5, 5), "sample")
    return dock.save


def pinning(viewer: napari.Viewer) -> Step:
    dock = _open_examination(viewer)
    dock.images.results.table.setCurrentCell(dock.session.examination.names.index("other"), 0)
    dock.images.correct()
    window = dock.images.window_for_correcting
    _finish(window)
    pins = cq.read_landmarks("pins.csv")
    own, other = window.guides

    def pin() -> None:
        window.change((own, other.but(pins=[(pins.reference[0].tolist(), pins.moving[0].tolist())])))
        _finish(window)
        _wait(lambda: dock.session.keeper.loading)

    return pin


def exporting(entry: str) -> Route:
    """The dock's Export menu, with every dialog's suggestion accepted."""

    def prepare(viewer: napari.Viewer) -> Step:
        dock = _open_examination(viewer)
        (action,) = (action for action in dock.export_button.menu().actions() if action.text().startswith(entry))

        def export() -> None:
            answering = QTimer(interval=20, timeout=lambda: _accept(QApplication.activeModalWidget()))
            answering.start()
            action.trigger()
            answering.stop()
            _finish(dock)

        return export

    return prepare


def viewing(view: str, *files: str) -> Route:
    """Until Compare has drawn the whole painting in that view."""

    def prepare(viewer: napari.Viewer) -> Step:
        layers = viewer.open(list(files), plugin=_PLUGIN)
        workspace = cq.compare(viewer, layers, "Side by side")
        workspace.resize(1366, 700)

        def draw() -> None:
            for _ in range(2):  # drawing asks for tiles, which are then drawn
                _wait(lambda: workspace.is_busy)
                workspace.stage.grab()
            _finish(workspace)

        def show() -> None:
            workspace.show_view(view, *layers)
            draw()

        draw()
        return show

    return prepare


def clear(viewer: napari.Viewer) -> None:
    for widget in list(viewer.window.dock_widgets.values()):
        if session := getattr(widget, "session", None):
            if session.examination:
                session.save()
            session.close()
        viewer.window.remove_dock_widget(widget)
    viewer.layers.clear()


def _dock(viewer: napari.Viewer, name: str) -> QWidget:
    return viewer.window.add_plugin_dock_widget(_PLUGIN, name)[1]


def _open_examination(viewer: napari.Viewer) -> QWidget:
    dock = _dock(viewer, "Examination")
    _drop(dock, "examination")
    return dock


def _drop(dock: QWidget, *paths: str) -> None:
    dock.drop([Path(path).resolve() for path in paths])
    for dialog in dock.findChildren(QDialog):
        _accept(dialog)
    _finish(dock)
    _wait(lambda: dock.session.keeper.loading)


def _accept(dialog: QDialog | None) -> None:
    if dialog and dialog.isVisible():
        dialog.accept()


def _finish(widget: QWidget) -> None:
    _wait(lambda: widget.status.is_busy)
    if widget.status.tone == "error":
        raise SystemExit(widget.status.message.text())


def _wait(is_busy: Callable[[], object]) -> None:
    QApplication.processEvents()
    while is_busy():
        time.sleep(0.01)
        QApplication.processEvents()
