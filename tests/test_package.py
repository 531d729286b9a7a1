import re
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import napari_craquelure as cq

ROOT = Path(__file__).parents[1]


def test_the_wheel_holds_the_manifest_the_weights_and_the_templates(tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    (wheel,) = tmp_path.glob("*.whl")
    inside = {name.removeprefix("napari_craquelure/") for name in zipfile.ZipFile(wheel).namelist()}
    assert {"napari.yaml", "__init__.pyi", "features/craquelurenet.safetensors", "templates/report.html"} <= inside
    assert {"collection/vocabulary.safetensors", "prints/blocks.json", "shapes/__init__.pyi"} <= inside
    assert wheel.stat().st_size < 2_000_000


def test_every_public_name_is_documented():
    manual = "".join(page.read_text("utf-8") for page in (ROOT / "docs").glob("*.md"))
    packages = cq, cq.analysis, cq.collection, cq.prints, cq.shapes, cq.colour
    names = [name for package in packages for name in package.__all__]
    assert [name for name in names if not re.search(rf"\b{name}\b", manual)] == []


def test_the_citation_has_the_version_of_the_package():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["version"]
    assert f"\nversion: {version}\n" in (ROOT / "CITATION.cff").read_text("utf-8")
