"""Layered files, as ImageMagick and psd-tools see them."""

import shutil
import subprocess
import tracemalloc
from dataclasses import replace

import dask.array as da
import imagecodecs
import numpy as np
import pytest
import tifffile
from psd_tools import PSDImage
from psd_tools.constants import Resource

import napari_craquelure as cq
from napari_craquelure.geometry.transform import affine, project
from tests import scenes

SIZE = 300, 700
MARKER = np.array([140.0, 520.0])
TURNED = affine(1.1 * np.array([[0.96, -0.28], [0.28, 0.96]]), np.array([70.0, 10.0]))
DETAIL = affine(0.25 * np.eye(2), np.array([110.0, 480.0]))


def marked(size, to_reference=None, floor=0.1):
    """From 0 to 1, with a round spot where the reference has its marker."""
    points = np.moveaxis(np.indices(size), 0, -1).reshape(-1, 2).astype(float)
    seen = points if to_reference is None else project(to_reference, points)
    return (floor + (1 - floor) * np.exp(-((seen - MARKER) ** 2).sum(axis=1) / 32)).reshape(size)


def in_colour(values):
    return np.rint(255 * np.dstack([values] * 3)).astype(np.uint8)


def add(examination, name, image, to_reference, **quality):
    examination.include(image, name=name)
    result = scenes.known(examination.reference.size, examination.original(name).size, to_reference)
    examination.set_registration(name, replace(result, quality=replace(result.quality, **quality)))


@pytest.fixture
def examination(tmp_path):
    examination = cq.Examination.create(tmp_path / "panel", in_colour(marked(SIZE)), name="visible")
    add(examination, "détail 細部", in_colour(marked((240, 320), DETAIL)), DETAIL)
    return examination


def exported(examination, name="panel.psd"):
    cq.export_layers(examination.folder / name, examination)
    return PSDImage.open(examination.folder / name)


def pictures(document):
    return {layer.name: layer for layer in document.descendants() if not layer.is_group()}


def marker_in(values):
    weights = np.clip(values - 0.3, 0, None)
    return (np.indices(values.shape) * weights).sum(axis=(1, 2)) / weights.sum()


@pytest.mark.skipif(not shutil.which("convert"), reason="needs ImageMagick")
@pytest.mark.parametrize("suffix", [".psd", ".PSB"])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_imagemagick_finds_the_marker_in_every_layer(examination, tmp_path, suffix, dtype):
    add(examination, "xray", (marked((260, 600), TURNED) * np.iinfo(dtype).max).astype(dtype), TURNED)
    examination.add_finding(MARKER, "loss")
    path = tmp_path / f"panel{suffix}"
    cq.export_layers(path, examination)
    printed = subprocess.check_output(["convert", path, "-format", "%z %Y %X %[label]\n", "info:"], text=True)
    subprocess.run(["convert", path, "+repage", "-depth", "16", f"PNG64:{tmp_path}/%d.png"], check=True)
    rows = [line.split(" ", 3) for line in printed.splitlines()]
    assert [row[3] for row in rows[1:]] == ["visible", "d?tail ??", "xray", "1 loss"]
    for index, (bits, top, left, name) in enumerate(rows):
        assert int(bits) == np.iinfo(dtype).bits
        pixels = imagecodecs.imread(tmp_path / f"{index}.png") / 65535
        corner = np.array([int(top), int(left)])
        if name == "1 loss":
            row, column = (MARKER - corner).astype(int)
            assert marker_in(pixels[row - 2 : row + 3, column - 2 : column + 3, 3]) == pytest.approx((2, 2), abs=0.2)
        elif index:
            assert marker_in(pixels[..., 1] * pixels[..., 3]) + corner == pytest.approx(MARKER, abs=0.1)


@pytest.mark.parametrize("name", ["panel.psd", "panel.psb"])
def test_values_masks_names_and_scale_are_kept(examination, name):
    add(examination, "xray", np.random.default_rng(0).integers(2**16, size=(260, 600), dtype=np.uint16), TURNED)
    add(examination, "uv", in_colour(marked((260, 600))), TURNED, doubts=(cq.Doubt("loop", "They disagree.", None),))
    examination.include(np.zeros((40, 40), np.uint8), name="unregistered")
    examination.set_pixel_size(0.05)
    examination.add_finding([(10, 10), (10, 50), (50, 50), (50, 10)], "loss", "Old fill,\nsee <b>")
    document = exported(examination, name)
    layers = pictures(document)
    finding = "1 loss, 4 mm²: Old fill, see <b>"
    assert list(layers) == ["visible", "détail 細部", "xray", "uv (check its alignment)", finding]
    assert [layer.name for layer in document if layer.visible] == ["visible", "Findings"]
    assert layers[finding].parent.name == "loss"
    for own in ("xray", "détail 細部"):
        image, (left, top, right, bottom) = examination.registered(own), layers[own].bbox
        stored = np.zeros((*SIZE, 4))
        stored[top:bottom, left:right] = layers[own].numpy()
        assert np.array_equal(stored[..., 3], image.has_data)
        assert np.array_equal(np.rint(stored[..., 0] * np.iinfo(image.dtype).max), np.atleast_3d(image)[..., 0])
    assert layers["détail 細部"].width < 100
    assert document.image_resources.get_data(Resource.RESOLUTION_INFO).horizontal == 508 * 2**16
    merged = document.numpy()
    assert merged[10, 30, 0] > 0.5 and merged[30, 30] == pytest.approx(26 / 255)


def test_other_values_fill_the_range_and_say_so(examination):
    values = marked(SIZE, floor=0)
    add(examination, "detector", (values * 4000).astype(np.uint16), np.eye(3))
    maps = np.dstack([values * 8 - 2, values * 1e6]).astype(np.float32)
    maps[:5, :5] = np.nan
    add(examination, "xrf", cq.Image((maps,), band_names=("Pb", "Hg")), np.eye(3))
    add(examination, "cube", cq.Image((np.dstack([values[:200, :600] * 40] * 33).astype(np.uint8),)), np.eye(3))
    layers = pictures(exported(examination))
    assert list(layers)[2:] == [
        "detector [0 to 4095]",
        "xrf: Hg [0 to 1e+06]",
        "xrf: Pb [-2 to 6]",
        "cube: mean of 33 bands [0 to 40]",
    ]
    assert np.array_equal(np.rint(layers["detector [0 to 4095]"].numpy()[..., 0] * 4095), (values * 4000).astype(int))
    lead = layers["xrf: Pb [-2 to 6]"].numpy()
    assert np.abs(lead[..., 0] - values).max() < 1e-4
    assert not lead[:5, :5, 3].any() and lead[5:, 5:, 3].all()


def test_colours_are_converted_to_the_references_profile(tmp_path):
    primaries = [0.64, 0.33, 1, 0.21, 0.71, 1, 0.15, 0.06, 1]
    wide = imagecodecs.cms_profile("rgb", whitepoint=[0.3127, 0.329, 1], primaries=primaries, gamma=2.2)
    green = np.tile(np.uint8([0, 255, 0]), (40, 50, 1))
    examination = cq.Examination.create(tmp_path / "panel", cq.Image((green,), "visible", True, icc_profile=wide))
    add(examination, "uv", green, np.eye(3))
    document = exported(examination)
    assert document.image_resources.get_data(Resource.ICC_PROFILE) == wide
    visible, uv = (layer.numpy()[20, 20, :3] * 255 for layer in document)
    assert visible == pytest.approx([0, 255, 0])
    assert uv == pytest.approx([144, 255, 60], abs=2)  # sRGB's green in Adobe RGB


def test_very_many_findings_share_a_layer_and_those_outside_are_left_out(examination, monkeypatch):
    monkeypatch.setattr("napari_craquelure.export.layers.marks._MOST_SEPARATE", 2)
    area = np.zeros(SIZE, bool)
    area[100:200, 400:600] = True
    area[140:160, 490:530] = False
    examination.add_finding(area, "loss")
    examination.add_finding([(20, 20), (20, 90)], "loss")
    examination.add_finding([(-900, -900)], "other")
    layer = list(pictures(exported(examination)).values())[-1]
    assert (layer.name, layer.offset) == ("loss", (0, 0))
    line, tinted, hole = layer.numpy()[[20, 120, 150], [50, 520, 515], 3]
    assert line > 0.8 and 0.2 < tinted < 0.3 and hole == 0


@pytest.mark.parametrize(
    ("size", "name", "message"),
    [
        ((40, 30_001), "a.psd", "30000 px a side.*as .psb"),
        ((40, 300_001), "a.psb", "300000 px a side.*as .tif"),
        ((15_000, 15_000), "a.psd", "2.5 GB.*as .psb"),
        ((40, 40), "a.tif", "must end in .psd or .psb"),
    ],
)
def test_limits_are_told_before_any_work(examination, tmp_path, monkeypatch, size, name, message):
    monkeypatch.setattr(cq.Examination, "reference", cq.Image((da.zeros(size, dtype=np.uint16),)))
    with pytest.raises(cq.FileError, match=message):
        cq.export_layers(tmp_path / name, examination, progress=lambda *_: pytest.fail("it began"))
    assert not (tmp_path / name).exists()


def test_a_cancelled_export_leaves_the_earlier_file(examination, tmp_path):
    def cancel(done, _):
        if done > 0.4:
            raise cq.Cancelled

    (tmp_path / "panel.psd").write_bytes(b"earlier")
    with pytest.raises(cq.Cancelled):
        cq.export_layers(tmp_path / "panel.psd", examination, progress=cancel)
    assert (tmp_path / "panel.psd").read_bytes() == b"earlier"
    assert not list(tmp_path.glob(".*partial"))


def test_no_layer_is_ever_whole_in_memory(tmp_path, monkeypatch):
    monkeypatch.setattr("napari_craquelure.io.formats.streaming._BYTES_AT_ONCE", 2**20)
    tifffile.imwrite(tmp_path / "tall.tif", np.full((8000, 600), 200, np.uint8))
    examination = cq.Examination.create(tmp_path / "panel", tmp_path / "tall.tif")
    tracemalloc.start()
    cq.export_layers(tmp_path / "panel.psd", examination)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8000 * 600 * 4 / 2
