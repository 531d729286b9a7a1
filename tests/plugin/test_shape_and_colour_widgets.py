import numpy as np
import SimpleITK
from qtpy.QtCore import Qt

import napari_craquelure as cq
from benchmarks.subjects import colour_errors, lattice, picture, solid, varnished, vase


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
    widget.image.value = viewer.open(tmp_path / "scan.nii.gz", plugin="napari-craquelure")[0]
    widget.fit()
    finish(widget)
    assert np.linalg.norm(viewer.layers["scan shape"].vertices - vertices - [2, 0, 0], axis=1).mean() < 1


def test_junctions_are_shown_as_points_with_rings(viewer, dock, finish):
    viewer.layers.clear()
    widget = dock("Study: shape model")
    for seed in range(4):
        pixels, truth = lattice(np.random.default_rng(seed))
        widget.image.value = viewer.add_image(pixels, name=f"web {seed}")
        widget.marked.value = viewer.add_points(truth)
        widget.add_example()
    widget.learn()
    assert "8 separate landmarks" in finish(widget)
    widget.fit()
    assert "uncertainty" in finish(widget)
    assert np.abs(viewer.layers["web 3 shape"].data - truth).max() < 1
    assert np.allclose(viewer.layers["web 3 uncertainty"].size, 2 * widget.last[1].uncertainty)
    widget.marked.value = viewer.add_labels(np.ones(pixels.shape, int))
    widget.add_example()
    assert "all masks or all landmarks" in finish(widget)


def test_a_contour_is_learnt_from_labels(viewer, dock, finish):
    viewer.layers.clear()
    widget = dock("Study: shape model")
    for seed in range(3):
        pixels, mask, outline = vase("bell krater", np.random.default_rng(seed))
        widget.image.value = viewer.add_image(pixels, name=f"pot {seed}", scale=(2, 2))
        widget.marked.value = viewer.add_labels(mask.astype(int), scale=(2, 2))
        widget.add_example()
    widget.learn()
    assert finish(widget).startswith("A 2D model of 10")
    widget.fit()
    finish(widget)
    assert np.allclose(np.ptp(viewer.layers["pot 2 fit"].data, axis=0), np.ptp(outline, axis=0), atol=5)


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
        "dark guidance (simulated colours)",
        "dark confidence",
    ]
    widget.strength.value = 0.5
    widget.save(tmp_path / "half.tif")
    finish(widget)
    assert np.array_equal(
        cq.read_image(tmp_path / "half.tif"), np.asarray(viewer.layers["dark (simulated colours)"].data)
    )
    assert np.abs(cq.read_image(tmp_path / "half.tif") - 0.75 * truth).mean() < 2


def test_a_cleaning_is_previewed_from_a_drawn_window(viewer, dock, finish):
    viewer.layers.clear()
    widget, truth = dock("Study: colour"), picture(0)
    photograph = varnished(truth)
    photograph[90:190, 120:250] = truth[90:190, 120:250]
    viewer.add_image(photograph, name="test", scale=(2, 2))
    widget.preview()
    assert "outline its window" in finish(widget)
    widget.test_window.value = viewer.add_shapes([[[180, 240], [378, 498]]], shape_type="rectangle")
    widget.preview()
    assert finish(widget).startswith("The colours are simulated, by the method 'test window'.")
    preview = viewer.layers["test (simulated colours)"].data
    assert colour_errors(preview, truth).mean() < 0.4 * colour_errors(photograph, truth).mean()
