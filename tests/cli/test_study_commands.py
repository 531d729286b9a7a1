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
    printed = run("collection search all.index xray.tif --catalogue all/catalogue.csv")[1]
    assert "panel.png\tsure\t" in printed and "Title: Tafel Ä <b>" in printed
    cq.write_image("stranger.png", picture(9))
    assert run("collection search all.index stranger.png")[0] == "Nothing in this collection matches."
    assert run("collection audit all.index -o pairs.csv")[0] == 0
    assert Path("pairs.csv").read_text("utf-8-sig").count("exact duplicate") == 1


def test_prints(run, pages):
    Path("pages").mkdir()
    shutil.copy(pages / "b fresh.png", "pages/fresh.png")
    assert len(run("prints find pages/fresh.png")[1].splitlines()) == 2
    Path("boxes.csv").write_text("page,top,left,bottom,right\npages/fresh.png,230,80,560,390")
    assert run("prints census pages -o out --boxes boxes.csv --no-subjects")[1].startswith(
        "Sheets: 1. Illustrations: 1."
    )
    assert "gallery_2.html" in run("prints census pages -o out --boxes out/illustrations.csv --no-subjects")[1]
    assert "google/siglip" in run("prints census pages -o out --model pages")[0]
    for name, scan in zip("ab", two_prints(True, np.random.default_rng(0)), strict=True):
        cq.write_image(f"{name}.png", scan)
    assert run("prints compare b.png a.png --figure wear.png")[1] == "The same block. The second is less worn.\n"
    assert cq.read_image("wear.png").rgb
