import shutil
from pathlib import Path

import numpy as np

import napari_craquelure as cq
from benchmarks.subjects import picture
from napari_craquelure.synthetic.woodcuts import two_prints


def test_collection(run, paintings):
    shutil.copytree(paintings, "all")
    shutil.copy("all/1.png", "all/twin.png")
    Path("all/bad.tif").write_text("no image")
    status, printed = run("collection index all --index all.index")
    assert (status, printed.splitlines()[0]) == (0, "6 images are indexed in all.index")
    assert "Skipped. Can't read bad.tif" in printed
    assert "Title: Tafel Ä <b>" in run("collection search all.index xray.tif --catalogue all/catalogue.csv")[1]
    cq.write_image("stranger.png", picture(9))
    assert run("collection search all.index stranger.png")[0] == "Nothing in this collection matches."
    assert run("collection audit all.index -o pairs.csv")[0] == 0
    assert Path("pairs.csv").read_text("utf-8-sig").count("exact duplicate") == 1


def test_prints(run, pages):
    Path("pages").mkdir()
    shutil.copy(pages / "b fresh.png", "pages/fresh.png")
    assert len(run("prints find pages/fresh.png")[1].splitlines()) == 2
    Path("boxes.csv").write_text("page,top,left,bottom,right\npages/fresh.png,230,80,560,390")
    assert run("prints census pages -o out --boxes boxes.csv")[1].startswith("Sheets: 1. Illustrations: 1.")
    assert "one of the inputs" in run("prints census pages -o out --boxes out/illustrations.csv")[0]
    for name, scan in zip("ab", two_prints(True, np.random.default_rng(0)), strict=True):
        cq.write_image(f"{name}.png", scan)
    assert run("prints compare b.png a.png --figure wear.png")[1] == "The same block. The second is less worn.\n"
    assert cq.read_image("wear.png").rgb


def test_shapes(run, vases):
    shutil.copytree(vases, "v")
    assert run("shapes learn v v/catalogue.csv -o classes.safetensors")[1] == "Examples: 15. Classes: 5.\n"
    assert run("shapes classify classes.safetensors v/8.png")[1] == "8.png: bell krater\n"
    assert "hydria\tbell krater\tanother class" in run("shapes audit v v/catalogue.csv --corrected new.csv")[1]
    assert "hydria" not in Path("new.csv").read_text("utf-8-sig")
    assert run("shapes model v/landmarks.csv -o model.safetensors")[1].startswith("A 2D model of 40 landmarks")
    _, _, x, y = Path("v/landmarks.csv").read_text().splitlines()[1].split(",")
    assert run(f"shapes fit model.safetensors v/7.png -o fit.csv --click 0,{x},{y}")[1].startswith("40 of 40")
    first = Path("fit.csv").read_text("utf-8-sig").splitlines()[1].split(",")
    assert np.allclose(np.float64(first[1:4]), np.float64([0, x, y]), atol=1.5)


def test_colour(run):
    cq.write_image("dark.png", picture(0) // 2)
    cq.write_image("light.png", picture(0))
    assert run("colour dark.png light.png -o out.tif --method global --strength 0.5")[0] == 0
    assert abs(np.mean(cq.read_image("out.tif")) - 0.75 * picture(0).mean()) < 2
    assert "one of the inputs" in run("colour dark.png light.png -o light.png")[0]
