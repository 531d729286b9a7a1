"""The one reader and the one writer, behind napari, the console and the shell."""

import os
from collections.abc import Callable
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any, TypeAlias

from napari_craquelure.imaging.image import Image, Shape, from_arrays
from napari_craquelure.io.files import PathLike, reading, stamp, writing
from napari_craquelure.io.suffixes import READERS, WRITERS, check_output, name_of
from napari_craquelure.progress import Progress, silent

ImageLike: TypeAlias = Image | PathLike | Any

_SIGNATURES = {b"II*\0": "tiff", b"MM\0*": "tiff", b"II+\0": "tiff", b"MM\0+": "tiff"}


def read_image(path: PathLike) -> Image:
    """Open an image or a cube, upright, with its bit depth, colour profile, pixel size and band names.

    Large files are read lazily wherever their format allows it.
    """
    with reading(path, "an image") as path:
        before = stamp(path)
        image: Image = _format(_reader_for(path)).read(path)
        sources = tuple(map(Path.resolve, image.sources or (path,)))
        stamps = tuple(before if source == before.path else stamp(source) for source in sources)
        return replace(image, name=name_of(path), sources=sources, stamps=stamps)


def write_image(path: PathLike, image: ImageLike, *, compress: bool = False, progress: Progress = silent) -> None:
    """Write a tiled pyramidal TIFF, an OME-Zarr, a PNG or a JPEG, by the suffix. `compress` applies to TIFF.

    The file appears only once it is complete, and never in place of one that the image was made from.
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


def _reader_for(path: Path) -> str:
    """What a file holds counts for more than its suffix, which people change."""
    if path.is_dir():
        return "ome_zarr"
    with path.open("rb") as file:
        head = file.read(132)
    if not head:
        raise ValueError("the file is empty")
    if head[128:] == b"DICM":
        return "dicom"
    named = next((name for name in ("cubes", "dicom") if path.suffix.lower() in READERS[name]), "pictures")
    return _SIGNATURES.get(head[:4], named)


def _format(name: str) -> Any:
    """A format's libraries are only imported when a file needs them."""
    return import_module(f"napari_craquelure.io.formats.{name}")
