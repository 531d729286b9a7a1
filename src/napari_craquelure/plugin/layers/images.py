"""Between napari's layers and our images."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
from napari.components import ViewerModel
from napari.layers import Labels, Layer
from napari.utils.colormaps import Colormap

from napari_craquelure.examination.manifest import Scale
from napari_craquelure.imaging.derive import derive
from napari_craquelure.imaging.display import default_limits
from napari_craquelure.imaging.image import Image, Pixels, Shape, from_arrays
from napari_craquelure.imaging.lazy import lazy_pixels, load, remembered
from napari_craquelure.imaging.pyramid import level_sizes, with_overviews
from napari_craquelure.imaging.scale import BY_THE_USER, Spacing
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.io.files import is_unchanged
from napari_craquelure.plugin.layers.placement import between, to_world
from napari_craquelure.render.overlays import Shown
from napari_craquelure.render.resample import with_levels

# Keys of a layer's metadata.
KEY = "napari-craquelure"
VOLUME = "volume"
PIXEL_SIZE = "pixel_size_mm"
SCALE_SOURCE = "scale_source"

LayerData = tuple[Any, dict[str, Any], str]
_LARGEST_SINGLE_TEXTURE = 4096  # px a side
_LARGEST_EDITABLE = 64_000_000  # px of labels


class Shared:
    """napari copies metadata along with a layer. What may hold gigabytes is shared instead."""

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self


@dataclass(frozen=True, eq=False)
class _Origin(Shared):
    """What a layer was made from, kept in its metadata."""

    image: Image
    pixels: Any  # as they were handed to napari: while the layer still holds them, it still shows the image
    file: Path | None


def levels_of(layer: Layer) -> list[Any]:
    return list(layer.data) if layer.multiscale else [layer.data]


def image_of(layer: Layer) -> Image:
    rgb = getattr(layer, "rgb", False)
    image = image_from(levels_of(layer), layer.name, layer.metadata, rgb, isinstance(layer, Labels))
    opened = (Path(layer.source.path).resolve(),) if layer.source.path and not image.sources else ()
    return with_layer_scale(replace(image, sources=image.sources + opened), to_world(layer), layer.units[-1])


def image_from(levels: list[Any], name: str, metadata: dict[str, Any], rgb: bool, labels: bool = False) -> Image:
    origin: _Origin | None = metadata.get(KEY)
    if origin and origin.pixels is levels[0]:
        image = replace(origin.image, name=name)
    else:
        image = replace(from_arrays(levels, name, rgb, bands_first=not rgb), labels=labels)
        if origin and origin.image.size == image.size:  # edited or copied, but still of the same painting
            image = derive(origin.image, image.levels, name=name, rgb=rgb, labels=labels)
        elif origin:
            image = replace(image, sources=origin.image.sources, processing=origin.image.processing)
    if (mm := metadata.get(PIXEL_SIZE, image.pixel_size_mm)) != image.pixel_size_mm:
        return image.with_scale(mm, metadata.get(SCALE_SOURCE, BY_THE_USER)) if mm else image.with_spacing(None)
    return image


def with_layer_scale(image: Image, to_screen: np.ndarray, unit: Any) -> Image:
    """A layer that was given a scale in a unit of length has that scale, whatever its file said."""
    if not unit.is_compatible_with("mm"):
        return image
    height, width = (np.linalg.norm(to_screen[:2, :2], axis=0) * unit).to("mm").magnitude.tolist()
    spacing = Spacing(height, width, "set on the layer")
    is_known = image.pixel_size_mm and math.isclose(image.pixel_size_mm, spacing.mm, rel_tol=1e-6)
    return image if is_known else image.with_spacing(spacing)


def scale_of(layers: list[Layer]) -> Scale | None:
    """Of the first of some layers that lie on each other, from the first that has one."""
    for layer in layers:
        if (image := image_of(layer)).pixel_size_mm:
            step = np.sqrt(abs(np.linalg.det(between(layer, layers[0]))))
            return Scale(pixel_size_mm=image.pixel_size_mm / step, source=image.scale_source or BY_THE_USER)
    return None


def set_pixel_size(layer: Layer, mm: float | None, source: str) -> None:
    layer.metadata = layer.metadata | {PIXEL_SIZE: mm, SCALE_SOURCE: source}  # so that napari announces it


def file_of(layer: Layer) -> Path | None:
    """The file whose image the layer shows unchanged, as our reader gives it."""
    origin: _Origin | None = layer.metadata.get(KEY)
    is_as_read = origin and origin.pixels is levels_of(layer)[0] and is_unchanged(origin.image.stamps)
    return origin.file if origin and is_as_read else None


def with_contrast_of(layer: Layer, image: Image) -> Shown:
    """An image made from the layer, with the layer's contrast."""
    low, high = layer.contrast_limits
    return Shown(image, (low, high), layer.gamma)


def display_sizes(layer: Layer) -> list[Shape]:
    """The levels that a pyramid needs, so that it doesn't drift from this layer when zoomed out."""
    sizes = [(int(shape[-2]), int(shape[-1])) for shape in layer.level_shapes]
    return sizes if layer.multiscale and max(sizes[-1]) <= _LARGEST_SINGLE_TEXTURE else level_sizes(sizes[0])


def layer_data(
    image: Image,
    *,
    file: Path | None = None,
    see_through: bool = False,
    keep: Callable[[Pixels], Pixels] = remembered,
    **settings: Any,
) -> LayerData:
    """What napari needs to show an image: as a pyramid if it is large or lazy, with a cube's bands on a slider.

    `file` is the one that it was read from. With `see_through`, what has no data is clear instead of black.
    `keep` caches the tiles of a level.
    """
    if image.labels and not image.is_cube and np.prod(image.shape) <= _LARGEST_EDITABLE:
        return np.asarray(image), {"name": image.name} | settings, "labels"  # napari can't paint on a pyramid
    displayed = image
    if max(image.levels[-1].shape[:2]) > _LARGEST_SINGLE_TEXTURE:
        image = with_overviews(image)
        displayed = with_levels(image, level_sizes(image.size))
    levels = [keep(level) for level in (_see_through(displayed) if see_through else displayed.levels)]
    levels = [level.transpose(2, 0, 1) if image.is_cube else level for level in levels]
    metadata = {KEY: _Origin(image, levels[0], file), PIXEL_SIZE: image.pixel_size_mm, "band_names": image.band_names}
    keywords = {"name": image.caption, "multiscale": len(levels) > 1}
    keywords["metadata"] = metadata | settings.pop("metadata", {})
    if not image.labels:
        keywords["rgb"] = image.rgb
        keywords["contrast_limits"] = settings.pop("contrast_limits", None) or default_limits(displayed)
    data = levels if len(levels) > 1 else levels[0]
    return data, keywords | settings, "labels" if image.labels else "image"


def _see_through(image: Image) -> Sequence[Pixels]:
    """napari draws neither colours with no alpha nor greys that are NaN."""
    if image.is_cube or image.labels:
        return image.levels
    opaque = np.iinfo(image.dtype).max if image.dtype.kind in "iu" else 1
    masks = image.has_data.levels if image.has_data else [None] * len(image.levels)

    def draw(level: Pixels, mask: Pixels | None, box: Box, bands: slice) -> np.ndarray:
        pixels = load(level, box)
        present = np.ones(box.shape, bool) if mask is None else load(mask, box)
        if not image.rgb:
            return np.where(present, pixels.astype(np.float32, copy=False), np.float32("nan"))
        alpha = pixels[..., 3] if pixels.shape[2] == 4 else pixels.dtype.type(opaque)
        return np.dstack([pixels[..., :3], present * alpha])[..., bands]

    depth, dtype = ((4,), image.dtype) if image.rgb else ((), np.dtype(np.float32))
    return [
        lazy_pixels(partial(draw, level, mask), level.shape[:2] + depth, dtype)
        for level, mask in zip(image.levels, masks, strict=True)
    ]


def open_layer(viewer: ViewerModel, data: LayerData) -> Layer:
    """Add a file's layer, unless it is open already."""
    new = Layer.create(*data)
    sources = image_of(new).sources
    for layer in viewer.layers:
        if sources and isinstance(layer, type(new)) and image_of(layer).sources == sources:
            return layer
    return viewer.add_layer(new)


def colour_table(colormap: Colormap) -> np.ndarray:
    return np.rint(255 * colormap.map(np.linspace(0, 1, 256))[:, :3]).astype(np.uint8)
