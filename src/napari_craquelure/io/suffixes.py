"""Which files can be read and written. Asking loads no image library."""

from collections.abc import Iterable
from itertools import chain
from pathlib import Path

from napari_craquelure.errors import FileError
from napari_craquelure.io.files import PathLike, check_destination, printable
from napari_craquelure.io.stores import is_replaceable

CUBE_DATA = ".raw", ".img", ".bil", ".bip", ".bsq", ".dat", ".hyspex"  # each has a header beside it
CUBE_HEADERS = ".hdr", ".rpl"
CAMERA_RAW = ".dng", ".cr2", ".cr3", ".nef", ".arw", ".orf", ".rw2", ".raf", ".iiq", ".3fr", ".fff", ".pef"
UNREAD_PICTURES = ".pdf", ".psd", ".psb", ".gif", ".heic", ".heif", ".avif", ".jxl", ".exr", ".djvu", *CAMERA_RAW
# By the name of their module in `formats`.
READERS = {
    "tiff": (".tif", ".tiff", ".btf", ".tf8"),
    "pictures": (".png", ".jpg", ".jpeg", ".webp", ".bmp"),
    "jpeg2000": (".jp2", ".j2k", ".jpx", ".jpf"),
    "dicom": (".dcm", ".dicom", ".diconde"),
    "cubes": (*CUBE_HEADERS, *CUBE_DATA),
    "ome_zarr": (".zarr",),
}
WRITERS = {
    ".tif": "tiff_writer",
    ".tiff": "tiff_writer",
    ".zarr": "ome_zarr_writer",
    ".png": "png",
    ".jpg": "jpeg",
    ".jpeg": "jpeg",
}
READABLE = tuple(suffix for suffixes in READERS.values() for suffix in suffixes)
VOLUMES = ".nii", ".nii.gz", ".nrrd", ".mha", ".mhd"
TABLES = ".csv", ".tsv", ".txt"
_SIGNATURES = dict.fromkeys([b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"], "tiff")
_SIGNATURES |= dict.fromkeys([b"\0\0\0\x0cjP  ", b"\xff\x4f\xff\x51"], "jpeg2000")
_SIGNATURES |= dict.fromkeys([b"\x89PNG", b"\xff\xd8\xff"], "pictures")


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


def name_of(path: Path) -> str:
    return printable(path.stem.removesuffix(".ome"))


def reader_for(path: Path) -> str | None:
    """By what the file holds, which counts for more than its suffix, and then by that. None if neither tells."""
    if path.is_dir():
        return "ome_zarr"
    with path.open("rb") as file:
        head = file.read(132)
    if not head:
        raise ValueError("the file is empty")
    suffix = path.suffix.lower()
    if head[128:] == b"DICM":
        return "dicom"
    if suffix in CUBE_DATA and _has_header(path):  # its first pixels may look like anything
        return "cubes"
    by_content = (name for start, name in _SIGNATURES.items() if head.startswith(start))
    by_suffix = (name for name in ("cubes", "dicom") if suffix in READERS[name])
    return next(chain(by_content, by_suffix), "cubes" if not suffix and _has_header(path) else None)


def _has_header(path: Path) -> bool:
    return any(path.with_name(stem + suffix).is_file() for stem in (path.name, path.stem) for suffix in CUBE_HEADERS)
