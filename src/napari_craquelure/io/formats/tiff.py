"""Read TIFF, BigTIFF, pyramidal TIFF and OME-TIFF."""

from collections.abc import Callable
from pathlib import Path
from xml.etree.ElementTree import Element, fromstring

import dask.array as da
import numpy as np
import tifffile
from tifffile import PHOTOMETRIC, RESUNIT

from napari_craquelure.imaging.image import Image, Pixels
from napari_craquelure.imaging.lazy import lazy_pixels
from napari_craquelure.io.formats import conventions
from napari_craquelure.io.formats.raw import raw_pixels
from napari_craquelure.io.formats.tiff_segments import Segments

_COLOURED = {PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR, PHOTOMETRIC.PALETTE, PHOTOMETRIC.SEPARATED, PHOTOMETRIC.CIELAB}
_CONVERTED = {PHOTOMETRIC.SEPARATED, PHOTOMETRIC.CIELAB}
_UNITS_PER_INCH: dict[int, float] = {RESUNIT.INCH: 1, RESUNIT.CENTIMETER: 2.54, RESUNIT.MILLIMETER: 25.4}


def read(path: Path) -> Image:
    with tifffile.TiffFile(path) as file:
        if not file.pages:
            raise ValueError("it is cut short, or holds no image")
        first = file.pages.first
        conventions.check_size(first.shape, 1, whole=False)
        file.filehandle.seek(file.pages.next_page_offset or 0)
        if any(file.filehandle.read(file.tiff.offsetsize)) and len(file.pages) > 1:  # a stack that lacks its end
            raise ValueError("it is cut short")
        series = file.series[0]
        page, orientation = series.keyframe, int(first.tags.valueof("Orientation", 1))
        at_once = series.nbytes <= conventions.READ_AT_ONCE_BYTES / (4 if series.is_pyramidal else 1)
        stored = [_pixels(path, level, index, at_once) for index, level in enumerate(series.levels)]
        levels = [conventions.upright(_as_shown(pixels, page), orientation) for pixels in stored]
        ome = _ome_pixels(file)
        rgb = page.photometric in _COLOURED and levels[0].shape[2:] in ((3,), (4,))
        return Image(
            tuple(levels),
            rgb=rgb,
            pixel_size_mm=_pixel_size_mm(file, ome),
            icc_profile=None if page.photometric in _CONVERTED else page.iccprofile,
            band_names=() if rgb else _band_names(file, ome, levels[0].shape),
            simulated=first.description == conventions.SIMULATED,
        )


def _pixels(path: Path, level: tifffile.TiffPageSeries, index: int, at_once: bool) -> Pixels:
    """(H, W) or (H, W, bands)."""
    page, pages = level.keyframe, list(level.pages)
    separate, _, height, width, together = page.shaped
    depth = level.size // (height * width)
    if together > 1 and depth > together:
        raise ValueError("it holds several colour images; save each in a file of its own")
    for stored in pages:
        if (
            stored is None
            or not stored.dataoffsets
            or np.add(stored.dataoffsets, stored.databytecounts).max() > path.stat().st_size
        ):
            raise ValueError("it is cut short")
    shape = (height, width, depth) if depth > 1 else (height, width)
    if at_once or (len(page.dataoffsets) == 1 and not page.is_final):  # one compressed strip can only be decoded whole
        conventions.check_size(shape, level.dtype.itemsize, whole=True)
        pixels = level.asarray()
        return pixels.reshape(shape) if depth == together else np.moveaxis(pixels.reshape(depth, height, width), 0, -1)
    if level.dataoffset is not None and page.is_final:
        dtype = np.dtype(page.parent.byteorder + level.dtype.char)
        return raw_pixels(path, level.dataoffset, dtype, shape, "YXB" if depth == together else "BYX")
    conventions.check_size(page.chunks, level.dtype.itemsize, whole=True)
    if len(page.dataoffsets) < separate * -(-height // (page.tilelength or page.rowsperstrip)):
        raise ValueError("it holds fewer pixels than it claims")
    segments = Segments(path.resolve(), path.stat().st_mtime_ns, index, shape)
    return lazy_pixels(segments.draw, shape, level.dtype)


def _as_shown(pixels: Pixels, page: tifffile.TiffPage) -> Pixels:
    """The picture that an image editor shows."""
    if page.photometric == PHOTOMETRIC.MINISWHITE:
        kind = pixels.dtype.kind
        return (
            -pixels
            if kind == "f"
            else pixels.dtype.type(2**page.bitspersample - 1) - pixels
            if kind == "u"
            else ~pixels
        )
    if page.photometric == PHOTOMETRIC.PALETTE and page.colormap is not None and pixels.ndim == 2:
        palette = (page.colormap.T >> (8 if page.colormap.max() > 255 else 0)).astype(np.uint8)
        return _to_rgb(pixels[..., None], lambda indices: palette[indices[..., 0].astype(int)], palette.dtype)
    if page.photometric == PHOTOMETRIC.SEPARATED and page.samplesperpixel >= 4:
        profile = page.iccprofile
        return _to_rgb(pixels, lambda inks: conventions.cmyk_to_rgb(inks, profile), pixels.dtype)
    if page.photometric == PHOTOMETRIC.CIELAB and page.samplesperpixel >= 3:
        return _to_rgb(pixels, conventions.lab_to_rgb, np.dtype(f"u{pixels.dtype.itemsize}"))
    is_grey_with_alpha = page.samplesperpixel == 2 and set(page.extrasamples) & {1, 2}
    return pixels[..., 0] if is_grey_with_alpha else pixels


def _to_rgb(pixels: Pixels, convert: Callable[[np.ndarray], np.ndarray], dtype: np.dtype) -> Pixels:
    if isinstance(pixels, da.Array):
        return pixels.map_blocks(convert, chunks=(*pixels.chunks[:2], (3,)), meta=np.empty((0, 0, 0), dtype))
    return convert(pixels)


def _ome_pixels(file: tifffile.TiffFile) -> Element:
    """The OME description of the first image; empty if there is none."""
    found = fromstring(file.ome_metadata).find("{*}Image/{*}Pixels") if file.ome_metadata else None
    return Element("Pixels") if found is None else found


def _pixel_size_mm(file: tifffile.TiffFile, ome: Element) -> float | None:
    page = file.pages.first
    if size := ome.get("PhysicalSizeX"):
        return float(size) * conventions.MM_PER_UNIT.get(ome.get("PhysicalSizeXUnit", "um"), 0) or None
    if "XResolution" not in page.tags or not (per_unit := page.resolution[0]):
        return None
    if (unit := (file.imagej_metadata or {}).get("unit")) in conventions.MM_PER_UNIT:
        return float(conventions.MM_PER_UNIT[unit] / per_unit)
    exif = page.tags.valueof("ExifTag") or {}
    return conventions.pixel_size_mm(per_unit * _UNITS_PER_INCH.get(page.resolutionunit, 0), "FocalLength" in exif)


def _band_names(file: tifffile.TiffFile, ome: Element, shape: tuple[int, ...]) -> tuple[str, ...]:
    names = [channel.get("Name", "") for channel in ome.iterfind("{*}Channel")]
    names = names or (file.imagej_metadata or {}).get("Labels", [])
    return tuple(names) if shape[2:] == (len(names),) and any(names) else ()
