"""Ways into an examination: from the console, and by dropping its folder on napari."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import napari
from napari.utils.notifications import show_warning
from qtpy.QtCore import QTimer
from qtpy.QtWidgets import QApplication

import napari_craquelure as cq
from napari_craquelure.errors import FileError
from napari_craquelure.examination.folders import records_in
from napari_craquelure.examination.manifest import MANIFEST
from napari_craquelure.io.files import PathLike
from napari_craquelure.plugin.examination.layers import make_layer, wanted_layers
from napari_craquelure.plugin.examination.session import session_of
from napari_craquelure.plugin.layers.images import LayerData
from napari_craquelure.plugin.layers.membership import membership_of
from napari_craquelure.plugin.toolkit.status import wait_for
from napari_craquelure.progress import Progress

if TYPE_CHECKING:
    from napari_craquelure.examination.examination import Examination

_MOST_IMAGES = 50


def examine(viewer: napari.Viewer, examination: Examination | PathLike | None = None) -> Examination | None:
    """Show an examination, or the one in a folder, in the Examination dock.

    Args:
        viewer: A napari viewer.
        examination: The examination or its folder. With None, the dock keeps what it has.

    Returns:
        The examination that is open in the dock, if any.

    >>> examination = cq.examine(viewer)
    >>> examination.totals["loss"].area_mm2
    """
    viewer.window.add_plugin_dock_widget("napari-craquelure", "Examination")
    session = session_of(viewer)
    if isinstance(folder := examination, str | os.PathLike):
        session.open(wait_for("Opening…", lambda _: cq.Examination.open(folder, check=False)))
    elif examination is not session.examination and isinstance(examination, cq.Examination):
        session.open(examination)
    return session.examination


def read_examination(folder: Path) -> list[LayerData]:
    """For napari's reader, which must give layers. The dock then takes them over."""
    layers, problems, examinations = wait_for(f"Opening {folder.name}…", lambda progress: _read(folder, progress))
    if not layers:
        raise FileError(" ".join(problems) + " Open it in Plugins > Craquelure > Examination to do so.")
    for problem in problems:
        show_warning(problem)
    if len(examinations) == 1 and QApplication.instance():
        QTimer.singleShot(0, lambda: _adopt(examinations[0]))
    return layers


def _read(folder: Path, progress: Progress) -> tuple[list[LayerData], list[str], list[Examination]]:
    if not (folder / MANIFEST).is_file() and len(records_in(folder)) > _MOST_IMAGES:
        raise FileError(f"{folder.name} holds more than {_MOST_IMAGES} registered images. Open those that you need.")
    paintings: Sequence[str | None] = cq.Examination.paintings_in(folder) or (None,)
    examinations = [cq.Examination.open(folder, painting=painting, check=False) for painting in paintings]
    wanted = [(one, key, content) for one in examinations for key, content in wanted_layers(one).items()]
    layers = []
    problems = []
    for index, (examination, key, content) in enumerate(wanted):
        progress(index / len(wanted), key[1])
        try:
            layers.append(make_layer(examination, key, content, examination.pixel_size_mm))
        except FileError as error:
            problems.append(f"{key[1]}: {error}")
    if layers and not any(settings.get("visible") for _, settings, _ in layers):
        layers[0][1]["visible"] = True  # in place of a reference that is missing
    return layers, problems, examinations


def _adopt(examination: Examination) -> None:
    if (viewer := napari.current_viewer()) is None:
        return
    own = [layer for layer in viewer.layers if (member := membership_of(layer)) and member.examination is examination]
    if own and examine(viewer, examination) is not examination:
        for layer in own:
            viewer.layers.remove(layer)
