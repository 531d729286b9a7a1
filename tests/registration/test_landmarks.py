import numpy as np
import pytest

import napari_craquelure as cq
from napari_craquelure.geometry.transform import project
from napari_craquelure.registration.landmarks import fit_landmarks
from napari_craquelure.registration.point_files import read_control_points
from tests import scenes

SPOTS = np.array([[60.0, 70], [400, 90], [90, 520], [420, 540], [240, 300], [150, 250]])


def clicks(truth, count, error):
    return cq.Matches.between(
        project(truth, SPOTS[:count]) + np.random.default_rng(0).normal(0, error, (count, 2)), SPOTS[:count]
    )


@pytest.mark.parametrize("count", [3, 4])
def test_rough_clicks_seed_the_refinement(count):
    moving, truth = scenes.shot(scenes.xray()[::-1], degrees=25)
    truth = np.array([[-1, 0, 519], [0, 1, 0], [0, 0, 1]]) @ truth
    inner = SPOTS[:count] * 0.6 + 100
    rough = cq.Matches.between(project(truth, inner) + np.random.default_rng(0).normal(0, 6, inner.shape), inner)
    result = cq.register(scenes.visible(), moving, landmarks=rough)
    assert scenes.errors(result, truth).max() < 0.4
    assert result.quality.verdict == "good"


def test_clicks_alone_give_a_transform_and_say_so():
    reference, _, truth, _ = scenes.pair()
    result = cq.register(reference, scenes.xray(5), landmarks=clicks(truth, 4, 0))
    assert scenes.errors(result, truth).max() < 0.1
    assert result.quality.verdict == "check"
    assert "landmarks alone" in str(result.quality)


@pytest.mark.parametrize("wrong", range(6))
def test_the_one_wrong_pair_of_six_is_named_and_has_no_say(wrong):
    truth = scenes.pair()[2]
    landmarks = clicks(truth, 6, 0.5)
    assert fit_landmarks(landmarks)[1] is None
    landmarks.reference[wrong] += 18, 24
    result = cq.register_landmarks(*scenes.pair()[:2], landmarks)
    assert f"Landmark {wrong + 1} is" in str(result.quality)
    assert scenes.errors(result, truth).mean() < 2


@pytest.mark.parametrize(
    ("points", "cause"),
    [
        ([[1, 1], [50, 50], [99, 99], [200, 200]], "one line"),
        ([[1, 1], [5, 90]], "At least 3"),
        ([[1, 1], [5, 90], [900, 0]], "outside"),
        ([[1, 1], [5, 20], [20, 3]], "top left corner"),
    ],
)
def test_useless_landmarks_are_refused(points, cause):
    with pytest.raises(cq.RegistrationError, match=cause):
        cq.register(*scenes.pair()[:2], landmarks=cq.Matches.between(points, points))


def test_bigwarp_files_hold_moving_then_reference_as_x_and_y(tmp_path):
    path = tmp_path / "landmarks.csv"
    cq.write_landmarks(path, cq.Matches.between([[1, 2.5]], [[3, 4]]))
    assert path.read_text() == '"Pt-0","true","4.0","3.0","2.5","1.0"\n'
    path.write_text(path.read_text() + '"Pt-1","false","1","1","1","1"\n"Pt-2","true","7","7","Infinity","Infinity"\n')
    landmarks = cq.read_landmarks(path)
    assert (landmarks.reference.tolist(), landmarks.moving.tolist()) == ([[1, 2.5]], [[3, 4]])


@pytest.mark.parametrize(
    "text",
    [
        "reference_x,reference_y,moving_x,moving_y\n1.5,2,3,4\n5,6,7,8.25\n",
        "\ufeffPanel 7, front\r\n\r\nReference X;Reference Y;Moving X;Moving Y\r\n1,5;2;3;4\r\n;;;\r\n5;6;7;8,25\r\n",
        "note\tMOVING_Y\tmoving_x\treference_y\treference_x\neye\t4\t3\t2\t 1.5\n\t8.25\t7\t6\t5",
    ],
)
def test_control_points_as_people_save_them(tmp_path, text):
    (tmp_path / "points.csv").write_bytes(text.encode())
    points = read_control_points(tmp_path / "points.csv")
    assert (points.reference.tolist(), points.moving.tolist()) == ([[2, 1.5], [6, 5]], [[4, 3], [8.25, 7]])


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("1,234;2;3;4", "1,234 in line 2 is ambiguous"),
        ("#DIV/0!;2;3;4", "line 2 has '#DIV"),
        ("1;2;3;", "line 2 has ''"),
        ("1;2;3;4;5", "more cells"),
        ("", "no complete pair"),
    ],
)
def test_doubtful_control_points_are_refused_with_the_line(tmp_path, rows, cause):
    (tmp_path / "points.csv").write_text(f"reference_x;reference_y;moving_x;moving_y\n{rows}")
    with pytest.raises(cq.FileError, match=cause):
        read_control_points(tmp_path / "points.csv")
