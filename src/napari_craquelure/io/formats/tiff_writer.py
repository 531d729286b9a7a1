"""Write a tiled pyramidal TIFF. A cube becomes an OME-TIFF, with a page for each band."""

from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from napari_craquelure.imaging.image import Image
from napari_craquelure.imaging.lazy import TILE
from napari_craquelure.imaging.pyramid import level_sizes
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.io.formats.conventions import SIMULATED
from napari_craquelure.io.formats.streaming import PyramidStream, computed
from napari_craquelure.progress import Progress

_LARGEST_PLAIN_TIFF = 2**32 - 2**26


def write(path: Path, image: Image, compress: bool, progress: Progress) -> None:
    stream, sizes = PyramidStream(image, path.parent, progress), level_sizes(image.size)
    tile = tuple(min(TILE, -(-side // 16) * 16) for side in image.size)
    tiles = sum(-(-rows // tile[0]) * -(-columns // tile[1]) for rows, columns in sizes)
    stored = tiles * np.prod(tile + image.shape[2:]) * image.dtype.itemsize
    is_ome = image.is_cube and image.dtype.name not in ("float16", "int64", "uint64")
    with tifffile.TiffWriter(
        path, bigtiff=bool(1.02 * stored > _LARGEST_PLAIN_TIFF), byteorder="<", ome=is_ome
    ) as file:
        for index, (size, level) in enumerate(stream.levels()):
            extra: dict[str, Any] = {"subfiletype": 1, "metadata": None}
            if index == 0:
                extra = {
                    "subifds": len(sizes) - 1,
                    "metadata": _ome(image) if is_ome else None,
                    "iccprofile": image.icc_profile,
                    "description": SIMULATED if image.simulated and not is_ome else None,
                }
            if image.pixel_size_mm:
                extra |= {"resolution": (10 / image.pixel_size_mm / 2**index,) * 2, "resolutionunit": "centimeter"}
            if compress:
                extra |= {
                    "compression": "zlib",
                    "compressionargs": {"level": 1},
                    "predictor": image.dtype.kind in "ui" and image.dtype.itemsize < 8,
                }
            file.write(
                (pixels for _, _, pixels in level),
                shape=(stream.planes, *size) if image.is_cube else size + image.shape[2:],
                dtype=image.dtype.newbyteorder("<"),
                tile=tile,
                photometric="rgb" if image.rgb else "minisblack",
                software="napari-craquelure",
                buffersize=2**25,
                **extra,
            )
        if image.has_data is not None:
            _write_mask(file, image.has_data, tile)


def _ome(image: Image) -> dict[str, Any]:
    metadata: dict[str, Any] = {"axes": "CYX"}
    if image.band_names:
        metadata["Channel"] = {"Name": list(image.band_names)}
    for axis in "XY" if image.pixel_size_mm else "":
        metadata |= {f"PhysicalSize{axis}": image.pixel_size_mm, f"PhysicalSize{axis}Unit": "mm"}
    return metadata


def _write_mask(file: tifffile.TiffWriter, has_data: Image, tile: tuple[int, ...]) -> None:
    """TIFF's own transparency mask, on a last page, and only if some pixels have no data."""
    masks = (mask for _, mask in computed(has_data.levels[0], Box.of(has_data.size).tiles(TILE)))
    full: list[tuple[int, ...]] = []
    for mask in masks:
        if not mask.all():
            earlier = (np.ones(shape, bool) for shape in full)
            options: dict[str, Any] = {"photometric": "mask", "subfiletype": 4, "compression": "zlib", "metadata": None}
            file.write(chain(earlier, [mask], masks), shape=has_data.size, dtype=bool, tile=tile, **options)
            return
        full.append(mask.shape)
