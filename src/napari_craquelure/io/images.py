"""The one reader and the one writer, behind napari, the console and the shell."""

import os
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any, TypeAlias

from napari_craquelure.imaging.image import Image, Shape, from_arrays
from napari_craquelure.io.files import PathLike, reading, stamp, writing
from napari_craquelure.io.stores import image_group
from napari_craquelure.io.suffixes import READABLE, WRITERS, check_output, is_url, name_of, reader_for, split_page
from napari_craquelure.progress import Progress, silent

ImageLike: TypeAlias = Image | PathLike | Any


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
        reader = reader_for(file) or "pictures"
        if page is not None and reader not in ("pdf", "tiff"):
            raise ValueError("only a PDF or a TIFF has pages")
        image: Image = _format(reader).read(file) if page is None else _format(reader).read(file, page)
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
    writer = WRITERS[Path(path).suffix.lower()]
    if writer == "envi_writer":  # it has two files to put in place
        _format(writer).write(Path(path), image, progress)
        return
    with writing(path, over_folder=True) as draft:
        _format(writer).write(draft, image, compress, progress)


def as_image(image: ImageLike, size: Shape | None = None) -> Image:
    """`size`, if known, tells an array's bands from its rows and columns."""
    if isinstance(image, Image):
        return image
    if isinstance(image, str | os.PathLike):
        return read_image(image)
    shape = getattr(image, "shape", ())
    return from_arrays([image], bands_first=False if shape[:2] == size else True if shape[1:] == size else None)


def can_read(path: PathLike) -> bool:
    """A quick guess, by the suffix, the first bytes or a store's attributes."""
    path = Path(path)
    try:
        if path.is_dir():
            return bool(image_group(path))
        return path.suffix.lower() in READABLE or reader_for(path) not in (None, "pdf")
    except (OSError, ValueError):
        return False


def _format(name: str) -> Any:
    """A format's libraries are only imported when a file needs them."""
    return import_module(f"napari_craquelure.io.formats.{name}")
