import re
import subprocess
import sys
import zipfile
from pathlib import Path

import napari_craquelure as cq

ROOT = Path(__file__).parents[1]


def test_the_wheel_holds_the_manifest_the_weights_and_the_templates(tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    (wheel,) = tmp_path.glob("*.whl")
    inside = {name.removeprefix("napari_craquelure/") for name in zipfile.ZipFile(wheel).namelist()}
    assert {"napari.yaml", "__init__.pyi", "features/craquelurenet.safetensors", "templates/report.html"} <= inside
    assert wheel.stat().st_size < 2_000_000


def test_every_public_name_is_documented():
    manual = (ROOT / "docs" / "api.md").read_text("utf-8")
    assert [name for name in cq.__all__ if not re.search(rf"\b{name}\b", manual)] == []


def test_the_first_example_in_the_manual_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(re.search(r"```python\n(.*?)```", (ROOT / "docs" / "api.md").read_text("utf-8"), re.DOTALL)[1], names)
    assert names["result"].quality.verdict == "good"
    assert cq.read_image("xray_registered.tif").size == cq.read_image("visible.tif").size
