"""The one reader and the one writer, behind napari, the console and the shell."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from napari_craquelure.imaging.image import Image, Shape, from_arrays
from napari_craquelure.io.dispatch import import_book_reader, import_reader, write_as
from napari_craquelure.io.files import PathLike, reading, stamp
from napari_craquelure.io.stores import image_group
from napari_craquelure.io.suffixes import READABLE, WRITERS, check_output, format_of, is_url, name_of, split_page
from napari_craquelure.progress import Progress, silent

type ImageLike = Image | PathLike | Any


def read_image(path: PathLike) -> Image:
    """Open an image or a cube, upright, with its bit depth, colour profile, pixel size and band names.

    Large files are read lazily wherever their format allows it. What a reader doesn't understand is refused by name.

    Args:
        path: A file, a page of a PDF or a TIFF as "book.pdf#page=7", or the web address of a file or an IIIF image.

    >>> xray = cq.read_image("xray.dcm")
    >>> xray.pixel_size_mm, xray.scale_source
    (0.05, 'from the DICOM header')
    """
    if is_url(path):
        from napari_craquelure.io.download import download_image  # which reads its files with this function

        return download_image(str(path))
    with reading(path, "an image") as path:
        file, page = split_page(path)
        before = stamp(file)
        if page is None:
            image = import_reader(format_of(file)).read(file)
        elif book_reader := import_book_reader(format_of(file)):
            image = book_reader.read(file, page)
        else:
            raise ValueError("only a PDF or a TIFF has pages")
        sources = tuple(map(Path.resolve, image.sources or (file,)))
        stamps = tuple(before if source == before.path else stamp(source) for source in sources)
        return replace(image, name=name_of(path), sources=sources, stamps=stamps)


def write_image(path: PathLike, image: ImageLike, *, compress: bool = False, progress: Progress = silent) -> None:
    """Write an image with all its facts. The file appears only once it is complete, and never in place of an input.

    Args:
        path: Ends in .tif (a pyramid), .zarr (OME-Zarr), .png, .jpg or .hdr (ENVI).
        image: An `Image`, a path or an array.
        compress: Deflate a TIFF, without loss.
        progress: Called with the share done and the activity.

    >>> cq.write_image("xray_registered.tif", cq.warp("xray.tif", result))
    """
    image = as_image(image)
    check_output(path, image.sources)
    write_as(WRITERS[Path(path).suffix.lower()], Path(path), image, compress, progress)


def as_image(image: ImageLike, size: Shape | None = None) -> Image:
    """`size`, if known, tells an array's bands from its rows and columns."""
    if isinstance(image, Image):
        return image
    if isinstance(image, str | os.PathLike):
        return read_image(image)
    shape = getattr(image, "shape", ())
    if shape[:2] == size:
        return from_arrays([image], bands_first=False)
    return from_arrays([image], bands_first=True if shape[1:] == size else None)


def can_read(path: PathLike) -> bool:
    """A quick guess, by the suffix, the first bytes or a store's attributes."""
    path = Path(path)
    try:
        if path.is_dir():
            return bool(image_group(path))
        return path.suffix.lower() in READABLE or format_of(path) not in (None, "pdf")
    except OSError, ValueError:
        return False
