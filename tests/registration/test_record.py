import hashlib
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import napari_craquelure as cq
from napari_craquelure.geometry.partition import Join
from napari_craquelure.geometry.scan_lines import ScanLines
from napari_craquelure.geometry.transform import SmoothMap, Transform, affine
from tests import scenes


@pytest.fixture
def saved(tmp_path):
    cq.save_registration(tmp_path / "saved.json", scenes.pair()[3])
    return tmp_path / "saved.json"


def test_a_registration_comes_back_whole_with_checksums_of_its_inputs(tmp_path, pair_files):
    result = cq.register(pair_files[0], scenes.bent(scenes.xray(), lambda points: 3 * np.sin(points / 120)))
    cq.save_registration(tmp_path / "saved.json", result)
    loaded, points = cq.load_registration(tmp_path / "saved.json"), result.matches.moving
    assert loaded.transform.spline is not None
    assert np.array_equal(loaded.moving_to_reference(points), result.moving_to_reference(points))
    assert np.array_equal(loaded.matches.covariance, result.matches.covariance)
    assert (loaded.quality, loaded.options, loaded.weights) == (result.quality, result.options, result.weights)
    assert loaded.reference.checksum == hashlib.sha256(pair_files[0].read_bytes()).hexdigest()
    with pytest.raises(cq.FileError, match="one of the inputs"):
        cq.save_registration(pair_files[0], loaded)


def test_pieces_scan_lines_pins_and_the_bound_come_back(tmp_path):
    result = scenes.pair()[3]
    main = result.transform
    transform = Transform(
        main.matrix,
        joins=(Join(np.array([0, 1.0, -300]), 0, 4),),
        far_pieces=(SmoothMap(affine(np.eye(2), (5, 2)) @ main.matrix),),
        scan_lines=ScanLines(0, np.arange(0.0, 500, 10), np.sin(np.arange(100.0)).reshape(50, 2)),
    )
    result = cq.pin(replace(result, transform=transform), cq.Matches.between([[100, 100]], [[70, 95]]))
    cq.save_registration(tmp_path / "saved.json", result)
    loaded, points = cq.load_registration(tmp_path / "saved.json"), result.reference.box.lattice(7).reshape(-1, 2)
    assert np.array_equal(loaded.transform.seen_at(points), result.transform.seen_at(points), equal_nan=True)
    assert loaded.error_bound(points) == pytest.approx(result.error_bound(points), abs=0.001)
    assert (loaded.quality, loaded.pins.moving.tolist()) == (result.quality, [[70, 95]])


def test_version_1_still_opens(tmp_path):
    result = cq.load_registration(Path(__file__).with_name("version_1.json"))
    assert result.reference_to_moving([[10, 20]])[0] == pytest.approx([2 * (10 + 0.5) + 3, 2 * (20 - 0.25) - 4])
    assert (result.quality.verdict, result.options.estimator, len(result.matches)) == ("good", "usac", 1)
    assert result.quality.reasons == ("Fine detail agrees across the overlap.",)
    assert result.error_bound([[10, 20]]) < 1 < result.error_bound([[90, 90]])
    cq.save_registration(tmp_path / "again.json", result)
    assert cq.load_registration(tmp_path / "again.json").quality == result.quality


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"version": 3}, "later version"),
        ({"format": "other"}, "not saved by"),
        ({"matrix": [[0, 0, 0]] * 3}, "flattens"),
        ({"matrix": [[1, 2]]}, "matrix"),
        ({"matches": []}, "matches"),
        (
            {"joins": [{"line": [0, 1, 0], "piece": 1, "slack": 0, "matrix": np.eye(3).tolist(), "spline": None}]},
            "piece",
        ),
        ({"scan_lines": {"axis": 0, "lines": [0, 1], "shifts": [[5, 0], [0, 0]]}}, "fold"),
    ],
)
def test_a_bad_record_is_refused_with_the_cause(saved, change, cause):
    saved.write_text(json.dumps(json.loads(saved.read_text()) | change))
    with pytest.raises(cq.FileError, match=cause):
        cq.load_registration(saved)


def test_a_truncated_record_is_refused(saved):
    saved.write_bytes(saved.read_bytes()[:500])
    with pytest.raises(cq.FileError, match="not complete JSON"):
        cq.load_registration(saved)
