"""Read OME-Zarr 0.4 and 0.5, and write 0.5."""

import base64
from dataclasses import replace
from pathlib import Path
from typing import Any

import dask.array as da
import numpy as np
import zarr

from napari_craquelure.imaging.display import default_limits
from napari_craquelure.imaging.image import Image, from_arrays
from napari_craquelure.imaging.lazy import TILE
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.io.formats import conventions
from napari_craquelure.io.formats.streaming import PyramidStream, computed
from napari_craquelure.progress import Progress

_OWN = "napari-craquelure"  # attributes for what OME-Zarr has no place for
_COLOURS = {"red": "FF0000", "green": "00FF00", "blue": "0000FF", "alpha": "FFFFFF"}


def read(path: Path) -> Image:
    group = zarr.open_group(path.resolve(), mode="r")
    attributes: dict[str, Any] = group.attrs.asdict()
    ome, own = attributes.get("ome", attributes), attributes.get(_OWN, {})
    if not ome.get("multiscales"):
        raise ValueError("it is not an OME-Zarr image")
    pyramid = ome["multiscales"][0]
    arrays: list[Any] = [group[dataset["path"]] for dataset in pyramid["datasets"]]
    conventions.check_size(arrays[0].shape, 1, whole=False)
    conventions.check_size(arrays[0].chunks, arrays[0].dtype.itemsize, whole=True)
    channels = ome.get("omero", {}).get("channels", [])
    rgb = own.get("rgb", [channel.get("color", "").upper() for channel in channels] == list(_COLOURS.values())[:3])
    image = from_arrays([da.from_zarr(array) for array in arrays], rgb=rgb, bands_first=True)

    transforms = pyramid["datasets"][0].get("coordinateTransformations", []) + pyramid.get(
        "coordinateTransformations", []
    )
    scale = np.prod([transform["scale"][-1] for transform in transforms if "scale" in transform])
    last_axis = pyramid.get("axes", [""])[-1]
    unit = last_axis.get("unit") if isinstance(last_axis, dict) else None
    names = tuple(channel.get("label", "") for channel in channels)
    return replace(
        image,
        pixel_size_mm=float(scale * conventions.MM_PER_UNIT.get(unit or "", 0)) or None,
        band_names=names if image.is_cube and len(names) == image.shape[2] and any(names) else (),
        icc_profile=base64.b64decode(own.get("icc_profile", "")) or None,
        simulated=own.get("description") == conventions.SIMULATED,
    )


def write(path: Path, image: Image, compress: bool, progress: Progress) -> None:
    depth, dtype = image.shape[2:], np.uint8 if image.dtype == bool else image.dtype.newbyteorder("=")
    group, count = zarr.create_group(path), 0
    for count, (size, tiles) in enumerate(PyramidStream(image, path.parent, progress).levels(), start=1):
        array = _create(group, str(count - 1), depth + size, dtype)
        for plane, box, tile in tiles:
            bands = (plane,) if image.is_cube else (slice(None),) * len(depth)
            array[(*bands, *box.slices)] = np.moveaxis(tile, -1, 0) if image.rgb else tile
    low, high = map(float, default_limits(image))
    names = list(_COLOURS)[: depth[0]] if image.rgb else image.band_names or [""] * (depth or [1])[0]
    window = {"min": low, "max": high, "start": low, "end": high}
    channels = [{"label": name, "color": _COLOURS[name] if image.rgb else "FFFFFF", "window": window} for name in names]
    group.update_attributes({"ome": _description(image, len(depth), count) | {"omero": {"channels": channels}}})
    own: dict[str, Any] = {
        "version": 1,
        "rgb": image.rgb,
        "icc_profile": base64.b64encode(image.icc_profile or b"").decode(),
    }
    group.attrs[_OWN] = own | ({"description": conventions.SIMULATED} if image.simulated else {})
    if image.has_data is not None:
        labels = group.create_group("labels", attributes={"ome": {"version": "0.5", "labels": ["has_data"]}})
        mask = labels.create_group("has_data", attributes={"ome": _description(image, 0, 1) | {"image-label": {}}})
        array = _create(mask, "0", image.size, np.uint8)
        for box, tile in computed(image.has_data.levels[0], Box.of(image.size).tiles(TILE)):
            array[box.slices] = tile


def _create(group: zarr.Group, name: str, shape: tuple[int, ...], dtype: Any) -> Any:
    chunks, axes = (1, TILE, TILE)[-len(shape) :], "cyx"[-len(shape) :]
    return group.create_array(name, shape=shape, dtype=dtype, chunks=chunks, dimension_names=list(axes))


def _description(image: Image, band_axes: int, levels: int) -> dict[str, Any]:
    pixel, unit = image.pixel_size_mm or 1.0, {"unit": "millimeter"} if image.pixel_size_mm else {}
    axes = [{"name": "c", "type": "channel"}] * band_axes + [{"name": name, "type": "space"} | unit for name in "yx"]
    datasets = [
        {
            "path": str(level),
            "coordinateTransformations": [
                {"type": "scale", "scale": [1.0] * band_axes + [pixel * 2**level] * 2},
                {"type": "translation", "translation": [0.0] * band_axes + [pixel * (2**level - 1) / 2] * 2},
            ],
        }
        for level in range(levels)
    ]
    return {"version": "0.5", "multiscales": [{"name": image.name, "axes": axes, "datasets": datasets}]}
