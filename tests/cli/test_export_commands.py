from pathlib import Path

import PIL.Image
import pytest

import napari_craquelure as cq
from tests import scenes


@pytest.fixture(autouse=True)
def examination(pair_files, tmp_path):
    examination = cq.Examination.create(tmp_path / "panel", pair_files[0])
    examination.set_registration(examination.include(pair_files[1], name="xray,2"), scenes.pair()[3])
    examination.save()


@pytest.mark.parametrize(
    ("line", "name", "content"),
    [
        ("web panel -o site --address https://example.org/a/", "site/manifest.json", b"https://example.org/a/iiif/2"),
        ("web panel -o site --title Portrait", "site/index.html", b"<h1>Portrait</h1>"),
        ("layers panel -o panel.psd", "panel.psd", b"8BPS"),
        ("report panel -o panel.pdf", "panel.pdf", b"%PDF"),
    ],
)
def test_each_command_writes_its_format(run, line, name, content):
    assert not run(f"export {line}")[0]
    assert content in Path(name).read_bytes()


def test_a_figure_has_its_panes_and_its_print_size(run):
    panes = "--pane xray,2 --pane blend,visible,visible,0.3 --columns 1 --region 0 0 200 400"
    assert not run(f"export figure panel -o figure.png {panes} --width 50.8 --dpi 100")[0]
    with PIL.Image.open("figure.png") as figure:
        assert figure.width == 200
        assert 200 < figure.height < 280


def test_mistakes_get_a_sentence(run):
    assert "There is no examination in" in run("export web nowhere -o site")[0]
    assert "would be lost" in run("export web panel -o panel")[0]
    assert "infrared" in run("export figure panel -o figure.png --pane infrared")[0]
    assert "width must be" in run("export figure panel -o figure.png --width 0")[0]
