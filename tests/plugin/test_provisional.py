"""The rough alignment that is shown while a registration is refined."""

import threading

import numpy as np
import pytest

import napari_craquelure as cq
from napari_craquelure.plugin.files import write_layer
from napari_craquelure.plugin.layers.placement import between
from tests import scenes
from tests.plugin.driving import PATIENCE_MS

PROVISIONAL = "xray (provisional)"


class Refinement:
    """Holds each registration after its rough alignment, until the test says how it ends."""

    def __init__(self, viewer, qtbot):
        self.viewer = viewer
        self.qtbot = qtbot
        self.may_go_on = threading.Event()
        self.ending = None

    def register(self, moving, mask, landmarks, progress, preview, **_):
        preview(scenes.pair()[3])
        self.may_go_on.wait(PATIENCE_MS / 1000)
        progress(0.9, "Refining")
        if self.ending == "refusal":
            raise cq.RegistrationError("It fell apart.")
        return scenes.pair()[3]

    def layer(self):
        self.qtbot.waitUntil(lambda: PROVISIONAL in self.viewer.layers, timeout=PATIENCE_MS)
        return self.viewer.layers[PROVISIONAL]

    def end(self, ending, status):
        self.ending = ending
        if ending == "cancel":
            status.cancel.click()
        self.may_go_on.set()
        self.qtbot.waitUntil(lambda: not status.is_busy, timeout=PATIENCE_MS)


@pytest.fixture
def refinement(viewer, qtbot, monkeypatch):
    held = Refinement(viewer, qtbot)
    monkeypatch.setattr(cq.Registrar, "register", held.register)
    yield held
    held.may_go_on.set()


def visible(viewer):
    return [layer.name for layer in viewer.layers if layer.visible]


def assert_in_place(layer, reference):
    pixels = np.indices(layer.data.shape)[:, 200:-200:7, 200:-200:7].reshape(2, -1)
    rows, columns = np.rint((between(layer, reference) @ [*pixels, np.ones(pixels.shape[1])])[:2]).astype(int)
    assert np.corrcoef(layer.data[*pixels], scenes.xray()[rows, columns])[0, 1] > 0.85
    assert layer.name_overlay.visible


@pytest.mark.parametrize(
    ("action", "ending", "shown"),
    [
        ("register", "result", "xray registered"),
        ("register", "cancel", "xray"),
        ("register", "refusal", "xray"),
        ("register_all", "result", "xray registered"),
    ],
)
def test_register_shows_it_but_offers_it_for_nothing(viewer, dock, refinement, tmp_path, action, ending, shown):
    widget = dock("Register")
    getattr(widget, action)()
    layer = refinement.layer()
    assert visible(viewer) == ["visible", PROVISIONAL]
    assert_in_place(layer, viewer.layers["visible"])
    assert (widget.runs, layer in widget.moving.choices) == ([], False)
    with pytest.raises(cq.CraquelureError, match="rough alignment"):
        write_layer(str(tmp_path / "rough.tif"), *layer.as_layer_data_tuple()[:2])
    with pytest.raises(cq.CraquelureError, match="two or more images"):
        cq.compare(viewer, [viewer.layers["visible"], layer])

    refinement.end(ending, widget.status)
    assert PROVISIONAL not in viewer.layers
    assert visible(viewer) == ["visible", shown]


@pytest.mark.parametrize(("ending", "shown"), [("result", ["xray"]), ("cancel", []), ("refusal", [])])
def test_the_examination_shows_it_and_does_not_keep_it(viewer, dock, refinement, qtbot, pair_files, ending, shown):
    viewer.layers.clear()
    examination = cq.Examination.create(pair_files[0].parent / "panel", pair_files[0])
    examination.set_pixel_size(0.1)
    widget = dock("Examination")
    widget.session.open(examination)
    widget.drop([pair_files[1]])
    assert_in_place(refinement.layer(), viewer.layers["visible"])
    widget.save()
    saved = cq.Examination.open(examination.folder)
    assert (saved.registered_names, list(saved.manifest.display.looks)) == (["visible"], ["visible"])
    assert not widget.take_layers.isVisible()

    refinement.end(ending, widget.status)
    qtbot.waitUntil(lambda: not widget.session.keeper.loading, timeout=PATIENCE_MS)
    assert [layer.name for layer in viewer.layers] == visible(viewer) == ["visible", *shown]
