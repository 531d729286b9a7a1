"""A census as a table and a page of pictures."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import groupby
from pathlib import Path

import imagecodecs
import numpy as np

from napari_craquelure.imaging.preview import fitted, resized
from napari_craquelure.io.files import PathLike, printable, reading
from napari_craquelure.io.outputs import claim
from napari_craquelure.io.pages import write_page
from napari_craquelure.io.suffixes import split_page
from napari_craquelure.io.tables import Row, file_named, named_columns, numbers, read_rows, write_rows
from napari_craquelure.prints.census import Census
from napari_craquelure.prints.sorting import THUMBNAIL

_SIDES = "top", "left", "bottom", "right"


def write_census(folder: PathLike, census: Census, inputs: Iterable[Path] = ()) -> Path:
    """Write illustrations.csv and gallery.html, and give the path of the second.

    Only an unedited census of the same pages is replaced. If other files have these names, ours get a number.

    Args:
        folder: Where they go.
        census: What `take_census` gave.
        inputs: Files to keep in any case, such as the table that the boxes came from.

    >>> webbrowser.open(cq.prints.write_census("census", census).absolute().as_uri())
    """
    rows = [
        (
            printable(str(one.page.absolute())),
            *one.box,
            one.motif,
            one.block,
            one.state or "undecided",
            one.subject or "",
        )
        for one in census.illustrations
    ]
    subjects = [(subject, list(alike)) for subject, alike in groupby(census.illustrations, lambda one: one.subject)]
    outputs = claim(folder, ["illustrations.csv", "gallery.html"], [census.folder.resolve()], inputs)
    with outputs.writing() as (table, gallery):
        write_rows(table, [("page", *_SIDES, "motif", "block", "state", "subject"), *rows])
        write_page(gallery, "gallery.html", census=census, subjects=subjects, thumbnail=_thumbnail, printable=printable)
    return outputs.paths[1]


def read_boxes(path: PathLike) -> dict[Path, np.ndarray]:
    """Boxes for `take_census`, by page.

    Args:
        path: A table with the columns page, top, left, bottom and right. Pages are named from its folder.

    >>> cq.prints.take_census("pages", cq.prints.read_boxes("corrected.csv"))
    """
    boxes = defaultdict(list)
    with reading(path, "a table of boxes") as path:
        rows = named_columns(read_rows(path), ("page", *_SIDES))
        for (line, (name, *_)), sides in zip(
            rows, numbers([Row(line, cells[1:]) for line, cells in rows]), strict=True
        ):
            page = file_named(path, name)
            if not split_page(page)[0].is_file():
                raise ValueError(f"there is no page {page}, which line {line} names")
            boxes[page].append(sides)
    return {page: np.array(own) for page, own in boxes.items()}


def _thumbnail(pixels: np.ndarray) -> bytes:
    return bytes(imagecodecs.jpeg8_encode(resized(pixels, fitted(pixels.shape, THUMBNAIL)), 80))
