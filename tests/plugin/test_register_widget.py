import subprocess
import sys

import numpy as np
import pytest
from qtpy.QtCore import Qt

import napari_craquelure as cq
from napari_craquelure.geometry.transform import project
from napari_craquelure.plugin.widgets.settings import Settings
from tests import scenes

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
    assert names(viewer)[-3:] == ["xray deformation (px)", "xray residual (px)", "xray coverage (orange is unverified)"]


def test_save_and_save_all_write_the_results_and_replace_nothing(viewer, dock, finish, tmp_path):
    widget = dock("Register")
    widget.register()
    finish(widget)
    widget.save(tmp_path / "xray_registered.tif")
    assert finish(widget).startswith("Saved")
    widget.save_all(tmp_path)
    finish(widget)
    written = {
        "xray_registered.tif",
        "xray_2_registered.tif",
        "xray_2_blend.tif",
        "xray_2_red-cyan.tif",
        "xray_2_registration.json",
    }
    assert {path.name for path in tmp_path.iterdir()} == written
    wanted = cq.warp(scenes.pair()[1], cq.load_registration(tmp_path / "xray_2_registration.json"))
    assert np.array_equal(cq.read_image(tmp_path / "xray_registered.tif"), wanted)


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
    widget.masks[1].value = viewer.layers[-1]
    widget.register()
    finish(widget)
    assert 250 < widget.last.result.matches.moving[:, 1].max() < 310


def test_landmarks_take_turns_fit_live_and_stay_paired(viewer, dock, finish, qtbot, tmp_path):
    widget, here = dock("Register"), project(scenes.pair()[2], SPOTS)
    controls = widget.landmarks
    controls.mark.click()
    for index, (reference_point, moving_point) in enumerate(zip(here, SPOTS, strict=True)):
        for image, point in (("visible", reference_point + 30 * (index == 1)), ("xray", moving_point)):
            assert [layer.name for layer in viewer.layers if layer.visible] == [image, f"{image} landmarks"]
            viewer.layers.selection.active.add(point)
    qtbot.waitUntil(lambda: "Landmark 2 is 42 px" in widget.status.message.text())
    assert "wrong" in controls.table.item(1, 0).text()
    assert "xray landmark fit" in names(viewer)
    assert viewer.layers.selection.active.mode == "add"

    viewer.layers["xray landmarks"].selected_data = {1}
    viewer.layers["xray landmarks"].remove_selected()
    qtbot.waitUntil(lambda: "5 landmark pairs" in widget.status.message.text())
    assert controls.pairs.reference == pytest.approx(np.delete(here, 1, axis=0))

    controls.export_file(tmp_path / "landmarks.csv")
    controls.clear()
    controls.import_file(tmp_path / "landmarks.csv")
    assert controls.pairs.moving == pytest.approx(np.delete(SPOTS, 1, axis=0))
    controls.alone.click()
    assert "landmarks alone" in finish(widget)
    widget.register()
    assert finish(widget).startswith("Good.")
    assert "xray landmark fit" not in names(viewer)


def test_opening_the_widgets_loads_no_torch_and_importing_the_package_no_napari():
    script = """
import sys, napari_craquelure
assert not {"napari", "numpy", "qtpy"} & set(sys.modules)
import napari_craquelure.cli.main
assert not {"napari", "dask", "cv2"} & set(sys.modules)
import napari
viewer = napari.Viewer(show=False)
for name in ("Register", "Compare", "Apply", "Mosaic", "Batch"):
    viewer.window.add_plugin_dock_widget("napari-craquelure", name)
assert "torch" not in sys.modules
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stderr


def test_all_images_are_registered_saved_and_opened_again_with_the_marks(viewer, dock, finish, pair_files, tmp_path):
    viewer.layers.clear()
    _, reference = viewer.open(pair_files[::-1], plugin="napari-craquelure")
    viewer.add_image(np.kron(scenes.pair()[0][100:300, 150:400], np.ones((2, 2, 1), np.uint8)), name="macro")
    viewer.add_image(np.zeros((99, 99)), name="blank")
    viewer.add_shapes([[[10, 20], [30, 50]]], shape_type="rectangle", name="loss", scale=(2, 2))
    widget = dock("Register")
    widget.resolution.value = "moving"
    widget.register_all()
    assert finish(widget).startswith("2 of 3 are good.\n\nblank: blank is blank")
    extent = viewer.layers["macro registered"].extent.world
    (folder := tmp_path / "results").mkdir()
    widget.save_all(folder)
    assert finish(widget).startswith("Saved 5 files")

    viewer.layers.clear()
    viewer.open(folder, plugin="napari-craquelure")
    assert names(viewer) == [reference.name, "macro_registered", "xray_registered", "loss"]
    assert np.allclose(viewer.layers["macro_registered"].extent.world, extent)
    assert viewer.layers["xray_registered"].metadata["registration"].quality.verdict == "good"
    assert viewer.layers["loss"].data[0].max(axis=0).tolist() == [60, 100]
    assert dock("Compare").layers.chosen == viewer.layers[:3]
