"""Compare's analysis views, in a real window."""

import cv2
import numpy as np
import pytest
from qtpy.QtCore import Qt

import napari_craquelure as cq
from benchmarks.supports import canvas, cradle, film
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.plugin.layers.images import layer_data
from tests import scenes
from tests.plugin.driving import Driver, click_cell

WHOLE = Box.of(scenes.SIZE)


def after():
    return cv2.circle(scenes.pair()[0].copy(), (300, 200), 12, (235, 235, 235), -1)


@pytest.fixture
def driver(viewer, qtbot):
    viewer.layers.remove("xray")
    paint = 0.15 + 0.5 * scenes.visible().mean(axis=2)
    viewer.add_image(film(paint + 0.08 * canvas(WHOLE) + 0.3 * cradle(WHOLE, scenes.SIZE, 0)), name="xray")
    counts = np.zeros((*scenes.SIZE, 3), np.uint16)
    for band in range(3):
        counts[:, 200 * band : 200 * band + 200, band] = 50
    cube, settings, _ = layer_data(cq.Image((counts,), "XRF", band_names=("Hg", "Cu", "Pb")))
    viewer.add_image(cube, **settings)
    workspace = cq.compare(viewer, list(viewer.layers))
    yield Driver(workspace, qtbot)
    workspace.close()


def titles(driver):
    driver.settle()
    return [picture.title for picture in driver.workspace.pictures]


def test_the_support_is_suppressed_shown_and_corrected(driver):
    driver.choose("Without weave or cradle")
    panel = driver.workspace.view.panel
    assert titles(driver) == ["xray (cradle suppressed) (weave suppressed)"]
    assert "7 members" in panel.summary.text()
    driver.press(driver.toolbar.original)
    assert titles(driver) == ["xray"]
    driver.press(driver.toolbar.original)
    driver.press(panel.weave)
    driver.press(panel.removed)
    assert titles(driver) == ["xray (cradle alone)", "xray (cradle suppressed)"]

    driver.press(panel.members)
    driver.click((1, 260, 320))
    driver.key(Qt.Key.Key_Delete)
    driver.settle()
    assert "6 members" in panel.summary.text()
    assert driver.shows(0, 260, 320) == (128, 128, 128)
    driver.press(panel.add)
    driver.click((1, 1, 293), (1, 1, 347), (1, 518, 347))
    driver.double_click(driver.where(1, 518, 293))
    driver.settle()
    assert "7 members" in panel.summary.text()
    assert driver.screen()(driver.where(0, 260, 320))[0] > 150  # lighter than the mid-grey of nothing removed


def test_a_composite_of_one_cubes_bands(driver):
    driver.choose("Composite")
    assert [driver.shows(0, 100, column) for column in (100, 300, 500)] == [(255, 0, 0), (0, 255, 0), (0, 0, 255)]
    driver.workspace.view.panel.channels["Red"].setCurrentText("XRF: Pb")
    assert driver.shows(0, 100, 500) == (255, 0, 255)
    assert driver.stage.panes[0].legend is not None


def test_hidden_and_local_contrast_say_what_they_are(driver, viewer):
    driver.choose("What is hidden")
    assert titles(driver) == ["xray", "xray (less what visible explains)"]
    driver.workspace.show_view("What is hidden", first=viewer.layers["xray"], second=viewer.layers["xray"])
    driver.settle()
    assert driver.said == "Choose two different images."
    driver.choose("Local contrast")
    assert titles(driver) == ["xray (local contrast)"]


def test_a_change_becomes_a_finding_once(viewer, qtbot, tmp_path):
    cq.write_image(tmp_path / "before.tif", cq.Image((scenes.pair()[0],), rgb=True).with_scale(0.1))
    cq.write_image(tmp_path / "after.tif", after())
    examination = cq.Examination.create(tmp_path / "loan", tmp_path / "before.tif")
    examination.add(tmp_path / "after.tif")
    viewer.layers.clear()
    cq.examine(viewer, examination)
    qtbot.waitUntil(lambda: "after" in viewer.layers, timeout=60_000)
    driver = Driver(cq.compare(viewer, [viewer.layers["before"], viewer.layers["after"]]), qtbot)
    driver.choose("What has changed")
    panel = driver.workspace.view.panel
    qtbot.waitUntil(lambda: panel.table.rowCount() == 1, timeout=60_000)
    assert driver.shows(2, 200, 300) == (225, 45, 20)
    click_cell(qtbot, panel.table, 0)
    for _ in range(2):
        driver.press(panel.add)
        driver.settle()
    (finding,) = examination.findings
    assert (finding.category, finding.note) == ("change", "Lighter in after than in before")
    assert finding.area_mm2 == pytest.approx(np.pi * 1.2**2, rel=0.15)
    examination.save()
    driver.workspace.close()
