"""What every reader and writer promises: errors that name the file, and no half-written output."""

import errno
import hashlib
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from napari_craquelure.errors import CraquelureError, FileError
from napari_craquelure.imaging.stamp import Stamp

PathLike = str | os.PathLike[str]
_SET_ASIDE = ".earlier"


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


def stamp(path: Path) -> Stamp:
    """The state of a file or a store now. It differs once that has been replaced or written to."""
    status = path.stat()
    return Stamp(path.resolve(), status.st_size, status.st_mtime_ns)


def is_unchanged(stamps: Iterable[Stamp]) -> bool:
    try:
        return all(stamp(earlier.path) == earlier for earlier in stamps)
    except OSError:
        return False


def check_unchanged(*stamps: Stamp) -> None:
    """For pixels that are read long after their file was opened."""
    for earlier in stamps:
        if not is_unchanged([earlier]):
            raise FileError(f"{earlier.path.name} has changed or gone since it was opened. Open it again.")


def checksum_as_read(paths: Sequence[Path], stamps: Sequence[Stamp]) -> str | None:
    """The checksum of an image's `sources`; None if there are none, or they are no longer what was read."""
    try:
        digest = checksum(paths) if paths else None
    except OSError:
        return None
    return digest if is_unchanged(stamps) else None


def refuse_to_overwrite(path: PathLike, inputs: Iterable[Path]) -> None:
    """Refuse a path that is an input, lies inside an input folder, or is a folder that holds an input."""
    with _as_write_error(path):
        path = Path(path).resolve()
        exists = path.exists()
    for source in (source.resolve() for source in inputs if os.path.exists(source)):  # noqa: PTH110 (it never raises)
        if (exists and source.samefile(path)) or path.is_relative_to(source) or source.is_relative_to(path):
            raise FileError(f"{path.name} is one of the inputs and won't be overwritten. Choose another name.")


def check_destination(path: PathLike, inputs: Iterable[Path], suffixes: tuple[str, ...]) -> None:
    """For a file that the user named. Names that we choose go through `io.outputs.claim`."""
    path = Path(path)
    refuse_to_overwrite(path, inputs)
    if path.suffix.lower() not in suffixes:
        raise FileError(f"Can't write {path.name}: its name must end in {' or '.join(suffixes)}.")
    if not path.parent.is_dir():
        raise FileError(f"Can't write {path.name}: the folder {path.parent} does not exist.")


@contextmanager
def writing(path: PathLike, *, over_folder: bool = False) -> Iterator[Path]:
    """Yield a draft file or folder to write, which takes the place of `path` only once it is complete.

    A folder with anything in it is only replaced with `over_folder`, which says that all of it is ours.
    """
    path = Path(path)
    with drafting(path) as folder:
        if path.is_dir() and any(path.iterdir()) and not over_folder:
            raise FileError(f"Can't write {path.name}: a folder has that name.")
        yield folder / "draft"
        put_in_place(folder / "draft", path)


@contextmanager
def drafting(path: Path) -> Iterator[Path]:
    """Yield a hidden folder beside `path` for its drafts, and remove it afterwards."""
    prefix = f".{hashlib.sha256(os.fsencode(path.name)).hexdigest()[:12]}."
    with _as_write_error(path):
        for abandoned in path.parent.glob(f"{prefix}*.partial"):  # by a process that was killed
            _clear_drafts(abandoned)
        # Not a temporary folder: on Windows, what is made in one stays private to its owner wherever it is moved.
        folder = path.with_name(f"{prefix}{secrets.token_hex(4)}.partial")
        folder.mkdir()
        try:
            yield folder
        finally:
            _clear_drafts(folder)


def put_in_place(draft: Path, path: Path) -> None:
    """Move a finished draft out of the folder that `drafting` gave."""
    if not draft.is_dir():
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
    elif path.is_dir():  # no system replaces a folder in one step
        (draft.parent / _SET_ASIDE).mkdir(exist_ok=True)
        path.rename(draft.parent / _SET_ASIDE / path.name)
    draft.replace(path)


def _clear_drafts(folder: Path) -> None:
    """A folder that was set aside goes back if nothing has taken its place. If it can't, it is not deleted."""
    for earlier in folder.glob(f"{_SET_ASIDE}/*"):
        if not (place := folder.parent / earlier.name).exists():
            shutil.move(earlier, place)
    shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def _as_write_error(path: PathLike) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        # NumPy reports a short write as so many bytes "requested", with no error number.
        is_full = error.errno is None and "requested" in str(error)
        cause = os.strerror(errno.ENOSPC) if is_full else _cause(error)
        raise FileError(f"Can't write {Path(path).name}: {cause}.") from error


def make_folder(path: PathLike) -> Path:
    try:
        Path(path).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise FileError(f"Can't make the folder {path}: {_cause(error)}.") from error
    return Path(path)


def plain_name(name: str) -> str:
    """One that any file system takes."""
    return "".join(letter if letter.isalnum() or letter in "-()" else "_" for letter in name)


def printable(text: str) -> str:
    """With a question mark for each byte of a file's name that is not UTF-8."""
    return text.encode("utf-8", "replace").decode()
