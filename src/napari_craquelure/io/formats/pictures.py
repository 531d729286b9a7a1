"""Read PNG, JPEG, WebP and BMP.

Pillow reads their tags, but not their pixels: it drops to eight bits, and it refuses large images unless its limit is
lifted for the whole program.
"""

import io
import re
import struct
import zlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
import PIL.Image
from PIL import BmpImagePlugin, ExifTags, JpegImagePlugin, PngImagePlugin

from napari_craquelure.imaging.image import Image
from napari_craquelure.io.formats import conventions
from napari_craquelure.io.formats.notes import Notes
from napari_craquelure.io.formats.png import MASK_CHUNK

_Decoded = tuple[Image, dict[Any, Any]]  # with the tags, under Pillow's names
_MOST_JPEG_PIXELS_PER_BYTE = 8 * 64  # a bit for each block
_MOST_PNG_PIXELS_PER_BYTE = 8 * 1032  # deflate's best, on pixels of one bit
_PNG_BIT_DEPTH = 24  # its place in the file
_JPEG_MARKER = re.compile(rb"\xff([^\x00\xff])")
_JPEG_FRAMES = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_JPEG_SCAN = 0xDA
_JPEG_END = b"\xff\xd9"
_ANIMATION = "it is an animation; save the frame that you need"


def read(path: Path) -> Image:
    with path.open("rb") as file:
        head = file.read(12)
    decode = next((decode for start, decode in _DECODERS.items() if re.match(start, head, re.DOTALL)), None)
    if decode is None:
        raise ValueError("it is not a TIFF, PNG, JPEG, JPEG 2000, WebP, BMP or DICOM file")
    conventions.check_size((path.stat().st_size,), 1, whole=True)
    image, tags = decode(path.read_bytes())

    orientation, from_camera = _camera_tags(tags.get("exif", b""))
    across, down = map(float, tags.get("dpi", (0, 0)))
    image = replace(
        image.with_spacing(conventions.print_resolution(down, across, from_camera)),
        icc_profile=tags.get("icc_profile") or None,
        simulated=conventions.SIMULATED in str(tags.get("comment")),
    )
    image = conventions.upright_image(image, orientation)
    image = replace(image, levels=(np.ascontiguousarray(image.levels[0]),))
    notes = Notes.from_xmp(tags.get("xmp"))
    return notes.restore(image) if notes else image


def _camera_tags(stored: bytes) -> tuple[int, bool]:
    """The orientation, and whether a camera took it. As in any viewer, damaged Exif counts as none."""
    exif = PIL.Image.Exif()
    try:
        exif.load(stored)
        return exif.get(ExifTags.Base.Orientation, 1), ExifTags.Base.FocalLength in exif.get_ifd(ExifTags.IFD.Exif)
    except SyntaxError, struct.error:
        return 1, False


def _decode_png(data: bytes) -> _Decoded:
    header = PngImagePlugin.PngImageFile(io.BytesIO(data))
    sample_bytes = 2 if data[_PNG_BIT_DEPTH] == 16 else 1
    _check_claim(header.size, len(header.getbands()) * sample_bytes, len(data) * _MOST_PNG_PIXELS_PER_BYTE)
    if header.n_frames > 1:
        raise ValueError(_ANIMATION)
    image = conventions.with_alpha_as_mask(imagecodecs.png_decode(data))
    chunks = dict(_png_chunks(data))
    if MASK_CHUNK in chunks:
        height, width = image.size
        packed = zlib.decompressobj().decompress(chunks[MASK_CHUNK], height * -(-width // 8))
        mask = np.unpackbits(np.frombuffer(packed, np.uint8).reshape(height, -1), axis=1, count=width)
        image = replace(image, has_data=Image((mask.view(bool),)))
    return image, header.info | ({"exif": chunks[b"eXIf"]} if b"eXIf" in chunks else {})


def _png_chunks(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    """The name and content of each chunk but the pixels'. Pillow only reaches the later ones by decoding those."""
    start = 8
    while start + 8 <= len(data):
        length, name = struct.unpack_from(">I4s", data, start)
        if name == b"IEND":
            return
        if name != b"IDAT":
            yield name, data[start + 8 : start + 8 + length]
        start += length + 12


def _decode_jpeg(data: bytes) -> _Decoded:
    frame, scan = _jpeg_offsets(data)
    bits, height, width, samples = struct.unpack_from(">BHHB", data, frame)
    _check_claim((width, height), samples * -(-bits // 8), len(data) * _MOST_JPEG_PIXELS_PER_BYTE)
    if data.find(_JPEG_END, scan) < 0:  # the decoder would fill the rest with grey
        raise ValueError("it is cut short")
    of_one_pixel = data[:frame] + struct.pack(">BHH", 8, 1, 1) + data[frame + 5 : scan]
    tags = JpegImagePlugin.JpegImageFile(io.BytesIO(of_one_pixel)).info
    if samples == 4:
        inks = ~imagecodecs.jpeg8_decode(data, outcolorspace="CMYK")  # stored inverted, as Adobe began it
        pixels = conventions.cmyk_to_rgb(inks, tags.pop("icc_profile", None))
    else:
        pixels = imagecodecs.jpeg8_decode(data)
    return Image((conventions.to_full_range(pixels, bits) if samples == 3 else pixels,), rgb=samples > 2), tags


def _jpeg_offsets(data: bytes) -> tuple[int, int]:
    """Where the frame's size is given, and where the coded pixels begin."""
    frame = None
    position = 2
    while marker := _JPEG_MARKER.search(data, position):
        position = marker.end() + int.from_bytes(data[marker.end() : marker.end() + 2])
        if ord(marker[1]) in _JPEG_FRAMES:
            frame = marker.end() + 2
        elif ord(marker[1]) == _JPEG_SCAN and frame:
            return frame, position
    raise ValueError("it is cut short, or holds no picture")


def _decode_webp(data: bytes) -> _Decoded:
    """The format itself allows no more than 16383 px a side."""
    chunks = {}
    start = 12
    while start + 8 <= len(data):
        name, length = struct.unpack_from("<4sI", data, start)
        chunks[name] = data[start + 8 : start + 8 + length]
        start += 8 + length + length % 2
    if b"ANIM" in chunks:
        raise ValueError(_ANIMATION)
    tags = {"icc_profile": chunks.get(b"ICCP"), "exif": chunks.get(b"EXIF", b""), "xmp": chunks.get(b"XMP ")}
    return Image((imagecodecs.webp_decode(data),), rgb=True), tags


def _decode_bmp(data: bytes) -> _Decoded:
    picture = BmpImagePlugin.BmpImageFile(io.BytesIO(data))
    conventions.check_size(picture.size, len(picture.getbands()), whole=True)
    pixels = np.asarray(picture.convert("RGB") if picture.mode == "P" else picture)
    return conventions.with_alpha_as_mask(pixels), picture.info


def _check_claim(size: tuple[int, int], bytes_each: int, most_pixels: int) -> None:
    conventions.check_size(size, bytes_each, whole=True)
    if size[0] * size[1] > most_pixels:
        raise ValueError(f"it claims {size[0]} x {size[1]} pixels, and is too short to hold them")


_DECODERS = {
    rb"\x89PNG": _decode_png,
    rb"\xff\xd8\xff": _decode_jpeg,
    rb"RIFF....WEBP": _decode_webp,
    rb"BM": _decode_bmp,
}
