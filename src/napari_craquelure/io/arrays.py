"""What the study tools learn, as safetensors files: arrays and text, with no code in them."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from napari_craquelure.io.files import PathLike, check_destination, reading, writing

SUFFIX = ".safetensors"
_LARGEST_MB = 2000


def write_arrays(
    path: PathLike, kind: str, version: int, arrays: Mapping[str, np.ndarray], notes: Any, inputs: Iterable[Path]
) -> None:
    check_destination(path, inputs, (SUFFIX,))
    metadata = {"format": f"napari-craquelure {kind}", "version": str(version), "notes": json.dumps(notes)}
    with writing(path) as draft:
        draft.write_bytes(safetensors.numpy.save({key: np.ascontiguousarray(arrays[key]) for key in arrays}, metadata))


@contextmanager
def reading_arrays(path: PathLike, kind: str, version: int) -> Iterator[tuple[dict[str, np.ndarray], Any]]:
    """The arrays and notes of any version up to this one. A failure to unpack them is reported as the file's."""
    with reading(path, f"a {kind}", _LARGEST_MB) as path, safetensors.safe_open(path, "np") as file:
        metadata = file.metadata() or {}
        if metadata.get("format") != f"napari-craquelure {kind}":
            raise ValueError(f"it is not a {kind} saved by napari-craquelure")
        if not 1 <= int(metadata["version"]) <= version:
            raise ValueError("it was saved by a later version of napari-craquelure, which you need to install")
        arrays = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118 (it is no dict)
        if not all(np.isfinite(array).all() for array in arrays.values()):
            raise ValueError("it holds values that are not numbers")
        yield arrays, json.loads(metadata["notes"])
