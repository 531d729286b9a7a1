"""Which files can be read and written. Asking loads no image library."""

from collections.abc import Iterable
from pathlib import Path

from napari_craquelure.errors import FileError
from napari_craquelure.io.files import PathLike, check_destination

CUBE_DATA = ".raw", ".img", ".bil", ".bip", ".bsq", ".dat"  # each has a header beside it
# By the name of their module in `formats`.
READERS = {
    "tiff": (".tif", ".tiff", ".btf", ".tf8"),
    "pictures": (".png", ".jpg", ".jpeg", ".jp2", ".j2k", ".jpx", ".jpf", ".webp", ".bmp"),
    "dicom": (".dcm", ".dicom", ".diconde"),
    "cubes": (".hdr", ".rpl", *CUBE_DATA),
    "ome_zarr": (".zarr",),
}
WRITERS = {
    ".tif": "tiff_writer",
    ".tiff": "tiff_writer",
    ".zarr": "ome_zarr",
    ".png": "png",
    ".jpg": "jpeg",
    ".jpeg": "jpeg",
}
READABLE = tuple(suffix for suffixes in READERS.values() for suffix in suffixes)
VOLUMES = ".nii", ".nii.gz", ".nrrd", ".mha", ".mhd"
TABLES = ".csv", ".tsv", ".txt"


def check_output(path: PathLike, inputs: Iterable[Path]) -> None:
    """Refuse a bad name for an image before any time is spent on making it."""
    path = Path(path)
    check_destination(path, inputs, tuple(WRITERS))
    is_store = path.suffix.lower() == ".zarr" and any((path / marker).exists() for marker in ("zarr.json", ".zgroup"))
    if path.is_dir() and not is_store:
        raise FileError(f"Can't write {path.name}: a folder has that name.")


def name_of(path: Path) -> str:
    return path.stem.removesuffix(".ome")
