"""Finding an examination's image files, making sure that they are the ones that were used, and copying them."""

import hashlib
import os
import shutil
import time
from contextlib import suppress
from itertools import count
from pathlib import Path

import platformdirs

from napari_craquelure.errors import FileError
from napari_craquelure.examination.manifest import Original
from napari_craquelure.imaging.image import Image
from napari_craquelure.io.files import check_unchanged, checksum, make_folder, plain_name, reading, writing
from napari_craquelure.io.images import write_image

ORIGINALS = "originals"
_CLOCK_TICK_S = 2  # of the coarsest file system: within it, a file can change and keep its times


def describe(path: Path, image: Image, folder: Path) -> Original:
    """Of the image that was read from this path."""
    path = path.resolve()
    parts = tuple(Path(os.path.relpath(source, path.parent)).as_posix() for source in image.sources)
    original = Original(path="", parts=parts, checksum=_checksum(list(image.sources)))
    check_unchanged(*image.stamps)
    return placed(original, path, folder)


def placed(original: Original, path: Path, folder: Path) -> Original:
    """The same file, known to lie at this path."""
    relative = Path(os.path.relpath(path, folder)) if path.anchor == folder.anchor else path
    return original.but(path=relative.as_posix(), full_path="" if path.is_relative_to(folder) else str(path))


def find(original: Original, folder: Path) -> Path:
    """Where it was, or near the examination. Raises `FileError` unless a file there has the same content."""
    if not original.path:
        raise FileError("It was not saved as a file. Point to a copy of it.")
    name = Path(original.path).name
    places = [folder / original.path]
    if original.full_path:
        places += [Path(original.full_path), folder / name, folder.parent / name]
    present = [path for path in dict.fromkeys(map(Path.resolve, places)) if path.exists()]
    for path in present:
        files = files_of(original, path)
        if all(map(Path.exists, files)) and _checksum(files) == original.checksum:
            return path
    if present:
        raise FileError(f"{present[0]} is not the file that was used: its content differs. Point to the right one.")
    raise FileError(f"{name} is missing from {Path(original.full_path or places[0]).parent}. Point to where it is now.")


def files_of(original: Original, path: Path) -> list[Path]:
    return [path.parent / part for part in original.parts]


def copy_into(folder: Path, original: Original, path: Path) -> Original:
    """Copy an image's files into an examination's folder, and check the copy."""
    if any(Path(part).is_absolute() or ".." in Path(part).parts for part in original.parts):
        raise FileError(f"Can't copy {path.name}: some of its data lies outside its own folder.")
    copy = _free_place(folder, [path.name, *original.parts]) / path.name
    for source, target in zip(files_of(original, path), files_of(original, copy), strict=True):
        make_folder(target.parent)
        if source.is_dir():
            shutil.copytree(source, target)
        else:
            shutil.copy2(source, target)
    if checksum(files_of(original, copy)) != original.checksum:
        raise FileError(f"{path.name} is not the file that was used: it has changed since it was opened.")
    return placed(original, copy, folder)


def write_into(folder: Path, image: Image, name: str) -> Path:
    """Give a file to an image that has none."""
    file = f"{plain_name(name)}.tif"
    path = make_folder(_free_place(folder, [file])) / file
    write_image(path, image)
    return path


def _free_place(folder: Path, names: list[str]) -> Path:
    places = (folder / ORIGINALS / (str(number) if number > 1 else "") for number in count(1))
    return next(place for place in places if not any((place / name).exists() for name in names))


def _checksum(files: list[Path]) -> str:
    """Reading gigabytes at each opening would be slow, so it is remembered until the system sees a file change."""
    with reading(files[0], "an image"):
        members = [member for file in files for member in (sorted(file.rglob("*")) if file.is_dir() else [file])]
        states = [member.stat() for member in members]
        stamps = [(state.st_ino, state.st_size, state.st_mtime_ns, state.st_ctime_ns) for state in states]
        key = hashlib.sha256(ascii((members, stamps)).encode()).hexdigest()
        note = platformdirs.user_cache_path("napari-craquelure", appauthor=False) / "checksums" / key
        with suppress(OSError):
            return note.read_text("ascii")
        is_settled = all(time.time() - max(state.st_mtime, state.st_ctime) > _CLOCK_TICK_S for state in states)
        digest = checksum(files)
    if is_settled:
        with suppress(FileError), writing(make_folder(note.parent) / key) as draft:
            draft.write_text(digest, "ascii")
    return digest
