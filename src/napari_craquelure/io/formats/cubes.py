"""Read spectral cubes: ENVI, and the .raw with .rpl that XRF scanners write."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from napari_craquelure.imaging.image import Image
from napari_craquelure.imaging.lazy import mapped
from napari_craquelure.imaging.scale import Spacing
from napari_craquelure.io.formats import conventions
from napari_craquelure.io.formats.raw import raw_pixels
from napari_craquelure.io.suffixes import CUBE_DATA, CUBE_HEADERS

_LARGEST_HEADER_BYTES = 10_000_000
_SHORTEST_NM = 100  # no camera sees below this, or above as many micrometres
_ENVI_FIELD = re.compile(r"^([^;=\n][^=\n]*)=[ \t]*(\{[^{}]*\}|.*)", re.MULTILINE)
_ENVI_ORDERS = {"bip": "YXB", "bil": "YBX", "bsq": "BYX"}
ENVI_TYPES = {"1": "u1", "2": "i2", "3": "i4", "4": "f4", "5": "f8", "12": "u2", "13": "u4", "14": "i8", "15": "u8"}
_ENVI_UNREAD = "file compression", "major frame offsets", "minor frame offsets"
_RIPPLE_KINDS = {"unsigned": "u", "signed": "i", "float": "f"}


@dataclass(frozen=True)
class _Header:
    offset: int
    dtype: np.dtype
    shape: tuple[int, ...]  # rows, columns and bands
    order: str
    spacing: Spacing | None
    band_names: tuple[str, ...] = ()
    wavelengths: tuple[float, ...] = ()
    ignored_value: float | None = None
    labels: bool = False

    def fits(self, body: Path) -> bool:
        return body.stat().st_size == self.offset + math.prod(self.shape) * self.dtype.itemsize


def read(path: Path) -> Image:
    """Takes the header or the data, and finds the other beside it."""
    header_file = path if path.suffix.lower() in CUBE_HEADERS else _header_of(path)
    header = _read_header(header_file)
    body = _data_file(header_file, header, None if path == header_file else path)
    depth = header.shape[2]
    pixels = raw_pixels(body, header.offset, header.dtype, header.shape[: 3 if depth > 1 else 2], header.order)
    image = Image(
        (pixels,),
        band_names=header.band_names if depth > 1 else (),
        wavelengths=header.wavelengths if depth > 1 else (),
        labels=header.labels,
        sources=(header_file, body),
    ).with_spacing(header.spacing)
    return image if header.ignored_value is None else _mask_value(image, header.ignored_value)


def _header_of(body: Path) -> Path:
    """scan.img.hdr belongs to scan.img alone, and scan.hdr may belong to another scan."""
    headers = _beside(body, [stem + suffix for stem in (body.name, body.stem) for suffix in CUBE_HEADERS])
    if not headers:
        raise ValueError(f"its header file ({' or '.join(CUBE_HEADERS)}) is not in the same folder")
    return headers[0]


def _data_file(header_file: Path, header: _Header, opened: Path | None) -> Path:
    """Of the data files that go by this header, the one that it describes."""
    named = _beside(header_file, [header_file.stem + suffix for suffix in ("", *CUBE_DATA)])
    bodies = [
        body for body in named if _header_of(body).suffix != header_file.suffix or _header_of(body) == header_file
    ]
    fitting = list(filter(header.fits, bodies))
    if opened and fitting and not header.fits(opened):
        raise ValueError(f"it has no header of its own: {header_file.name} describes {fitting[0].name}")
    choices = [opened] if opened else fitting or bodies
    if not choices:
        raise ValueError("its data file (.raw or .img) is not in the same folder")
    if len(choices) > 1:
        raise ValueError(f"it may describe {choices[0].name} or {choices[1].name}; open the one that you mean")
    return choices[0]


def _beside(path: Path, names: list[str]) -> list[Path]:
    """Those of these files that exist, in any letter case."""
    files = {file.name.lower(): file for file in path.parent.iterdir() if file.is_file()}
    return list(dict.fromkeys(files[name.lower()] for name in names if name.lower() in files))


def _read_header(path: Path) -> _Header:
    if path.stat().st_size > _LARGEST_HEADER_BYTES:
        raise ValueError(f"{path.name} is far too large to be a header")
    parse: Callable[[str], _Header] = _parse_ripple if path.suffix.lower() == ".rpl" else _parse_envi
    try:
        return parse(path.read_text("utf-8-sig", errors="replace"))
    except KeyError as error:
        raise ValueError(f"its header lacks, or has an unknown, {error}") from error


def _parse_envi(text: str) -> _Header:
    if not text.lstrip().startswith("ENVI"):
        raise ValueError("its header is not ENVI's")
    fields = {" ".join(key.lower().split()): value.strip("{} \t\n") for key, value in _ENVI_FIELD.findall(text)}

    def listed(name: str) -> list[str]:
        return [item.strip() for item in fields[name].rstrip(", \t\n").split(",")] if fields.get(name) else []

    if unread := [name for name in _ENVI_UNREAD if set(listed(name)) - {"0"}]:
        raise ValueError(f"it has {unread[0]}; save it without")
    if fields["data type"] not in ENVI_TYPES:
        raise ValueError("its values are not real numbers")
    kind = fields.get("file type", "").lower()
    if "library" in kind:
        raise ValueError("it is a library of spectra")
    shape = tuple(int(fields[name]) for name in ("lines", "samples", "bands"))
    names, wavelengths = _bands(
        shape[2], listed("band names"), listed("wavelength"), fields.get("wavelength units", "")
    )
    return _Header(
        offset=int(fields.get("header offset", 0)),
        dtype=np.dtype((">" if fields.get("byte order") == "1" else "<") + ENVI_TYPES[fields["data type"]]),
        shape=shape,
        order=_ENVI_ORDERS[fields["interleave"].lower()],
        spacing=_envi_spacing(listed("pixel size")),
        band_names=names,
        wavelengths=wavelengths,
        ignored_value=float(fields["data ignore value"]) if fields.get("data ignore value") else None,
        labels="classification" in kind,
    )


def _bands(count: int, names: list[str], stated: list[str], unit: str) -> tuple[tuple[str, ...], tuple[float, ...]]:
    """The names to show, which include the wavelengths, and those in nm."""
    names = names if len(names) == count else []
    lengths = list(map(float, stated)) if len(stated) == count else []
    unit = unit.lower().replace("nanometers", "nm").replace("unknown", "")
    shown = [f"{length:g} {unit}".strip() for length in lengths]
    if names and shown:
        shown = [
            name if text.split()[0] in name else f"{name} ({text})" for name, text in zip(names, shown, strict=True)
        ]
    if unit:
        nm_per_unit = round(conventions.in_mm(1e6, unit))
    else:  # nm or micrometres
        nm_per_unit = 1000 if max(lengths, default=0) < _SHORTEST_NM else 1
    return tuple(shown or names), tuple(length * nm_per_unit for length in lengths if nm_per_unit)


def _envi_spacing(items: list[str]) -> Spacing | None:
    """From the width, the height and units=Millimeters."""
    if len(items) != 3:
        return None
    width, height = (conventions.in_mm(float(side), items[2].rpartition("=")[2]) for side in items[:2])
    return conventions.spacing(height, width, "from the ENVI header")


def _parse_ripple(text: str) -> _Header:
    lines = (line.partition(";")[0].lower().split() for line in text.splitlines())
    fields = {words[0]: words[1] for words in lines if len(words) > 1}
    ending = ">" if fields.get("byte-order") == "big-endian" else "<"
    height, width = (
        conventions.in_mm(float(fields.get(f"{side}-scale", 0)), fields.get(f"{side}-units"))
        for side in ("height", "width")
    )
    return _Header(
        offset=int(fields.get("offset", 0)),
        dtype=np.dtype(ending + _RIPPLE_KINDS[fields["data-type"]] + fields["data-length"]),
        shape=tuple(int(fields[name]) for name in ("height", "width", "depth")),
        order="BYX" if fields.get("record-by") == "image" else "YXB",
        spacing=conventions.spacing(height or width, width, "from the scanner's header"),
    )


def _mask_value(image: Image, ignored: float) -> Image:
    """The value becomes NaN, or 0 among whole numbers. A pixel has no data if all its bands have it."""
    stored = image.levels[0]
    blank = image.dtype.type(np.nan if image.dtype.kind == "f" else 0)

    def is_ignored(values: np.ndarray) -> np.ndarray:
        return np.asarray((values == ignored) | np.isnan(values))

    pixels = mapped(stored, lambda values: np.where(is_ignored(values), blank, values), by_band=True)
    has_data = mapped(stored, lambda values: np.asarray(~np.atleast_3d(is_ignored(values)).all(axis=2)))
    return replace(image, levels=(pixels,), has_data=Image((has_data,)))
