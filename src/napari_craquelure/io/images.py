"""The one reader and the one writer, behind napari, the console and the shell."""

import os
from collections.abc import Callable
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any, TypeAlias

from napari_craquelure.imaging.image import Image, Shape, from_arrays
from napari_craquelure.io.files import PathLike, reading, stamp, writing
from napari_craquelure.io.stores import image_group
from napari_craquelure.io.suffixes import CAMERA_RAW, READABLE, WRITERS, check_output, name_of, reader_for
from napari_craquelure.progress import Progress, silent

ImageLike: TypeAlias = Image | PathLike | Any


def read_image(path: PathLike) -> Image:
    """Open an image or a cube, upright, with its bit depth, colour profile, pixel size and band names.

    Large files are read lazily wherever their format allows it. What a reader doesn't understand is refused by name.

    >>> xray = cq.read_image("xray.dcm")
    >>> xray.pixel_size_mm, xray.scale_source
    (0.05, 'from the DICOM header')
    """
    with reading(path, "an image") as path:
        before = stamp(path)
        image: Image = _format(reader_for(path) or "pictures").read(path)
        sources = tuple(map(Path.resolve, image.sources or (path,)))
        stamps = tuple(before if source == before.path else stamp(source) for source in sources)
        return replace(image, name=name_of(path), sources=sources, stamps=stamps)


def write_image(path: PathLike, image: ImageLike, *, compress: bool = False, progress: Progress = silent) -> None:
    """Write an image with all its facts. The file appears only once it is complete, and never in place of an input.

    Args:
        path: Ends in .tif (a pyramid), .zarr (OME-Zarr), .png or .jpg.
        image: An `Image`, a path or an array.
        compress: Deflate a TIFF, without loss.
        progress: Called with the share done and the activity.

    >>> cq.write_image("xray_registered.tif", cq.warp("xray.tif", result))
    """
    image = as_image(image)
    check_output(path, image.sources)
    write: Callable[[Path, Image, bool, Progress], None] = _format(WRITERS[Path(path).suffix.lower()]).write
    with writing(path, over_folder=True) as draft:
        write(draft, image, compress, progress)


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
        return path.suffix.lower() in READABLE or (path.suffix.lower() not in CAMERA_RAW and bool(reader_for(path)))
    except (OSError, ValueError):
        return False


def _format(name: str) -> Any:
    """A format's libraries are only imported when a file needs them."""
    return import_module(f"napari_craquelure.io.formats.{name}")
