import csv

import numpy as np
import pytest
import tifffile

import napari_craquelure as cq
from napari_craquelure.geometry.transform import project
from tests import scenes


def test_register_then_apply(run):
    status, printed = run("register visible.tif xray.tif -o out.tif --record out.json --model affine")
    assert status == 0
    assert printed.startswith("Good.")
    result = cq.load_registration("out.json")
    assert result.options.model == "affine"
    assert scenes.errors(result, scenes.pair()[2]).max() < 0.3
    assert run("apply out.json xray.tif -o again.png")[0] == 0
    assert np.array_equal(cq.read_image("again.png"), cq.read_image("out.tif"))
    assert run("apply out.json visible.tif -o back.tif --inverse")[0] == 0
    assert cq.read_image("back.tif").shape == (480, 600, 3)


def test_drawings_a_scale_and_an_error_map(run):
    drawings = "--within 0,0,500,0,500,400,0,400 --join 300,0,300,400"
    status, printed = run(f"register visible.tif xray.tif -o out.tif {drawings} --pixel-size 0.2 --error-map e.tif")
    assert status == 0
    assert "0.2 mm a pixel, set by the user" in printed
    bound = cq.read_image("e.tif")
    assert (bound.size, bound.pixel_size_mm, cq.read_image("out.tif").pixel_size_mm) == (scenes.SIZE, 0.2, 0.2)
    assert 0 < np.nanmin(bound) < np.nanmedian(bound) < 3
    assert run("register visible.tif xray.tif -o out.tif --join 1,2,3")[0] == 2


def test_the_sample_replaces_nobodys_file(run, tmp_path):
    (tmp_path / "generated_xray.tif").write_text("retouched")
    assert "generated_xray_2.tif" in run("sample .")[1]
    assert (tmp_path / "generated_xray.tif").read_text() == "retouched"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("visible.tif missing.tif -o out.tif", "Can't read missing.tif"),
        ("visible.tif ./visible.tif -o out.tif", "same image"),
        ("visible.tif blank.tif -o out.tif", "blank is blank"),
        ("visible.tif xray.tif -o xray.tif", "one of the inputs"),
        ("visible.tif xray.tif -o out.doc", "must end in"),
        (f"visible.tif xray.tif -o {'a' * 300}.tif", "Can't write"),
        ("visible.tif xray.tif -o nowhere/out.tif", "does not exist"),
        ("visible.tif xray.tif -o out.tif --record visible.tif", "one of the inputs"),
        ("visible.tif xray.tif -o out.tif --weights xray.tif", "as CraquelureNet weights"),
    ],
)
def test_a_failure_is_one_line_and_leaves_no_output(run, tmp_path, arguments, cause):
    tifffile.imwrite("blank.tif", np.zeros((99, 99), np.uint8))
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    message, printed = run(f"register {arguments}")
    assert cause in message
    assert "\n" not in message + printed
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_setting_out_of_range_is_named(run):
    status, printed = run("register visible.tif xray.tif -o out.tif --patch-size 5")
    assert status == 2
    assert "greater than or equal to 128" in " ".join(printed.replace("│", "").split())


def test_batch_and_mosaic_exit_with_an_error_if_an_image_is_left_out(run, tmp_path):
    assert run("batch visible.tif xray.tif -o out")[0] == 0
    assert run("batch visible.tif xray.tif gone.tif -o out")[0] == 1
    status, printed = run("mosaic visible.tif xray.tif gone.tif -o joined.tif --plate-map plates.tif")
    assert status == 1
    assert "2. gone: Not placed." in printed
    assert set(np.unique(cq.read_image("plates.tif"))) == {0, 1}


def test_evaluation_scores_each_estimator_beside_sift(run, tmp_path):
    there = np.random.default_rng(0).uniform(50, 430, (10, 2))
    table = np.hstack([project(scenes.pair()[2], there)[:, ::-1] + [0, 2.5], there[:, ::-1]])
    np.savetxt("points.csv", table, delimiter=",", header="reference_x,reference_y,moving_x,moving_y", comments="")
    (tmp_path / "pairs.csv").write_text("reference,moving,points\nvisible.tif,xray.tif,points.csv\n")
    assert run("evaluate pairs.csv -o scores")[0] == 0
    errors, rates = (
        list(csv.DictReader((tmp_path / "scores" / name).read_text("utf-8-sig").splitlines()))
        for name in ("errors.csv", "success_rates.csv")
    )
    assert [row["method"] for row in errors][::5] == ["napari-craquelure", "SIFT"]
    assert float(errors[0]["mean_error_px"]) == pytest.approx(2.5, abs=0.1)
    assert (rates[0]["within_2_px"], rates[0]["within_3_px"]) == ("0.0", "100.0")
    assert cq.read_image("scores/success_rates.png").rgb
