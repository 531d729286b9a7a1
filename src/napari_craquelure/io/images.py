"""The one reader and the one writer, behind napari, the console and the shell."""

import os
from collections.abc import Callable
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any, TypeAlias

from napari_craquelure.errors import FileError
from napari_craquelure.imaging.image import Image, Shape, from_arrays
from napari_craquelure.io.files import PathLike, reading, refuse_to_overwrite, writing
from napari_craquelure.progress import Progress, silent

ImageLike: TypeAlias = Image | PathLike | Any

# Each module of `formats` is only imported when a file needs it.
_READERS = {
    "tiff": (".tif", ".tiff", ".btf", ".tf8"),
    "pictures": (".png", ".jpg", ".jpeg", ".jp2", ".j2k", ".jpx", ".jpf", ".webp", ".bmp"),
    "dicom": (".dcm", ".dicom", ".diconde"),
    "cubes": (".hdr", ".rpl", ".raw", ".img", ".bil", ".bip", ".bsq", ".dat"),
    "ome_zarr": (".zarr",),
}
_WRITERS = {".tif": "tiff_writer", ".tiff": "tiff_writer", ".zarr": "ome_zarr", ".png": "png", ".jpg": "jpeg", ".jpeg": "jpeg"}
_SIGNATURES = {b"II*\0": "tiff", b"MM\0*": "tiff", b"II+\0": "tiff", b"MM\0+": "tiff"}
READABLE = tuple(suffix for suffixes in _READERS.values() for suffix in suffixes)
WRITABLE = tuple(_WRITERS)


def read_image(path: PathLike) -> Image:
    """Open an image or a cube, upright, with its bit depth, colour profile, pixel size and band names.

    Large files are read lazily wherever their format allows it.
    """
    with reading(path, "an image") as path:
        image: Image = _format(_reader_for(path)).read(path)
        return replace(image, name=name_of(path), sources=tuple(map(Path.resolve, image.sources or (path,))))


def write_image(path: PathLike, image: ImageLike, *, compress: bool = False, progress: Progress = silent) -> None:
    """Write a tiled pyramidal TIFF, an OME-Zarr, a PNG or a JPEG, by the suffix. `compress` applies to TIFF.

    The file appears only once it is complete, and never in place of one that the image was made from.
    """
    image = as_image(image)
    check_output(path, image.sources)
    write: Callable[[Path, Image, bool, Progress], None] = _format(_WRITERS[Path(path).suffix.lower()]).write
    with writing(path) as draft:
        write(draft, image, compress, progress)


def check_output(path: PathLike, inputs: tuple[Path, ...]) -> None:
    """Refuse a bad name for an image before any time is spent on making it."""
    path = Path(path)
    refuse_to_overwrite(path, inputs)
    if path.suffix.lower() not in _WRITERS:
        raise FileError(f"Can't write {path.name}: its name must end in .tif, .zarr, .png or .jpg.")
    if not path.parent.is_dir():
        raise FileError(f"Can't write {path.name}: the folder {path.parent} does not exist.")
    if path.is_dir() and not any((path / marker).exists() for marker in ("zarr.json", ".zgroup")):
        raise FileError(f"Can't write {path.name}: a folder has that name.")


def as_image(image: ImageLike, size: Shape | None = None) -> Image:
    """`size`, if known, tells an array's bands from its rows and columns."""
    if isinstance(image, Image):
        return image
    if isinstance(image, str | os.PathLike):
        return read_image(image)
    shape = getattr(image, "shape", ())
    return from_arrays([image], bands_first=False if shape[:2] == size else True if shape[1:] == size else None)


def name_of(path: Path) -> str:
    return path.stem.removesuffix(".ome")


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
    named = next((name for name in ("cubes", "dicom") if path.suffix.lower() in _READERS[name]), "pictures")
    return _SIGNATURES.get(head[:4], named)


def _format(name: str) -> Any:
    return import_module(f"napari_craquelure.io.formats.{name}")
