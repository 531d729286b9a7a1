import re
from pathlib import Path

import imagecodecs
import numpy as np
import PIL.Image
import pytest

import napari_craquelure as cq
from napari_craquelure.examination.manifest import Display, Look
from napari_craquelure.imaging.image import Image
from tests import scenes
from tests.export.marked import MARKER, SIZE, excess, marked_examination, markers, pages

REGION = 60, 230, 120, 320
PLAIN = cq.FigureOptions(findings=False)


@pytest.fixture
def examination(tmp_path):
    return marked_examination(tmp_path / "portrait")


def pixels_of(path):
    return pages(path)[0][1](300) if path.suffix == ".pdf" else np.asarray(PIL.Image.open(path))


@pytest.mark.parametrize("name", ["figure.tif", "figure.pdf"])
def test_the_marker_is_in_the_same_place_in_every_pane(examination, tmp_path, name):
    cq.export_figure(tmp_path / name, examination, ["macro", "visible", "turned"], REGION, options=PLAIN)
    pixels = pixels_of(tmp_path / name)
    cell, gap = 655, 21  # px
    place = (MARKER + 0.5 - REGION[:2]) * cell / 90 - 0.5
    assert markers(pixels) == pytest.approx(place + np.outer(range(3), [0, cell + gap]), abs=1)
    assert pixels[200, [200, 900, 1600], 0].tolist() == [170, 90, 130]


def test_it_has_the_print_width_and_resolution_and_a_true_scale_bar(examination, tmp_path):
    options = cq.FigureOptions(width_mm=85, dpi=600)
    for name in ("figure.tif", "figure.pdf"):
        cq.export_figure(tmp_path / name, examination, ["visible"], REGION, options=options)
    with PIL.Image.open(tmp_path / "figure.tif") as file:
        assert (file.mode, file.width, file.info["dpi"]) == ("RGB", 2008, (600, 600))
    text, render = pages(tmp_path / "figure.pdf")[0]
    assert render(254).shape[1] == pytest.approx(850, abs=1)
    assert "10 mm" in text
    assert b"/Type3" not in (tmp_path / "figure.pdf").read_bytes()
    pixels = pixels_of(tmp_path / "figure.tif")
    assert (pixels[1000:1339].max(axis=2) < 40).sum(axis=1).max() == pytest.approx(20 / 90 * 2008, abs=10)
    assert scenes.centroid(excess(pixels[:1339], 2) > 200) == pytest.approx(markers(pixels).mean(axis=0), abs=3)


def test_the_curtain_and_the_locator(examination, tmp_path):
    options = cq.FigureOptions(findings=False, locator=True)
    cq.export_figure(
        tmp_path / "a.png", examination, [("curtain", "visible", "turned", "0.25")], REGION, options=options
    )
    pixels = pixels_of(tmp_path / "a.png")
    assert pixels[1000, [480, 502, 520], 0].tolist() == [90, 255, 130]
    corner = pixels[40:310, 1600:1960]
    frame = np.argwhere(corner.min(axis=2) > 240)
    share = (markers(corner)[0] - frame.min(axis=0)) / np.ptp(frame, axis=0)
    assert share == pytest.approx((MARKER + 0.5 - REGION[:2]) / (60, 90), abs=0.03)


def test_captions_are_lettered_and_wrapped_and_stay_text(examination, tmp_path):
    captions = ["", r"$\oops$ Трещина " + "word " * 30]
    panes = ["turned", "visible", ("Blend", "visible", "macro")]
    cq.export_figure(tmp_path / "a.pdf", examination, panes, options=cq.FigureOptions(captions=captions))
    text = pages(tmp_path / "a.pdf")[0][0]
    for words in ("(a) turned", r"(b) $\oops$ Трещина", "(c) Blend: visible, macro", "sample"):
        assert words in text
    assert text.count("word") == 30
    assert max(map(len, text.splitlines())) < 60


def test_a_finding_that_passes_by_the_region_is_not_named(examination, tmp_path):
    examination.add_finding([(0, 200), (100, 220), (290, 240), (290, 390)], "crack", form="line")
    examination.add_finding([(0, 250), (290, 250)], "underdrawing")
    cq.export_figure(tmp_path / "a.pdf", examination, ["visible"], REGION)
    text = pages(tmp_path / "a.pdf")[0][0]
    assert [words in text for words in ("crack", "2:", "underdrawing", "3: 145 mm")] == [False, False, True, True]


def test_levels_and_one_band_of_a_cube(examination, tmp_path):
    cube = Image((np.dstack([np.tile(np.linspace(0, 9, 400), (300, 1))[:, ::way] for way in (1, -1)]),))
    examination.include(Image(cube.levels, band_names=("Cu", "Pb")), name="xrf")
    examination.set_registration("xrf", scenes.known(SIZE, SIZE, np.eye(3)))
    display = Display(looks={"visible": Look(limits=(0, 100))})
    with examination.one_step():
        examination.manifest = examination.manifest.but(display=display)
    cq.export_figure(tmp_path / "a.png", examination, ["visible", "xrf: Cu", "xrf: Pb"], options=PLAIN)
    assert pixels_of(tmp_path / "a.png")[250, [10, 677, 1353], 0].tolist() == pytest.approx([230, 0, 255], abs=2)


@pytest.mark.parametrize(("colormap", "colour"), [("green", [0, 100, 0]), ("gray_r", [155] * 3), ("own", [100] * 3)])
def test_a_grey_image_keeps_its_colormap(tmp_path, colormap, colour):
    examination = cq.Examination.create(tmp_path / "one", np.full((20, 90), 100, np.uint8), "xray")
    with examination.one_step():
        display = Display(looks={"xray": Look(limits=(0, 255), colormap=colormap)})
        examination.manifest = examination.manifest.but(display=display)
    cq.export_figure(tmp_path / "a.png", examination, options=cq.FigureOptions(dpi=72))
    assert pixels_of(tmp_path / "a.png")[9, 9].tolist() == pytest.approx(colour, abs=1)


def test_colours_become_srgb_and_a_caption_keeps_the_warning(tmp_path):
    adobe = imagecodecs.cms_profile("adobergb")
    image = Image((np.full((50, 50, 3), (160, 100, 60), np.uint8),), "cleaned", True, icc_profile=adobe, simulated=True)
    cq.write_figure(tmp_path / "a.pdf", [image], options=cq.FigureOptions(captions=["After"]))
    assert pixels_of(tmp_path / "a.pdf")[100, 100].tolist() == pytest.approx([179, 100, 54], abs=3)
    assert "After (simulated colours)" in pages(tmp_path / "a.pdf")[0][0]


@pytest.mark.parametrize(
    ("panes", "region", "options", "message"),
    [
        (["xray"], None, {}, "no image called xray"),
        ([("Fade", "visible", "turned")], None, {}, "The views are: Curtain"),
        ([("Blend", "visible", "turned", "half")], None, {}, "from 0 to 1"),
        (["macro"], (200, 0, 250, 50), {}, "macro shows nothing"),
        ([], (500, 500, 600, 600), {}, "outside the images"),
        (["visible"], None, {"captions": ["a", "b"]}, "2 captions for 1"),
        (["visible"], None, {"width_mm": 1000, "dpi": 1200}, "the most is 40 million"),
        (["visible"], None, {"width_mm": float("nan")}, "from 30 to 1000 mm"),
    ],
)
def test_what_cannot_be_drawn_is_refused(examination, tmp_path, panes, region, options, message):
    with pytest.raises(cq.CraquelureError, match=message):
        cq.export_figure(tmp_path / "a.png", examination, panes, region, options=cq.FigureOptions(**options))
    assert not (tmp_path / "a.png").exists()


def test_an_original_is_never_overwritten(examination):
    with pytest.raises(cq.FileError, match="one of the inputs"):
        cq.export_figure(examination.path("macro"), examination, ["visible"])


def test_the_manuals_example_runs(tmp_path, monkeypatch):
    (example,) = re.findall(
        r"```python\n(.*?)```", (Path(__file__).parents[2] / "docs/dossier.md").read_text("utf-8"), re.DOTALL
    )
    monkeypatch.chdir(tmp_path)
    examination = cq.Examination.create("portrait", np.zeros(SIZE, np.uint8), "visible")
    examination.include(np.ones(SIZE, np.uint8), name="infrared")
    examination.set_registration("infrared", scenes.known(SIZE, SIZE, np.eye(3)))
    examination.save()
    exec(example, {})
    assert {"portrait.pdf", "figure.tif"} <= {path.name for path in tmp_path.iterdir()}
