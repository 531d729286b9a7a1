"""Write a PNG a few rows at a time. No library streams 16-bit colour together with a profile and a pixel size."""

import struct
import zlib
from pathlib import Path

import numpy as np

from napari_craquelure.errors import FileError
from napari_craquelure.imaging.image import Image
from napari_craquelure.imaging.lazy import TILE, load
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.io.formats.conventions import MM_PER_INCH, dots_per_inch
from napari_craquelure.io.formats.notes import Notes, remark
from napari_craquelure.io.formats.streaming import mask_with_gaps
from napari_craquelure.progress import Progress

MASK_CHUNK = b"crMK"  # private, and by its last capital to be dropped by any program that edits the pixels
_MOST_DPI = 50_000_000  # what the chunk can hold
_COLOUR_TYPES = {(): 0, (3,): 2, (4,): 6}
_SUB_FILTER = 1  # starts each row, and says that it holds differences from the pixel to the left


def write(path: Path, image: Image, progress: Progress) -> None:
    if image.is_cube or image.dtype.name not in ("bool", "uint8", "uint16"):
        raise FileError(f"A PNG can't hold {'bands' if image.is_cube else f'{image.dtype.name} values'}. Save as .tif.")
    height, width = image.size
    size = image.dtype.itemsize
    with path.open("wb") as file:

        def write_chunk(kind: bytes, data: bytes) -> None:
            file.write(struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data)))

        file.write(b"\x89PNG\r\n\x1a\n")
        write_chunk(b"IHDR", struct.pack(">IIBBxxx", width, height, 8 * size, _COLOUR_TYPES[image.shape[2:]]))
        if image.icc_profile:
            write_chunk(b"iCCP", b"profile\0\0" + zlib.compress(image.icc_profile))
        if (dpi := dots_per_inch(image)) and max(dpi) < _MOST_DPI:
            write_chunk(b"pHYs", struct.pack(">IIB", *(round(dots * 1000 / MM_PER_INCH) for dots in dpi), 1))
        if comment := remark(image):
            write_chunk(b"tEXt", b"comment\0" + comment.encode("latin-1", "replace"))
        write_chunk(b"iTXt", b"XML:com.adobe.xmp\0\0\0\0\0" + Notes.of(image).to_xmp())
        if mask := mask_with_gaps(image):
            belts = (np.packbits(load(mask.levels[0], belt), axis=1) for belt in _belts(image))
            packer = zlib.compressobj()
            write_chunk(MASK_CHUNK, b"".join(packer.compress(belt.tobytes()) for belt in belts) + packer.flush())
        packer = zlib.compressobj(1, strategy=zlib.Z_RLE)
        for belt in _belts(image):
            progress(belt.top / height, "Writing the image")
            rows = np.asarray(image.levels[0][belt.slices])
            stored = (rows * 255 if rows.dtype == bool else rows).astype(f">u{size}", order="C").view(np.uint8)
            steps = np.diff(stored.reshape(len(rows), width, -1), axis=1, prepend=np.uint8(0)).reshape(len(rows), -1)
            filtered = np.pad(steps, [(0, 0), (1, 0)], constant_values=_SUB_FILTER)
            write_chunk(b"IDAT", packer.compress(filtered.data))
        write_chunk(b"IDAT", packer.flush())
        write_chunk(b"IEND", b"")


def _belts(image: Image) -> list[Box]:
    return list(Box.of(image.size).tiles(TILE, image.size[1]))
