"""Which files can be read and written. Asking loads no image library."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from napari_craquelure.errors import FileError
from napari_craquelure.io.files import PathLike, check_destination, printable
from napari_craquelure.io.stores import is_replaceable

InputFormat = Literal["tiff", "pictures", "jpeg2000", "dicom", "cubes", "ome_zarr", "psd", "hdf5", "camera_raw", "pdf"]
OutputFormat = Literal["tiff", "ome_zarr", "png", "jpeg", "envi"]

CUBE_DATA = ".raw", ".img", ".bil", ".bip", ".bsq", ".dat", ".hyspex"  # each has a header beside it
CUBE_HEADERS = ".hdr", ".rpl"
CAMERA_RAW = ".dng", ".cr2", ".cr3", ".nef", ".arw", ".orf", ".rw2", ".raf", ".iiq", ".3fr", ".fff", ".pef"
PDF = ".pdf"  # in a folder of images it is more often a report than a picture
UNREAD_PICTURES = PDF, ".gif", ".heic", ".heif", ".avif", ".jxl", ".exr", ".djvu"
READERS: dict[InputFormat, tuple[str, ...]] = {
    "tiff": (".tif", ".tiff", ".btf", ".tf8"),
    "pictures": (".png", ".jpg", ".jpeg", ".webp", ".bmp"),
    "jpeg2000": (".jp2", ".j2k", ".jpx", ".jpf"),
    "dicom": (".dcm", ".dicom", ".diconde"),
    "cubes": (*CUBE_HEADERS, *CUBE_DATA),
    "ome_zarr": (".zarr",),
    "psd": (".psd", ".psb"),
    "hdf5": (".h5", ".hdf5", ".nxs"),
    "camera_raw": CAMERA_RAW,
}
WRITERS: dict[str, OutputFormat] = {
    ".tif": "tiff",
    ".tiff": "tiff",
    ".zarr": "ome_zarr",
    ".png": "png",
    ".jpg": "jpeg",
    ".jpeg": "jpeg",
    ".hdr": "envi",
}
READABLE = tuple(suffix for suffixes in READERS.values() for suffix in suffixes)
VOLUMES = ".nii", ".nii.gz", ".nrrd", ".mha", ".mhd"
SPREADSHEETS = ".xlsx", ".ods"
TABLES = ".csv", ".tsv", ".txt", *SPREADSHEETS
_SIGNATURES: dict[InputFormat, tuple[bytes, ...]] = {
    "tiff": (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"),
    "jpeg2000": (b"\0\0\0\x0cjP  ", b"\xff\x4f\xff\x51"),
    "pictures": (b"\x89PNG", b"\xff\xd8\xff"),
    "psd": (b"8BPS",),
    "hdf5": (b"\x89HDF",),
    "pdf": (b"%PDF",),
}
_MAY_LACK_A_SIGNATURE: tuple[InputFormat, ...] = "cubes", "dicom", "hdf5", "camera_raw"
_DICOM_PREAMBLE = 128  # bytes before its signature
_PAGE = re.compile(r"(.+)#page=(\d{1,9})")


def check_output(path: PathLike, inputs: Iterable[Path]) -> None:
    """Refuse a bad name for an image before any time is spent on making it."""
    path = Path(path)
    check_destination(path, inputs, tuple(WRITERS))
    if not path.is_dir():
        return
    if path.suffix.lower() != ".zarr" or not any((path / marker).exists() for marker in ("zarr.json", ".zgroup")):
        raise FileError(f"Can't write {path.name}: a folder has that name.")
    if not is_replaceable(path):
        raise FileError(f"{path.name} holds data that were not saved from here, and stays. Choose another name.")


def is_url(text: object) -> bool:
    return isinstance(text, str) and text.lower().startswith(("http://", "https://"))


def page_of(book: Path, number: int) -> Path:
    return book.with_name(f"{book.name}#page={number}")


def split_page(path: Path) -> tuple[Path, int | None]:
    """The file, and the number from 1 of its page if the path names one, as book.pdf#page=7 does."""
    found = _PAGE.fullmatch(path.name)
    return (path.with_name(found[1]), int(found[2])) if found and not path.exists() else (path, None)


def name_of(path: Path) -> str:
    file, page = split_page(path)
    return printable(file.stem.removesuffix(".ome") + (f", page {page}" if page else ""))


def format_of(path: Path) -> InputFormat | None:
    """By what the file holds, which counts for more than its suffix, and then by that. None if neither tells."""
    if path.is_dir():
        return "ome_zarr"
    with path.open("rb") as file:
        head = file.read(_DICOM_PREAMBLE + 4)
    if not head:
        raise ValueError("the file is empty")
    suffix = path.suffix.lower()
    if head[_DICOM_PREAMBLE:] == b"DICM":
        return "dicom"
    if suffix in CUBE_DATA and _has_header(path):  # its first pixels may look like anything
        return "cubes"
    if suffix in CAMERA_RAW and head.startswith((b"II", b"MM")):  # a TIFF, but its first page is only a preview
        return "camera_raw"
    for name, starts in _SIGNATURES.items():
        if head.startswith(starts):
            return name
    for name in _MAY_LACK_A_SIGNATURE:
        if suffix in READERS[name]:
            return name
    return "cubes" if not suffix and _has_header(path) else None


def _has_header(path: Path) -> bool:
    return any(path.with_name(stem + suffix).is_file() for stem in (path.name, path.stem) for suffix in CUBE_HEADERS)
