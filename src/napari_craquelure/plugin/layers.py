"""Between napari's layers and our images."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Labels, Layer, Shapes

from napari_craquelure.geometry.transform import affine, project
from napari_craquelure.imaging.display import default_limits
from napari_craquelure.imaging.image import Image, Shape, from_arrays
from napari_craquelure.imaging.lazy import remembered
from napari_craquelure.imaging.pyramid import level_sizes, with_overviews
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.render.overlays import Shown
from napari_craquelure.render.resample import with_levels

KEY, VOLUME = "napari-craquelure", "volume"  # of a layer's metadata
LayerData = tuple[Any, dict[str, Any], str]
_LARGEST_SINGLE_TEXTURE = 4096
_LARGEST_EDITABLE = 64_000_000


@dataclass(frozen=True, eq=False)
class _Origin:
    """What a layer was made from, kept in its metadata."""

    image: Image
    pixels: Any  # as they were handed to napari: while the layer still holds them, it still shows the image

    def __deepcopy__(self, memo: dict[int, Any]) -> "_Origin":
        return self  # napari copies metadata along with a layer, and this may hold gigabytes


def levels_of(layer: Layer) -> list[Any]:
    return list(layer.data) if layer.multiscale else [layer.data]


def size_of(layer: Layer) -> Shape:
    rows, columns = layer.level_shapes[0][-2:]
    return int(rows), int(columns)


def image_of(layer: Layer) -> Image:
    return image_from(levels_of(layer), layer.name, layer.metadata, getattr(layer, "rgb", False), layer)


def image_from(levels: list[Any], name: str, metadata: dict[str, Any], rgb: bool, layer: Layer | None = None) -> Image:
    origin: _Origin | None = metadata.get(KEY)
    if origin and origin.pixels is levels[0]:
        image = replace(origin.image, name=name)
    else:
        image = replace(from_arrays(levels, name, rgb, bands_first=not rgb), labels=isinstance(layer, Labels))
        if origin:  # edited or copied, but still of the same painting
            kept = (
                origin.image if origin.image.shape == image.shape else Image(image.levels, sources=origin.image.sources)
            )
            image = replace(kept, levels=image.levels, name=name, rgb=rgb, labels=image.labels)
    image = replace(image, pixel_size_mm=metadata.get("pixel_size_mm", image.pixel_size_mm))
    if layer is None:
        return image
    opened = (Path(layer.source.path).resolve(),) if layer.source.path and not image.sources else ()
    return replace(image, sources=image.sources + opened, pixel_size_mm=_pixel_size_mm(layer) or image.pixel_size_mm)


def shown(layer: Layer, image: Image) -> Shown:
    """An image made from the layer, with the layer's contrast."""
    low, high = layer.contrast_limits
    return Shown(image, (low, high), layer.gamma)


def display_sizes(layer: Layer) -> list[Shape]:
    """The levels that a pyramid needs, so that it doesn't drift from this layer when zoomed out."""
    sizes = [(int(shape[-2]), int(shape[-1])) for shape in layer.level_shapes]
    return sizes if layer.multiscale and max(sizes[-1]) <= _LARGEST_SINGLE_TEXTURE else level_sizes(sizes[0])


def layer_data(image: Image, **settings: Any) -> LayerData:
    """What napari needs to show an image: as a pyramid if it is large or lazy, with a cube's bands on a slider."""
    if image.labels and not image.is_cube and np.prod(image.shape) <= _LARGEST_EDITABLE:
        return np.asarray(image), {"name": image.name} | settings, "labels"  # napari can't paint on a pyramid
    displayed = image
    if max(image.levels[-1].shape[:2]) > _LARGEST_SINGLE_TEXTURE:
        image = with_overviews(image)
        displayed = with_levels(image, level_sizes(image.size))
    levels = [remembered(level) for level in displayed.levels]
    levels = [level.transpose(2, 0, 1) if image.is_cube else level for level in levels]
    metadata = {KEY: _Origin(image, levels[0]), "pixel_size_mm": image.pixel_size_mm, "band_names": image.band_names}
    keywords = {"name": image.name, "multiscale": len(levels) > 1, "metadata": metadata | settings.pop("metadata", {})}
    if not image.labels:
        keywords |= {
            "rgb": image.rgb,
            "contrast_limits": settings.pop("contrast_limits", None) or default_limits(displayed),
        }
    return levels if len(levels) > 1 else levels[0], keywords | settings, "labels" if image.labels else "image"


def to_world(layer: Layer) -> np.ndarray:
    """The (3, 3) matrix from a layer's rows and columns to the viewer's world."""
    origin, down, across = (np.array(layer.data_to_world(point)[-2:]) for point in ((0, 0), (1, 0), (0, 1)))
    return affine(np.column_stack([down - origin, across - origin]), origin)


def between(source: Layer, target: Layer) -> np.ndarray:
    """The (3, 3) matrix from one layer's pixels to those of another at the same spot on the screen."""
    return np.asarray(np.linalg.inv(to_world(target)) @ to_world(source))


def boxes_on(drawn: Shapes, image: Layer) -> list[Box]:
    """The box around each shape, in the pixels of an image."""
    corners = [project(between(drawn, image), vertices[:, -2:]) + 0.5 for vertices in drawn.data]
    boxes = [Box(*np.rint([*one.min(axis=0), *one.max(axis=0)]).astype(int).tolist()) for one in corners]
    return [box.within(Box.of(size_of(image))) for box in boxes]


def opened(viewer: ViewerModel, data: LayerData) -> Layer:
    """Add a file's layer, unless it is open already."""
    new = Layer.create(*data)
    sources, images = image_of(new).sources, (layer for layer in viewer.layers if isinstance(layer, type(new)))
    return next(
        (layer for layer in images if sources and image_of(layer).sources == sources), None
    ) or viewer.add_layer(new)


def placed_like(layer: Layer, to_layer: np.ndarray | None = None, bands: bool = False) -> dict[str, Any]:
    """The settings that put a new layer on top of this one. `to_layer` may zoom and shift its pixels."""
    to_layer = np.eye(3) if to_layer is None else to_layer
    if layer.ndim == 2 and not bands and np.array_equal(to_layer, np.eye(3)):
        own = {name: getattr(layer, name) for name in ("scale", "translate", "rotate", "shear", "units")}
        return own | {"affine": layer.affine.affine_matrix.copy()}
    return placed_by(to_world(layer) @ to_layer, tuple(layer.units[-2:]), bands)


def placed_by(matrix: np.ndarray, units: tuple[Any, ...], bands: bool) -> dict[str, Any]:
    """The settings that take a layer's pixels to the world by a (3, 3) matrix."""
    # As a scale wherever possible, because napari shifts smaller levels by that alone.
    scale = np.linalg.norm(matrix[:2, :2], axis=0)
    rest = matrix @ affine(np.diag(1 / scale))
    return {"scale": (1, *scale) if bands else scale, "affine": rest, "units": ("pixel", *units) if bands else units}


def _pixel_size_mm(layer: Layer) -> float | None:
    unit = layer.units[-1]
    if not unit.is_compatible_with("mm"):
        return None
    return float((np.sqrt(abs(np.linalg.det(to_world(layer)))) * unit).to("mm").magnitude)
