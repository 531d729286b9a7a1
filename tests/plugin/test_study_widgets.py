import numpy as np
import pytest
import SimpleITK
from qtpy.QtCore import Qt

import napari_craquelure as cq
from benchmarks.subjects import picture, solid, vase


def open_file(viewer, path):
    return viewer.open(path, plugin="napari-craquelure")[0]


@pytest.mark.parametrize(
    ("name", "action"),
    [
        ("collection", "search"),
        ("prints", "take_census"),
        ("silhouettes", "classify"),
        ("shape model", "fit"),
        ("colour", "transfer"),
    ],
)
def test_with_nothing_chosen_each_says_what_it_needs(viewer, dock, finish, name, action):
    viewer.layers.clear()
    widget = dock(f"Study: {name}")
    getattr(widget, action)()
    assert finish(widget).startswith(("Open", "Choose", "Load"))
    assert widget.status.tone == "error"


def test_a_hit_opens_registered_in_compare(viewer, dock, finish, paintings, qtbot):
    widget = dock("Study: collection")
    widget.folder.value, widget.catalogue.value, widget.query.value = (
        paintings,
        paintings / "catalogue.csv",
        viewer.layers["xray"],
    )
    widget.search()
    assert finish(widget) == "Hits: 1."
    assert "Title: Tafel Ä <b>" in widget.results.item(0).text()
    spot = widget.results.visualItemRect(widget.results.item(0)).center()
    qtbot.mouseClick(widget.results.viewport(), Qt.MouseButton.LeftButton, pos=spot)
    assert finish(widget).startswith("Good")
    assert [subject.layer.name for subject in widget.workspace.subjects] == ["xray", "panel registered"]
    widget.workspace.close()

    widget.query.value = viewer.add_image(np.hstack([picture(1), picture(2)]), scale=(2, 2))
    widget.region.value = viewer.add_shapes([[[40, 860], [560, 1560]]], shape_type="rectangle")
    widget.search()
    finish(widget)
    assert [hit.path.name for hit in widget.hits] == ["2.png"]


def test_edited_boxes_are_compared_and_counted(viewer, dock, finish, pages, tmp_path):
    viewer.layers.clear()
    widget = dock("Study: prints")
    for name in ("b fresh", "a worn"):
        widget.page.value = open_file(viewer, pages / f"{name}.png")
        widget.find()
        finish(widget)
    widget.compare()
    assert finish(widget) == "Select one of the boxes in the layer b fresh illustrations."
    boxes = viewer.layers["b fresh illustrations"]
    boxes.data = boxes.data[:1]
    widget.compare()
    assert finish(widget) == "The same block. The first is less worn."
    assert np.allclose(viewer.layers[-1].extent.world, [boxes.data[0].min(axis=0), boxes.data[0].max(axis=0)], atol=1)
    widget.folder.value, widget.output.value = pages, tmp_path
    widget.take_census()
    assert finish(widget) == "Sheets: 4. Illustrations: 4. Motifs: 1. Blocks: 2."


def test_strokes_correct_a_class_and_ticks_correct_the_catalogue(viewer, dock, finish, vases, tmp_path):
    widget, (pixels, _, outline) = dock("Study: silhouettes"), vase("lekythos", np.random.default_rng(2))
    floor = round(outline[:, 0].max()) + 1
    pixels[floor:, 30:370] = 30
    widget.folder.value, widget.catalogue.value, widget.image.value = (
        vases,
        vases / "catalogue.csv",
        viewer.add_image(pixels),
    )
    widget.classify()
    assert "Unsure" in finish(widget)
    strokes = viewer.layers.selection.active
    strokes.data[round(strokes.world_to_data((floor + 2, 0))[0]) :] = 2
    widget.classify()
    assert finish(widget).startswith("lekythos\n")
    assert widget.neighbours.count() == 5
    widget.audit()
    finish(widget)
    widget.table.item(1, 0).setCheckState(Qt.CheckState.Checked)
    widget.save_corrected(tmp_path / "new.csv")
    finish(widget)
    corrected = (tmp_path / "new.csv").read_text("utf-8-sig")
    assert ("Amphora" in corrected, "hydria" in corrected) == (True, False)


def test_modes_clicks_candidates_and_the_fit(viewer, dock, finish, vases, qtbot):
    widget, (pixels, _, truth) = dock("Study: shape model"), vase("bell krater", np.random.default_rng(50))
    widget.image.value, widget.file.value = viewer.add_image(pixels, name="pot", scale=(2, 2)), vases / "landmarks.csv"
    widget.load()
    finish(widget)
    mean = viewer.layers["pot shape"].data
    widget.modes[0].value = 2
    assert np.abs(viewer.layers["pot shape"].data - mean).max() > 3
    widget.start_clicking()
    for number in (0, 19):
        widget.number.value = number
        viewer.layers["pot clicks"].add(truth[number])
    qtbot.waitUntil(lambda: np.abs(viewer.layers["pot shape"].data[[0, 19], 0] - truth[[0, 19]]).max() < 1.5)
    assert viewer.layers.selection.active.mode == "add"
    widget.show_candidates()
    finish(widget)
    assert np.abs(viewer.layers["pot candidates"].data - truth[19]).max() < 8
    widget.fit()
    finish(widget)
    assert widget.status.tone == "good"
    assert np.linalg.norm(viewer.layers["pot fit"].data - truth, axis=1).mean() < 2.5


def test_a_mesh_is_learnt_from_layers_and_fitted_in_a_scan(viewer, dock, finish, tmp_path):
    viewer.layers.clear()
    widget = dock("Study: shape model")
    for seed in range(3):
        voxels, vertices, faces = solid(np.random.default_rng(seed), 40)
        widget.image.value, widget.marked.value = viewer.add_image(voxels), viewer.add_surface((vertices, faces))
        widget.add_example()
    widget.learn()
    assert finish(widget).startswith("A 3D model")
    SimpleITK.WriteImage(SimpleITK.GetImageFromArray(np.roll(voxels, 2, axis=0)), tmp_path / "scan.nii.gz")
    widget.image.value = open_file(viewer, tmp_path / "scan.nii.gz")
    widget.fit()
    finish(widget)
    assert np.linalg.norm(viewer.layers["scan shape"].vertices - vertices - [2, 0, 0], axis=1).mean() < 1


def test_the_strength_slider_and_the_saved_file(viewer, dock, finish, tmp_path):
    viewer.layers.clear()
    widget, truth = dock("Study: colour"), picture(0, (150, 200))
    viewer.add_image(truth // 2, name="dark")
    viewer.add_image(truth, name="light")
    widget.evidence.value = True
    widget.transfer()
    assert finish(widget) == "The colours are simulated, by the method 'same object'."
    assert [layer.name for layer in viewer.layers[2:]] == [
        "dark (simulated colours)",
        "dark guidance",
        "dark confidence",
    ]
    widget.strength.value = 0.5
    widget.save(tmp_path / "half.tif")
    finish(widget)
    assert np.array_equal(cq.read_image(tmp_path / "half.tif"), viewer.layers["dark (simulated colours)"].data)
    assert np.abs(cq.read_image(tmp_path / "half.tif") - 0.75 * truth).mean() < 2
