"""Renew the manual's pictures, from the generated sample."""

from collections.abc import Callable
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import napari
import numpy as np
from qtpy.QtCore import QEventLoop, QTimer
from qtpy.QtWidgets import QDialog, QPushButton, QWidget

import napari_craquelure as cq
from benchmarks.subjects import vase
from napari_craquelure.cli.pair import sample
from napari_craquelure.examination.manifest import Guides
from napari_craquelure.examination.regions import stroke
from napari_craquelure.io.files import make_folder
from napari_craquelure.synthetic.woodcuts import two_prints

DRAWN_SUN = 260, 700
PAINTED_SUN = 210, 860
VISIBLE = "generated_visible"
INFRARED = "generated_infrared"
XRAY = "generated_xray"


def pause() -> None:
    loop = QEventLoop()
    QTimer.singleShot(500, loop.quit)
    loop.exec()


def save(widget: QWidget, name: str) -> None:
    pause()
    widget.grab().save(str(Path(__file__).with_name("images") / f"{name}.jpg"), quality=80)


def wait(is_busy: Callable[[], object]) -> None:
    pause()
    while is_busy():
        pause()


viewer = napari.Viewer()
viewer.window.resize(1366, 740)
visible, infrared, _, xray = viewer.open_sample("napari-craquelure", "generated_painting")
dock, register = viewer.window.add_plugin_dock_widget("napari-craquelure", "Register")
register.moving.value = xray
register.register()
wait(lambda: register.status.is_busy)
viewer.layers["generated xray blend"].visible = True
viewer.reset_view()
save(dock.window(), "register")

register.correct()
window = register.window_for_correcting
window.resize(1256, 700)
spots = np.array([[200.0, 250], [260, 950], [700, 900], [680, 200], [560, 760]])
landmarks = np.stack([spots, register.last.result.reference_to_moving(spots).round()], axis=1).tolist()
window.change((Guides(), Guides(landmarks=landmarks)))
window.tools.choose("Landmark")
save(window, "correct")
window.close()
viewer.window.remove_dock_widget(dock)
viewer.layers.clear()

# The tutorial's steps.
with TemporaryDirectory() as folder:
    demo = Path(folder, "demo")
    sample(demo)
    dock = viewer.window.add_plugin_dock_widget("napari-craquelure", "Examination")[1]
    dock.drop([demo])
    dock.findChild(QDialog).accept()
    wait(lambda: dock.status.is_busy or dock.session.keeper.loading)
    examination = dock.session.examination
    dock.images.results.table.setCurrentCell(examination.names.index(XRAY), 0)
    dock.images.error_map.click()
    viewer.reset_view()
    save(dock.window(), "examination")

    dock.images.results.table.setCurrentCell(examination.names.index(INFRARED), 0)
    dock.compare()
    workspace = dock.session.workspace
    workspace.resize(1256, 700)
    workspace.show_view("Curtain")
    workspace.stage.fit()
    save(workspace, "curtain")
    workspace.show_view("What is hidden")
    wait(lambda: workspace.is_busy)
    workspace.stage.fit()
    wait(lambda: workspace.is_busy)
    save(workspace, "hidden")

    workspace.show_view("Side by side")
    outline = stroke([DRAWN_SUN], 80).exterior.coords
    examination.add_finding(outline, "pentimento", "The sun as drawn", image=INFRARED)
    examination.add_finding(
        [DRAWN_SUN, PAINTED_SUN], "pentimento", "How far it was moved", image=INFRARED, end_image=VISIBLE
    )
    pause()
    workspace.side.findings.select(2)
    workspace.stage.look_at(np.add(DRAWN_SUN, (60, 130)), 0.9)
    save(workspace, "findings")
    workspace.show_view("Four views", second=viewer.layers[XRAY])
    workspace.side.setCurrentWidget(workspace.side.levels)
    workspace.stage.look_at((560, 780), 1.3)
    save(workspace, "compare")
    dock.save()
    dock.session.close()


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


samples = cq.sample_images()
rng = np.random.default_rng(0)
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
