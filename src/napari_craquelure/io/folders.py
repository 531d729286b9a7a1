"""The images in folders, and the pictures that were passed over."""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from napari_craquelure.errors import FileError
from napari_craquelure.io.files import PathLike
from napari_craquelure.io.suffixes import (
    CAMERA_RAW,
    CUBE_DATA,
    CUBE_HEADERS,
    READABLE,
    READERS,
    UNREAD_PICTURES,
    VOLUMES,
    format_of,
)

REGISTERED = "_registered"  # ends the names of a batch's own outputs
_MASTERS = *CAMERA_RAW, *READERS["psd"], *READERS["hdf5"]  # which people keep beside what they export from them
_EXPORTS = *READERS["tiff"], *READERS["pictures"]


@dataclass
class Survey:
    """Nothing that could be a picture is left out. Hidden files, tables and notes are no pictures."""

    images: list[Path] = field(default_factory=list)
    skipped: dict[Path, str] = field(default_factory=dict)  # with a sentence that names it and says why
    folders: list[Path] = field(default_factory=list)  # that have not been looked into


def survey(folder: PathLike, deep: bool = True) -> Survey:
    """What a folder holds, and with `deep` its subfolders too.

    >>> found = survey("pages")
    >>> print(*found.skipped.values())
    """
    if not Path(folder).is_dir():
        raise FileError(f"There is no folder {folder}.")
    found = Survey(folders=[Path(folder)])
    visited: set[Path] = set()
    while found.folders and (deep or not visited):
        current = found.folders.pop()
        if current.resolve() not in visited:  # a link may lead in a circle
            visited.add(current.resolve())
            _look_into(current, found)
    found.images.sort()
    return found


def images_under(folder: PathLike) -> list[Path]:
    """Those of subfolders too. A folder with none is an error: it may be a drive that is not plugged in."""
    found = survey(folder)
    if not found.images:
        raise FileError(" ".join([f"There are no images in {folder}.", *list(found.skipped.values())[:1]]))
    return found.images


def is_store(path: Path) -> bool:
    return path.suffix.lower() == ".zarr"


def _look_into(folder: Path, found: Survey) -> None:
    """Sort a folder's members into `found`."""
    try:
        members = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    except OSError as error:
        found.skipped[folder] = f"The folder {folder.name} can't be opened: {error.strerror}."
        return
    described = {path.stem.lower() for path in members if path.suffix.lower() in CUBE_HEADERS}
    exported = {path.stem.lower(): path for path in members if path.suffix.lower() in _EXPORTS}
    for path in members:
        suffix = path.suffix.lower()
        if path.is_dir():
            (found.images if is_store(path) else found.folders).append(path)
        elif suffix in (*CUBE_DATA, "") and {path.stem.lower(), path.name.lower()} & described:
            continue  # its header stands for it
        elif suffix in _MASTERS and path.stem.lower() in exported:
            found.skipped[path] = f"{exported[path.stem.lower()].name} is used in place of {path.name}."
        elif suffix in UNREAD_PICTURES or path.name.lower().endswith(VOLUMES):
            found.skipped[path] = f"{path.name} is in a format that can't be used here. Save it as a TIFF."
        elif (suffix in READABLE and suffix not in CUBE_DATA) or _holds_an_image(path):
            found.images.append(path)
        elif suffix in CUBE_DATA:
            found.skipped[path] = f"{path.name} has no header beside it."


def _holds_an_image(path: Path) -> bool:
    """DICOM files have any name, and others may have lost their suffix. DICOMDIR only lists files."""
    with suppress(OSError, ValueError):
        found = format_of(path) if path.is_file() and path.name != "DICOMDIR" else None
        return found == "dicom" or (found not in (None, "pdf") and not path.suffix)
    return False
