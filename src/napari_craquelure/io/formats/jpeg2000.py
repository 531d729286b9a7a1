"""Read JPEG 2000. The decoder gets the bare codestream, or it would apply the profile and clip colours."""

import struct
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import imagecodecs
import numpy as np

from napari_craquelure.imaging.image import Image
from napari_craquelure.imaging.scale import Spacing
from napari_craquelure.io.formats import conventions

_START = b"\xff\x4f\xff\x51"  # of a codestream, and then of its sizes
_CMYK = 12
_SRGB = 16
_GREY = 17
_SYCC = 18
_OTHER_SPACES = {14: "CIELAB", 19: "CIEJab", 20: "e-sRGB", 21: "ROMM-RGB", 24: "e-sYCC"}
_ENUMERATED = 1  # a way to give the colour space; the others are profiles


def read(path: Path) -> Image:
    conventions.check_size((path.stat().st_size,), 1, whole=True)
    data = path.read_bytes()
    boxes = {b"jp2c": memoryview(data)} if data.startswith(_START) else dict(reversed(list(_boxes(memoryview(data)))))
    if b"jp2c" not in boxes:
        raise ValueError("it is cut short, or holds no picture")
    right, bottom, left, top, components, depth = struct.unpack_from(">8x4I16xHB", boxes[b"jp2c"])
    bits = (depth & 0x7F) + 1
    conventions.check_size((bottom - top, right - left, components), -(-bits // 8), whole=True)
    space, profile = _colour_space(bytes(boxes.get(b"colr", b"")))

    needs_boxes = space == _SYCC or b"pclr" in boxes
    pixels = imagecodecs.jpeg2k_decode(data if needs_boxes else bytes(boxes[b"jp2c"]))
    if b"cdef" in boxes and not needs_boxes:
        pixels = _in_order(pixels, boxes[b"cdef"])
    is_cmyk = space == _CMYK or profile[16:20] == b"CMYK"
    if b"pclr" not in boxes and (pixels.shape[2:] in ((3,), (4,)) or bits < 8):
        pixels = conventions.to_full_range(pixels, bits)
    image = conventions.with_alpha_as_mask(conventions.cmyk_to_rgb(pixels, profile) if is_cmyk else pixels)
    is_colour = image.rgb and space != _GREY
    return replace(image, rgb=is_colour, icc_profile=None if is_cmyk else profile or None).with_spacing(_spacing(boxes))


def says_nothing_of_colour(head: bytes) -> bool:
    """Whether the decoder will leave YCbCr as it is: in a bare codestream whose components are all at full size."""
    sizes_end = 4 + int.from_bytes(head[4:6])
    return head.startswith(_START) and set(head[43:sizes_end:3] + head[44:sizes_end:3]) == {1}


def _boxes(data: memoryview) -> Iterator[tuple[bytes, memoryview]]:
    """The name and content of each box, and of those inside the header."""
    while len(data) >= 8:
        length, name = struct.unpack_from(">I4s", data)
        start = 8
        if length == 1:
            (length,) = struct.unpack_from(">Q", data, 8)
            start = 16
        end = max(length or len(data), start)
        yield from _boxes(data[start:end]) if name in (b"jp2h", b"res ") else [(name, data[start:end])]
        data = data[end:]


def _colour_space(box: bytes) -> tuple[int | None, bytes]:
    """Its number, or else its profile."""
    if not box or box[0] != _ENUMERATED:
        return None, box[3:]
    space = int.from_bytes(box[3:7])
    if space not in (_CMYK, _SRGB, _GREY, _SYCC):
        raise ValueError(f"its colour space is {_OTHER_SPACES.get(space, f'number {space}')}; save it as RGB")
    return space, b""


def _in_order(pixels: np.ndarray, definitions: memoryview) -> np.ndarray:
    """Colours in their usual order, then alpha. Channels that are neither, such as saved selections, are left out."""
    channels = sorted((kind, colour, index) for index, kind, colour in struct.iter_unpack(">3H", definitions[2:]))
    order = [index for kind, _, index in channels if kind <= 2]
    if pixels.ndim == 2 or not order or order == list(range(pixels.shape[2])):
        return pixels
    return pixels[..., order if len(order) > 1 else order[0]]


def _spacing(boxes: dict[bytes, memoryview]) -> Spacing | None:
    """The resolution of capture, or else of display, which is stored in pixels a metre."""
    if not (box := boxes.get(b"resc") or boxes.get(b"resd")):
        return None
    down, down_parts, across, across_parts, down_power, across_power = struct.unpack_from(">4H2b", box)
    inch = conventions.MM_PER_INCH / 1000
    return conventions.print_resolution(
        inch * down / (down_parts or 1) * 10**down_power, inch * across / (across_parts or 1) * 10**across_power
    )
