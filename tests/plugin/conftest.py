import gc

import napari
import pytest

from napari_craquelure.plugin.examination.session import session_of
from tests import scenes


@pytest.fixture(autouse=True)
def settings_file(tmp_path, monkeypatch):
    monkeypatch.setattr(
        "napari_craquelure.plugin.toolkit.settings.settings_file", lambda: tmp_path / "config" / "settings.json"
    )


@pytest.fixture(scope="module")
def window(qapp):
    viewer = napari.Viewer()
    viewer.window.resize(1366, 768)
    yield viewer
    gc.unfreeze()
    viewer.close()


@pytest.fixture
def viewer(window):
    """A real window, with a photograph and an X-ray."""
    reference, moving, _, _ = scenes.pair()
    gc.freeze()  # napari collects garbage for each layer that it removes, which would take most of the time
    window.add_image(reference, name="visible")
    window.add_image(moving, name="xray")
    yield window
    session_of(window).close(may_ask=False)
    for dock in list(window.window.dock_widgets.values()):
        window.window.remove_dock_widget(dock)
    window.layers.clear()


@pytest.fixture
def dock(viewer):
    return lambda name: viewer.window.add_plugin_dock_widget("napari-craquelure", name)[1]


@pytest.fixture
def finish(qtbot):
    """Wait for a widget's job, and give what it said."""

    def wait(widget):
        qtbot.waitUntil(lambda: not widget.status.is_busy, timeout=120_000)
        return widget.status.message.text()

    return wait
