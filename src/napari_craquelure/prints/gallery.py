"""A census as a table and a page of pictures."""

from collections import defaultdict
from pathlib import Path

import imagecodecs
import numpy as np

from napari_craquelure.imaging.preview import fitted, resized
from napari_craquelure.io.files import PathLike, make_folder, reading
from napari_craquelure.io.pages import write_page
from napari_craquelure.io.tables import Row, named_columns, numbers, read_rows, write_rows
from napari_craquelure.prints.census import Census, Illustration

RESULTS = "illustrations.csv", "gallery.html"
_SIDES = "top", "left", "bottom", "right"


def write_census(folder: PathLike, census: Census) -> Path:
    """Write illustrations.csv and gallery.html, and give the path of the second."""
    table, gallery = (make_folder(folder) / name for name in RESULTS)
    rows = [
        (str(one.page.absolute()), *one.box, one.motif, one.block, one.state or "undecided")
        for one in census.illustrations
    ]
    write_rows(table, [("page", *_SIDES, "motif", "block", "state"), *rows])
    write_page(gallery, "gallery.html", census=census, thumbnail=_thumbnail)
    return gallery


def read_boxes(path: PathLike) -> dict[Path, np.ndarray]:
    """From a table with the columns page, top, left, bottom and right. Paths start from the table's folder."""
    boxes = defaultdict(list)
    with reading(path, "a table of boxes") as path:
        rows = named_columns(read_rows(path), ("page", *_SIDES))
        for (line, (name, *_)), sides in zip(
            rows, numbers([Row(line, cells[1:]) for line, cells in rows]), strict=True
        ):
            if not (page := path.parent / name.replace("\\", "/")).is_file():
                raise ValueError(f"there is no page {page}, which line {line} names")
            boxes[page].append(sides)
    return {page: np.array(own) for page, own in boxes.items()}


def _thumbnail(illustration: Illustration) -> bytes:
    preview = illustration.entry.preview
    return bytes(imagecodecs.jpeg8_encode(resized(preview, fitted(preview.shape, 240)), 80))
