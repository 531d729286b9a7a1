import csv
import shutil

import pytest
import tifffile

import napari_craquelure as cq
from napari_craquelure.features.keypoints import Detector
from tests import scenes


@pytest.fixture
def campaign(pair_files, tmp_path):
    tifffile.imwrite(tmp_path / "=1+1 <b>.tif", scenes.pair()[1][::-1])
    (tmp_path / "broken.tif").write_text("not an image")
    return cq.pairs_with(pair_files[0], [tmp_path])


def test_one_bad_file_does_not_stop_the_rest_and_names_stay_text(campaign, tmp_path, monkeypatch):
    detections, detect = [], Detector.detect
    monkeypatch.setattr(Detector, "detect", lambda *arguments: detections.append(1) or detect(*arguments))
    outcomes = cq.register_batch(campaign, tmp_path / "out")
    assert [outcome.verdict for outcome in outcomes] == ["good", "failed", "good"]
    assert len(detections) == 3  # the reference's only once
    with (tmp_path / "out" / "summary.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert [row["output"] for row in rows] == ["'=1+1 <b>_registered.tif", "", "xray_registered.tif"]
    assert float(rows[2]["median_error_mm"]) == pytest.approx(
        outcomes[2].quality.median_error_px * 0.1 / 0.93, abs=1e-4
    )
    page = (tmp_path / "out" / "report.html").read_text("utf-8")
    assert "=1+1 &lt;b&gt;.tif" in page
    assert "=1+1 <b>" not in page
    assert page.count('src="data:image/jpeg') == page.count("src=") == 4


def test_an_interrupted_run_resumes_and_a_changed_file_is_done_again(campaign, tmp_path):
    def interrupt(done, activity):
        if activity.startswith("xray.tif: Writing"):
            raise cq.Cancelled

    with pytest.raises(cq.Cancelled):
        cq.register_batch(campaign, tmp_path, progress=interrupt)
    assert cq.pairs_with(campaign[0].reference, [tmp_path]) == campaign
    assert [outcome.resumed for outcome in cq.register_batch(campaign, tmp_path)] == [True, False, False]
    tifffile.imwrite(campaign[0].moving, scenes.pair()[1][:, ::-1])
    assert [outcome.resumed for outcome in cq.register_batch(campaign, tmp_path)] == [False, False, True]


def test_tables_and_folders_of_pairs_whose_names_collide(pair_files, tmp_path):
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


def test_an_output_never_takes_the_place_of_another_pairs_input(pair_files, tmp_path):
    other = shutil.copy(pair_files[1], tmp_path / "xray_registered.tif")
    with pytest.raises(cq.FileError, match="one of the inputs"):
        cq.register_batch(cq.pairs_with(pair_files[0], [pair_files[1], other]), tmp_path)


def test_a_file_that_no_batch_made_is_not_replaced(pair_files, tmp_path):
    (tmp_path / "xray_registered.tif").write_text("aligned by hand, over a weekend")
    (outcome,) = cq.register_batch(cq.pairs_with(pair_files[0], [tmp_path]), tmp_path)
    assert "already exists" in outcome.failure
    assert "weekend" in (tmp_path / "xray_registered.tif").read_text()
