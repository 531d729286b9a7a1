"""The Examination dock's Export button."""

import threading

import pytest
from qtpy.QtCore import Qt, QTimer
from qtpy.QtWidgets import QApplication

import napari_craquelure as cq
from tests import scenes
from tests.plugin.driving import LEFT, PATIENCE_MS


@pytest.fixture
def widget(viewer, dock, qtbot, pair_files, tmp_path):
    examination = cq.Examination.create(tmp_path / "panel 1.2", pair_files[0])
    examination.set_registration(examination.include(pair_files[1]), scenes.pair()[3])
    examination.save()
    viewer.layers.clear()
    widget = dock("Examination")
    widget.drop([examination.folder])
    qtbot.waitUntil(lambda: not widget.session.keeper.loading, timeout=PATIENCE_MS)
    return widget


def choose(qtbot, widget, entry, *answers):
    """An answer is a key, or a text that replaces the dialog's suggestion and is entered."""

    def reply(answer, *later):
        dialog = QApplication.activeModalWidget()
        if later:
            QTimer.singleShot(0, lambda: reply(*later))
        if isinstance(answer, str):
            field = dialog.focusWidget()
            field.selectAll()
            qtbot.keyClicks(field, answer)
            qtbot.keyClick(field, Qt.Key.Key_Return)
        else:
            qtbot.keyClick(dialog, answer)

    (action,) = (action for action in widget.export_button.menu().actions() if action.text().startswith(entry))
    QTimer.singleShot(0, lambda: reply(*answers))
    action.trigger()


def outcome(qtbot, widget):
    qtbot.waitUntil(lambda: not widget.status.is_busy, timeout=PATIENCE_MS)
    return widget.status.message.text()


def test_each_export_is_saved_where_it_was_asked_for(widget, qtbot, tmp_path):
    enter = Qt.Key.Key_Return
    widget.session.examination.add_finding((50, 60), "sample", "Not saved yet")
    for entry, answers, name in [
        ("Web", [enter], "panel 1.2 web/index.html"),
        ("Layers", [enter], "panel 1.2.psd"),
        ("Dossier", ["for the file"], "for the file.pdf"),
        ("Figure", [enter, enter], "panel 1.2 figure.png"),
    ]:
        choose(qtbot, widget, entry, *answers)
        assert outcome(qtbot, widget) == f"Saved {tmp_path / name}."
        assert (tmp_path / name).is_file()
    assert "Not saved yet" in (tmp_path / "panel 1.2 web/index.html").read_text("utf-8")

    choose(qtbot, widget, "Web", "panel 1.2")
    assert "would be lost" in outcome(qtbot, widget)


def test_an_export_runs_behind_the_window_and_can_be_cancelled(widget, qtbot, tmp_path, monkeypatch):
    export = cq.export_web
    is_pressed = threading.Event()

    def export_later(*arguments, **options):
        is_pressed.wait(PATIENCE_MS / 1000)
        return export(*arguments, **options)

    monkeypatch.setattr(cq, "export_web", export_later)
    choose(qtbot, widget, "Web", Qt.Key.Key_Escape)
    assert not widget.status.is_busy
    choose(qtbot, widget, "Web", "site")
    qtbot.mouseClick(widget.status.cancel, LEFT)
    is_pressed.set()
    assert outcome(qtbot, widget) == "Cancelled."
    assert not (tmp_path / "site").exists()
