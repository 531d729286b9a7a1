"""From the name of a format to its reader or writer. Only then are its libraries imported."""

from pathlib import Path
from typing import Protocol, assert_never

from napari_craquelure.imaging.image import Image
from napari_craquelure.io import formats
from napari_craquelure.io.files import writing
from napari_craquelure.io.suffixes import InputFormat, OutputFormat
from napari_craquelure.progress import Progress


class Reader(Protocol):
    def read(self, path: Path, /) -> Image: ...


class BookReader(Protocol):
    """Pages count from 1."""

    def page_count(self, path: Path, /) -> int: ...
    def read(self, path: Path, page: int, /) -> Image: ...


def import_reader(name: InputFormat | None) -> Reader:
    match name:
        case "tiff":
            return formats.tiff
        case "pictures" | None:  # it says what an unknown file is not
            return formats.pictures
        case "jpeg2000":
            return formats.jpeg2000
        case "dicom":
            return formats.dicom
        case "cubes":
            return formats.cubes
        case "ome_zarr":
            return formats.ome_zarr
        case "psd":
            return formats.psd
        case "hdf5":
            return formats.hdf5
        case "camera_raw":
            return formats.camera_raw
        case "pdf":
            return formats.pdf
    assert_never(name)


def import_book_reader(name: InputFormat | None) -> BookReader | None:
    """None if the format has no pages."""
    if name == "pdf":
        return formats.pdf
    return formats.tiff if name == "tiff" else None


def write_as(name: OutputFormat, path: Path, image: Image, compress: bool, progress: Progress) -> None:
    """The file takes its name only once it is complete."""
    if name == "envi":  # it has two files to put in place
        formats.envi_writer.write(path, image, progress)
        return
    with writing(path, over_folder=True) as draft:
        match name:
            case "tiff":
                formats.tiff_writer.write(draft, image, compress, progress)
            case "ome_zarr":
                formats.ome_zarr_writer.write(draft, image, progress)
            case "png":
                formats.png.write(draft, image, progress)
            case "jpeg":
                formats.jpeg.write(draft, image, progress)
            case _:
                assert_never(name)
