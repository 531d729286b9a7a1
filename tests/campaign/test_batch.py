import csv
import os
import shutil
import sys
from dataclasses import replace

import numpy as np
import pytest
import tifffile

import napari_craquelure as cq
from napari_craquelure.features.keypoints import Detector
from napari_craquelure.io.files import checksum
from napari_craquelure.registration.result import Input
from tests import scenes


@pytest.fixture
def campaign(pair_files, tmp_path):
    cq.write_image(pair_files[0], cq.Image((scenes.pair()[0],), rgb=True).with_scale(0.1))
    tifffile.imwrite(tmp_path / "=1+1 &lt.tif", scenes.pair()[1][::-1])
    (tmp_path / "broken.tif").write_text("not an image")
    return cq.pairs_with(pair_files[0], [tmp_path])


def summary(folder, name="summary.csv"):
    with (folder / name).open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def instant(monkeypatch):
    """For tests of files alone, every pair gets the same registration at once."""
    result = scenes.pair()[3]

    def register(self, moving, progress):
        progress(0.5, "Registering")
        return replace(result, reference=Input.of(self.reference), moving=Input.of(moving))

    monkeypatch.setattr(cq.Registrar, "register", register)
    monkeypatch.setattr("napari_craquelure.campaign.worker.reconcile", lambda _, images, results, progress: results)


def test_one_bad_file_does_not_stop_the_rest_and_names_stay_text(campaign, tmp_path, monkeypatch):
    detections, detect = [], Detector.detect
    monkeypatch.setattr("napari_craquelure.campaign.worker.reconcile", lambda _, images, results, progress: results)
    monkeypatch.setattr(Detector, "detect", lambda *arguments: detections.append(1) or detect(*arguments))
    outcomes = cq.register_batch(campaign, tmp_path / "out")
    assert [outcome.verdict for outcome in outcomes] == ["good", "failed", "good"]
    assert len(detections) == 3  # the reference's only once
    rows = summary(tmp_path / "out")
    assert [row["output"] for row in rows] == ["'=1+1 &lt_registered.tif", "", "xray_registered.tif"]
    assert float(rows[2]["median_error_mm"]) == pytest.approx(
        outcomes[2].quality.median_error_px * 0.1 / 0.93, abs=1e-4
    )
    page = (tmp_path / "out" / "report.html").read_text("utf-8")
    assert "=1+1 &amp;lt.tif" in page
    assert "=1+1 &lt" not in page
    assert page.count('src="data:image/jpeg') == page.count("src=") == 6


def test_an_interrupted_run_resumes_and_a_changed_file_is_done_again(instant, campaign, tmp_path):
    def interrupt(done, activity):
        if activity.startswith("xray.tif: Writing"):
            raise cq.Cancelled

    with pytest.raises(cq.Cancelled):
        cq.register_batch(campaign, tmp_path, progress=interrupt)
    assert cq.pairs_with(campaign[0].reference, [tmp_path]) == campaign
    assert [outcome.resumed for outcome in cq.register_batch(campaign, tmp_path)] == [True, False, False]
    tifffile.imwrite(campaign[0].moving, scenes.pair()[1][:, ::-1])
    assert [outcome.resumed for outcome in cq.register_batch(campaign, tmp_path)] == [False, False, True]


def test_tables_and_folders_of_pairs_whose_names_collide(instant, pair_files, tmp_path):
    for painting in ("a", "b"):
        (tmp_path / "all" / painting).mkdir(parents=True)
        for file in pair_files:
            shutil.copy(file, tmp_path / "all" / painting)
    table = tmp_path / "all" / "pairs.csv"
    table.write_text("January\n\nMoving;Reference\na\\xray.tif;a/visible.tif\n;\n b/xray.tif ;b/visible.tif\n")
    assert cq.read_pairs(table) == cq.pairs_in_folders(tmp_path / "all", "VIS*")
    assert [outcome.job.output.name for outcome in cq.register_batch(table, tmp_path / "out")] == [
        "a_xray_registered.tif",
        "b_xray_registered.tif",
    ]


def test_an_image_is_placed_by_way_of_another_even_after_that_was_finished(tmp_path):
    master, film = scenes.visible(), scenes.bytes_of(scenes.xray())
    master[:, 270:] = 0.5
    for name, pixels in {"master": master, "near": film, "far": film[:, 300:]}.items():
        cq.write_image(tmp_path / f"{name}.tif", pixels)
    near, far = (cq.Pair(tmp_path / "master.tif", tmp_path / f"{name}.tif") for name in ("near", "far"))
    cq.register_batch([near], tmp_path / "out")
    first, second = cq.register_batch([near, far], tmp_path / "out")
    assert first.resumed
    assert cq.load_registration(second.job.record).moving_to_reference([[200, 0]]) == pytest.approx(
        np.array([[200, 300]]), abs=3
    )


def names(outcomes):
    return [outcome.job.output.name for outcome in outcomes]


def test_a_second_painting_under_the_same_names_leaves_the_first_and_both_are_listed(instant, pair_files, tmp_path):
    pairs, out = [cq.Pair(*pair_files)], tmp_path / "out"
    first = cq.register_batch(pairs, out)[0].job.output.read_bytes()
    tifffile.imwrite(pair_files[1], scenes.pair()[1][::-1])
    assert names(cq.register_batch(pairs, out)) == ["xray_2_registered.tif"]
    assert (out / "xray_registered.tif").read_bytes() == first
    assert [row["output"] for row in summary(out)] == ["xray_2_registered.tif", "xray_registered.tif"]
    assert (out / "report.html").read_text("utf-8").count("<img") == 6


@pytest.mark.parametrize("name", ["xray_registered.tif", "xray_registered.json", "summary.csv", "report.html"])
@pytest.mark.parametrize("after_a_run", [False, True])
def test_what_somebody_saved_under_one_of_our_names_stays(instant, pair_files, tmp_path, name, after_a_run):
    pairs = [cq.Pair(*pair_files)]
    if after_a_run:
        cq.register_batch(pairs, tmp_path)
    (tmp_path / name).write_text("corrected by hand, over a weekend")
    (outcome,) = cq.register_batch(pairs, tmp_path, interpolation="linear")
    assert "weekend" in (tmp_path / name).read_text()
    assert cq.read_image(outcome.job.output).size == scenes.SIZE
    assert ("Changed by somebody" in outcome.report.read_text("utf-8")) == (after_a_run and name.endswith(".tif"))
    assert outcome.job.output.name in outcome.report.read_text("utf-8")


def test_our_own_result_stays_while_it_is_another_pairs_input(instant, pair_files, tmp_path):
    pairs = [cq.Pair(*pair_files)]
    output = cq.register_batch(pairs, tmp_path)[0].job.output
    before = output.read_bytes()
    cq.register_batch([*pairs, cq.Pair(output, pair_files[1])], tmp_path, interpolation="nearest")
    assert output.read_bytes() == before


def test_an_input_replaced_during_its_job_is_done_again(instant, pair_files, tmp_path):
    pairs, original = [cq.Pair(*pair_files)], checksum([pair_files[1]])

    def rescan(done, activity):
        if activity.endswith("Registering"):
            tifffile.imwrite(pair_files[1], scenes.pair()[1][::-1])

    (first,) = cq.register_batch(pairs, tmp_path / "out", progress=rescan)
    assert cq.load_registration(first.job.record).moving.checksum == original
    (second,) = cq.register_batch(pairs, tmp_path / "out")
    assert not np.array_equal(cq.read_image(first.job.output), cq.read_image(second.job.output))


def test_a_new_version_does_the_work_again(instant, pair_files, tmp_path, monkeypatch):
    cq.register_batch([cq.Pair(*pair_files)], tmp_path / "out")
    monkeypatch.setattr("napari_craquelure.campaign.worker.version", lambda _: "99")
    (outcome,) = cq.register_batch([cq.Pair(*pair_files)], tmp_path / "out")
    assert (outcome.resumed, outcome.job.output.name) == (False, "xray_registered.tif")


@pytest.mark.parametrize("find", ["with", "in folders"])
def test_every_picture_in_the_folders_is_done_or_listed(instant, pair_files, tmp_path, find):
    (tmp_path / "deeper" / "still").mkdir(parents=True)
    for name in ("deeper/still/plate.tif", "by_hand_registered.tif", "IM0001"):
        shutil.copy(pair_files[1], tmp_path / name)
    (tmp_path / "scan.pdf").write_bytes(b"%PDF")
    (tmp_path / "notes.txt").write_text("no picture")
    for _ in range(2):  # the second run finds the first one's results in the folder
        pairs = cq.pairs_with(pair_files[0], [tmp_path]) if find == "with" else cq.pairs_in_folders(tmp_path, "vis*")
        cq.register_batch(pairs, tmp_path / "out")
        verdicts = {os.path.basename(row["moving"]): row["verdict"] for row in summary(tmp_path / "out")}  # noqa: PTH119
        done = dict.fromkeys(["plate.tif", "by_hand_registered.tif", "IM0001", "xray.tif"], "good")
        assert verdicts == done | {"scan.pdf": "skipped"}


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems refuse such names")
def test_odd_names_stop_nothing(instant, pair_files, tmp_path):
    odd = [shutil.copy(pair_files[1], tmp_path / name) for name in (os.fsdecode(b"R\xf6ntgen.tif"), "a" * 250 + ".tif")]
    outcomes = cq.register_batch(cq.pairs_with(pair_files[0], [*odd, tmp_path / ("b" * 300)]), tmp_path / "out")
    assert [outcome.verdict for outcome in outcomes] == ["good", "good", "failed"], outcomes[0].failure
    assert "too long" in summary(tmp_path / "out")[2]["remarks"]
