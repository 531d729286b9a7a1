"""Write PSD and PSB a belt of rows at a time. The libraries for it hold every layer in memory.

The names of the parts are those of Adobe's "Photoshop File Formats Specification".
"""

import shutil
import struct
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

import cv2
import imagecodecs
import numpy as np

from napari_craquelure.errors import FileError
from napari_craquelure.imaging.image import Image, Pixels
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.io.files import writing
from napari_craquelure.io.formats.conventions import dots_per_inch
from napari_craquelure.io.formats.notes import Notes
from napari_craquelure.io.formats.streaming import belts
from napari_craquelure.progress import Progress, part

_CHANNEL_IDS = 0, 1, 2, -1  # red, green, blue and transparency
_RGB_MODE = 3
_RAW = b"\0\0"
_PACKBITS = b"\0\1"
_PACKED_SHARE = 1 / 50  # of flat colour, what PackBits leaves: 1/64 and a little for the edges
# The ids of image resources.
_RESOLUTION = 1005
_ICC_PROFILE = 1039
_XMP = 1060
_MOST_DPI = 30_000
_LONGEST_NAME = 255
_NOWHERE = Box(0, 0, 0, 0)


class Section(IntEnum):
    """A group is its end, its layers and its heading, since layers are listed from the bottom up."""

    HEADING = 2
    END = 3


@dataclass(frozen=True)
class Layer:
    name: str
    box: Box = _NOWHERE
    pixels: Pixels | None = None  # red, green, blue and alpha, of the box, in the document's type
    is_visible: bool = True
    is_drawing: bool = False  # of flat colours, which are worth packing
    section: Section | None = None

    @property
    def packed(self) -> tuple[bool, ...]:
        """For each channel. Photographs gain nothing from it."""
        return (self.is_drawing,) * 3 + (True,)


@dataclass(frozen=True)
class _Format:
    version: int
    longest_side: int
    largest_bytes: float
    length: str  # how a long length is stored
    row_length: str


FORMATS = {".psd": _Format(1, 30_000, 2**31, ">I", ">u2"), ".psb": _Format(2, 300_000, 2**63, ">Q", ">u4")}


def group(name: str, layers: Sequence[Layer], is_visible: bool = True) -> list[Layer]:
    heading = Layer(name, is_visible=is_visible, section=Section.HEADING)
    return [Layer("</Layer group>", section=Section.END), *layers, heading]


def check_limits(path: Path, whole: Box, layered_pixels: int, dtype: np.dtype) -> None:
    """Before any work. `layered_pixels` is the area of all the photographs' layers."""
    side = max(whole.shape)
    longest = FORMATS[path.suffix.lower()].longest_side
    if side > longest:
        advice = "Save it as .psb." if side <= FORMATS[".psb"].longest_side else "Save the images as .tif."
        raise FileError(f"{path.name} can't have more than {longest} px a side, and the reference has {side}. {advice}")
    _check_bytes(path, (layered_pixels * (3 + _PACKED_SHARE) + 3 * whole.area) * dtype.itemsize)


def write_psd(path: Path, layers: Sequence[Layer], merged: Image, progress: Progress) -> None:
    """`layers` go from the bottom up. `merged` is what they look like together, with the profile and the scale."""
    form = FORMATS[path.suffix.lower()]
    whole = Layer("the merged picture", Box.of(merged.size), merged.levels[0])
    pixels_before = np.cumsum([0, *(layer.box.area for layer in layers)])
    shares = pixels_before / (pixels_before[-1] + whole.box.area)
    with writing(path) as draft, draft.open("wb") as file:
        bits = 8 * merged.dtype.itemsize
        file.write(struct.pack(">4sH6xHIIHH", b"8BPS", form.version, 3, *merged.size, bits, _RGB_MODE))
        file.write(_counted(b"") + _counted(_resources(merged)))
        with _layer_info(file, form, bits):
            start = file.tell()
            file.write(_records(layers, [[0] * len(_CHANNEL_IDS)] * len(layers), form))
            lengths = [
                _write_channels(file, layer, form, part(progress, *shares[index : index + 2]))
                for index, layer in enumerate(layers)
            ]
            _check_bytes(path, file.tell() + merged.levels[0].nbytes)  # now with the findings
            _write_at(file, start, _records(layers, lengths, form))
        file.write(_RAW)
        for plane in _planes(whole, form, draft.parent, part(progress, shares[-1], 1)):
            shutil.copyfileobj(plane, file)
        progress(1, "Written")


def _check_bytes(path: Path, count: float) -> None:
    if count >= FORMATS[path.suffix.lower()].largest_bytes:
        raise FileError(f"{path.name} would take {count / 2**30:.1f} GB, and a PSD holds 2 GB. Save it as .psb.")


def _resources(merged: Image) -> bytes:
    resources = {_ICC_PROFILE: merged.icc_profile, _XMP: Notes.of(merged).to_xmp()}
    if (dpi := dots_per_inch(merged)) and max(dpi) < _MOST_DPI:
        # In 16.16 fixed point, and always by the inch. The twos ask for it to be shown in centimetres.
        resources[_RESOLUTION] = b"".join(struct.pack(">IHH", round(dots * 2**16), 2, 2) for dots in dpi)
    return b"".join(
        struct.pack(">4sH2x", b"8BIM", key) + _padded(_counted(data), 2)
        for key, data in sorted(resources.items())
        if data
    )


@contextmanager
def _layer_info(file: IO[bytes], form: _Format, bits: int) -> Iterator[None]:
    """Write what goes round the layers. With 16 bits their usual place stays empty, and a tagged block has them."""
    no_global_mask = _counted(b"")
    with _length_prefix(file, form):
        if bits == 16:
            file.write(struct.pack(form.length, 0) + no_global_mask + b"8BIMLr16")
        with _length_prefix(file, form):
            start = file.tell()
            yield
            file.write(bytes(-(file.tell() - start) % 4))
        if bits == 8:
            file.write(no_global_mask)


@contextmanager
def _length_prefix(file: IO[bytes], form: _Format) -> Iterator[None]:
    """Put its length before what is written meanwhile."""
    place = file.tell()
    start = place + file.write(struct.pack(form.length, 0))
    yield
    _write_at(file, place, struct.pack(form.length, file.tell() - start))


def _write_at(file: IO[bytes], place: int, data: bytes) -> None:
    end = file.tell()
    file.seek(place)
    file.write(data)
    file.seek(end)


def _records(layers: Sequence[Layer], lengths: Sequence[Sequence[int]], form: _Format) -> bytes:
    records = (_record(layer, own, form) for layer, own in zip(layers, lengths, strict=True))
    return struct.pack(">h", len(layers)) + b"".join(records)


def _record(layer: Layer, lengths: Sequence[int], form: _Format) -> bytes:
    channels = b"".join(
        struct.pack(">h", channel) + struct.pack(form.length, length)
        for channel, length in zip(_CHANNEL_IDS, lengths, strict=True)
    )
    name = " ".join(layer.name.split())[:_LONGEST_NAME]
    old_name = name.encode("ascii", "replace")
    full_name = name.encode("utf-16-be", "replace")
    blocks = {b"luni": struct.pack(">I", len(full_name) // 2) + full_name}
    if layer.section:
        blocks[b"lsct"] = struct.pack(">I", layer.section)
    no_mask = no_blending_ranges = _counted(b"")
    extra = no_mask + no_blending_ranges + _padded(bytes([len(old_name)]) + old_name, 4)
    extra += b"".join(b"8BIM" + key + _counted(_padded(data, 4)) for key, data in blocks.items())
    is_hidden_flag = 0 if layer.is_visible else 2
    blending = struct.pack(">4s4sBxBx", b"8BIM", b"norm", 255, is_hidden_flag)
    return struct.pack(">4iH", *layer.box, len(_CHANNEL_IDS)) + channels + blending + _counted(extra)


def _write_channels(file: IO[bytes], layer: Layer, form: _Format, progress: Progress) -> list[int]:
    """Gives the length of each."""
    if layer.pixels is None:
        return [file.write(_RAW) for _ in _CHANNEL_IDS]
    lengths = []
    for is_packed, plane in zip(layer.packed, _planes(layer, form, Path(file.name).parent, progress), strict=True):
        start = file.tell()
        file.write(_PACKBITS if is_packed else _RAW)
        shutil.copyfileobj(plane, file)
        lengths.append(file.tell() - start)
    return lengths


def _planes(layer: Layer, form: _Format, scratch: Path, progress: Progress) -> Iterator[IO[bytes]]:
    """Each channel as it is stored. They are drawn together and stored one after another, so they wait in files."""
    assert layer.pixels is not None
    height, _, depth = layer.pixels.shape
    row_length = np.dtype(form.row_length)
    with ExitStack() as stack:
        planes = [stack.enter_context(TemporaryFile(dir=scratch)) for _ in range(depth)]
        for plane, is_packed in zip(planes, layer.packed, strict=False):
            plane.seek(height * row_length.itemsize if is_packed else 0)
        for belt, pixels in belts(layer.pixels):
            progress(belt.top / height, f"Writing {layer.name}")
            for plane, values, is_packed in zip(planes, cv2.split(pixels), layer.packed, strict=False):
                rows = values.astype(pixels.dtype.newbyteorder(">"), copy=False).view(np.uint8)
                if is_packed:
                    lengths = [plane.write(imagecodecs.packbits_encode(row)) for row in rows]
                    _write_at(plane, belt.top * row_length.itemsize, np.array(lengths, row_length).tobytes())
                else:
                    plane.write(rows.data)
        for plane in planes:
            plane.seek(0)
            yield plane


def _counted(data: bytes) -> bytes:
    return struct.pack(">I", len(data)) + data


def _padded(data: bytes, multiple: int) -> bytes:
    return data + bytes(-len(data) % multiple)
