"""napari's reader, writer and sample."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import napari_craquelure as cq
from napari_craquelure.io.suffixes import READABLE
from napari_craquelure.plugin.layers import LayerData, image_from, layer_data

Paths = str | list[str]


def get_reader(path: Paths) -> Callable[[Paths], list[LayerData]] | None:
    return _read if all(file.suffix.lower() in READABLE for file in _each(path)) else None


def write_layer(path: str, data: Any, settings: dict[str, Any]) -> list[str]:
    levels = list(data) if settings.get("multiscale") else [data]
    cq.write_image(
        path, image_from(levels, settings.get("name", ""), settings.get("metadata", {}), settings.get("rgb", False))
    )
    return [path]


def sample_layers() -> list[LayerData]:
    return [layer_data(image, visible=name == "visible") for name, image in cq.sample_images().items()]


def _read(paths: Paths) -> list[LayerData]:
    return [layer_data(cq.read_image(path)) for path in _each(paths)]


def _each(paths: Paths) -> list[Path]:
    return [Path(path) for path in (paths if isinstance(paths, list) else [paths])]
