import numpy as np
import pytest

import napari_craquelure as cq
from benchmarks.subjects import lattice
from napari_craquelure.shapes import ShapeModel, learn_from_table

IMAGES, TRUTH = zip(*(lattice(np.random.default_rng(seed)) for seed in range(4)), strict=True)
TRUTH = np.round(TRUTH, 2)
FROM_BELOW = TRUTH * [-1, 1] + [260, 0]


@pytest.fixture
def read(tmp_path, monkeypatch):
    """Gives the landmarks that a model would learn from a file with this text."""
    (tmp_path / "images").mkdir()
    for number, pixels in enumerate(IMAGES):
        cq.write_image(tmp_path / "images" / f"web {number}.png", pixels)
    given = []

    def train(images, landmarks, progress):
        given.append(landmarks)
        return ShapeModel(None, None, None)

    def read(name, text, **options):
        (tmp_path / name).write_text(text, "utf-8", newline="")
        learn_from_table(tmp_path / name, **options)
        return given.pop()

    monkeypatch.setattr(ShapeModel, "train", train)
    return read


def tps(curves=False):
    lines = []
    for number, points in enumerate(FROM_BELOW):
        pairs = [f"{x:.2f} {y:.2f}" for y, x in points]
        lines += ["LM=5", *pairs[:5], "CURVES=1", "POINTS=3", *pairs[5:]] if curves else ["LM=8", *pairs]
        lines += [rf"IMAGE=C:\Users\me\WEB {number}.png", f"ID={number}", "SCALE=0.0123", ""]
    return "\r\n".join(lines)


def wide(landmarks, pattern="{axis}{point}"):
    header = ["id", *(pattern.format(axis=axis, point=point) for point in range(1, 9) for axis in "XY"), "site"]
    rows = [[f"web {n}", *(f"{v:.2f}" for v in points[:, ::-1].ravel()), "nave"] for n, points in enumerate(landmarks)]
    return "\n".join(",".join(row) for row in [header, *rows])


@pytest.mark.parametrize("text", [tps(), tps(curves=True), tps().replace("LM=", "lm = ")])
def test_tps_counts_y_from_the_bottom(read, text):
    assert np.allclose(read("webs.TPS", text), TRUTH)


@pytest.mark.parametrize("landmarks", [TRUTH, FROM_BELOW])
def test_the_images_tell_which_way_a_wide_table_counts(read, landmarks):
    assert np.allclose(read("webs.csv", wide(landmarks)), TRUTH)


def test_a_wide_table_as_a_spreadsheet_saves_it(read):
    text = "Webs of 2024\n\n" + wide(TRUTH, "LM{point}_{axis}").replace(",", ";").replace(".", ",")
    assert np.allclose(read("webs.csv", text), TRUTH)


def test_if_the_images_dont_tell_the_user_is_asked(read):
    nowhere = np.random.default_rng(0).uniform(30, 230, TRUTH.shape).round(2)
    with pytest.raises(cq.CraquelureError, match="whether y counts down"):
        read("webs.csv", wide(nowhere))
    assert np.allclose(read("webs.csv", wide(nowhere), y_axis="down"), nowhere)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.tps", tps().replace("LM=8", "LM=9", 1), "line 1 announces 9 landmarks, but 8"),
        (
            "a.tps",
            tps().replace("LM=8\r\n", "LM=8\r\n-1 -1\r\n").replace("LM=8", "LM=9"),
            "point 1 of web 0.png as missing",
        ),
        ("a.tps", tps().replace("WEB 1", "gone"), "line 15 is not under its folder"),
        ("a.tps", "LM3=1\n1 2 3", "in 3D"),
        ("a.tps", "", "no line that starts with LM="),
        ("a.csv", wide(TRUTH).replace("Y3", "note"), "see landmark 3"),
        ("a.csv", wide(TRUTH).replace(f"{TRUTH[0, 0, 1]:.2f}", "NA"), "line 2 has 'NA'"),
        ("a.csv", wide(TRUTH).replace("web 1", "web 0"), "repeats a point"),
    ],
)
def test_a_bad_file_names_its_fault(read, name, text, cause):
    with pytest.raises(cq.FileError, match=cause):
        read(name, text)
