"""napari's reader, writer and sample."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import napari_craquelure as cq
from napari_craquelure.io.suffixes import READABLE, READERS, VOLUMES
from napari_craquelure.plugin.layers import VOLUME, LayerData, image_from, layer_data
from napari_craquelure.plugin.saved_work import read_work, saved_pairs

Paths = str | list[str]


def get_reader(path: Paths) -> Callable[[Paths], list[LayerData]] | None:
    return _read if all(map(_opener, _each(path))) else None


def write_layer(path: str, data: Any, settings: dict[str, Any]) -> list[str]:
    levels = list(data) if settings.get("multiscale") else [data]
    cq.write_image(
        path, image_from(levels, settings.get("name", ""), settings.get("metadata", {}), settings.get("rgb", False))
    )
    return [path]


def sample_layers() -> list[LayerData]:
    return [layer_data(image, visible=name == "visible") for name, image in cq.sample_images().items()]


def _read(paths: Paths) -> list[LayerData]:
    return [layer for path in _each(paths) if (opener := _opener(path)) for layer in opener(path)]


def _opener(path: Path) -> Callable[[Path], list[LayerData]] | None:
    if path.suffix.lower() in READABLE:
        return lambda path: [layer_data(cq.read_image(path))]
    if path.is_dir() and saved_pairs(path):
        return read_work
    is_series = path.is_dir() and any(file.suffix.lower() in READERS["dicom"] for file in path.iterdir())
    return _volume if is_series or path.name.lower().endswith(VOLUMES) else None


def _volume(path: Path) -> list[LayerData]:
    volume = cq.read_volume(path)
    return [(volume.voxels, {"name": volume.name, "scale": volume.spacing, "metadata": {VOLUME: volume}}, "image")]


def _each(paths: Paths) -> list[Path]:
    return [Path(path) for path in (paths if isinstance(paths, list) else [paths])]
