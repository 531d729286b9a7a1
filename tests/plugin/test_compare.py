"""The workspace in a real window, driven by mouse and keys, and judged by the pixels on the screen."""

import threading

import dask
import dask.array as da
import numpy as np
import pytest
from matplotlib.figure import Figure
from qtpy.QtCore import QPoint, Qt
from qtpy.QtWidgets import QWidget

import napari_craquelure as cq
from napari_craquelure.features.keypoints import Detector
from napari_craquelure.geometry.transform import affine, project, rotation
from napari_craquelure.imaging.derive import derive
from napari_craquelure.imaging.image import Image
from napari_craquelure.imaging.pyramid import level_sizes
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.plugin.compare.pictures import View, processed
from napari_craquelure.plugin.layers.images import layer_data
from napari_craquelure.plugin.toolkit.figure_dialog import FigureDialog
from napari_craquelure.render.legend import legend_of
from tests import scenes
from tests.export.marked import pages
from tests.plugin.driving import LEFT, PATIENCE_MS, Driver

COLOUR, GREY, SIZE = (200, 100, 40), (60, 60, 60), (1500, 2100)


@pytest.fixture
def driver(viewer, qtbot):
    """A plain photograph, a plain X-ray with one white square, and a cube registered elsewhere at half size."""
    viewer.layers.clear()
    xray = np.full(SIZE, GREY[0], np.uint8)
    xray[1000:1200, 1500:1700] = 255
    viewer.add_image(np.full((*SIZE, 3), COLOUR, np.uint8), name="visible", metadata={"pixel_size_mm": 0.25})
    viewer.add_image(xray, name="second")
    cube, settings, _ = layer_data(
        Image((np.dstack([xray[::2, ::2] // 5, xray[::2, ::2]]),), "XRF", band_names=("Cu", "Pb"))
    )
    viewer.add_image(cube, **settings, scale=(1, 2, 2), translate=(0, 0.5, 0.5))
    workspace = cq.compare(viewer, list(viewer.layers))
    yield Driver(workspace, qtbot)
    if workspace.stage.panes:
        workspace.close()


def test_the_four_views_with_their_slider_contrast_and_crosshair(driver, viewer):
    assert [driver.shows(pane, 700, 700) for pane in range(4)] == [COLOUR, GREY, (130, 80, 50), (123, 60, 60)]
    driver.toolbar.slider.setValue(100)
    assert driver.shows(2, 700, 700) == GREY
    viewer.layers["second"].contrast_limits = 0, 120
    assert [driver.shows(pane, 700, 700) for pane in (1, 3)] == [(127, 127, 127), (123, 128, 128)]
    driver.hover((0, 700, 700))
    screen = driver.screen()
    for pane in range(4):
        arm = [screen(driver.where(pane, 700, 700) + QPoint(12, offset)) for offset in (-1, 0, 1)]
        assert any(min(red, green) > 170 and blue < 80 for red, green, blue in arm), (pane, arm)
    end = driver.stage.panes[0].cell.bottomRight() - QPoint(8, 8)
    bar = [min(screen(end - QPoint(step, 0))) > 240 for step in range(200)]
    assert sum(bar) == pytest.approx(100 / 0.25 * driver.stage.panes[0].zoom, abs=4)


def test_zooming_and_panning_together_and_apart(driver):
    panes, spot = driver.stage.panes, driver.where(1, 1100, 1600)
    fitted = panes[0].zoom
    driver.wheel(spot)
    assert [pane.zoom for pane in panes] == pytest.approx([panes[1].zoom] * 4)
    assert panes[1].zoom > 1.3 * fitted
    assert (driver.where(1, 1100, 1600) - spot).manhattanLength() <= 2
    before = panes[0].centre
    driver.drag(spot, spot + QPoint(-40, 20))
    assert panes[3].centre == pytest.approx(before + np.array([-20, 40]) / panes[3].zoom, abs=1)
    before = panes[0].centre
    driver.key(Qt.Key.Key_Down)
    assert panes[2].centre[0] > before[0] + 10
    assert panes[2].centre[1] == pytest.approx(before[1])

    driver.qtbot.mouseClick(driver.toolbar.connected, LEFT, pos=QPoint(8, 10))
    driver.wheel(spot)
    assert panes[1].zoom > 1.3 * panes[0].zoom
    driver.qtbot.mouseClick(driver.toolbar.fit, LEFT)
    assert [pane.zoom for pane in panes] == pytest.approx([fitted] * 4)
    assert panes[1].centre == pytest.approx([749.5, 1049.5])


def test_the_curtain_is_dragged_and_both_sides_pan_as_one(driver):
    driver.choose("Curtain")
    assert (driver.shows(0, 700, 900), driver.shows(0, 700, 1200)) == (COLOUR, GREY)
    centre = driver.stage.panes[0].centre
    driver.drag(driver.stage.rect().center(), driver.where(0, 750, 1600))
    assert [driver.shows(0, 1100, column) for column in (1200, 1570, 1630, 1730)] == [
        COLOUR,
        COLOUR,
        (255, 255, 255),
        GREY,
    ]
    assert driver.stage.panes[0].centre == pytest.approx(centre)
    driver.drag(driver.where(0, 700, 700), driver.where(0, 700, 900))
    assert driver.stage.panes[1].centre == pytest.approx(centre - [0, 200], abs=4)


def test_the_spyglass_follows_the_mouse(driver):
    driver.choose("Spyglass")
    driver.hover((0, 1100, 1500))
    assert [driver.shows(0, 1100, column) for column in (700, 1450, 1550)] == [COLOUR, GREY, (255, 255, 255)]


def test_the_space_bar_flickers(driver):
    driver.choose("Flicker")
    seen = []
    for _ in range(3):
        seen.append(driver.shows(0, 700, 700))
        driver.key(Qt.Key.Key_Space)
    assert seen == [COLOUR, GREY, COLOUR]


def test_the_computed_views_and_levelling_on_a_dragged_patch(driver):
    expected = {
        "Red-cyan": (123, 60, 60),
        "Difference": (63, 63, 63),
        "UV false colour": (100, 40, 60),
        "Infrared false colour": (60, 200, 100),
    }
    for view, pixel in expected.items():
        driver.choose(view)
        assert driver.shows(0, 700, 700) == pixel
    driver.qtbot.mouseClick(driver.toolbar.patch, LEFT)
    driver.drag(driver.where(0, 300, 300), driver.where(0, 400, 400))
    assert driver.shows(0, 700, 700) == (120, 120, 120)
    driver.choose("Checkerboard")
    assert [driver.shows(0, 350, column) for column in (100, 350)] == [GREY, COLOUR]
    driver.toolbar.slider.setValue(70)
    assert [driver.shows(0, 350, column) for column in (100, 350, 700)] == [COLOUR, COLOUR, GREY]


def test_each_image_gets_a_pane_and_any_band_can_be_laid_over(driver, viewer):
    driver.choose("All images")
    assert [driver.shows(pane, 1100, 1600) for pane in range(3)] == [COLOUR, (255, 255, 255), (51, 51, 51)]
    driver.workspace.show_view("Band overlay", second=viewer.layers["XRF"])
    driver.toolbar.band.setCurrentText("Pb")
    driver.toolbar.colormap.setCurrentText("cyan")
    driver.toolbar.slider.setValue(100)
    assert driver.shows(0, 1100, 1600) == (0, 255, 255)
    assert driver.shows(0, 700, 700) == tuple(np.asarray(driver.workspace.overlay())[700, 700].tolist())


def test_exports_hold_the_region_and_the_full_overlay(driver, tmp_path):
    driver.choose("Blend")
    cq.write_image(tmp_path / "blend.tif", driver.workspace.overlay())
    blend = cq.read_image(tmp_path / "blend.tif")
    assert (blend.size, blend.pixel_size_mm, tuple(np.asarray(blend)[5, 5])) == (
        SIZE,
        pytest.approx(0.25),
        (130, 80, 50),
    )
    driver.choose("Curtain")
    driver.stage.active.centre, driver.stage.active.zoom = np.array([1100, 1600]), 10
    driver.drag(driver.stage.rect().center(), driver.where(0, 1100, 1625))
    driver.workspace.export_figure(tmp_path / "figure.png")
    colours = np.asarray(cq.read_image(tmp_path / "figure.png"))[..., :3]
    assert (colours[len(colours) // 2] == COLOUR).all(axis=1).mean() == pytest.approx(driver.stage.amount, abs=0.04)
    assert (colours == GREY).all(axis=2).mean() < 0.001
    curtain = driver.workspace.overlay().levels[0]
    assert np.asarray(curtain[0, 1623:1628:4]).tolist() == [list(COLOUR), list(GREY)]


def test_a_figure_has_the_panes_chosen_in_its_dialog_each_as_it_is_seen(driver, tmp_path, monkeypatch):
    def choose(dialog):
        for place in (2, 3):
            dialog.panes.item(place).setCheckState(Qt.CheckState.Unchecked)
        dialog.down.click()
        dialog.panes.item(0).setText("Radiograph")
        dialog.width_mm.setValue(85)
        return True

    monkeypatch.setattr(FigureDialog, "exec", choose)
    monkeypatch.setattr(FigureDialog, "last", FigureDialog.last)
    monkeypatch.setattr("napari_craquelure.plugin.compare.exports.ask_where_to_save", lambda *_: tmp_path / "a.pdf")
    driver.stage.connect_views(False)
    driver.stage.panes[1].look_at(np.array([1100, 1510]), 10)
    driver.toolbar.export.menu().actions()[0].trigger()
    driver.qtbot.waitUntil(lambda: not driver.workspace.exports.status.is_busy, timeout=PATIENCE_MS)
    ((text, render),) = pages(tmp_path / "a.pdf")
    assert all(words in text for words in ("(a) Radiograph", "(b) visible", "100 mm"))
    assert (text.count(" mm"), "(c)" in text) == (2, False)
    assert render(254)[50, [10, 400, 600]].tolist() == [list(GREY), [255, 255, 255], list(COLOUR)]


def test_a_cancelled_export_writes_nothing_and_a_second_one_waits_its_turn(driver, tmp_path, monkeypatch):
    names = (tmp_path / f"{name}.png" for name in ("cancelled", "first", "second"))
    monkeypatch.setattr("napari_craquelure.plugin.compare.exports.ask_where_to_save", lambda *_: next(names))
    monkeypatch.setattr(FigureDialog, "exec", lambda dialog: True)
    pressed, save = threading.Event(), Figure.savefig
    monkeypatch.setattr(Figure, "savefig", lambda *given, **named: pressed.wait() and save(*given, **named))
    driver.choose("Blend")
    status, export = driver.workspace.exports.status, driver.toolbar.export.menu().actions()[0]
    export.trigger()
    driver.qtbot.waitUntil(lambda: "Drawing" in status.message.text(), timeout=PATIENCE_MS)
    driver.press(status.cancel)
    pressed.set()
    for _ in range(2):
        export.trigger()
    driver.qtbot.waitUntil(lambda: not status.is_busy, timeout=PATIENCE_MS)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["first.png", "second.png"]


def test_a_slow_picture_fills_in_when_zoomed_out_and_its_original_is_one_click_away(driver):
    subject = driver.workspace.subjects[1]
    levels = [da.full(size, 200, dtype=np.uint8) for size in level_sizes(SIZE)]
    image = derive(subject.own, levels, processed="bleached")
    driver.workspace.add_view("Bleached", View(lambda choice: [processed(image, subject)], "", images=1))
    driver.choose("Bleached")
    assert (driver.shows(0, 700, 700), driver.stage.active.title) == ((200, 200, 200), "second (bleached)")
    driver.press(driver.toolbar.original)
    assert (driver.shows(0, 700, 700), driver.stage.active.title) == (GREY, "second")


def test_five_panes_move_together_after_another_view(viewer, qtbot):
    viewer.layers.clear()
    for _ in range(5):
        viewer.add_image(scenes.spot((300, 400), (100, 300), 3), contrast_limits=(0, 250))
    driver = Driver(cq.compare(viewer, view="All images"), qtbot)
    assert all(pane.region.within(Box(0, 0, 300, 400)).shape == (300, 400) for pane in driver.stage.panes)
    for view in ("Curtain", "All images"):
        driver.choose(view)
    driver.wheel(driver.where(0, 120, 280))

    def all_show_the_spot():
        """From the screen, since grabbing a widget would paint even a frozen canvas."""
        screen = driver.stage.screen().grabWindow(driver.workspace.winId()).toImage()
        places = [driver.stage.mapTo(driver.workspace, driver.where(pane, 100, 300)) for pane in range(5)]
        return min(screen.pixelColor(place).red() for place in places) > 235

    qtbot.waitUntil(all_show_the_spot, timeout=PATIENCE_MS)
    driver.workspace.close()


def test_a_macro_keeps_its_resolution_and_has_no_black_edge(viewer, qtbot):
    viewer.layers.clear()
    stripes = np.where(np.arange(900) // 4 % 2, 250, 130).astype(np.uint8)
    to_reference = affine(np.eye(2) / 15, (40, 50)) @ affine(rotation(5))
    layers = viewer.add_image(np.full((200, 250, 3), COLOUR, np.uint8)), viewer.add_image(np.tile(stripes, (900, 1)))
    layers[1].contrast_limits = 0, 255
    registered = cq.show(viewer, *layers, scenes.known((200, 250), (900, 900), to_reference))[0]
    driver = Driver(cq.compare(viewer, [layers[0], registered], "Blend"), qtbot)
    driver.toolbar.slider.setValue(100)
    box = driver.workspace.choice.second.grid.box
    assert driver.shows(0, box.top + 1, box.left + 1) == COLOUR
    driver.workspace.go_to(box)
    driver.press(driver.toolbar.actual_size)
    assert (driver.toolbar.zoom.text(), driver.stage.active.zoom) == ("100 %", pytest.approx(15))
    screen = driver.screen()
    light, dark = (project(to_reference, np.array([400, column])) for column in (405.5, 401.5))
    assert (screen(driver.where(0, *light))[0], screen(driver.where(0, *dark))[0]) == pytest.approx((250, 130), abs=15)
    exported = np.asarray(driver.workspace.overlay())
    assert (len(exported) > 900, tuple(exported[3, 3]), np.ptp(exported[450, 450:470]) > 100) == (True, COLOUR, True)
    driver.workspace.close()


def test_false_colour_takes_the_infrared_image_and_refuses_an_x_ray(driver, viewer):
    viewer.layers["second"].name = "xray"
    driver.choose("Infrared false colour")
    assert "xray is X-ray" in driver.said
    assert driver.shows(1, 700, 700) == GREY
    viewer.layers["XRF"].name = "IRR"
    driver.choose("Blend")
    driver.choose("Infrared false colour")
    assert (driver.toolbar.second.currentText(), driver.shows(0, 700, 700)) == ("IRR", (12, 200, 100))


def test_a_weak_band_shows_at_once_with_its_colour_bar(viewer, qtbot):
    counts = np.zeros(scenes.SIZE, np.uint16)
    counts[100:300, 100:300], counts[0, 0] = 40, 9000
    viewer.add_image(counts, name="xrf Cu")
    driver = Driver(cq.compare(viewer, view="Band overlay"), qtbot)
    assert min(driver.screen()(driver.where(0, 200, 200))[:2]) > 220
    assert driver.stage.panes[0].legend.width() > 100
    assert legend_of(driver.workspace.overlay())[0].limits == (0, 40)
    driver.workspace.close()


def test_renaming_removing_and_closing_leave_the_viewer_as_it_was(driver, viewer):
    visible, xray, cube = viewer.layers
    camera = viewer.scene.camera.model_dump()
    driver.wheel(driver.where(0, 700, 700))
    xray.name = "radiograph"
    driver.qtbot.waitUntil(lambda: driver.stage.panes[1].title == "radiograph")
    viewer.layers.remove(xray)
    driver.qtbot.waitUntil(lambda: driver.stage.panes[1].title == "XRF: Cu")
    driver.workspace.close()
    visible.gamma = 0.5
    assert list(viewer.layers) == [visible, cube]
    assert (viewer.scene.camera.model_dump(), visible.visible, visible.opacity) == (camera, True, 1)


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_it_fits_a_small_screen_and_explains_its_controls(driver, viewer, theme):
    viewer.theme = theme
    driver.workspace.show_view("Band overlay", second=viewer.layers["XRF"])
    assert driver.workspace.minimumSizeHint().width() <= 1366
    assert driver.workspace.minimumSizeHint().height() <= 700
    assert (sum(driver.screen()(QPoint(2, 300))) > 600) == (theme == "light")
    controls = [control for control in vars(driver.toolbar).values() if isinstance(control, QWidget)]
    assert [control for control in controls if not control.toolTip()] == [driver.toolbar.slider_label]


def test_matches_and_cracks_of_a_pair_registered_here(viewer, dock, qtbot, monkeypatch):
    result = scenes.pair()[3]
    cq.show(viewer, *viewer.layers, result)
    widget = dock("Compare")
    assert [layer.name for layer in widget.layers.chosen] == ["visible", "xray registered"]
    widget.run_button.click()
    driver = Driver(widget.workspace, qtbot)
    assert driver.stage.panes[1].remark.startswith("Good, 95 % within 0.")
    driver.choose("Matches")
    on_moving = (result.matches.moving[200] + 0.5) * 520 / 480 - 0.5 + [0, 1.03 * 640]
    for point in (result.matches.reference[200], on_moving):
        red, _, blue = driver.screen()(driver.where(0, *point))
        assert blue > red + 50
    threads, cracks = set(), Detector.cracks
    monkeypatch.setattr(Detector, "cracks", lambda *given: threads.add(threading.current_thread()) or cracks(*given))
    with dask.config.set(scheduler="synchronous"):
        driver.choose("Crack map")
    assert threading.main_thread() not in threads
    driver.toolbar.colormap.setCurrentText("green")
    driver.toolbar.slider.setValue(100)
    screen, on_cracks = driver.screen(), np.argwhere(scenes.cracks()[60:-60, 60:-60] > 0.8)[::50] + 60
    assert np.median([np.diff(screen(driver.where(0, *point))[:2]) for point in on_cracks]) > 100
    widget.workspace.close()
