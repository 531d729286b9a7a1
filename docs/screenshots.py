"""Renew the manual's pictures, from the generated sample."""

from pathlib import Path

import napari
import numpy as np
from qtpy.QtCore import QEventLoop, QTimer
from qtpy.QtWidgets import QWidget

import napari_craquelure as cq


def pause() -> None:
    loop = QEventLoop()
    QTimer.singleShot(500, loop.quit)
    loop.exec()


def save(widget: QWidget, name: str) -> None:
    pause()
    widget.grab().save(str(Path(__file__).with_name("images") / f"{name}.jpg"), quality=80)


viewer = napari.Viewer()
viewer.window.resize(1366, 740)
visible, infrared, _, xray = viewer.open_sample("napari-craquelure", "generated_painting")
dock, register = viewer.window.add_plugin_dock_widget("napari-craquelure", "Register")
for layer in (infrared, xray):
    register.moving.value = layer
    register.register()
    while register.status.is_busy:
        pause()
viewer.layers["generated xray blend"].visible = True
pause()
viewer.reset_view()
save(dock.window(), "register")

workspace = cq.compare(viewer, [visible, *(viewer.layers[f"{layer.name} registered"] for layer in (xray, infrared))])
pause()
workspace.stage.active.centre, workspace.stage.active.zoom = np.array([560, 780]), 1.3
save(workspace, "compare")
workspace.show_view("Curtain", second=viewer.layers["generated infrared registered"])
workspace.stage.fit()
save(workspace, "curtain")
workspace.close()
viewer.close()
