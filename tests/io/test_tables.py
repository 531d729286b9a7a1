from pathlib import Path
from unicodedata import normalize

import pytest

import napari_craquelure as cq
from napari_craquelure.io.catalogue import read_catalogue
from napari_craquelure.io.tables import Row, numbers


@pytest.mark.parametrize(
    "text",
    [
        "reference,moving,medium\n" + 'a.tif,b.tif,"oil; oak; cradled"\n' * 3,
        "reference,moving,medium\n" + "a.tif,b.tif,oil; oak; cradled\n" * 3,
        "reference,moving,medium\n" + "a.tif,b.tif,oil|oak\n" * 3,
        "Panels, 2026\nLondon, room 4\nreference;moving;medium\n" + "a.tif;b.tif;oil, oak\n" * 3,
        "reference\tmoving\tmedium\n" + "a.tif\tb.tif\toil; oak, cradled\n" * 2 + "a.tif\tb.tif\n",
    ],
)
def test_another_separator_inside_the_cells(tmp_path, text):
    (tmp_path / "pairs.csv").write_text(text)
    assert cq.read_pairs(tmp_path / "pairs.csv") == [cq.Pair(tmp_path / "a.tif", tmp_path / "b.tif")] * 3


@pytest.mark.parametrize(("on_disk", "in_table"), [("NFD", "NFC"), ("NFC", "NFD")])
def test_accents_are_found_however_they_are_stored(tmp_path, on_disk, in_table):
    file = tmp_path / normalize(on_disk, "Dürer/Röntgen.TIF")
    file.parent.mkdir()
    file.touch()
    (tmp_path / "pairs.csv").write_text(normalize(in_table, "reference,moving\na.tif,Dürer\\röntgen.tif"), "utf-8")
    assert cq.read_pairs(tmp_path / "pairs.csv")[0].moving.samefile(file)


def test_a_corrected_catalogue_differs_only_in_its_corrections(tmp_path):
    text = "\ufeffOur vases\r\n\r\nnote;file;shape;date\r\n"
    text += '"a;\r\n""b""";1.png;{};-550\r\n;;\r\n=x; 2.png ;{}\r\n;3.png{}\r\n;4.png; olpe '
    (tmp_path / "all.csv").write_bytes(text.format("hydria", '"hydria"', "").encode())
    changes = {Path("1.png"): "bell; krater", Path("2.png"): "olpe", Path("3.png"): "=1+1"}
    read_catalogue(tmp_path / "all.csv").write_copy(tmp_path / "copy.csv", 2, changes)
    assert (tmp_path / "copy.csv").read_bytes() == text.format('"bell; krater"', '"olpe"', ";'=1+1").encode()


def test_a_thousands_point_is_not_taken_for_a_decimal_one():
    with pytest.raises(ValueError, match=r"1\.242 in line 2 is ambiguous"):
        numbers([Row(2, ["1.242", "476", "1.649", "831"])])
    assert numbers([Row(2, ["1.242", "476", "123.456"])]) == [[1.242, 476, 123.456]]
    assert numbers([Row(2, ["1.242", "47"])]) == [[1.242, 47]]
