import shutil
from pathlib import Path

import numpy as np

import napari_craquelure as cq
from benchmarks.subjects import colour_errors, picture, varnished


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
    assert Path("fit.csv").read_text("utf-8-sig").startswith("file,point,x,y,distance,uncertainty,doubt")


def test_colour(run):
    cq.write_image("dark.png", picture(0) // 2)
    cq.write_image("light.png", picture(0))
    assert run("colour dark.png light.png -o out.tif --method global --strength 0.5")[0] == 0
    assert abs(np.mean(cq.read_image("out.tif")) - 0.75 * picture(0).mean()) < 2
    assert "one of the inputs" in run("colour dark.png light.png -o light.png")[0]


def test_a_cleaning_is_previewed_from_a_window(run):
    truth, window = picture(0), np.zeros((300, 400), np.uint8)
    window[90:190, 120:250] = 255
    cq.write_image("test.png", np.where(window[..., None], truth, varnished(truth)))
    cq.write_image("window.png", window)
    assert "'test window'" in run("colour test.png --window window.png -o out.tif")[1]
    assert colour_errors(cq.read_image("out.tif"), truth).mean() < 0.4 * colour_errors(varnished(truth), truth).mean()
    assert "either a REFERENCE" in run("colour test.png -o out.tif")[1]
