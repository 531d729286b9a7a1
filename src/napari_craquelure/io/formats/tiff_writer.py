"""Write a pyramidal TIFF. A cube becomes an OME-TIFF, with a page for each band."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from tifffile import FILETYPE

from napari_craquelure.imaging.derive import band_titles
from napari_craquelure.imaging.image import Image, Shape
from napari_craquelure.imaging.lazy import TILE, mapped
from napari_craquelure.imaging.pyramid import level_sizes
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.io.formats.conventions import dots_per_inch
from napari_craquelure.io.formats.notes import Notes, remark
from napari_craquelure.io.formats.streaming import PyramidStream, Tile, computed, mask_with_gaps
from napari_craquelure.progress import Progress, part, silent

_LARGEST_PLAIN_TIFF = 2**32 - 2**26
_LONGEST_IN_STRIPS = 2048  # px: plain ImageJ opens no tiles, and so small an image needs none
_SOFTWARE = "napari-craquelure, image format 2"
_XMP = 700  # its tag
_OVERHEAD = 1.02  # for tags and the mask
_BUFFER_BYTES = 2**25
_CM_PER_INCH = 2.54


def write(path: Path, image: Image, compress: bool, progress: Progress) -> None:
    xmp = Notes.of(image).to_xmp()
    image = _in_common_type(image)
    mask = mask_with_gaps(image)
    sizes = level_sizes(image.size)
    is_ome = image.is_cube and image.dtype.name not in ("int64", "uint64")
    first = {
        "iccprofile": image.icc_profile,
        "description": _ome_xml(image) if is_ome else remark(image).encode() or None,
        "extratags": [(_XMP, "B", len(xmp), xmp, True)],
    }
    options: dict[str, Any] = {"photometric": "rgb" if image.rgb else "minisblack"}
    if compress:
        predictor = image.dtype.kind in "ui" and image.dtype.itemsize < 8
        options |= {"compression": "zlib", "compressionargs": {"level": 1}, "predictor": predictor}
    # As a page, a mask would be one more picture or band to other programs. So it goes under the last page.
    count = image.shape[2] if image.is_cube else 1
    groups = [range(count - 1), range(count - 1, count)] if mask and count > 1 else [range(count)]
    with tifffile.TiffWriter(path, bigtiff=_needs_bigtiff(image), byteorder="<", ome=False, shaped=False) as file:
        for planes in groups:
            mask_levels = len(sizes) if mask and planes.stop == count else 0
            below = len(sizes) - 1 + mask_levels
            share = part(progress, planes.start / count, planes.stop / count)
            stream = PyramidStream(image, path.parent, share, planes)
            _write_levels(file, stream, ({} if planes.start else first) | {"subifds": below}, options)
        if mask:
            options = {"photometric": "mask", "compression": "zlib", "subfiletype": FILETYPE.MASK}
            _write_levels(file, PyramidStream(mask, path.parent, silent), {}, options)


def _write_levels(
    file: tifffile.TiffWriter, stream: PyramidStream, first: dict[str, Any], each: dict[str, Any]
) -> None:
    image = stream.image
    tile = _tile_size(image.size)
    dpi = dots_per_inch(image)
    for index, (size, tiles) in enumerate(stream.levels()):
        options = each | (first if index == 0 else {"subfiletype": each.get("subfiletype", 0) | FILETYPE.REDUCEDIMAGE})
        if dpi:
            options |= {
                "resolution": tuple(dots / _CM_PER_INCH / 2**index for dots in dpi),
                "resolutionunit": "centimeter",
            }
        file.write(
            (pixels for _, _, pixels in tiles) if tile else _planes(tiles, size),
            shape=(stream.planes, *size) if image.is_cube else size + image.shape[2:],
            dtype=image.dtype.newbyteorder("<"),
            tile=tile,
            software=_SOFTWARE,
            buffersize=_BUFFER_BYTES,
            **options,
        )


def _planes(tiles: Iterator[Tile], size: Shape) -> Iterator[np.ndarray]:
    for _, own in groupby(tiles, lambda tile: tile[0]):
        parts = list(own)
        example = parts[0][2]
        plane = np.empty(size + example.shape[2:], example.dtype.newbyteorder("<"))
        for _, box, pixels in parts:
            plane[box.slices] = pixels
        yield plane


def _tile_size(size: Shape) -> tuple[int, ...] | None:
    return tuple(min(TILE, -(-side // 16) * 16) for side in size) if max(size) > _LONGEST_IN_STRIPS else None


def _needs_bigtiff(image: Image) -> bool:
    tile = _tile_size(image.size) or (1, 1)
    padded = sum(np.prod(np.ceil(np.divide(size, tile)) * tile) for size in level_sizes(image.size))
    return bool(_OVERHEAD * padded * np.prod(image.shape[2:]) * image.dtype.itemsize > _LARGEST_PLAIN_TIFF)


def _in_common_type(image: Image) -> Image:
    """The same values in a type that other programs open, if there is one. Our notes name the true type."""
    if image.dtype.name == "float16":
        dtype = "float32"
    elif image.dtype.name in ("int64", "uint64"):
        tiles = computed(image.levels[0], Box.of(image.size).tiles(TILE))
        extremes = [int(extreme) for _, tile in tiles for extreme in (tile.min(), tile.max())]
        low = min(extremes)
        high = max(extremes)
        holding = (name for name in ("uint16", "int32") if np.iinfo(name).min <= low and high <= np.iinfo(name).max)
        dtype = next(holding, "float64" if max(-low, high) <= 2**53 else image.dtype.name)
    else:
        return image
    return replace(image, levels=(mapped(image.levels[0], lambda values: values.astype(dtype), by_band=True),))


def _ome_xml(image: Image) -> bytes:
    facts: dict[str, Any] = {"Name": image.name} if image.name else {}
    if remark(image):
        facts["Description"] = remark(image)
    if (image.band_names or image.wavelengths) and not image.plane_mm:
        facts["Channel"] = {"Name": band_titles(image)}
    sizes = {"Z": image.plane_mm}
    if image.spacing and image.spacing.physical:
        sizes |= {"X": image.spacing.width_mm, "Y": image.spacing.height_mm}
    for axis, mm in sizes.items():
        facts |= {f"PhysicalSize{axis}": mm, f"PhysicalSize{axis}Unit": "mm"} if mm else {}
    shape = (image.shape[2], *image.size)
    xml = tifffile.OmeXml()
    stored_shape = (image.shape[2], 1, 1, *image.size, 1)
    xml.addimage(image.dtype.newbyteorder("<"), shape, stored_shape, axes="ZYX" if image.plane_mm else "CYX", **facts)
    return xml.tostring(declaration=True).encode()
