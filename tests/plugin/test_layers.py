import dask.array as da
import npe2
import numpy as np
import pytest
import tifffile
from napari.components import ViewerModel

import napari_craquelure as cq
from napari_craquelure.geometry.transform import affine, project
from napari_craquelure.io.suffixes import READABLE, VOLUMES, WRITERS
from tests import scenes
from tests.scenes import centroid, known, spot


def full(layer):
    return np.asarray(layer.data[0] if layer.multiscale else layer.data)


@pytest.mark.parametrize("resolution", ["reference", "moving"])
def test_a_marker_in_both_layers_lands_on_one_world_point(resolution):
    viewer, to_reference = ViewerModel(), affine(np.eye(2) / 8, (20, 30))
    marker = project(to_reference, np.array([400.0, 600]))
    reference = viewer.add_image(spot((200, 250), marker), scale=(0.16, 0.16), translate=(5, -3), rotate=20, units="mm")
    moving = viewer.add_image(spot((900, 1100), (400, 600), 20), scale=(0.02, 0.02), translate=(40, 40), units="mm")
    registered, blend, _, _, points = cq.show(
        viewer, reference, moving, known((200, 250), (900, 1100), to_reference), resolution=resolution
    )
    assert registered.data_to_world(centroid(full(registered))) == pytest.approx(
        reference.data_to_world(marker), abs=0.005
    )
    assert blend.data_to_world(marker) == pytest.approx(reference.data_to_world(marker))
    assert registered.units == blend.units == points.units == reference.units


def test_screen_file_and_record_agree_on_a_shifted_and_sheared_image(viewer, tmp_path):
    size, marker, truth = (301, 517), np.array([150.0, 300]), affine([[1, 0.03], [0, 1]], (7, -19))
    moving = scenes.photograph(scenes.xray()[:301, :517], size, truth)
    cq.save_registration(tmp_path / "record.json", cq.register(scenes.visible()[:301, :517], moving))
    result, wanted = cq.load_registration(tmp_path / "record.json"), project(truth, marker)
    viewer.layers.clear()
    layers = viewer.add_image(np.zeros(size, np.uint8)), viewer.add_image(spot(size, marker), contrast_limits=(0, 255))
    registered, *others = cq.show(viewer, *layers, result)
    for layer in (layers[1], *others):
        viewer.layers.remove(layer)
    registered.save(str(tmp_path / "saved.tif"), plugin="napari-craquelure")
    on_screen = (centroid(viewer.export_figure(scale_factor=2, flash=False)[..., 0]) + 0.5) / 2 - 0.5
    for found in (result.moving_to_reference(marker), centroid(tifffile.imread(tmp_path / "saved.tif")), on_screen):
        assert found == pytest.approx(wanted, abs=0.1)


def test_a_multiscale_reference_gives_its_level_shapes_and_nothing_is_drawn_in_full():
    viewer, size = ViewerModel(), (30_001, 40_003)
    levels = [
        da.zeros((-(-size[0] // factor), -(-size[1] // factor)), dtype=np.uint8, chunks=2048)
        for factor in (1, 4, 16, 64)
    ]
    layers = [viewer.add_image(levels, contrast_limits=(0, 255)) for _ in range(2)]
    registered = cq.show(viewer, *layers, known(size, size, np.eye(3)))[0]
    assert np.array_equal(registered.level_shapes, layers[0].level_shapes)


def test_the_reader_keeps_sixteen_bit_colour_and_the_writer_spares_the_source(tmp_path):
    viewer, ramp = ViewerModel(), np.full((40, 50, 3), (1000, 1100, 1255), np.uint16)
    tifffile.imwrite(tmp_path / "ramp.tif", ramp, extratags=[(274, "H", 1, 6)])
    (layer,) = viewer.open(tmp_path / "ramp.tif", plugin="napari-craquelure")
    assert (layer.rgb, list(layer.contrast_limits), layer.data.shape) == (True, [0, 65535], (50, 40, 3))
    layer.save(str(tmp_path / "copy.png"), plugin="napari-craquelure")
    assert np.array_equal(cq.read_image(tmp_path / "copy.png"), layer.data)
    with pytest.raises(cq.FileError, match="one of the inputs"):
        layer.save(str(tmp_path / "ramp.tif"), plugin="napari-craquelure")


def test_the_manifest_lists_every_suffix():
    contributions = npe2.PluginManifest.from_distribution("napari-craquelure").contributions
    assert sorted(contributions.readers[0].filename_patterns) == sorted(f"*{suffix}" for suffix in READABLE + VOLUMES)
    assert set(contributions.writers[0].filename_extensions) == set(WRITERS)


def test_the_sample_is_named_as_generated_and_registers():
    visible, *others = ViewerModel().open_sample("napari-craquelure", "generated_painting")
    assert [layer.name for layer in others] == ["generated infrared", "generated ultraviolet", "generated xray"]
    registrar = cq.Registrar(visible.data)
    assert [registrar.register(layer.data).quality.verdict for layer in others] == ["good"] * 3


def test_apply_moves_points_shapes_labels_and_cubes_in_either_direction(viewer, dock, finish):
    _, moving, truth, result = scenes.pair()
    cq.show(viewer, viewer.layers["visible"], viewer.layers["xray"], result)
    widget, points = dock("Apply"), np.array([[100.0, 200], [300, 400]])
    viewer.layers["xray"].translate = (0, 1000)

    def applied(layer, inverse=False):
        widget.layer.value, widget.direction.value = layer, inverse
        widget.apply()
        assert finish(widget).startswith("Added")
        return viewer.layers[-1]

    moved = applied(viewer.add_points(points + np.array([0, 1000]), features={"pigment": ["azurite", "ochre"]}))
    assert moved.data == pytest.approx(project(truth, points), abs=0.2)
    assert list(moved.features["pigment"]) == ["azurite", "ochre"]
    assert applied(moved, inverse=True).data == pytest.approx(points, abs=1e-3)
    circle = applied(viewer.add_shapes([[[50, 1150], [50, 1250], [150, 1250], [150, 1150]]], shape_type="ellipse"))
    assert np.linalg.norm(circle.data[0] - project(truth, points[0]), axis=1) == pytest.approx(50 / 0.93, abs=0.3)
    labels = applied(viewer.add_labels(7 * (spot(moving.shape, points[1], 9) > 99).astype(np.uint8)))
    assert set(np.unique(labels.data)) == {0, 7}
    assert centroid(labels.data) == pytest.approx(project(truth, points[1]), abs=0.3)
    cube = applied(viewer.add_image(np.stack([moving] * 5)))
    assert np.array_equal(full(cube)[3], full(viewer.layers["xray registered"]))


def test_the_mosaic_widget_adds_the_mosaic_and_names_what_it_could_not_place(viewer, dock, finish):
    viewer.layers["xray"].data = scenes.bytes_of(scenes.xray()[:, :360])
    viewer.add_image(scenes.bytes_of(scenes.xray()[:, 280:]))
    viewer.add_image(np.zeros((99, 99), np.uint8), name="fogged")
    widget = dock("Mosaic")
    widget.run_button.click()
    assert finish(widget).startswith("Placed 2 of 3 plates.\n\nfogged: Not placed.")
    assert np.asarray(viewer.layers["mosaic plates"].data)[200, [100, 600]].tolist() == [1, 2]


def test_the_batch_widget_writes_a_report(viewer, dock, finish, pair_files, tmp_path):
    widget = dock("Batch")
    widget.run_button.click()
    assert finish(widget).startswith("Choose a reference")
    widget.reference.value, widget.images.value, widget.output.value = pair_files[0], tmp_path, tmp_path / "out"
    widget.run_button.click()
    assert finish(widget) == "1 of 1 are good."
    assert (tmp_path / "out" / "report.html").exists()
