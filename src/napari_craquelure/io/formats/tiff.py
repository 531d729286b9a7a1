"""Read TIFF, BigTIFF, pyramidal TIFF and OME-TIFF."""

import re
from dataclasses import replace
from pathlib import Path
from xml.etree.ElementTree import Element, fromstring

import imagecodecs
import numpy as np
import tifffile
from tifffile import COMPRESSION, PHOTOMETRIC, PLANARCONFIG, RESUNIT, TiffPage

from napari_craquelure.imaging.derive import nearest_levels
from napari_craquelure.imaging.image import Image, Pixels
from napari_craquelure.imaging.lazy import mapped
from napari_craquelure.imaging.scale import Spacing
from napari_craquelure.io.formats import conventions
from napari_craquelure.io.formats.notes import Notes
from napari_craquelure.io.formats.raw import raw_pixels
from napari_craquelure.io.formats.tiff_colour import JPEG_2000, check_colour_model, decode_colours
from napari_craquelure.io.formats.tiff_pages import Level, book_page, book_pages, mask_pages, picture_levels
from napari_craquelure.io.formats.tiff_segments import segmented_pixels

_UNITS_PER_INCH: dict[int, float] = {RESUNIT.INCH: 1, RESUNIT.CENTIMETER: 2.54, RESUNIT.MILLIMETER: 25.4}
# Their decoders see to YCbCr.
_JPEG = COMPRESSION.JPEG, COMPRESSION.OJPEG, COMPRESSION.ALT_JPEG, COMPRESSION.JPEG_LOSSY, *JPEG_2000
_READ_BUFFER_BYTES = 2**23  # by default, tifffile holds two more copies of up to 256 MB
_BEFORE_NOTES = "napari-craquelure"  # as the software tag: our own file, whose resolution is its scale


def page_count(path: Path) -> int:
    """If it is taken for a book."""
    with tifffile.TiffFile(path) as file:
        return len(book_pages(file))


def read(path: Path, number: int | None = None) -> Image:
    """With a `number`, from 1, only that page."""
    with tifffile.TiffFile(path) as file:
        if not file.pages:
            raise ValueError("it is cut short, or holds no image")
        first = file.pages.first
        conventions.check_size(first.shape, 1, whole=False)
        file.filehandle.seek(file.pages.next_page_offset or 0)
        if any(file.filehandle.read(file.tiff.offsetsize)) and len(file.pages) > 1:  # a stack that lacks its end
            raise ValueError("it is cut short")
        levels = picture_levels(file) if number is None else [book_page(file, number)]
        full = levels[0]
        page = full.page
        check_colour_model(page, full.depth)
        stored_bytes = full.depth * page.nbytes / page.samplesperpixel
        at_once = stored_bytes <= conventions.READ_AT_ONCE_BYTES / (4 if levels[1:] else 1)
        image = decode_colours([_read_pixels(level, at_once) for level in levels], page)
        if not number and (masks := [_read_mask(mask, at_once) for mask in mask_pages(file, full.pages[-1].aspage())]):
            sizes = [level.size for level in levels]
            image = replace(image, has_data=Image(nearest_levels(Image(tuple(masks)), sizes)))

        ome = _ome_pixels(file)
        image = replace(
            image.with_spacing(_spacing(file, page, ome)),
            band_names=_band_names(file, ome, image.shape) if image.is_cube else (),
            plane_mm=_plane_mm(file, ome) if "Z" in full.parts[0].axes else None,
            simulated=conventions.SIMULATED in first.description,
            sources=tuple(dict.fromkeys([path.resolve(), *(_path_of(one) for one in full.pages)])),
        )
        image = conventions.upright_image(image, _orientation(page if number or "Orientation" in page.tags else first))
        notes = Notes.from_xmp(first.tags.valueof("XMP"))
        return _as_noted(image, notes) if notes else image


def _as_noted(image: Image, notes: Notes) -> Image:
    """Types that other programs can't open were stored as ones that they can."""
    if notes.dtype in ("int64", "uint64", "float16") and notes.shape == image.shape:
        levels = (mapped(level, lambda values: values.astype(notes.dtype), by_band=True) for level in image.levels)
        image = replace(image, levels=tuple(levels))
    return notes.restore(image)


def _path_of(page: TiffPage | tifffile.TiffFrame) -> Path:
    return Path(page.parent.filehandle.path).resolve()


def _read_pixels(level: Level, at_once: bool) -> Pixels:
    """The stored samples, as (H, W) or (H, W, bands)."""
    page = level.page
    shape = level.shape
    series = level.parts[0]
    pages = level.pages
    if any(np.add(one.dataoffsets, one.databytecounts).max() > one.parent.filehandle.size for one in pages):
        raise ValueError("it is cut short")
    conventions.check_size(shape, 1, whole=False)
    conventions.check_stored(shape, np.count_nonzero(page.databytecounts) / np.prod(page.chunked))
    is_jpeg = page.compression in _JPEG and page.planarconfig == PLANARCONFIG.CONTIG
    if page.photometric == PHOTOMETRIC.YCBCR and not is_jpeg:
        return _from_ycbcr(page)
    is_interleaved = level.depth == page.shaped[-1]
    is_one_strip = len(page.dataoffsets) == 1 and len(pages) == 1 and not page.is_final  # can only be decoded whole
    if at_once or is_one_strip or page.imagedepth > 1:
        conventions.check_size(shape, series.dtype.itemsize, whole=True)
        if is_interleaved:
            return series.asarray(buffersize=_READ_BUFFER_BYTES).reshape(shape)
        planes = np.stack([one.asarray() for one in pages]) if level.parts[1:] else series.asarray()
        return np.moveaxis(planes.reshape(-1, *level.size), 0, -1)
    if len(level.parts) == 1 and not series.is_multifile and series.dataoffset is not None and page.is_final:
        dtype = np.dtype(page.parent.byteorder + series.dtype.char)
        return raw_pixels(_path_of(page), series.dataoffset, dtype, shape, "YXB" if is_interleaved else "BYX")
    return segmented_pixels(pages, shape)


def _read_mask(page: TiffPage, at_once: bool) -> Pixels:
    return mapped(page.asarray() if at_once else segmented_pixels([page], page.shape), lambda values: values != 0)


def _from_ycbcr(page: TiffPage) -> np.ndarray:
    """libtiff knows the subsampling, the coefficients and the reference levels. It also flips, which is undone."""
    conventions.check_size((*page.shape, 2), 1, whole=True)
    if page.is_subifd or page.bitspersample != 8:
        raise ValueError("its kind of YCbCr can't be read; save it as RGB")
    pixels = imagecodecs.tiff_decode(_path_of(page).read_bytes(), page.index, asrgb=True)[..., :3]
    return np.ascontiguousarray(conventions.upright(pixels, (_orientation(page) - 1) % 4 + 1))


def _orientation(page: TiffPage) -> int:
    return int(page.tags.valueof("Orientation", 1)) or 1


def _ome_pixels(file: tifffile.TiffFile) -> Element:
    """The OME description of the first image; empty if there is none."""
    found = fromstring(file.ome_metadata).find("{*}Image/{*}Pixels") if file.ome_metadata else None
    return Element("Pixels") if found is None else found


def _ome_mm(ome: Element, axis: str) -> float:
    return conventions.in_mm(float(ome.get(f"PhysicalSize{axis}", 0)), ome.get(f"PhysicalSize{axis}Unit", "um"))


def _imagej_mm(file: tifffile.TiffFile, length: float, axis: str = "") -> float:
    """ImageJ writes the micro sign as an escape."""
    fields = file.imagej_metadata or {}
    unit = str(fields.get(f"{axis}unit") or fields.get("unit", ""))
    return conventions.in_mm(length, re.sub(r"\\u([0-9A-Fa-f]{4})", lambda code: chr(int(code[1], 16)), unit))


def _spacing(file: tifffile.TiffFile, page: TiffPage, ome: Element) -> Spacing | None:
    if width := _ome_mm(ome, "X"):
        return conventions.spacing(_ome_mm(ome, "Y") or width, width, "from the OME metadata")
    across, down = page.resolution if "XResolution" in page.tags else (0, 0)
    if not (across and down):
        return None
    # ImageJ takes any file's dots per inch for a calibration, and saves them as one.
    if (width := _imagej_mm(file, 1 / across)) and _imagej_mm(file, 1) != conventions.MM_PER_INCH:
        return conventions.spacing(_imagej_mm(file, 1 / down, "y"), width, "from ImageJ's calibration")
    per_inch = 1 if width else _UNITS_PER_INCH.get(page.resolutionunit, 0)
    from_camera = "FocalLength" in (file.pages.first.tags.valueof("ExifTag") or {})
    stated = conventions.print_resolution(down * per_inch, across * per_inch, from_camera)
    if stated and page.software == _BEFORE_NOTES:
        return replace(stated, source="saved by napari-craquelure", physical=True)
    return stated


def _plane_mm(file: tifffile.TiffFile, ome: Element) -> float | None:
    return _ome_mm(ome, "Z") or _imagej_mm(file, abs((file.imagej_metadata or {}).get("spacing", 0)), "z") or None


def _band_names(file: tifffile.TiffFile, ome: Element, shape: tuple[int, ...]) -> tuple[str, ...]:
    names = [channel.get("Name", "") for channel in ome.iterfind("{*}Channel")]
    names = names or (file.imagej_metadata or {}).get("Labels", [])
    return tuple(names) if shape[2:] == (len(names),) and any(names) else ()
