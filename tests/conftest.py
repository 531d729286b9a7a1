import sys

import numpy as np
import pytest
import tifffile
from hypothesis import settings

import napari_craquelure as cq
from benchmarks.subjects import picture, vase
from napari_craquelure.synthetic.woodcuts import cut_block, draw_design, pull_impression, set_page, wear_out
from tests import scenes

settings.register_profile("quick", max_examples=30, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")
# PyTorch's optimisers load Triton, whose LLVM crashes beside that of software OpenGL. Only tests train beside a window.
sys.modules["triton"] = None


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A file's tests stay on one worker, for its cached scenes; and all that open windows do, for the mouse."""
    for item in items:
        has_window = item.path.parent.name == "plugin" or item.path.name == "test_manual.py"
        item.add_marker(
            pytest.mark.xdist_group("windows" if has_window else f"{item.path.parent.name}.{item.path.stem}")
        )


@pytest.fixture
def pair_files(tmp_path):
    reference, moving, _, _ = scenes.pair()
    tifffile.imwrite(tmp_path / "visible.tif", reference, resolution=(100, 100), resolutionunit="centimeter")
    tifffile.imwrite(tmp_path / "xray.tif", moving)
    return tmp_path / "visible.tif", tmp_path / "xray.tif"


@pytest.fixture(autouse=True)
def cache_folder(tmp_path, monkeypatch):
    monkeypatch.setattr("platformdirs.user_cache_path", lambda *_, **__: tmp_path / "cache")


@pytest.fixture(scope="session")
def paintings(tmp_path_factory):
    """A folder of five paintings with a catalogue. No test may change it."""
    folder = tmp_path_factory.mktemp("paintings")
    cq.write_image(folder / "panel.png", scenes.pair()[0])
    for seed in range(4):
        cq.write_image(folder / f"{seed}.png", picture(seed))
    rows = [
        "Holdings",
        "",
        "File;Object ID;Title",
        "PANEL.png;7;Tafel Ä <b>",
        *(f"{n};{n};Study {n}" for n in range(4)),
    ]
    (folder / "catalogue.csv").write_text("\n".join(rows), "utf-8")
    return folder


@pytest.fixture(scope="session")
def vases(tmp_path_factory):
    """Seven vases of each of two shapes, and one lekythos. The catalogue has two mistakes. No test may change it."""
    folder, rng = tmp_path_factory.mktemp("vases"), np.random.default_rng(0)
    kinds = ["neck amphora"] * 7 + ["bell krater"] * 7 + ["lekythos"]
    catalogue, marks = ["file,shape,date"], ["file,point,x,y"]
    for number, (kind, label) in enumerate(zip(kinds, ["Amphora", *kinds[1:13], "hydria", kinds[14]], strict=True)):
        pixels, _, outline = vase(kind, rng)
        cq.write_image(folder / f"{number}.png", pixels)
        catalogue.append(f"{number}.png,{label},-550")
        marks += [f"{number}.png,{point},{x:.2f},{y:.2f}" for point, (y, x) in enumerate(outline) if "krater" in kind]
    (folder / "catalogue.csv").write_text("\n".join(catalogue))
    (folder / "landmarks.csv").write_text("\n".join(marks))
    return folder


@pytest.fixture(scope="session")
def pages(tmp_path_factory):
    """Three states of one block, a copy of it, and another design, on four pages. No test may change them."""
    folder, rng = tmp_path_factory.mktemp("pages"), np.random.default_rng(3)
    design, other = draw_design((320, 300), rng), draw_design((300, 260), rng)
    fresh = cut_block(design, 0.3, rng)
    worn = wear_out(fresh, 12, rng)
    blocks = {
        "a worn": [worn],
        "b fresh": [fresh, cut_block(other, 0.3, rng)],
        "c ruined": [wear_out(worn, 12, rng)],
        "=d & copy": [cut_block(design, 2.5, rng)],
    }
    for name, own in blocks.items():
        cq.write_image(folder / f"{name}.png", set_page([pull_impression(block, rng) for block in own], rng)[0])
    return folder
