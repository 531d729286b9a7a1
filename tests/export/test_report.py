from dataclasses import replace

import numpy as np
import pytest

import napari_craquelure as cq
from napari_craquelure.imaging.tiles import Box
from tests import scenes
from tests.export.marked import excess, marked_examination, markers, pages

WORDS = '#read("content.json") *bold* $x$ <b> Ρωγμή Трещина'


@pytest.fixture(scope="module")
def dossier(tmp_path_factory):
    folder = tmp_path_factory.mktemp("private")
    examination = marked_examination(folder / "portrait")
    examination.add_finding([(200, 20), (200, 60), (240, 60), (240, 20)], "[loss]", WORDS, image="turned")
    examination.add_finding([(220, 20), (220, 60), (260, 60), (260, 20)], "[loss]", "a long note\n" * 80)
    result = examination.registration("macro")
    doubts = (cq.Doubt("silent", "Nothing agrees here.", Box(60, 245, 70, 255)),)
    examination.set_registration("macro", replace(result, quality=replace(result.quality, doubts=doubts)))
    examination.include(np.zeros((40, 50, 5), np.float32), name="cube")
    cq.export_report(folder / "portrait.pdf", examination)
    return examination, folder / "portrait.pdf"


def page_with(path, words):
    return next(page for page in pages(path) if words in page[0])


@pytest.mark.parametrize(("page", "count"), [("Condition map", 1), ("Seen in visible, at x 270, y 90", 3)])
def test_the_marker_lies_in_its_cross_on_the_map_and_in_every_detail(dossier, page, count):
    pixels = page_with(dossier[1], page)[1](288)
    found = markers(pixels)
    assert len(found) == count
    for centre in found:
        around = Box.around(centre[None]).grown(32)
        arms = excess(pixels[around.slices], 2) > 150
        assert scenes.centroid(arms) + around.origin == pytest.approx(centre, abs=1)


def test_it_says_what_each_image_is_and_how_far_to_trust_it(dossier):
    examination, path = dossier
    first, turned, macro, cube, *_ = (" ".join(text.split()) for text, _ in pages(path))
    assert "1 good, 1 to check, 1 failed." in first
    assert "150 mm by 200 mm" in first
    assert examination.entry("turned").original.checksum in turned
    assert examination.registration("turned").quality.figures in turned
    assert "Verdict: check. Nothing agrees here. (Box 1)" in macro
    assert "Error bound" in macro
    assert "Verdict: failed. Not registered." in cube
    assert "macro (check its alignment)" in page_with(path, "Seen in visible")[0]


def test_totals_and_notes_are_text_and_no_path_is_given_away(dossier):
    path = dossier[1]
    assert "[loss] 2 600 mm²" in page_with(path, "Condition map")[0]
    assert "Outside macro." in page_with(path, WORDS)[0]
    everything = "".join(text for text, _ in pages(path))
    assert everything.count("a long note") == 80
    assert path.parent.name not in everything
    assert path.parent.name.encode() not in path.read_bytes()


def test_a_cancelled_or_refused_dossier_leaves_nothing(dossier, tmp_path, monkeypatch):
    def cancel(done, activity):
        if done > 0:
            raise cq.Cancelled

    with pytest.raises(cq.Cancelled):
        cq.export_report(tmp_path / "a.pdf", dossier[0], progress=cancel)
    with pytest.raises(cq.FileError, match=r"end in \.pdf"):
        cq.export_report(tmp_path / "a.docx", dossier[0])
    monkeypatch.setattr("napari_craquelure.export.report._MOST_DETAILS", 8)
    with pytest.raises(cq.CraquelureError, match="would have 9"):
        cq.export_report(tmp_path / "a.pdf", dossier[0])
    assert not list(tmp_path.iterdir())


def test_a_photograph_alone_makes_one_page(tmp_path):
    cq.export_report(tmp_path / "a.pdf", cq.Examination.create(tmp_path / "one", np.zeros((9, 900), np.uint16)))
    ((text, _),) = pages(tmp_path / "a.pdf")
    assert "No scale is set" in text
