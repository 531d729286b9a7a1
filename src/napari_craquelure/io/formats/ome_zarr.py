"""Read OME-Zarr 0.4 and 0.5."""

import base64
import json
import math
import os
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from napari_craquelure.imaging.derive import nearest_levels, sizes_of
from napari_craquelure.imaging.image import Image, Pixels
from napari_craquelure.imaging.lazy import lazy_pixels, mapped
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.io.files import is_unchanged, reading, stamp
from napari_craquelure.io.formats import conventions
from napari_craquelure.io.formats.notes import Notes
from napari_craquelure.io.stores import MASK, OWN, attributes_of, image_group, metadata_file, ome_of

COLOURS = {"red": "FF0000", "green": "00FF00", "blue": "0000FF", "alpha": "FFFFFF"}
_OLDEST_AXES = "tczyx"  # before files named them


def read(path: Path) -> Image:
    folder = image_group(path.resolve())
    ome = ome_of(folder)
    own = attributes_of(folder).get(OWN, {})
    image = _pyramid(folder, path.name)
    channels = ome.get("omero", {}).get("channels", [])
    colours = [channel.get("color", "").upper() for channel in channels]
    rgb = image.shape[2:] in ((3,), (4,)) and own.get("rgb", colours == list(COLOURS.values())[:3])
    names = tuple(channel.get("label", "") for channel in channels)
    image = replace(
        image,
        rgb=rgb,
        band_names=names if not rgb and image.shape[2:] == (len(names),) and any(names) else (),
        icc_profile=base64.b64decode(own.get("icc_profile", "")) or None,
        simulated=conventions.SIMULATED in own.get("description", ""),
        labels="image-label" in ome,
    )
    if own and (folder / MASK).is_dir():
        stored = _pyramid(folder / MASK, path.name)
        masks = Image(tuple(mapped(level, lambda values: values != 0) for level in stored.levels))
        image = replace(image, has_data=Image(nearest_levels(masks, sizes_of(image.levels))))
    if "notes" not in own:
        return image
    notes = Notes.from_json(json.dumps(own["notes"]))
    if notes.dtype == "bool":
        image = replace(image, levels=tuple(mapped(level, lambda values: values != 0) for level in image.levels))
    return notes.restore(image)


def _pyramid(folder: Path, name: str) -> Image:
    """The pixels and their size."""
    pyramid = ome_of(folder)["multiscales"][0]
    places = [folder / dataset["path"] for dataset in pyramid["datasets"]]
    arrays = [zarr.open_array(place, mode="r") for place in places]
    full = arrays[0]
    conventions.check_size(full.shape, 1, whole=False)
    conventions.check_size(full.chunks, full.dtype.itemsize, whole=True)
    conventions.check_stored(full.shape, _stored_share(places[0], full))
    if full.dtype.kind not in "buif" or full.ndim < 2 or 0 in full.shape:
        raise ValueError("its values are not a picture of real numbers")

    axes = [
        axis if isinstance(axis, dict) else {"name": axis} for axis in pyramid.get("axes", _OLDEST_AXES[-full.ndim :])
    ]
    names = [axis["name"].lower() for axis in axes]
    down, across = (names.index("y"), names.index("x")) if {"y", "x"} <= set(names) else (full.ndim - 2, full.ndim - 1)
    others = [axis for axis, length in enumerate(full.shape) if length > 1 and axis not in (down, across)]
    if len(others) > 1:
        raise ValueError(f"it has the axes {', '.join(names)}; save one image or one stack of it")
    levels = [_pixels(place, array, [down, across, *others], name) for place, array in zip(places, arrays, strict=True)]

    transforms = [
        *pyramid["datasets"][0].get("coordinateTransformations", []),
        *pyramid.get("coordinateTransformations", []),
    ]
    scale = np.prod([np.ones(full.ndim), *(one["scale"] for one in transforms if "scale" in one)], axis=0)
    mm = [conventions.in_mm(length, axis.get("unit")) for length, axis in zip(scale, axes, strict=True)]
    # Smaller levels of a volume may have fewer planes too.
    image = Image(tuple(level for level in levels if level.shape[2:] == levels[0].shape[2:]))
    image = replace(image, plane_mm=(mm[others[0]] or None) if others else None)
    return image.with_spacing(conventions.spacing(mm[down], mm[across], "from the OME metadata"))


def _pixels(place: Path, array: Any, axes: list[int], name: str) -> Pixels:
    """With these axes as the rows, the columns and perhaps the bands."""
    as_opened = stamp(metadata_file(place))
    order = np.argsort(np.argsort(axes))

    def draw(box: Box, bands: slice) -> np.ndarray:
        wanted = dict(zip(axes, (*box.slices, bands), strict=False))
        with reading(name, "an image"):
            block = array[tuple(wanted.get(axis, 0) for axis in range(array.ndim))]
            if not is_unchanged([as_opened]):  # Zarr gives zeros for chunks that have gone
                raise ValueError("it has changed or gone since it was opened")
        return np.asarray(block.transpose(order))

    return lazy_pixels(draw, tuple(array.shape[axis] for axis in axes), array.dtype)


def _stored_share(place: Path, array: Any) -> float:
    """Of the array's chunks. Counting stops once there are enough."""
    chunks = math.prod(
        -(-length // side) for length, side in zip(array.shape, array.shards or array.chunks, strict=True)
    )
    files = (name for _, _, names in os.walk(place) for name in names if name[0].isdigit() or name.startswith("c."))
    return sum(1 for _ in islice(files, math.ceil(chunks * conventions.FEWEST_STORED) + 1)) / max(1, chunks)
