import subprocess
import sys

import numpy as np
import pytest
from qtpy.QtCore import QPoint, Qt

import napari_craquelure as cq
from napari_craquelure.examination.manifest import Guides
from napari_craquelure.geometry.transform import project
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.plugin.examination.session import session_of
from napari_craquelure.plugin.layers.images import set_pixel_size
from napari_craquelure.plugin.toolkit.settings import Settings
from tests import scenes
from tests.plugin.driving import CONTROL, LEFT, Driver, click_cell

RESULTS = ["xray registered", "xray blend", "xray red-cyan", "xray match lines", "xray matches"]
SPOTS = np.array([[60.0, 70], [400, 90], [90, 520], [420, 540], [240, 300], [150, 250]])


def names(viewer):
    return [layer.name for layer in viewer.layers]


def test_one_click_registers_and_a_second_run_replaces_the_layers(viewer, dock, finish, qtbot):
    widget = dock("Register")
    for _ in range(2):
        qtbot.mouseClick(widget.run_button, Qt.MouseButton.LeftButton)
        assert not widget.run_button.isEnabled()
        assert finish(widget).startswith("Good.")
        assert names(viewer) == ["visible", "xray", *RESULTS]
    assert scenes.errors(widget.last.result, scenes.pair()[2]).max() < 0.3
    viewer.layers.remove(viewer.layers[-1])  # its points reach beyond the image, and would widen the figure
    viewer.layers.remove(viewer.layers[-1])
    screen = viewer.export_figure(flash=False)[..., 0]
    assert np.corrcoef(screen[80:-80, 80:-80].ravel(), scenes.xray()[80:-80, 80:-80].ravel())[0, 1] > 0.85
    widget.show_quality()
    assert names(viewer)[-1] == "xray error map (px)"
    assert np.array_equal(viewer.layers[-1].data, cq.quality_maps(widget.last.result).bound.astype("f"), equal_nan=True)


def test_saved_images_replace_nothing_and_leave_the_verdict(viewer, dock, finish, tmp_path):
    widget = dock("Register")
    widget.interpolation.value = "nearest"
    widget.register()
    finish(widget)
    set_pixel_size(viewer.layers["visible"], 0.3, "measured")
    widget.save(tmp_path / "xray_registered.tif")
    assert finish(widget).startswith("Saved")
    assert cq.read_image(tmp_path / "xray_registered.tif").pixel_size_mm == pytest.approx(0.3)
    for _ in range(2):
        widget.save_images(tmp_path)
        assert finish(widget).endswith("xray_2_registered.tif.")
    written = {"xray_registered.tif", "xray_2_registered.tif", "xray_2_registered.json"}
    assert {path.name for path in tmp_path.glob("xray*")} == written
    result = cq.load_registration(tmp_path / "xray_2_registered.json")
    wanted = cq.warp(scenes.pair()[1], result, interpolation="nearest")
    assert np.array_equal(cq.read_image(tmp_path / "xray_registered.tif"), wanted)
    verdict = widget.results.verdict.message
    assert (verdict.isVisible(), verdict.text()) == (True, str(result.quality))
    viewer.layers.remove("xray registered")
    assert not verdict.isVisible()


def test_cancel_stops_the_search_and_adds_nothing(viewer, dock, finish):
    viewer.layers["xray"].data = scenes.xray(5)
    widget = dock("Register")
    widget.register()
    widget.status.cancel.click()
    assert finish(widget) == "Cancelled."
    assert names(viewer) == ["visible", "xray"]
    assert widget.run_button.isEnabled()


def test_mistakes_get_one_sentence(viewer, dock, finish):
    widget = dock("Register")
    widget.moving.value = viewer.layers["visible"]
    widget.register()
    assert "same layer" in finish(widget)
    viewer.add_image(np.zeros((99, 99)), name="<b>empty</b>")
    widget.moving.value = viewer.layers[-1]
    widget.register()
    assert finish(widget) == "<b>empty</b> is blank: there is nothing to match."
    assert (widget.status.tone, len(viewer.layers)) == ("error", 3)


def test_settings_are_remembered_and_can_be_reset(qapp):
    changed = Settings()
    changed.fields["estimator"].value, changed.fields["keypoints"].value, changed.show_matches.value = "usac", 500, True
    later = Settings()
    assert (later.options, later.show_matches.value) == (cq.Options(estimator="usac", keypoints=500), True)
    later.reset.native.click()
    assert Settings().options == cq.Options()


@pytest.mark.parametrize("kind", ["shapes", "labels"])
def test_a_drawn_mask_is_taken_where_it_lies_on_the_screen(viewer, dock, finish, kind):
    viewer.layers["xray"].scale, viewer.layers["xray"].translate = (2, 2), (0, 1000)
    if kind == "shapes":
        viewer.add_shapes([[[0, 1600], [0, 2200], [960, 2200], [960, 1600]]])
    else:
        viewer.add_labels(np.ones((96, 60), np.uint8), scale=(10, 10), translate=(5, 1605))
    widget = dock("Register")
    widget.guides.ignored[1].value = viewer.layers[-1]
    widget.register()
    finish(widget)
    assert 250 < widget.last.result.matches.moving[:, 1].max() < 310


def test_a_shape_around_the_painting_is_named_as_a_mask_and_can_be_kept_instead(viewer, dock, finish):
    widget = dock("Register")
    widget.guides.ignored[0].value = viewer.add_shapes([[[60, 80], [460, 560]]], shape_type="rectangle")
    widget.register()
    assert "A mask hides 58 % of visible" in finish(widget) + " ".join(widget.last.result.quality.reasons)
    widget.guides.kept.value, widget.guides.ignored[0].value = viewer.layers["Shapes"], None
    widget.register()
    assert finish(widget).startswith("Good.")
    assert Box(60, 80, 461, 561).grown(15).contains(widget.last.result.matches.reference).all()


def test_landmarks_are_clicked_in_two_panes_and_the_second_follows(viewer, dock, finish, qtbot, tmp_path):
    widget, truth = dock("Register"), scenes.pair()[2]
    here = project(truth, SPOTS)
    qtbot.mouseClick(widget.correct_button, LEFT)
    driver = Driver(window := widget.window_for_correcting, qtbot)
    for index, (reference_point, moving_point) in enumerate(zip(here, SPOTS, strict=True)):
        clicks = [(0, *(reference_point + 30 * (index == 1))), (1, *moving_point)]
        driver.click(*(clicks[::-1] if index == 2 else clicks))
        assert len(window.landmarks.pairs) == index + 1
    assert "Landmark 2 is 42 px" in driver.said
    assert "wrong" in window.landmarks.table.item(1, 1).text()

    driver.drag((0, *(here[1] + 30)), (0, *here[1]))
    assert window.landmarks.pairs.reference == pytest.approx(here, abs=0.01)
    driver.key(Qt.Key.Key_Delete)
    assert window.landmarks.pairs.moving == pytest.approx(np.delete(SPOTS, 1, axis=0), abs=0.01)
    driver.key(Qt.Key.Key_Z, CONTROL)
    driver.wheel(driver.where(0, 100, 500))
    first, second = driver.stage.panes
    assert project(truth, second.centre) == pytest.approx(first.centre, abs=0.1)
    assert second.zoom == pytest.approx(first.zoom / 0.93, rel=0.01)
    assert sum(driver.screen()(second.cell.center() + QPoint(40, 40))) > 60

    window.landmarks.export_file(tmp_path / "landmarks.csv")
    window.change((Guides(), Guides()))
    window.landmarks.import_file(tmp_path / "landmarks.csv")
    driver.press(window.alone)
    driver.settle()
    assert [doubt.kind for doubt in widget.last.result.quality.doubts][:1] == ["landmarks"]
    window.close()
    widget.register()
    assert finish(widget).startswith("Good.")


def test_a_pin_is_obeyed_at_once_and_joins_and_masks_reach_the_registration(viewer, dock, finish, qtbot, monkeypatch):
    widget, result = dock("Register"), scenes.pair()[3]
    cq.show(viewer, *viewer.layers, result)
    widget.correct()
    driver = Driver(window := widget.window_for_correcting, qtbot)
    spot, far = np.array([[200.0, 300]]), np.array([[450.0, 60]])
    wanted = result.reference_to_moving(spot)[0] + [4, 0]
    driver.click((0, *spot[0]), (1, *wanted))
    driver.settle()
    finish(widget)
    assert widget.last.result.reference_to_moving(spot)[0] == pytest.approx(wanted, abs=0.1)
    assert widget.last.result.reference_to_moving(far) == pytest.approx(result.reference_to_moving(far), abs=0.01)

    driver.press("Join")
    driver.click((0, 10, 400))
    driver.double_click((0, 510, 400))
    driver.press("Ignore")
    driver.drag((1, 0, 0), (1, 0, 100), (1, 100, 100), (1, 100, 0))
    driver.press("Keep only")
    driver.click((0, 20, 20), (0, 20, 600), (0, 400, 600), (0, 400, 20), (0, 20, 20))
    calls, register = [], cq.Registrar.register
    monkeypatch.setattr(
        cq.Registrar, "register", lambda *given, **named: calls.append(named) or register(*given, **named)
    )
    driver.press(window.run_button)
    driver.settle()
    again = widget.last.result
    assert np.array(calls[0]["joins"]) == pytest.approx(np.array([[(10, 400), (510, 400)]]), abs=0.01)
    assert again.reference_to_moving(spot)[0] == pytest.approx(wanted, abs=0.1)
    assert not Box(0, 0, 95, 95).contains(again.matches.moving).any()
    assert Box(20, 20, 401, 601).grown(15).contains(again.matches.reference).all()
    window.close()


def test_two_of_our_docks_share_their_place_as_tabs(dock, qtbot):
    register = dock("Register")
    qtbot.wait(20)
    height = register.height()
    other = dock("Apply")
    qtbot.waitUntil(lambda: bool(other.window().tabifiedDockWidgets(other.parent())))
    qtbot.waitUntil(lambda: other.height() > height - 60)


def test_a_scale_shows_its_source_and_a_print_resolution_can_be_confirmed(viewer, dock, qtbot, pair_files, tmp_path):
    viewer.layers.clear()
    (layer,) = viewer.open(pair_files[0], plugin="napari-craquelure")
    line = dock("Register").scale
    qtbot.waitUntil(line.confirm.isVisible)
    assert (line.words.text()[:8], line.confirm.text()) == ("No scale", "Use the file's 254 dpi")
    qtbot.mouseClick(line.confirm, LEFT)
    assert line.words.text() == "A pixel is 0.1 mm, from the file's 254 dpi, confirmed by the user."
    layer.scale, layer.units = (0.005, 0.005), "cm"
    layer.save(str(tmp_path / "scaled.tif"), plugin="napari-craquelure")
    assert cq.read_image(tmp_path / "scaled.tif").pixel_size_mm == pytest.approx(0.05)


def test_opening_the_widgets_loads_no_torch_and_importing_the_package_no_napari():
    script = """
import sys, napari_craquelure
assert not {"napari", "numpy", "qtpy"} & set(sys.modules)
import napari_craquelure.cli.main
assert not {"napari", "dask", "cv2"} & set(sys.modules)
import napari
viewer = napari.Viewer(show=False)
for name in ("Examination", "Register", "Compare", "Apply", "Mosaic", "Batch"):
    viewer.window.add_plugin_dock_widget("napari-craquelure", name)
assert "torch" not in sys.modules
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stderr


def test_save_all_keeps_everything_and_it_comes_back_as_it_was(viewer, dock, finish, qtbot, pair_files, tmp_path):
    viewer.layers.clear()
    xray, reference = viewer.open(pair_files[::-1], plugin="napari-craquelure")
    viewer.add_image(np.kron(scenes.pair()[0][100:300, 150:400], np.ones((2, 2, 1), np.uint8)), name="macro")
    viewer.add_image(np.zeros((99, 99)), name="blank")
    captioned = {"features": {"caption": ["old fill"]}, "text": "{caption}", "edge_color": "blue", "edge_width": 0.5}
    viewer.add_shapes([[[10, 20], [30, 50]]], shape_type="ellipse", name="loss", scale=(2, 2), **captioned)
    viewer.add_labels(np.zeros(scenes.SIZE, np.uint8), name="painted").paint((50, 60), 3)
    painted = viewer.layers["painted"].data
    widget = dock("Register")
    widget.guides.ignored[0].value = viewer.add_shapes([[[0, 0], [30, 30]]], shape_type="rectangle", name="mask")
    widget.guides.keep(
        reference, xray, Guides(), Guides(landmarks=np.stack([project(scenes.pair()[2], SPOTS), SPOTS], 1).tolist())
    )
    reference.metadata["pixel_size_mm"] = 0.5
    widget.register_all()
    assert finish(widget).startswith("2 of 3 are good.\n\nblank: blank is blank")
    for index, name in enumerate(("xray", "macro")):
        click_cell(qtbot, widget.results.table, index, 3)
        assert [one for one in names(viewer) if "map" in one] == [f"{name} error map (mm)"]
        assert widget.results.table.item(index, 3).text().endswith(" mm")
    for gamma in (0.5, 0.7):
        viewer.layers["xray registered"].gamma = gamma
        widget.save_all(tmp_path / "kept")
        assert finish(widget).startswith("Saved in")
    assert [len(list(tmp_path.glob(f"kept/{part}/*"))) for part in ("originals", "registrations", "drawings")] == [
        1,
        2,
        1,
    ]

    viewer.layers.clear()
    viewer.open(tmp_path / "kept", plugin="napari-craquelure")
    assert names(viewer) == ["visible", "xray", "macro", "loss", "painted"]
    qtbot.waitUntil(lambda: session_of(viewer).examination is not None)
    examination, loss = cq.examine(viewer), viewer.layers["loss"]
    assert [one.state or one.result.quality.verdict for one in dock("Examination").images.results.listed] == [
        "Reference",
        "good",
        "good",
    ]
    assert (viewer.layers["xray"].gamma, examination.pixel_size_mm, examination.findings) == (0.7, 0.5, [])
    assert np.array_equal(viewer.layers["painted"].data, painted)
    assert (loss.shape_type, loss.edge_width, list(loss.text.values)) == (["ellipse"], [0.5], ["old fill"])
    assert (loss.edge_color.tolist(), loss.data_to_world((30, 50))) == ([[0, 0, 1, 1]], pytest.approx((30, 50)))
    assert (len(examination.entry("visible").guides.ignored), len(examination.entry("xray").guides.landmarks)) == (1, 6)
    session_of(viewer).remember()
    assert not examination.is_modified
