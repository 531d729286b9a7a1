import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
import typer
from napari.components import ViewerModel
from npe2 import PluginManager

import napari_craquelure as cq
from benchmarks.subjects import picture
from napari_craquelure.cli.main import app
from napari_craquelure.plugin.layers import image_of
from napari_craquelure.synthetic.woodcuts import two_prints

ROOT = Path(__file__).parents[1]
PAGES = {
    page: page.read_text("utf-8") for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), ROOT / "models/README.md"]
}


@pytest.fixture(autouse=True, scope="module")
def plugins():
    PluginManager.instance().discover()


def command_lines(text):
    return [
        shlex.split(line) for line in re.findall(r"^napari-craquelure (.*)", text.replace("\\\n", ""), re.MULTILINE)
    ]


def test_the_tutorial_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert not any(app(line, standalone_mode=False) for line in command_lines(PAGES[ROOT / "docs/tutorial.md"]))
    assert len(ViewerModel().open("results", plugin="napari-craquelure")) == 4
    assert Path("dossier.pdf").read_bytes().startswith(b"%PDF")


def test_the_python_examples_run(tmp_path, monkeypatch, paintings, pages, vases, capsys, qtbot):
    monkeypatch.chdir(tmp_path)
    first, study, console = re.findall(r"```python\n(.*?)```", PAGES[ROOT / "docs/api.md"], re.DOTALL)
    exec(first, names := {})
    assert names["result"].quality.verdict == "good"

    shutil.copytree(vases, "vases")
    Path("paintings").mkdir()
    shutil.copy("visible.tif", "paintings")
    files = {"page": pages / "a worn.png", "vase": vases / "8.png", "cleaned": picture(0)}
    for name, image in (
        files | dict(zip(("first", "second"), two_prints(True, np.random.default_rng(0)), strict=True))
    ).items():
        cq.write_image(f"{name}.tif", image)
    exec(study, names)
    assert {"['visible.tif']", "The same block. The first is less worn.", "bell krater"} <= set(
        capsys.readouterr().out.splitlines()
    )

    (viewer := ViewerModel()).open(["visible.tif", "xray.tif"], plugin="napari-craquelure")
    viewer.add_points([[400, 500]])
    exec(console, names := names | {"viewer": viewer})
    names["workspace"].close()
    assert cq.read_image("blend.tif").size == cq.read_image("visible.tif").size


def test_the_examination_example_runs(tmp_path, monkeypatch, pair_files, capsys):
    monkeypatch.chdir(tmp_path)
    (example,) = re.findall(r"```python\n(.*?)```", PAGES[ROOT / "docs/examination.md"], re.DOTALL)
    exec(example, {})
    assert re.fullmatch(r"Good\..* 50\.0+\d?\n", capsys.readouterr().out)


def test_the_console_line_for_a_scale_runs(pair_files):
    (line,) = re.findall(r"`([^`]*metadata\[.pixel_size_mm.\] = [^`]*)`", PAGES[ROOT / "docs/formats.md"])
    (layer,) = (viewer := ViewerModel()).open(pair_files[0], plugin="napari-craquelure")
    exec(line, {"viewer": viewer})
    assert image_of(layer).pixel_size_mm == 0.05


@pytest.mark.parametrize("line", [line for text in PAGES.values() for line in command_lines(text)], ids=" ".join)
def test_every_command_line_is_understood(line):
    command = typer.main.get_command(app)
    while hasattr(command, "commands"):
        command, line = command.commands[line[0]], line[1:]
    assert command.make_context("manual", line).params


def anchors(page):
    headings = re.findall(r"^#+ (.*)", PAGES.get(page, ""), re.MULTILINE)
    return ["", *(re.sub(r"[^\w-]", "", heading.lower().replace(" ", "-")) for heading in headings)]


def test_every_link_leads_somewhere():
    broken = []
    for page, text in PAGES.items():
        for target, anchor in re.findall(r"\]\((?!https://)([^)#]*)#?([^)]*)\)", text):
            path = (page.parent / target).resolve() if target else page
            if not path.exists() or anchor not in anchors(path):
                broken.append(f"{page.name}: {target}#{anchor}")
    assert broken == []
