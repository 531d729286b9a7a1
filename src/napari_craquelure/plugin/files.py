"""napari's reader, writer and sample."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from napari.layers import Points

import napari_craquelure as cq
from napari_craquelure.errors import CraquelureError
from napari_craquelure.examination.folders import holds_examination
from napari_craquelure.io.images import can_read
from napari_craquelure.io.volumes import is_volume
from napari_craquelure.plugin.examination.opening import read_examination
from napari_craquelure.plugin.layers.derived import IS_PROVISIONAL
from napari_craquelure.plugin.layers.images import VOLUME, LayerData, image_from, layer_data, with_layer_scale
from napari_craquelure.plugin.layers.placement import to_world
from napari_craquelure.plugin.toolkit.status import wait_for

Paths = str | list[str]
_PLACEMENT = "scale", "rotate", "shear", "affine", "units"


def get_reader(path: Paths) -> Callable[[Paths], list[LayerData]] | None:
    return _read if all(map(_opener, _each(path))) else None


def write_layer(path: str, data: Any, settings: dict[str, Any]) -> list[str]:
    if settings.get("metadata", {}).get(IS_PROVISIONAL):
        raise CraquelureError("That layer is only a rough alignment. Wait for the result, and save that.")
    levels = list(data) if settings.get("multiscale") else [data]
    is_rgb = settings.get("rgb", False)
    image = image_from(levels, settings.get("name", ""), settings.get("metadata", {}), is_rgb)
    # napari hands over a layer's settings and not the layer, so an empty one works out where its pixels lie.
    placed = Points(ndim=levels[0].ndim - is_rgb, **{name: settings[name] for name in _PLACEMENT if name in settings})
    image = with_layer_scale(image, to_world(placed), placed.units[-1])
    wait_for("Saving…", lambda progress: cq.write_image(path, image, progress=progress))
    return [path]


def sample_layers() -> list[LayerData]:
    samples = wait_for("Painting the sample…", lambda _: cq.sample_images())
    return [layer_data(image, visible=name == "visible") for name, image in samples.items()]


def _read(paths: Paths) -> list[LayerData]:
    return [layer for path in _each(paths) if (opener := _opener(path)) for layer in opener(path)]


def _opener(path: Path) -> Callable[[Path], list[LayerData]] | None:
    if holds_examination(path):
        return read_examination
    if is_volume(path):
        return _volume
    return _image if can_read(path) else None


def _image(path: Path) -> list[LayerData]:
    image = wait_for(f"Reading {path.name}…", lambda _: cq.read_image(path))
    if image.plane_mm:
        return _volume(path)
    return [wait_for(f"Reading {path.name}…", lambda _: layer_data(image, file=path.resolve()))]


def _volume(path: Path) -> list[LayerData]:
    volume = wait_for(f"Reading {path.name}…", lambda _: cq.read_volume(path))
    return [(volume.voxels, {"name": volume.name, "scale": volume.spacing, "metadata": {VOLUME: volume}}, "image")]


def _each(paths: Paths) -> list[Path]:
    return [Path(path) for path in (paths if isinstance(paths, list) else [paths])]
