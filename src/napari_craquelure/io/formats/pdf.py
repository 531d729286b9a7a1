"""Draw the pages of a PDF with PDFium, each as finely as it was scanned."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np

from napari_craquelure.imaging.image import Image
from napari_craquelure.io.extras import library
from napari_craquelure.io.formats import conventions

pdfium = library("pypdfium2", "PDF files")
_PDFIUM = Lock()  # it can't serve two threads, even with two documents
_POINTS_PER_INCH = 72
_DPI_WITHOUT_SCAN = 300
_SMALLEST_SCAN = 0.1  # of the page's area: a library's stamp must not set the resolution
_LARGEST_PIXELS = 300_000_000
_ROUNDING = 1e-5  # of a side: PDFium rounds sizes up, and one pixel too many would blur the whole scan


def page_count(path: Path) -> int:
    with _open_book(path) as book:
        return len(book)


def read(path: Path, page: int | None = None) -> Image:
    """`page` counts from 1."""
    with _open_book(path) as book:
        if page is None and len(book) > 1:
            raise ValueError(f"it is a book of {len(book)} pages; name one, as in {path.name}#page=1")
        number = 1 if page is None else page
        conventions.check_page(number, len(book))
        sheet = book[number - 1]
        scale = _pixels_per_point(sheet)
        if math.prod(sheet.get_size()) * scale**2 > _LARGEST_PIXELS:
            raise ValueError(f"the page has more than {_LARGEST_PIXELS // 10**6} million pixels")
        drawn = sheet.render(scale * (1 - _ROUNDING), rev_byteorder=True, draw_annots=False, may_draw_forms=False)
        pixels = np.array(drawn.to_numpy()[..., :3])
        drawn.close()
    dpi = scale * _POINTS_PER_INCH
    return Image((pixels,), rgb=True).with_spacing(conventions.print_resolution(dpi, dpi))


@contextmanager
def _open_book(path: Path) -> Iterator[Any]:
    with _PDFIUM:
        try:
            with pdfium.PdfDocument(path) as book:
                yield book
        except pdfium.PdfiumError as error:
            is_locked = error.err_code == pdfium.raw.FPDF_ERR_PASSWORD
            raise ValueError("it needs a password" if is_locked else "it is damaged or cut short") from error


def _pixels_per_point(sheet: Any) -> float:
    """Of the finest scan on a page."""
    smallest = _SMALLEST_SCAN * math.prod(sheet.get_size())
    areas = ((picture, _area(picture)) for picture in sheet.get_objects([pdfium.raw.FPDF_PAGEOBJ_IMAGE]))
    scales = (math.sqrt(math.prod(picture.get_px_size()) / area) for picture, area in areas if area > smallest)
    return max(scales, default=_DPI_WITHOUT_SCAN / _POINTS_PER_INCH)


def _area(placed: Any) -> float:
    """What an object makes of a unit square, in square points. It may lie inside other objects."""
    matrix = placed.get_matrix()
    return float(abs(matrix.a * matrix.d - matrix.b * matrix.c) * (_area(placed.container) if placed.container else 1))
