"""Write ENVI: a header, and the values beside it, band after band."""

import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from napari_craquelure.errors import FileError
from napari_craquelure.imaging.derive import band_titles
from napari_craquelure.imaging.image import Image
from napari_craquelure.imaging.lazy import BANDS_AT_ONCE, load
from napari_craquelure.io.files import refuse_to_overwrite, writing
from napari_craquelure.io.formats.cubes import ENVI_TYPES
from napari_craquelure.io.formats.notes import remark
from napari_craquelure.io.formats.streaming import belts
from napari_craquelure.io.outputs import Outputs
from napari_craquelure.io.suffixes import CUBE_DATA
from napari_craquelure.progress import Progress

_CODES = {np.dtype(f"<{kind}"): code for code, kind in ENVI_TYPES.items()}
_WIDENED = {"bool": "u1", "int8": "i2", "float16": "f4"}


def write(header: Path, image: Image, progress: Progress) -> None:
    """The user named only the header, so the data file is replaced only if it is ours."""
    body = Outputs((header.with_suffix(".img"),), origin="ENVI")
    refuse_to_overwrite(body.paths[0], image.sources)
    others = [path for suffix in ("", *CUBE_DATA) if (path := header.with_suffix(suffix)).is_file()]
    if taken := [path for path in others if path not in body.paths or not body.are_replaceable()]:
        raise FileError(f"Can't write {header.name}: it goes with {taken[0].name}, which stays. Choose another name.")
    dtype = np.dtype(_WIDENED.get(image.dtype.name, image.dtype)).newbyteorder("<")
    with writing(header) as header_draft, body.writing() as (body_draft,):
        ignored = _write_bands(body_draft, image, dtype, progress)
        header_draft.write_text(_header(image, dtype, ignored), "utf-8", "replace")


def _write_bands(path: Path, image: Image, dtype: np.dtype, progress: Progress) -> str:
    """Gives the value that stands for no data, if there is one. It is never one that was measured."""
    height, width, depth = (*image.shape, 1)[:3]
    blank = np.nan if dtype.kind == "f" else 0
    has_gaps = False
    is_measured = False  # whether any pixel with data has that value
    with path.open("wb") as file:
        for first in range(0, depth, BANDS_AT_ONCE):
            for belt, pixels in belts(image.levels[0], slice(first, first + BANDS_AT_ONCE)):
                planes = np.moveaxis(np.atleast_3d(pixels), -1, 0).astype(dtype, order="C")
                progress((first + len(planes) * belt.top / height) / depth, "Writing the image")
                if image.has_data:
                    has_data = load(image.has_data.levels[0], belt) != 0
                    is_measured |= bool(((planes == blank) & has_data).any())
                    has_gaps |= not has_data.all()
                    planes[:, ~has_data] = blank
                for band, plane in enumerate(planes, first):
                    file.seek((band * height + belt.top) * width * dtype.itemsize)
                    file.write(plane.data)
    return str(blank) if has_gaps and not is_measured else ""


def _header(image: Image, dtype: np.dtype, ignored: str) -> str:
    size = image.spacing
    fields = {
        "description": _listed([f"{image.name}. {remark(image)}".strip(". ")]),
        "samples": image.size[1],
        "lines": image.size[0],
        "bands": (*image.shape, 1)[2],
        "header offset": "0",
        "file type": "ENVI Standard",
        "data type": _CODES[dtype],
        "interleave": "bsq",
        "byte order": "0",
        "data ignore value": ignored,
        "pixel size": size and size.physical and _listed([size.width_mm, size.height_mm, "units=Millimeters"]),
        "default bands": image.rgb and _listed([1, 2, 3]),
        "band names": image.band_names and _listed(band_titles(image)),
        "wavelength units": image.wavelengths and "Nanometers",
        "wavelength": image.wavelengths and _listed(image.wavelengths),
    }
    return "".join(["ENVI\n", *(f"{key} = {value}\n" for key, value in fields.items() if value)])


def _listed(items: Iterable[object]) -> str:
    """The format has no way to quote its own marks."""
    return "{" + ", ".join(re.sub(r"[\s,{}]+", " ", str(item)).strip() for item in items) + "}"
