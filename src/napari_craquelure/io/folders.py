"""The images in folders."""

import os
from collections.abc import Iterable
from pathlib import Path

from napari_craquelure.errors import FileError
from napari_craquelure.io.files import PathLike
from napari_craquelure.io.suffixes import CUBE_DATA, READABLE

REGISTERED = "_registered"  # ends the names of a batch's own outputs
_IMAGES = set(READABLE) - set(CUBE_DATA)


def images_in(paths: Iterable[PathLike]) -> list[Path]:
    """The paths, with each folder replaced by the images in it that are not a batch's outputs."""
    images: list[Path] = []
    for path in map(Path, paths):
        if path.is_dir() and not _is_image(path):
            images += sorted(one for one in path.iterdir() if _is_image(one) and not one.stem.endswith(REGISTERED))
        else:
            images.append(path)
    return images


def images_under(folder: PathLike) -> list[Path]:
    """Those of subfolders too. A folder with none is an error: it may be a drive that is not plugged in."""
    if not Path(folder).is_dir():
        raise FileError(f"There is no folder {folder}.")
    images: list[Path] = []
    for parent, folders, files in os.walk(folder):
        images += filter(_is_image, (Path(parent, name) for name in folders + files))
        folders[:] = [name for name in folders if not name.startswith(".") and not _is_image(Path(name))]
    if not images:
        raise FileError(f"There are no images in {folder}.")
    return sorted(images)


def _is_image(path: Path) -> bool:
    is_store = path.suffix.lower() == ".zarr"
    return path.suffix.lower() in _IMAGES and not path.name.startswith(".") and (is_store or not path.is_dir())
