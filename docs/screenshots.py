"""Renew the manual's pictures, from the generated sample."""

from collections.abc import Callable
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import napari
import numpy as np
from qtpy.QtCore import QEventLoop, QTimer
from qtpy.QtWidgets import QPushButton, QWidget

import napari_craquelure as cq
from benchmarks.subjects import vase
from napari_craquelure.io.files import make_folder
from napari_craquelure.synthetic.woodcuts import two_prints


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


def study(name: str, *images: np.ndarray) -> QWidget:
    for other in list(viewer.window.dock_widgets.values()):
        viewer.window.remove_dock_widget(other)
    viewer.layers.clear()
    for number, image in enumerate(images, start=1):
        viewer.add_image(image, name=f"generated {number}")
    return viewer.window.add_plugin_dock_widget("napari-craquelure", f"Study: {name}")[1]


def shoot(widget: QWidget, name: str, *actions: Callable[[], None]) -> None:
    for action in actions:
        action()
        while widget.status.is_busy:
            pause()
    viewer.reset_view()
    save(widget.window(), name)


samples, rng = cq.sample_images(), np.random.default_rng(0)
with TemporaryDirectory() as folder, chdir(folder):
    widget = study("collection", np.asarray(samples["infrared"])[380:700, 520:940])
    widget.folder.line_edit.value = make_folder("paintings").name
    for name in ("visible", "xray"):
        cq.write_image(f"paintings/{name}.tif", samples[name])
    shoot(widget, "collection", widget.search)

widget = study("prints", *two_prints(True, np.random.default_rng(1)))
widget.findChild(QPushButton, "Two impressions").click()
shoot(widget, "prints", widget.compare)

pixels, _, outlines = zip(*(vase("bell krater", rng) for _ in range(12)), strict=True)
widget = study("shape model", pixels[0])
widget.examples = [(image, outline, None) for image, outline in zip(pixels[1:], outlines[1:], strict=True)]
widget.findChild(QPushButton, "Modes and landmarks").click()
shoot(widget, "shapes", widget.learn, widget.fit)
viewer.close()
