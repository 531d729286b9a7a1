from pathlib import Path

import pytest

import napari_craquelure as cq
from napari_craquelure.io.catalogue import read_catalogue

IMAGES = [Path("/museum/greek/vase 1.TIF"), Path("/museum/roman/Tafel Ä.png"), Path("/museum/unlisted.png")]


def shapes(tmp_path, text):
    (tmp_path / "catalogue.csv").write_text(text, "utf-8")
    return read_catalogue(tmp_path / "catalogue.csv").values(IMAGES, "shape")


@pytest.mark.parametrize(
    "text",
    [
        "file,shape\nvase 1.TIF,Hydria\nTafel Ä.png,Hydria",
        "\ufeffOur vases\n\nShape ;File Name\nHydria;VASE\N{NO-BREAK SPACE}1\n;\n hydria ;tafel a\u0308.PNG\n",
        "image\tshape\tnote\ngreek\\vase 1.tif\tHydria\n./roman/Tafel Ä.png\tHYDRIA\nroman/vase 1.tif\tOlpe",
    ],
)
def test_tables_as_people_type_them(tmp_path, text):
    assert shapes(tmp_path, text) == ["Hydria", "Hydria", ""]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("file,shape\nvase 1,Hydria\nvase 1.tif,Olpe", "Lines 2 and 3"),
        ("file,kind\nvase 1,Hydria", "no column named shape, only file, kind"),
        ("file,shape,Shape\nvase 1,a,b", "two columns"),
        ("file,shape\nother,Hydria", "lists none"),
        ("name,shape\nvase 1,Hydria", "no header"),
    ],
)
def test_what_is_ambiguous_or_missing_is_named(tmp_path, text, cause):
    with pytest.raises(cq.FileError, match=cause):
        shapes(tmp_path, text)


def test_a_name_that_fits_two_folders_is_refused(tmp_path):
    (tmp_path / "catalogue.csv").write_text("file,shape\n1,Hydria")
    catalogue = read_catalogue(tmp_path / "catalogue.csv")
    assert catalogue.values([Path("a/1.tif"), Path("a/1.jpg")], "shape") == ["Hydria"] * 2
    with pytest.raises(cq.FileError, match="Add the folder"):
        catalogue.values([Path("a/1.tif"), Path("b/1.tif")], "shape")
