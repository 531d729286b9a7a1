"""Registering loads nothing that only a study tool or an export needs."""

import subprocess
import sys

import pytest

OURS = "analysis", "campaign", "collection", "colour", "evaluation", "export", "prints", "shapes", "synthetic"
STUDY_DOCKS = "napari_craquelure.plugin.widgets.study"
LIBRARIES = "faiss", "typst", "matplotlib", "psd_tools", "huggingface_hub", "python_calamine", "trimesh", "SimpleITK"
# The commands' help lists these choices. Both modules are a few lines long.
CHOICES = {f"napari_craquelure.{package}{module}" for package in ("colour", "shapes") for module in ("", ".choices")}

# The command calls `cq.register`, so that is covered too.
ROUTES = {
    "command": """
from napari_craquelure.cli.main import app
app(["register", "visible.tif", "xray.tif", "-o", "registered.tif"], standalone_mode=False)
""",
    "dock": """
import napari, napari_craquelure as cq
from qtpy.QtCore import QEventLoop, QTimer
from pathlib import Path
viewer = napari.Viewer(show=False)
before = set(sys.modules)
dock = viewer.window.add_plugin_dock_widget("napari-craquelure", "Examination")[1]
dock.session.open(cq.Examination.create("panel", "visible.tif"))
dock.drop([Path("xray.tif")])
loop = QEventLoop()
timer = QTimer(timeout=lambda: dock.status.is_busy or dock.session.keeper.loading or loop.quit())
timer.start(50)
loop.exec()
assert "xray" in viewer.layers, dock.status.message.text()
""",
}


@pytest.mark.parametrize("route", ROUTES)
def test_registering_imports_no_study_tool_and_no_export(route, pair_files, tmp_path):
    script = f"import sys\nbefore = set()\n{ROUTES[route]}\nprint(*set(sys.modules) - before)"
    run = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stderr
    loaded = set(run.stdout.splitlines()[-1].split())
    assert "napari_craquelure.registration.automatic" in loaded
    unwanted = (*(f"napari_craquelure.{package}" for package in OURS), STUDY_DOCKS, *LIBRARIES)
    prefixes = tuple(f"{name}." for name in unwanted)
    assert [name for name in sorted(loaded - CHOICES) if f"{name}.".startswith(prefixes)] == []
