"""Write OME-Zarr 0.5."""

import base64
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from napari_craquelure.imaging.derive import band_titles
from napari_craquelure.imaging.display import default_limits
from napari_craquelure.imaging.image import Image
from napari_craquelure.imaging.lazy import TILE
from napari_craquelure.imaging.pyramid import level_sizes
from napari_craquelure.io.formats.notes import Notes, remark
from napari_craquelure.io.formats.ome_zarr import COLOURS
from napari_craquelure.io.formats.streaming import PyramidStream, mask_with_gaps
from napari_craquelure.io.stores import MASK, OWN, seal
from napari_craquelure.progress import Progress, silent


def write(path: Path, image: Image, progress: Progress) -> None:
    own = {
        "version": 2,
        "rgb": image.rgb,
        "icc_profile": base64.b64encode(image.icc_profile or b"").decode(),
        "description": remark(image),
        "notes": Notes.of(image).model_dump(mode="json"),
    }
    group = zarr.create_group(path)
    _write_levels(group, image, path.parent, progress)
    if mask := mask_with_gaps(image):
        parent, name = MASK.split("/")
        labels = group.create_group(parent, attributes={"ome": {"version": "0.5", "labels": [name]}})
        described = _description(image, band_axes=0, name=name) | {"image-label": {"source": {"image": "../../"}}}
        _write_levels(labels.create_group(name, attributes={"ome": described}), mask, path.parent, silent)
    ome = _description(image, len(image.shape) - 2, image.name) | {"omero": {"channels": _channels(image)}}
    group.update_attributes({"ome": ome, OWN: own | {"contents": seal(path)}})


def _write_levels(group: zarr.Group, image: Image, scratch: Path, progress: Progress) -> None:
    depth = image.shape[2:]
    dtype = np.uint8 if image.dtype == bool else image.dtype.newbyteorder("=")
    axes = 2 + len(depth)
    for index, (size, tiles) in enumerate(PyramidStream(image, scratch, progress).levels()):
        array: Any = group.create_array(
            str(index),
            shape=depth + size,
            dtype=dtype,
            chunks=(1, TILE, TILE)[-axes:],
            dimension_names=list(_axes(image))[-axes:],
        )
        for plane, box, tile in tiles:
            bands = (plane,) if image.is_cube else (slice(None),) * len(depth)
            array[(*bands, *box.slices)] = np.moveaxis(tile, -1, 0) if image.rgb else tile


def _channels(image: Image) -> list[dict[str, Any]]:
    low, high = map(float, default_limits(image))
    window = {"min": low, "max": high, "start": low, "end": high}
    if image.rgb:
        return [{"label": name, "color": COLOURS[name], "window": window} for name in list(COLOURS)[: image.shape[2]]]
    names = band_titles(image) if image.band_names or image.wavelengths else [""] * (image.shape[2:] or [1])[0]
    return [{"label": name, "color": "FFFFFF", "window": window} for name in names[: 1 if image.plane_mm else None]]


def _axes(image: Image) -> str:
    return "zyx" if image.plane_mm else "cyx"


def _description(image: Image, band_axes: int, name: str) -> dict[str, Any]:
    spacing = image.spacing if image.spacing and image.spacing.physical else None
    pixel = np.array([spacing.height_mm, spacing.width_mm] if spacing else [1.0, 1.0])
    space = {"type": "space"} | ({"unit": "millimeter"} if spacing else {})
    third = {"name": "z", "type": "space", "unit": "millimeter"} if image.plane_mm else {"name": "c", "type": "channel"}
    datasets = []
    for level in range(len(level_sizes(image.size))):
        scale = [image.plane_mm or 1.0] * band_axes + (pixel * 2**level).tolist()
        shift = [0.0] * band_axes + (pixel * np.add(image.offset, (2**level - 1) / 2)).tolist()
        transforms = [{"type": "scale", "scale": scale}, {"type": "translation", "translation": shift}]
        datasets.append({"path": str(level), "coordinateTransformations": transforms})
    axes = [third] * band_axes + [{"name": axis} | space for axis in "yx"]
    return {"version": "0.5", "multiscales": [{"name": name, "axes": axes, "datasets": datasets}]}
