"""Read spectral cubes: ENVI, and the .raw with .rpl that XRF scanners write."""

import warnings
from pathlib import Path

import numpy as np
from spectral.io import envi

from napari_craquelure.imaging.image import Image
from napari_craquelure.io.formats import conventions
from napari_craquelure.io.formats.raw import raw_pixels
from napari_craquelure.io.suffixes import CUBE_DATA

_HEADERS = (".hdr", ".rpl")
_BODIES = (*CUBE_DATA, "")
_LARGEST_HEADER_BYTES = 10_000_000
_ENVI_ORDERS = {"bip": "YXB", "bil": "YBX", "bsq": "BYX"}
_RIPPLE_KINDS = {"unsigned": "u", "signed": "i", "float": "f"}


def read(path: Path) -> Image:
    """Takes the header or the data, and finds the other beside it."""
    is_header = path.suffix.lower() in _HEADERS
    header, body = (path, _beside(path, _BODIES, "data")) if is_header else (_beside(path, _HEADERS, "header"), path)
    if header.stat().st_size > _LARGEST_HEADER_BYTES:
        raise ValueError(f"{header.name} is far too large to be a header")
    try:
        return (_read_ripple if header.suffix.lower() == ".rpl" else _read_envi)(header, body)
    except KeyError as error:
        raise ValueError(f"its header lacks, or has an unknown, {error}") from error


def _beside(path: Path, suffixes: tuple[str, ...], role: str) -> Path:
    files = {file.name.lower(): file for file in path.parent.iterdir() if file.is_file()}
    for name in (stem + suffix for suffix in suffixes for stem in (path.stem, path.name)):
        if files.get(name.lower(), path) != path:
            return files[name.lower()]
    raise ValueError(f"its {role} file ({' or '.join(suffixes[:2])}) is not in the same folder")


def _read_envi(header: Path, body: Path) -> Image:
    with warnings.catch_warnings(action="ignore"):  # about keys in capitals, which it reads all the same
        fields = envi.read_envi_header(str(header))
    shape = tuple(int(fields[name]) for name in ("lines", "samples", "bands"))
    dtype = np.dtype(envi.envi_to_dtype[fields["data type"]]).newbyteorder(
        ">" if fields.get("byte order") == "1" else "<"
    )
    unit = fields.get("wavelength units", "").lower().replace("nanometers", "nm").replace("unknown", "")
    names = fields.get("band names") or [f"{float(length):g} {unit}".strip() for length in fields.get("wavelength", [])]
    size, *details = fields.get("pixel size") or ["0"]
    units = details[-1].lower().replace(" ", "").removeprefix("units=") if details else ""
    pixel_mm = float(size) * conventions.MM_PER_UNIT.get(units.removesuffix("s"), 0)
    order = _ENVI_ORDERS[fields["interleave"].lower()]
    return _cube((header, body), int(fields.get("header offset", 0)), dtype, shape, order, tuple(names), pixel_mm)


def _read_ripple(header: Path, body: Path) -> Image:
    lines = (line.partition(";")[0].lower().split() for line in header.read_text("latin-1").splitlines())
    fields = {words[0]: words[1] for words in lines if len(words) > 1}
    shape = tuple(int(fields[name]) for name in ("height", "width", "depth"))
    ending = ">" if fields.get("byte-order") == "big-endian" else "<"
    dtype = np.dtype(ending + _RIPPLE_KINDS[fields["data-type"]] + fields["data-length"])
    pixel_mm = float(fields.get("width-scale", 0)) * conventions.MM_PER_UNIT.get(fields.get("width-units", ""), 0)
    order = "BYX" if fields.get("record-by") == "image" else "YXB"
    return _cube((header, body), int(fields.get("offset", 0)), dtype, shape, order, (), pixel_mm)


def _cube(
    files: tuple[Path, Path],
    offset: int,
    dtype: np.dtype,
    shape: tuple[int, ...],
    order: str,
    names: tuple[str, ...],
    pixel_mm: float,
) -> Image:
    if dtype.kind not in "uif":
        raise ValueError("its values are not real numbers")
    pixels = raw_pixels(files[1], offset, dtype, shape if shape[2] != 1 else shape[:2], order)
    names = names if pixels.shape[2:] == (len(names),) else ()
    return Image((pixels,), band_names=names, pixel_size_mm=pixel_mm or None, sources=files)
