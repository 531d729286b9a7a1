import subprocess
import sys

import numpy as np
import tifffile

import napari_craquelure as cq

APPLY = """
import sys
from napari_craquelure.cli.main import app
app(["apply", *sys.argv[1:]], standalone_mode=False)
print(*sys.modules)
"""


def test_apply_imports_nothing_heavy(tmp_path):
    pixels = np.random.default_rng(0).integers(0, 255, (200, 300), np.uint8)
    corners = np.array([[10.0, 10], [10, 290], [190, 10], [190, 290]])
    result = cq.register_landmarks(pixels, pixels.copy(), cq.Matches.between(corners, corners + 2.5))
    cq.save_registration(tmp_path / "shift.json", result)
    tifffile.imwrite(tmp_path / "in.tif", pixels)
    arguments = [tmp_path / "shift.json", tmp_path / "in.tif", "-o", tmp_path / "out.tif"]
    modules = subprocess.check_output([sys.executable, "-c", APPLY, *arguments], text=True).split()
    assert (tmp_path / "out.tif").exists()
    assert not {"torch", "dask", "napari", "matplotlib"} & set(modules)
