"""Write a PNG a few rows at a time. No library streams 16-bit colour together with a profile and a pixel size."""

import struct
import zlib
from pathlib import Path

import numpy as np

from napari_craquelure.errors import FileError
from napari_craquelure.imaging.image import Image
from napari_craquelure.imaging.lazy import TILE
from napari_craquelure.io.formats.conventions import SIMULATED
from napari_craquelure.progress import Progress

_COLOUR_TYPES = {(): 0, (3,): 2, (4,): 6}
_DIFFERENCE_FROM_LEFT = 1


def write(path: Path, image: Image, compress: bool, progress: Progress) -> None:
    if image.is_cube or image.dtype.name not in ("bool", "uint8", "uint16"):
        raise FileError(f"A PNG can't hold {'bands' if image.is_cube else f'{image.dtype.name} values'}. Save as .tif.")
    (height, width), size = image.size, image.dtype.itemsize
    with path.open("wb") as file:

        def chunk(kind: bytes, data: bytes) -> None:
            file.write(struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data)))

        file.write(b"\x89PNG\r\n\x1a\n")
        chunk(b"IHDR", struct.pack(">IIBBxxx", width, height, 8 * size, _COLOUR_TYPES[image.shape[2:]]))
        if image.icc_profile:
            chunk(b"iCCP", b"profile\0\0" + zlib.compress(image.icc_profile))
        if image.pixel_size_mm:
            chunk(b"pHYs", struct.pack(">IIB", *[round(1000 / image.pixel_size_mm)] * 2, 1))
        if image.simulated:
            chunk(b"tEXt", b"comment\0" + SIMULATED.encode())
        packer = zlib.compressobj(1, strategy=zlib.Z_RLE)
        for top in range(0, height, TILE):
            progress(top / height, "Writing the image")
            rows = np.asarray(image.levels[0][top : top + TILE])
            stored = (rows * 255 if rows.dtype == bool else rows).astype(f">u{size}", order="C").view(np.uint8)
            steps = np.diff(stored.reshape(len(rows), width, -1), axis=1, prepend=np.uint8(0)).reshape(len(rows), -1)
            chunk(b"IDAT", packer.compress(np.pad(steps, [(0, 0), (1, 0)], constant_values=_DIFFERENCE_FROM_LEFT).data))
        chunk(b"IDAT", packer.flush())
        chunk(b"IEND", b"")
