import csv
from pathlib import Path

import cv2
import numpy as np
import pytest

import napari_craquelure as cq
from benchmarks.supports import canvas, cradle, film
from napari_craquelure.imaging.tiles import Box
from tests import scenes


def test_a_cradle_and_then_a_weave_are_suppressed_and_the_members_can_be_given_back(run):
    whole = Box.of(scenes.SIZE)
    cq.write_image("plate.tif", film(0.5 * scenes.xray() + 0.08 * canvas(whole) + 0.3 * cradle(whole, scenes.SIZE)))
    status, printed = run("analysis cradle plate.tif -o one.tif --removed wood.png")
    assert (status, printed.splitlines()[0]) == (0, "Suppressed 7 members of a cradle or stretcher.")
    assert run("analysis weave one.tif -o two.tif")[0] == 0
    assert run("analysis contrast two.tif -o three.png")[0] == 0
    assert cq.read_image("three.png").processing == ("cradle suppressed", "weave suppressed", "local contrast")
    assert cq.read_image("wood.png").processing == ("cradle alone",)
    member = printed.splitlines()[1].replace('"', "").replace(" ", ",")
    assert run(f"analysis cradle plate.tif -o four.tif {member}")[1].startswith("Suppressed 1 member of")


def test_changes_are_registered_drawn_and_listed(run):
    later = cv2.circle(scenes.pair()[0].copy(), (300, 200), 12, (235, 235, 235), -1)
    cq.write_image("after.tif", cq.Image((later,), rgb=True).with_scale(0.1))
    cq.write_image("before.tif", scenes.shot(scenes.visible(), degrees=2, zoom=0.97)[0])
    status, printed = run("analysis changes before.tif after.tif -o out.png --map map.tif --regions places.csv")
    assert status == 0
    assert "1 place has changed." in printed
    (place,) = csv.DictReader(Path("places.csv").read_text("utf-8-sig").splitlines())
    assert [float(place[name]) for name in ("x", "y")] == pytest.approx([300, 200], abs=2)
    assert float(place["area_mm2"]) == pytest.approx(np.pi * 1.2**2, rel=0.15)
    assert np.asarray(cq.read_image("map.tif"))[200, 300] > 50


def test_unexplained_with_a_saved_registration(run):
    cq.save_registration("pair.json", scenes.pair()[3])
    assert run("analysis unexplained xray.tif visible.tif -o out.tif --record pair.json")[0] == 0
    assert cq.read_image("out.tif").processing == ("less what visible explains",)
    assert "Register them first" in run("analysis unexplained xray.tif visible.tif -o out.tif --aligned")[0]


def test_a_composite_of_a_cubes_bands(run):
    counts = np.random.default_rng(0).poisson(9, (40, 50, 5)).astype(np.uint16)
    cq.write_image("scan.tif", cq.Image((counts,), band_names=("Hg", "Cu", "Pb", "Fe", "Ca")))
    assert run("analysis composite scan.tif --bands Hg cu Pb -o out.png --figure legend.png")[0] == 0
    assert "green: scan: Cu" in cq.read_image("out.png").caption
    assert Path("legend.png").exists()
    assert run("analysis composite scan.tif -o out.png")[0] == 2
    assert "Choose one of them" in run("analysis contrast scan.tif -o out.tif")[0]


@pytest.mark.parametrize(
    "line",
    [
        "weave xray.tif -o xray.tif",
        "weave xray.tif -o a.tif --removed a.tif",
        "cradle xray.tif -o a.tif --member 1,2,x",
    ],
)
def test_bad_requests_write_nothing(run, line):
    before = {path: path.read_bytes() for path in Path().glob("*.tif")}
    assert run(f"analysis {line}")[0] != 0
    assert {path: path.read_bytes() for path in Path().glob("*.tif")} == before


def test_the_manuals_example_runs(run):
    cq.write_image("before.tif", cv2.circle(scenes.pair()[0].copy(), (300, 200), 12, (235, 235, 235), -1))
    page = (Path(__file__).parents[2] / "docs/analysis.md").read_text("utf-8")
    exec(page.split("```python\n")[1].split("```")[0], names := {})
    assert [region.centre for region in names["found"].regions] == [pytest.approx((200, 300), abs=2)]
