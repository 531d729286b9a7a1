"""Saving, opening, moving, packing, crashes, two windows, and folders of results."""

import json
import os
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import tifffile

import napari_craquelure as cq
from napari_craquelure.examination.kinds import guess_kind
from napari_craquelure.examination.manifest import Guides
from napari_craquelure.registration.quality import Doubt
from tests import scenes

SQUARE = [(10, 10), (10, 60), (60, 60), (60, 10)]


def spoil(path):
    """One pixel, with the file's size and time kept."""
    before = path.stat()
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_the_whole_job_is_packed_and_opens_without_the_first_folder(pair_files, tmp_path):
    before = [path.read_bytes() for path in pair_files]
    examination = cq.Examination.create(tmp_path / "panel", pair_files[0])
    assert examination.add(pair_files[1]) == "xray"
    examination.set_scale((100, 100), (500, 100), mm=80)
    examination.add_finding(SQUARE, category="loss", note="Ärmel <b>")
    examination.save()
    assert sum(path.stat().st_size for path in examination.folder.rglob("*")) < len(before[0])
    examination.pack(tmp_path / "sent")
    wanted = np.asarray(examination.registered("xray"))
    assert [path.read_bytes() for path in pair_files] == before
    for path in pair_files:
        path.unlink()

    sent = cq.Examination.open((tmp_path / "sent").rename(tmp_path / "received"))
    assert np.array_equal(sent.registered("xray"), wanted)
    assert scenes.errors(sent.registration("xray"), scenes.pair()[2]).max() < 0.3
    assert sent.reference.pixel_size_mm == sent.registered("xray").pixel_size_mm == pytest.approx(0.2)
    assert [(one.area_mm2, one.category, one.note) for one in sent.findings] == [
        (pytest.approx(100), "loss", "Ärmel <b>")
    ]
    assert (sent.entry("xray").kind, sent.is_modified) == ("X-ray", False)
    assert not any(str(tmp_path) in path.read_text("utf-8") for path in sent.folder.rglob("*.json"))


def test_a_changed_original_is_refused_in_a_pack_too(examination, pair_files, tmp_path, monkeypatch):
    monkeypatch.setattr("napari_craquelure.examination.originals._CLOCK_TICK_S", 0)
    examination.pack(tmp_path / "sent")
    spoil(tmp_path / "sent/originals/xray.tif")
    with pytest.raises(cq.FileError, match="not the file that was used"):
        cq.Examination.open(tmp_path / "sent")
    cq.Examination.open(examination.folder)
    tifffile.imwrite(pair_files[0], scenes.bytes_of(scenes.visible(1)))
    with pytest.raises(cq.FileError, match="not the file that was used"):
        cq.Examination.open(examination.folder)
    with pytest.raises(cq.FileError, match="changed since"):
        examination.pack(tmp_path / "again")
    assert not (tmp_path / "again").exists()


def test_files_are_found_after_a_move_or_can_be_pointed_to(examination, pair_files, tmp_path):
    (tmp_path / "far").mkdir()
    folder = examination.folder.rename(tmp_path / "far" / "panel")
    cq.Examination.open(folder)
    elsewhere = pair_files[1].rename(tmp_path / "far" / "radiograph.tif")
    with pytest.raises(cq.FileError, match=r"xray\.tif is missing"):
        cq.Examination.open(folder)
    opened = cq.Examination.open(folder, check=False)
    with pytest.raises(cq.FileError, match="content differs"):
        opened.locate("xray", pair_files[0])
    opened.locate("xray", elsewhere)
    opened.save()
    assert cq.Examination.open(folder).path("xray") == elsewhere


def test_nothing_is_overwritten_and_a_refused_image_leaves_no_trace(examination, pair_files, tmp_path):
    for action in (
        lambda: cq.Examination.create(examination.folder, pair_files[1]),
        lambda: examination.pack(tmp_path),
        lambda: cq.write_image(pair_files[1], examination.reference),
        lambda: cq.save_registration(pair_files[0], examination.registration("xray")),
    ):
        with pytest.raises(cq.FileError):
            action()
    with pytest.raises(cq.CraquelureError, match="already, as xray"):
        examination.add(pair_files[1])
    cq.write_image(tmp_path / "fog.png", np.zeros((99, 99), np.uint8))
    with pytest.raises(cq.RegistrationError, match="blank"):
        examination.add(tmp_path / "fog.png")
    assert not examination.is_modified


def test_a_save_that_fails_leaves_the_earlier_one_whole(examination, monkeypatch):
    def fail(*_):
        raise cq.FileError("The disk is full.")

    examination.set_registration("xray", scenes.known((520, 640), (480, 600), np.eye(3)))
    with monkeypatch.context() as patch, pytest.raises(cq.FileError):
        patch.setattr("napari_craquelure.examination.store.write_manifest", fail)
        examination.save()
    assert scenes.errors(cq.Examination.open(examination.folder).registration("xray"), scenes.pair()[2]).max() < 0.3
    examination.save()
    assert len(list(examination.folder.glob("registrations/*"))) == 1
    examination.undo()
    examination.save()
    assert scenes.errors(cq.Examination.open(examination.folder).registration("xray"), scenes.pair()[2]).max() < 0.3


def test_two_windows_keep_each_others_work(examination):
    examination.add_finding(SQUARE, "loss", "shared")
    examination.add_finding((5, 5), "loss", "doomed")
    examination.save()
    other = cq.Examination.open(examination.folder)
    examination.add_finding((1, 1), "sample", "first")
    examination.edit_finding(1, note="one reading")
    examination.remove_finding(2)
    examination.set_kind("xray", "infrared")
    other.add_finding((2, 2), "blister", "second")
    other.edit_finding(1, note="another reading")
    other.set_pixel_size(0.5)
    for one in (examination, other, examination):
        one.save()
    for one in (examination, other, cq.Examination.open(examination.folder)):
        assert sorted(finding.note for finding in one.findings) == ["another reading", "first", "one reading", "second"]
        assert (one.pixel_size_mm, one.entry("xray").kind, "blister" in one.categories) == (0.5, "infrared", True)

    examination.set_pixel_size(0.1)
    other.set_pixel_size(0.2)
    examination.save()
    with pytest.raises(cq.FileError, match="different change to the scale"):
        other.save()
    assert (other.pixel_size_mm, cq.Examination.open(other.folder).pixel_size_mm) == (0.2, 0.1)


def test_two_windows_may_change_different_things_about_one_image(examination):
    other = cq.Examination.open(examination.folder)
    examination.set_kind("xray", "infrared")
    other.set_registration("xray", scenes.known((520, 640), (480, 600), np.eye(3)))
    for one in (examination, other, examination):
        one.save()
    assert examination.entry("xray") == other.entry("xray")
    assert (other.entry("xray").kind, examination.registration("xray").scale) == ("infrared", 1)
    for one in (examination, other):
        one.set_registration("xray", scenes.pair()[3])
    examination.save()
    with pytest.raises(cq.FileError, match="different change to xray"):
        other.save()


def test_a_draft_is_recovered_only_once_its_window_has_died(examination):
    examination.add_finding(SQUARE, "loss", "unsaved")
    examination.set_registration("xray", scenes.known((520, 640), (480, 600), np.eye(3)))
    examination.keep_draft()
    assert not cq.Examination.open(examination.folder).recover()
    after_crash = cq.Examination.open(
        shutil.copytree(
            examination.folder, examination.folder.with_name("crashed"), ignore=shutil.ignore_patterns(".lock")
        )
    )
    assert after_crash.findings == []
    assert after_crash.recover()
    assert after_crash.findings[0].note == "unsaved"
    assert after_crash.registration("xray").moving_to_reference([[3, 4]]).tolist() == [[3, 4]]
    after_crash.save()
    assert not (after_crash.folder / ".unsaved").exists()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda stored: stored.update(version=2, layers=[]), "later napari-craquelure"),
        (lambda stored: stored.update(reference="nothing"), "reference is not among"),
        (lambda stored: stored["images"]["xray"].update(registration="../xray.json"), "registration"),
        (lambda stored: stored["images"]["xray"].update(registration="registrations/gone.json"), "gone.json"),
    ],
)
def test_a_damaged_manifest_names_its_fault(examination, change, cause):
    path = examination.folder / "examination.json"
    change(stored := json.loads(path.read_bytes()))
    path.write_text(json.dumps(stored))
    with pytest.raises(cq.FileError, match=cause):
        cq.Examination.open(examination.folder)


@pytest.fixture
def released(tmp_path):
    """Written by version 0.2, with Save all pressed twice."""
    return shutil.copytree(Path(__file__).with_name("version_0_2"), tmp_path / "moved")


def test_a_folder_from_save_all_opens_whole_and_is_left_as_it_was(released):
    before = {path: path.read_bytes() for path in released.glob("saved/*")}
    examination = cq.Examination.open(released / "saved")
    assert examination.names == ["vis", "xray"]
    assert examination.registration("xray").quality.verdict == "check"
    assert np.array_equal(examination.registered("xray"), cq.read_image(released / "saved/xray_registered.tif"))
    marks = [(one.category, one.size, one.note) for one in examination.findings]
    assert sorted(marks) == [
        ("old losses", "100 px²", ""),
        ("old losses", "5 px", ""),
        ("old losses", "78.4 px²", ""),
        ("samples", "", "pigment: azurite"),
    ]
    assert set(released.glob("saved/*")) == set(before)
    examination.save()
    assert cq.Examination.open(released / "saved").manifest == examination.manifest
    assert {path: path.read_bytes() for path in before} == before


def test_a_registered_copy_stands_in_for_a_lost_original_but_another_painting_never_does(released):
    (released / "xray.png").rename(released / "found later.png")
    examination = cq.Examination.open(released / "saved")
    assert np.array_equal(examination.registered("xray"), cq.read_image(released / "saved/xray_registered.tif"))
    with pytest.raises(cq.RegistrationError, match="registered copy"):
        examination.register(["xray"])
    examination.locate("xray", released / "found later.png")
    assert examination.original("xray").size == (36, 44)
    cq.write_image(released / "vis.png", np.zeros((40, 50), np.uint8))
    with pytest.raises(cq.FileError, match="not the file that was used"):
        cq.Examination.open(released / "saved")


def test_a_batch_with_two_references_gives_an_examination_of_each(released):
    record = released / "saved/xray_2_registration.json"
    stored = json.loads(record.read_bytes())
    stored["reference"] |= {"name": "other", "files": [], "checksum": None}
    record.write_text(json.dumps(stored))
    with pytest.raises(cq.FileError, match="references vis, other"):
        cq.Examination.open(released / "saved")
    for painting in ("vis", "other"):
        cq.Examination.open(released / "saved", painting=painting).save()
    assert len(list(released.glob("saved/*/examination.json"))) == 2


def test_a_refusal_mentions_a_mask_over_the_painting(examination):
    examination.set_guides("visible", Guides(ignored=[[[(3, 3), (3, 636), (516, 636), (516, 3)]]]))
    refusal = examination.register(["xray"], cq.Options(input_size="original"))["xray"]
    assert "A mask hides 98 % of visible" in refusal
    assert "Keep only" in refusal


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("FR027_2019_IRR", "infrared"),
        ("xrf_Hg", "element map"),
        ("Röntgen 3", "X-ray"),
        ("x-ray", "X-ray"),
        ("panel UVR", "reflected UV"),
        ("uv2", "UV fluorescence"),
        ("Sir Irving", "other"),
    ],
)
def test_the_kind_is_guessed_from_whole_words(name, kind):
    assert guess_kind(name) == kind


def test_three_images_are_reconciled_from_their_direct_results(examination, tmp_path, monkeypatch):
    seen = []

    def reconcile(reference, images, results, progress):
        seen.append({name: result.quality.verdict for name, result in results.items()})
        doubted = replace(results["xray"].quality, doubts=(Doubt("loop", "They disagree."),))
        return results | {"xray": replace(results["xray"], quality=doubted)} if len(seen) == 1 else results

    monkeypatch.setattr(cq, "reconcile", reconcile)
    cq.write_image(tmp_path / "irr.png", scenes.bytes_of(scenes.visible()[20:, 30:, 0]))
    examination.register(["xray"])
    examination.add(tmp_path / "irr.png")
    examination.save()
    reopened = cq.Examination.open(examination.folder)
    assert reopened.registration("xray").quality.reasons == ("They disagree.",)
    reopened.register(["irr"])
    assert reopened.registration("xray").quality.verdict == "good"
    assert seen == [{"xray": "good", "irr": "good"}] * 2
