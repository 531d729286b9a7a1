"""What a Zarr folder holds, and whether it is ours. Asking loads no image library."""

import hashlib
import json
from contextlib import suppress
from pathlib import Path
from typing import Any

OWN = "napari-craquelure"  # the attributes for what OME-Zarr has no place for
MASK = "labels/has_data"
_METADATA = "zarr.json", ".zarray", ".zattrs"


def metadata_file(folder: Path) -> Path:
    return next((folder / name for name in _METADATA if (folder / name).exists()), folder / _METADATA[0])


def attributes_of(folder: Path) -> dict[str, Any]:
    """Of a group. Empty if the folder is none."""
    file = metadata_file(folder)
    with suppress(OSError, ValueError, TypeError, KeyError):
        stored = json.loads(file.read_bytes())
        return dict(stored["attributes"] if file.name == "zarr.json" else stored)
    return {}


def ome_of(folder: Path) -> dict[str, Any]:
    attributes = attributes_of(folder)
    ome = attributes.get("ome", attributes)
    return ome if isinstance(ome, dict) else {}


def image_group(store: Path) -> Path:
    """The store itself, or the one image in bioformats2raw's layout. Raises ValueError."""
    ome = ome_of(store)
    if ome.get("multiscales"):
        return store
    if "plate" in ome:
        raise ValueError("it is a plate of many images; open the folder of one of them")
    if "bioformats2raw.layout" not in ome or not ome_of(store / "0").get("multiscales"):
        raise ValueError("it is not an OME-Zarr image")
    if (store / "1").is_dir():
        raise ValueError(f"it holds several images; open one of them, such as {store.name}/0")
    return store / "0"


def seal(store: Path) -> str:
    """A digest of the names and sizes of all that is in a store, but for its own attributes and hidden files."""
    files = (file for file in store.rglob("[!.]*") if file.is_file() and file != store / _METADATA[0])
    listing = sorted((file.relative_to(store).as_posix(), file.stat().st_size) for file in files)
    return hashlib.sha256(json.dumps(listing).encode()).hexdigest()


def is_replaceable(store: Path) -> bool:
    """Whether it is one image of ours and no more. To name a store is not to name all that somebody put in it."""
    attributes = attributes_of(store)
    if set(attributes) != {"ome", OWN}:
        return False
    if "contents" in attributes[OWN]:
        return bool(attributes[OWN]["contents"] == seal(store))
    levels = [dataset["path"] for dataset in ome_of(store)["multiscales"][0]["datasets"]]  # version 1 has no seal
    members = {
        member.relative_to(store).as_posix() for pattern in ("[!.]*", "labels/[!.]*") for member in store.glob(pattern)
    }
    return members <= {*levels, "zarr.json", "labels", "labels/zarr.json", MASK}
