import numpy as np
import pytest
from qtpy.QtCore import Qt

import napari_craquelure as cq
from benchmarks.subjects import picture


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
    assert finish(widget) == "Sure hits: 1."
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
    layers = [open_file(viewer, pages / f"{name}.png") for name in ("b fresh", "a worn")]
    widget.compare()
    assert finish(widget) == "The same block. The first is less worn."
    found = cq.prints.find_illustrations(pages / "b fresh.png")[0]
    assert np.allclose(viewer.layers[-1].extent.world.ravel(), found, atol=2)
    for layer in layers:
        widget.page.value = layer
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
    widget.subjects.value = False
    widget.take_census()
    assert finish(widget) == "Sheets: 4. Illustrations: 4. Motifs: 1. Blocks: 2. Saved gallery.html and its table."
