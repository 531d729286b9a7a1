"""The Examination dock and its Compare window, driven by mouse and keys."""

import shutil
import threading
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from napari.layers import Labels, Layer, Points, Shapes
from qtpy.QtCore import QMimeData, QPoint, QPointF, Qt, QTimer, QUrl
from qtpy.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent
from qtpy.QtWidgets import QApplication, QMessageBox, QPushButton

import napari_craquelure as cq
from napari_craquelure.geometry.transform import affine
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.plugin.compare.measuring import parse_length
from napari_craquelure.plugin.examination.drawings import Snapshot, drawing_layer
from napari_craquelure.registration.quality import Doubt
from tests import scenes
from tests.plugin.driving import CONTROL, LEFT, PATIENCE_MS, PLAIN, Driver, answer, click_cell


class Dock:
    def __init__(self, widget, qtbot):
        self.widget = widget
        self.session = widget.session
        self.results = widget.images.results
        self.qtbot = qtbot

    @property
    def rows(self):
        table = self.results.table
        return [[table.item(row, column).text() for column in range(3)] for row in range(table.rowCount())]

    def settle(self):
        def is_idle():
            return not (self.widget.status.is_busy or (self.session.examination and self.session.keeper.loading))

        QApplication.processEvents()
        self.qtbot.waitUntil(is_idle, timeout=PATIENCE_MS)
        return self.widget.status.message.text()

    def drop(self, *paths):
        files = QMimeData()
        files.setUrls([QUrl.fromLocalFile(str(path)) for path in paths])
        details = Qt.DropAction.CopyAction, files, LEFT, PLAIN
        for event in (QDragEnterEvent(QPoint(20, 20), *details), QDropEvent(QPointF(20, 20), *details)):
            QApplication.sendEvent(self.widget.viewport(), event)
        return self.settle()

    def press(self, button):
        self.qtbot.mouseClick(button, LEFT)
        return self.settle()

    def compare(self):
        self.press(self.widget.compare_button)
        return Driver(self.session.workspace, self.qtbot)

    def close_window(self, choice):
        """Gives whether the window would close."""

        def choose():
            question = QApplication.activeModalWidget()
            self.qtbot.mouseClick(question.button(getattr(QMessageBox.StandardButton, choice)), LEFT)

        QTimer.singleShot(0, choose)
        return not self.session.eventFilter(self.widget.window(), QCloseEvent())


@pytest.fixture
def empty(viewer, dock, qtbot):
    viewer.layers.clear()
    return Dock(dock("Examination"), qtbot)


@pytest.fixture
def folder(pair_files, tmp_path):
    examination = cq.Examination.create(tmp_path / "panel", pair_files[0])
    examination.set_registration(examination.include(pair_files[1]), scenes.pair()[3])
    examination.save()
    return examination.folder


@pytest.fixture
def opened(empty, folder):
    empty.drop(folder)
    return empty


def test_dropped_files_are_registered_with_one_layer_each(empty, viewer, qtbot, pair_files, tmp_path):
    cq.write_image(tmp_path / "fog IRR.png", np.zeros((99, 99), np.uint8))
    (tmp_path / "broken.tif").write_bytes(b"II*\0")
    empty.drop(tmp_path)
    answer(qtbot, empty.widget)
    assert empty.settle().startswith("1 of 3 are good.\n\nCan't read broken.tif")
    assert empty.rows == [
        ["visible", "visible", "Reference"],
        ["fog IRR", "infrared", "Refused"],
        ["xray", "X-ray", "Good"],
    ]
    assert [layer.name for layer in viewer.layers] == ["visible", "xray"]
    click_cell(qtbot, empty.results.table, 1)
    assert "blank" in empty.results.verdict.message.text()
    qtbot.keyClick(empty.widget.images.kind, Qt.Key.Key_Down)
    assert empty.rows[1][1] == "UV fluorescence"

    click_cell(qtbot, empty.results.table, 2, 3)
    assert [layer.name for layer in viewer.layers if layer.visible] == ["visible", "xray", "xray error map (px)"]
    empty.press(empty.widget.summary.scale.confirm)
    assert (viewer.layers[-1].name, viewer.layers.extent.world[1, 1]) == (
        "xray error map (mm)",
        pytest.approx(63.9, abs=0.3),
    )
    assert empty.results.table.item(2, 3).text().endswith(" mm")
    for action in empty.widget.images.more.menu().actions():
        if action.text() in ("Add a blend", "Add its matches"):
            action.trigger()
    assert [layer.name for layer in viewer.layers][-2:] == ["xray blend", "xray matches"]
    assert empty.widget.widget().sizeHint().height() < 650
    assert empty.widget.widget().minimumSizeHint().width() <= 330


def test_open_layers_and_their_drawings_are_taken_in(viewer, dock, qtbot, tmp_path, monkeypatch):
    monkeypatch.setattr(Path, "home", lambda: tmp_path)
    viewer.layers["visible"].metadata["pixel_size_mm"] = 0.5
    viewer.add_labels(np.pad(np.full((10, 20), 2, np.uint8), ((30, 0), (40, 0))), name="fills")
    taken = Dock(dock("Examination"), qtbot)
    taken.press(taken.widget.take_layers)
    answer(qtbot, taken.widget)
    assert taken.settle() == "1 of 1 are good."
    assert [layer.name for layer in viewer.layers] == ["visible", "xray", "fills"]
    viewer.layers.selection.active = viewer.layers["fills"]
    taken.press(taken.widget.summary.from_layer)
    (finding,) = taken.session.examination.findings
    assert (finding.category, finding.area_mm2, finding.geometry.bounds) == ("fills", 50, (29.5, 39.5, 39.5, 59.5))


def test_a_scale_is_drawn_and_the_ruler_gives_a_bound_between_two_images(opened, qtbot):
    opened.press(opened.widget.summary.set_scale)
    driver, examination = Driver(opened.session.workspace, qtbot), opened.session.examination
    driver.drag((0, 100, 100), (0, 500, 100))
    answer(qtbot, driver.workspace, "8,5 cm")
    assert examination.pixel_size_mm == pytest.approx(85 / 400)
    assert "from a drawn line of 85 mm" in opened.widget.summary.scale.words.text()
    driver.settle()
    driver.press("Ruler")
    driver.drag((1, 200, 200), (1, 200, 240))
    assert driver.said == "8.5 mm, in xray."
    driver.click((0, 200, 200), (1, 200, 240))
    bound = examination.registration("xray").error_bound([[200, 240]])[0] * 85 / 400
    length, _, stated = driver.said.split()[:3]
    assert float(length) == 8.5
    assert bound <= float(stated) < 1.34 * bound
    driver.choose("Red-cyan")
    driver.drag((0, 200, 200), (0, 200, 240))
    assert f"different images: {length} ± {stated} mm" in driver.said
    assert driver.workspace.overlay().pixel_size_mm == pytest.approx(85 / 400)


@pytest.mark.parametrize(
    ("text", "mm"), [("480", 480), (" 48.5CM ", 485), ("2 in", 50.8), ("1,200", None), ("4 ft", None)]
)
def test_a_typed_length_is_understood_or_refused(text, mm):
    if mm:
        assert parse_length(text) == pytest.approx(mm)
    else:
        with pytest.raises(cq.CraquelureError, match="not a clear length"):
            parse_length(text)


def test_findings_are_drawn_in_any_pane_corrected_undone_and_gone_to(opened, viewer, qtbot):
    driver, examination = opened.compare(), opened.session.examination
    panel = driver.workspace.side.findings
    driver.press("Outline")
    driver.click((1, 100, 100), (1, 100, 200), (1, 200, 200))
    driver.double_click((1, 200, 100))
    qtbot.keyClicks(panel.note, "old fill")
    qtbot.keyClick(panel.note, Qt.Key.Key_Return)
    click_cell(qtbot, panel.categories.table, 2)
    driver.press("Line")
    driver.drag((0, 300, 100), (0, 300, 150), (1, 300, 130))
    driver.press(panel.categories.buttons["New"])
    answer(qtbot, panel, "blister")
    driver.press("Point")
    driver.click((0, 50, 500))
    driver.press("Paint")
    driver.drag((0, 400, 300), (0, 400, 400))
    driver.drag((0, 400, 400), (0, 400, 500))
    radius = 10 / driver.stage.active.zoom
    assert examination.findings[3].area_px == pytest.approx(400 * radius + np.pi * radius**2, rel=0.01)
    driver.press("Erase")
    driver.drag((0, 350, 400), (0, 450, 400))
    assert len(examination.findings[3].rings) == 2
    assert [(one.form, one.category, one.image, one.end_image, one.note) for one in examination.findings] == [
        ("outline", "loss", "xray", None, "old fill"),
        ("line", "crack", "visible", "xray", ""),
        ("point", "blister", "visible", None, ""),
        ("area", "blister", "visible", None, ""),
    ]
    assert [panel.table.item(0, 1).text(), panel.categories.table.item(0, 2).text()] == ["10000 px²"] * 2
    assert examination.findings[1].length_px == pytest.approx(30, abs=0.01)
    screen = driver.screen()
    for pane in (0, 1):
        edge = [screen(driver.where(pane, 200, 150) + QPoint(0, step)) for step in (-1, 0, 1)]
        assert any(red > 170 and green < 90 for red, green, _ in edge)

    driver.key(Qt.Key.Key_Escape)
    driver.click((0, 150, 150))
    driver.drag((0, 200, 200), (0, 250, 200))
    assert examination.findings[0].area_px == pytest.approx(12500, abs=1)
    driver.key(Qt.Key.Key_Delete)
    assert [one.number for one in examination.findings] == [2, 3, 4]
    for _ in range(2):
        driver.key(Qt.Key.Key_Z, CONTROL)
    assert examination.findings[0].area_px == pytest.approx(10000, abs=1)

    driver.workspace.show_view("One image", second=viewer.layers["visible"])
    click_cell(qtbot, panel.table, 0)
    assert (driver.stage.active.title, driver.stage.active.centre) == ("xray", pytest.approx([150, 150], abs=1))
    opened.settle()
    assert sorted(set(viewer.layers["findings"].features["number"])) == [1, 2, 3, 4]
    assert driver.workspace.minimumSizeHint().width() <= 1250
    assert driver.workspace.minimumSizeHint().height() <= 660


def test_everything_comes_back_as_it_was_left_after_a_move(opened, viewer, qtbot, folder, tmp_path):
    driver = opened.compare()
    driver.choose("Curtain")
    driver.drag(driver.stage.rect().center(), driver.stage.rect().center() + QPoint(100, 0))
    driver.wheel(driver.where(0, 200, 300))
    side = driver.workspace.side
    side.setCurrentWidget(side.levels)
    driver.press(side.levels.stretch)
    driver.settle()
    driver.press(driver.toolbar.error_map)
    kept = driver.stage.active.region, list(viewer.layers["xray"].contrast_limits)
    assert kept[1] != list(viewer.layers["xray"].contrast_limits_range)
    side.setCurrentWidget(side.views)
    qtbot.keyClicks(side.views.name, "the sleeve\r")
    viewer.add_points([[10, 20]], name="samples", features={"pigment": ["azurite"]})
    viewer.scene.camera.center, viewer.scene.camera.zoom = (0, 30, 40), 3
    before = driver.screen()(driver.where(0, 200, 400))
    assert opened.close_window("Save")
    assert (len(viewer.layers), opened.session.workspace) == (0, None)

    moved = tmp_path / "elsewhere"
    moved.mkdir()
    for name in ("panel", "visible.tif", "xray.tif"):
        (tmp_path / name).rename(moved / name)
    opened.drop(moved / "panel")
    qtbot.waitUntil(lambda: opened.session.workspace is not None)
    driver = Driver(opened.session.workspace, qtbot)
    assert (driver.stage.active.region, list(viewer.layers["xray"].contrast_limits)) == kept
    assert driver.screen()(driver.where(0, 200, 400)) == pytest.approx(before, abs=2)
    assert (viewer.scene.camera.center[1:], viewer.scene.camera.zoom) == (pytest.approx((30, 40)), pytest.approx(3))
    assert list(viewer.layers["samples"].features["pigment"]) == ["azurite"]
    driver.choose("Blend")
    driver.key(Qt.Key.Key_F)
    side = driver.workspace.side
    side.setCurrentWidget(side.levels)
    driver.press(side.levels.reset)
    side.setCurrentWidget(side.views)
    qtbot.mouseClick(side.views.list.viewport(), LEFT, pos=QPoint(10, 8))
    assert (driver.stage.reveal, driver.stage.active.region, list(viewer.layers["xray"].contrast_limits)) == (
        "curtain",
        *kept,
    )


def test_unsaved_work_is_asked_about_and_survives_a_crash(opened, viewer, qtbot, folder, tmp_path):
    opened.session.examination.add_finding((5, 5), "sample")
    opened.session.examination.set_pixel_size(0.5)
    viewer.add_shapes([[[0, 0], [9, 9]]], name="sketch")
    assert not opened.close_window("Cancel")
    assert opened.widget.title.text() == "panel (unsaved)"
    qtbot.waitUntil(
        lambda: any(b"sketch" in path.read_bytes() for path in folder.glob(".unsaved/*/examination.json")),
        timeout=PATIENCE_MS,
    )
    crashed = shutil.copytree(folder, tmp_path / "crashed", ignore=shutil.ignore_patterns(".lock", "*.partial"))
    assert opened.close_window("Discard")
    opened.drop(folder)
    assert [layer.name for layer in viewer.layers] == ["visible", "xray"]
    viewer.open(crashed, plugin="napari-craquelure")
    qtbot.waitUntil(
        lambda: opened.session.examination is not None and opened.session.examination.folder == crashed,
        timeout=PATIENCE_MS,
    )
    assert "recovered" in opened.settle()
    assert [tuple(layer.scale) for layer in viewer.layers[:2]] == [(0.5, 0.5)] * 2
    assert [layer.name for layer in viewer.layers] == ["visible", "xray", "sketch", "findings"]
    assert opened.press(opened.widget.save_button) == "Saved."
    assert len(cq.Examination.open(crashed).findings) == 1


def test_another_paintings_photograph_is_never_shown_and_the_right_one_can_be_pointed_to(
    empty, viewer, folder, pair_files, tmp_path
):
    (tmp_path / "archive").mkdir()
    right, _ = (path.rename(tmp_path / "archive" / path.name) for path in pair_files)
    cq.write_image(pair_files[0], scenes.bytes_of(scenes.visible(1)))
    empty.drop(folder)
    assert ([row[2] for row in empty.rows], len(viewer.layers)) == (["No file", "No file"], 0)
    assert "not the file that was used" in empty.results.verdict.message.text()
    assert empty.widget.images.locate_button.isVisible()
    empty.widget.images.locate(right)
    assert empty.settle() == "Found visible, xray."
    assert [row[2] for row in empty.rows] == ["Reference", "Good"]
    assert np.array_equal(viewer.layers["visible"].data, scenes.pair()[0])


def test_a_folder_from_the_last_release_opens_in_the_dock_when_dropped_on_the_canvas(empty, viewer, qtbot, tmp_path):
    released = shutil.copytree(Path(__file__).parents[1] / "examination/version_0_2", tmp_path / "old")
    viewer.open(released / "saved", plugin="napari-craquelure")
    qtbot.waitUntil(lambda: empty.session.examination is not None)
    empty.settle()
    assert ([layer.name for layer in viewer.layers], empty.rows[1][2]) == (["vis", "xray", "findings"], "Check")
    before = set(released.glob("saved/*"))
    for _ in range(2):
        empty.press(empty.widget.save_button)
    assert {path.name for path in set(released.glob("saved/*")) - before} <= {
        "examination.json",
        "registrations",
        ".lock",
    }


def test_a_doubt_leads_to_its_place_and_a_pin_is_kept_in_the_manifest(opened, viewer, qtbot, folder):
    examination, result = opened.session.examination, scenes.pair()[3]
    quality = replace(
        result.quality, doubts=(Doubt("unverified", "The <b>corner</b> is bare.", Box(400, 500, 500, 600)),)
    )
    examination.set_registration("xray", replace(result, quality=quality))
    opened.settle()
    click_cell(qtbot, opened.results.table, 1)
    opened.settle()
    (go,) = [button for button in opened.results.verdict.findChildren(QPushButton) if button.isVisible()]
    opened.press(go)
    assert viewer.scene.camera.center[1:] == pytest.approx((449.5, 549.5))
    assert viewer.layers[-1].name == "xray error map (px)"

    opened.press(opened.widget.images.correct_button)
    driver = Driver(opened.widget.images.window_for_correcting, qtbot)
    wanted = result.reference_to_moving([[200, 300]])[0] + [3, 0]
    driver.click((0, 200, 300), (1, *wanted))
    driver.settle()
    opened.press(opened.widget.save_button)
    again = cq.Examination.open(folder)
    assert again.registration("xray").reference_to_moving([[200, 300]])[0] == pytest.approx(wanted, abs=0.1)
    assert np.array(again.entry("xray").guides.pins) == pytest.approx(np.array([[(200, 300), wanted]]), abs=0.01)
    assert viewer.layers["xray"].metadata["registration"].transform is examination.registration("xray").transform
    driver.key(Qt.Key.Key_Z, CONTROL)
    driver.settle()
    assert examination.registration("xray").transform is result.transform


def test_a_cube_and_a_sixteen_bit_detail_take_a_scale_and_come_back(empty, viewer, folder, tmp_path):
    examination = cq.Examination.open(folder)
    cube = cq.Image((np.dstack([scenes.pair()[1] // 2, scenes.pair()[1]]),), "XRF", band_names=("Cu", "Pb"))
    examination.set_registration(examination.include(cube), scenes.pair()[3])
    detail = examination.include(np.arange(40_000, dtype=np.uint16).reshape(200, 200), name="detail")
    examination.set_registration(detail, scenes.known(scenes.SIZE, (200, 200), affine(np.eye(2) / 4, (100, 200))))
    empty.session.open(examination)
    empty.settle()
    examination.set_pixel_size(0.5)
    assert viewer.layers["detail"].data_to_world((0, 0)) == pytest.approx((50, 100), abs=0.2)
    assert viewer.layers["XRF"].data_to_world((1, 10, 20)) == pytest.approx((1, 5, 10))
    driver = empty.compare()
    driver.workspace.show_view("One image", second=viewer.layers["XRF"])
    driver.toolbar.band.setCurrentText("Pb")
    assert empty.close_window("Save")
    empty.drop(folder)
    driver.qtbot.waitUntil(lambda: empty.session.workspace is not None, timeout=PATIENCE_MS)
    assert empty.session.workspace.stage.active.title == "XRF: Pb"


@pytest.mark.parametrize(
    "make",
    [
        lambda: Points(ndim=2),
        lambda: Shapes(ndim=2),
        lambda: Labels(np.zeros((5, 6), np.uint8)),
        lambda: Labels(np.eye(4, dtype=bool), rotate=30, translate=(5, 6)),
        lambda: Points([[1, 2], [3, 4]], features={"Cu": [0.5, np.nan]}, face_color="Cu", text="Cu", symbol="star"),
        lambda: Shapes([[[0, 0], [5, 5], [9, 0]]], shape_type="path", text={"string": ["{x}"], "color": "red"}),
    ],
)
def test_any_drawing_comes_back_the_same(folder, make):
    examination, before = cq.Examination.open(folder), Snapshot.of(make(), np.eye(3))
    examination.set_drawings({"drawn": before.attach_to(examination, "drawn")})
    examination.save()
    layer = Layer.create(*drawing_layer(cq.Examination.open(folder), "drawn", np.eye(3), ("pixel", "pixel")))
    after = Snapshot.of(layer, np.eye(3))
    assert np.allclose(after.drawing.to_reference, before.drawing.to_reference)
    assert replace(after, drawing=after.drawing.but(to_reference=before.drawing.to_reference)).is_like(before)


def test_opening_and_comparing_read_no_file_on_the_gui_thread(empty, folder, monkeypatch):
    threads = []

    def read(path):
        threads.append(threading.current_thread())
        return cq.read_image(path)

    monkeypatch.setattr("napari_craquelure.examination.images.read_image", read)
    empty.drop(folder)
    empty.compare()
    assert len(threads) == 2
    assert threading.main_thread() not in threads
