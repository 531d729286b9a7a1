"""Read the merged picture of a PSD or PSB. Its layers, which may be many times as large, are passed over."""

import struct
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO

import imagecodecs
import numpy as np
from psd_tools.constants import ColorMode, Compression, Resource
from psd_tools.psd.color_mode_data import ColorModeData
from psd_tools.psd.header import FileHeader
from psd_tools.psd.image_resources import ImageResources

from napari_craquelure.imaging.image import Image, Pixels
from napari_craquelure.imaging.lazy import load, mapped
from napari_craquelure.imaging.pyramid import Convert
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.io.formats import conventions
from napari_craquelure.io.formats.notes import Notes
from napari_craquelure.io.formats.raw import raw_pixels

_SAMPLES = {ColorMode.GRAYSCALE: 1, ColorMode.RGB: 3, ColorMode.LAB: 3, ColorMode.CMYK: 4}
_TYPES = {8: ">u1", 16: ">u2", 32: ">f4"}
_FIXED_POINT_ONE = 2**16


def read(path: Path) -> Image:
    with path.open("rb") as file:
        header = FileHeader.read(file)
        samples = _SAMPLES.get(header.color_mode, 0)
        if not 0 < samples <= header.channels or header.depth not in _TYPES:
            raise ValueError(f"its mode is {header.color_mode.name.lower()}; save it as grey or RGB")
        ColorModeData.read(file)
        resources = ImageResources.read(file)
        if (version := resources.get_data(Resource.VERSION_INFO)) and not version.has_composite:
            raise ValueError("it holds only layers; save it with Maximize Compatibility, or flatten it")
        has_alpha = _skip_layers(file, header) and header.channels > samples
        stored = _read_merged(path, file, header)

    profile = resources.get_data(Resource.ICC_PROFILE)
    is_converted = header.color_mode in (ColorMode.CMYK, ColorMode.LAB)
    image = Image(
        (_read_channels(stored, partial(_decode_colours, header.color_mode, profile), slice(samples)),),
        rgb=samples > 1,
        icc_profile=None if is_converted else profile,
    )
    if has_alpha:
        has_data = _read_channels(stored, lambda alpha: alpha[..., 0] > 0, slice(samples, samples + 1))
        image = replace(image, has_data=Image((has_data,)))
    if dots := resources.get_data(Resource.RESOLUTION_INFO):
        from_camera = b"FocalLength" in (resources.get_data(Resource.XMP_METADATA) or b"")
        dpi = dots.vertical / _FIXED_POINT_ONE, dots.horizontal / _FIXED_POINT_ONE
        image = image.with_spacing(conventions.print_resolution(*dpi, from_camera))
    notes = Notes.from_xmp(resources.get_data(Resource.XMP_METADATA))
    return notes.restore(image) if notes else image


def _read_number(file: IO[bytes], form: str) -> int:
    size = struct.calcsize(form)
    if len(data := file.read(size)) < size:
        raise ValueError("it is cut short")
    return int(struct.unpack(form, data)[0])


def _skip_layers(file: IO[bytes], header: FileHeader) -> bool:
    """Gives whether the merged picture's first further channel is its transparency, and not a saved selection."""
    long = ">I" if header.version == 1 else ">Q"
    end = _read_number(file, long) + file.tell()
    has_alpha = False
    if file.tell() < end and _read_number(file, long):
        has_alpha = _read_number(file, ">h") < 0  # the number of layers
    elif file.tell() < end:  # deeper documents have tagged blocks instead, after a mask
        file.seek(_read_number(file, ">I"), 1)
        key = file.read(8)[4:] if file.tell() < end else b""
        if key in (b"Lr16", b"Lr32"):
            has_alpha = _read_number(file, long) > 0 and _read_number(file, ">h") < 0
        else:
            has_alpha = key in (b"Mtrn", b"Mt16", b"Mt32")
    file.seek(end)
    return has_alpha


def _read_merged(path: Path, file: IO[bytes], header: FileHeader) -> Pixels:
    """All channels, as (H, W, channels)."""
    shape = header.height, header.width, header.channels
    dtype = np.dtype(_TYPES[header.depth])
    compression = _read_number(file, ">H")
    if compression == Compression.RAW:
        conventions.check_size(shape, dtype.itemsize, whole=False)
        return raw_pixels(path, file.tell(), dtype, shape, "BYX")
    if compression != Compression.RLE:
        raise ValueError("its merged picture is compressed in an unusual way; save it as a TIFF")
    conventions.check_size(shape, dtype.itemsize, whole=True)
    row_length = np.dtype(">u2" if header.version == 1 else ">u4")
    lengths = np.fromfile(file, row_length, header.channels * header.height)
    if len(lengths) < header.channels * header.height or file.tell() + int(lengths.sum()) > path.stat().st_size:
        raise ValueError("it is cut short")
    planes = np.empty((header.channels, header.height, header.width), dtype.newbyteorder("="))
    for row, length in zip(planes.reshape(-1, header.width), lengths, strict=True):
        values = np.frombuffer(imagecodecs.packbits_decode(file.read(length)), dtype)
        if len(values) != header.width:
            raise ValueError("its pixels are damaged")
        row[:] = values
    return np.moveaxis(planes, 0, -1)


def _read_channels(stored: Pixels, convert: Convert, channels: slice) -> Pixels:
    """Some channels, converted. A small picture is read at once, and no longer depends on its file."""
    if stored.nbytes <= conventions.READ_AT_ONCE_BYTES:
        return convert(load(stored, Box.of(stored.shape), channels))
    return mapped(stored, lambda values: convert(values[..., channels]))


def _decode_colours(mode: ColorMode, profile: bytes | None, values: np.ndarray) -> np.ndarray:
    if mode == ColorMode.CMYK:
        return conventions.cmyk_to_rgb(~values, profile)  # stored inverted
    if mode == ColorMode.LAB:
        return conventions.lab_to_rgb(np.ascontiguousarray(values), is_signed=False)
    return np.ascontiguousarray(values if mode == ColorMode.RGB else values[..., 0])
