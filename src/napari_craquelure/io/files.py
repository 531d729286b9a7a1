"""What every reader and writer promises: errors that name the file, and no half-written output."""

import hashlib
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from napari_craquelure.errors import CraquelureError, FileError

PathLike = str | os.PathLike[str]


def _cause(error: Exception) -> str:
    return str(getattr(error, "strerror", None) or error or type(error).__name__).rstrip(".")


@contextmanager
def reading(path: PathLike, kind: str, most_mb: int | None = None) -> Iterator[Path]:
    """Report whatever a parser raises on a bad file as one sentence. `kind` is, for example, "an image"."""
    try:
        if most_mb and Path(path).stat().st_size > most_mb * 10**6:
            raise ValueError(f"it is larger than {most_mb} MB")
        yield Path(path)
    except CraquelureError:
        raise
    except Exception as error:
        raise FileError(f"Can't read {Path(path).name} as {kind}: {_cause(error)}.") from error


def checksum(paths: Iterable[Path]) -> str:
    """The SHA-256 of some files, one after the other. A folder stands for its files, in order."""
    digest = hashlib.sha256()
    for path in paths:
        for member in sorted(filter(Path.is_file, path.rglob("*"))) if path.is_dir() else [path]:
            with member.open("rb") as file:
                hashlib.file_digest(file, lambda: digest)
    return digest.hexdigest()


def refuse_to_overwrite(path: PathLike, inputs: Iterable[Path]) -> None:
    """Refuse a path that is an input, lies inside an input folder, or is a folder that holds an input."""
    path = Path(path).resolve()
    for source in (source.resolve() for source in inputs if source.exists()):
        if (path.exists() and source.samefile(path)) or path.is_relative_to(source) or source.is_relative_to(path):
            raise FileError(f"{path.name} is one of the inputs and won't be overwritten. Choose another name.")


def check_destination(path: PathLike, inputs: Iterable[Path], suffixes: tuple[str, ...]) -> None:
    path = Path(path)
    refuse_to_overwrite(path, inputs)
    if path.suffix.lower() not in suffixes:
        raise FileError(f"Can't write {path.name}: its name must end in {' or '.join(suffixes)}.")
    if not path.parent.is_dir():
        raise FileError(f"Can't write {path.name}: the folder {path.parent} does not exist.")


@contextmanager
def writing(path: PathLike) -> Iterator[Path]:
    """Yield a draft file or folder to write, which takes the place of `path` only once it is complete."""
    path = Path(path)
    prefix = f".{hashlib.sha256(os.fsencode(path.name)).hexdigest()[:12]}."
    try:
        for abandoned in path.parent.glob(f"{prefix}*.partial"):  # by a process that was killed
            shutil.rmtree(abandoned, ignore_errors=True)
        with TemporaryDirectory(".partial", prefix, path.parent, ignore_cleanup_errors=True) as folder:
            draft = Path(folder, "draft")
            yield draft
            if not draft.is_dir():
                with draft.open("r+b") as file:
                    os.fsync(file.fileno())
            elif path.is_dir():  # no system replaces a folder in one step
                path.rename(Path(folder, "earlier"))
            draft.replace(path)
    except OSError as error:
        raise FileError(f"Can't write {path.name}: {_cause(error)}.") from error


def make_folder(path: PathLike) -> Path:
    try:
        Path(path).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise FileError(f"Can't make the folder {path}: {_cause(error)}.") from error
    return Path(path)


def plain_name(name: str) -> str:
    """One that any file system takes."""
    return "".join(letter if letter.isalnum() or letter in "-()" else "_" for letter in name)
