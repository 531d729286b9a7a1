"""What every reader and writer promises: errors that name the file, and no half-written output."""

import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from napari_craquelure.errors import CraquelureError, FileError

PathLike = str | os.PathLike[str]


def _cause(error: Exception) -> str:
    return str(getattr(error, "strerror", None) or error or type(error).__name__).rstrip(".")


@contextmanager
def reading(path: PathLike, kind: str) -> Iterator[Path]:
    """Report whatever a parser raises on a bad file as one sentence. `kind` is, for example, "an image"."""
    try:
        yield Path(path)
    except CraquelureError:
        raise
    except Exception as error:
        raise FileError(f"Can't read {Path(path).name} as {kind}: {_cause(error)}.") from error


def refuse_to_overwrite(path: PathLike, inputs: Iterable[Path]) -> None:
    if Path(path).exists() and any(source.exists() and source.samefile(path) for source in inputs):
        raise FileError(f"{Path(path).name} is one of the inputs and won't be overwritten. Choose another name.")


@contextmanager
def writing(path: PathLike) -> Iterator[Path]:
    """Yield a draft to write, which takes the place of `path` only once it is complete."""
    path = Path(path)
    draft = path.with_name(f".{uuid.uuid4().hex[:12]}.partial")
    try:
        yield draft
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise FileError(f"Can't write {path.name}: {_cause(error)}.") from error
    finally:
        if draft.exists():
            draft.unlink()
