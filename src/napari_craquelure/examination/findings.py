"""What was seen and where, with its size, and as CSV and GeoJSON."""

import json
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import shapely
from numpy.typing import ArrayLike

from napari_craquelure.examination.manifest import Form, Rings
from napari_craquelure.examination.regions import region_of
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.io.files import writing
from napari_craquelure.io.tables import write_rows
from napari_craquelure.registration.result import Registration

_COLUMNS = "number", "category", "note", "image", "end_image", "form", "x", "y"
_SIZES = "length_mm", "area_mm2", "bound_mm", "length_px", "area_px", "bound_px"


@dataclass(frozen=True)
class Finding:
    """A point, a line, an outline or a painted area. Sizes in mm are None while there is no scale."""

    number: int
    form: Form
    rings: Rings  # (row, column) in the reference's pixels
    category: str
    note: str
    image: str  # that it was seen in
    end_image: str | None  # of a line that ends on something seen in another image
    pixel_size_mm: float | None
    bound_px: float | None  # how far such a line may be out, by the error bounds of the two images

    @property
    def points(self) -> np.ndarray:
        return np.concatenate(self.rings)

    @property
    def geometry(self) -> shapely.Geometry:
        """With rows as its first coordinate."""
        return _geometry(self.form, self.rings)

    @property
    def box(self) -> Box:
        return Box.around(self.points)

    @property
    def length_px(self) -> float | None:
        return float(self.geometry.length) if self.form == "line" else None

    @property
    def area_px(self) -> float | None:
        return float(self.geometry.area) if self.form in ("outline", "area") else None

    @property
    def length_mm(self) -> float | None:
        return _in_mm(self.length_px, self.pixel_size_mm)

    @property
    def area_mm2(self) -> float | None:
        return _in_mm(self.area_px, self.pixel_size_mm, power=2)

    @property
    def bound_mm(self) -> float | None:
        return _in_mm(self.bound_px, self.pixel_size_mm)

    @property
    def size(self) -> str:
        """In words, such as "12.3 mm²". A point has none."""
        if self.area_px is not None:
            return describe_area(self.area_px, self.pixel_size_mm)
        if self.length_px is not None:
            return describe_length(self.length_px, self.pixel_size_mm, self.bound_px)
        return ""

    @property
    def label(self) -> str:
        """To write beside it."""
        return f"{self.number}: {self.size}" if self.form == "line" else str(self.number)


@dataclass(frozen=True)
class Total:
    """Of one category. Where areas overlap, the overlap counts once."""

    count: int
    length_px: float
    area_px: float
    pixel_size_mm: float | None

    @classmethod
    @lru_cache(maxsize=64)  # a union takes long, and most changes leave most categories as they were
    def of(cls, findings: tuple[Finding, ...]) -> "Total":
        area = shapely.union_all([finding.geometry for finding in findings if finding.area_px]).area
        length = sum(finding.length_px or 0 for finding in findings)
        return cls(len(findings), length, float(area), findings[0].pixel_size_mm)

    @property
    def length_mm(self) -> float | None:
        return _in_mm(self.length_px, self.pixel_size_mm)

    @property
    def area_mm2(self) -> float | None:
        return _in_mm(self.area_px, self.pixel_size_mm, power=2)

    def __str__(self) -> str:
        sizes = [describe_area(self.area_px, self.pixel_size_mm)] if self.area_px else []
        sizes += [describe_length(self.length_px, self.pixel_size_mm)] if self.length_px else []
        return ", ".join(sizes)


def distance_bound(ends: Iterable[tuple[Registration, ArrayLike]]) -> float:
    """Of a distance with these ends in registered images, in reference pixels. Their errors may add up."""
    return float(sum(result.error_bound(np.reshape(point, (1, 2)))[0] for result, point in ends))


def describe_length(pixels: float, pixel_size_mm: float | None, bound_px: float | None = None, digits: int = 3) -> str:
    step = pixel_size_mm or 1
    unit = "mm" if pixel_size_mm else "px"
    if not bound_px or not math.isfinite(bound_px):
        return f"{_rounded(pixels * step, digits)}{' ± ?' * bool(bound_px)} {unit}"
    # The bound is rounded up to one digit, or two if it starts with 1 or 2, and the length ends at the same place.
    decimals = max(0, -math.floor(math.log10(bound_px * step / 3)))
    bound = math.ceil(bound_px * step * 10**decimals) / 10**decimals
    return f"{pixels * step:.{decimals}f} ± {bound:.{decimals}f} {unit}"


def describe_area(pixels: float, pixel_size_mm: float | None) -> str:
    return f"{_rounded(pixels * pixel_size_mm**2)} mm²" if pixel_size_mm else f"{_rounded(pixels)} px²"


def write_csv(path: Path, findings: Sequence[Finding]) -> None:
    rows = ([_properties(finding)[column] for column in _COLUMNS + _SIZES] for finding in findings)
    write_rows(path, [_COLUMNS + _SIZES, *rows])


def write_geojson(path: Path, findings: Sequence[Finding], colours: dict[str, str]) -> None:
    """As (x, y) in the reference's pixels from its outer corner, which is how QuPath and IIIF count."""
    features = [
        {
            "type": "Feature",
            "geometry": shapely.orient_polygons(
                shapely.transform(finding.geometry, lambda points: points[:, ::-1] + 0.5)
            ).__geo_interface__,
            "properties": _properties(finding) | {"colour": colours.get(finding.category)},
        }
        for finding in findings
    ]
    with writing(path) as draft:
        draft.write_text(json.dumps({"type": "FeatureCollection", "features": features}, ensure_ascii=False), "utf-8")


@lru_cache(maxsize=4096)
def _geometry(form: Form, rings: Rings) -> shapely.Geometry:
    if form == "point":
        return shapely.Point(rings[0][0])
    return shapely.LineString(rings[0]) if form == "line" else region_of(rings)


def _properties(finding: Finding) -> dict[str, object]:
    middle = finding.points[:1] if finding.geometry.is_empty else shapely.get_coordinates(finding.geometry.centroid)
    place = dict(zip("yx", middle[0].round(2).tolist(), strict=True))
    sizes = {name: getattr(finding, name) for name in _SIZES}
    words = {name: place[name] if name in place else getattr(finding, name) for name in _COLUMNS}
    return words | {name: size and float(f"{size:.6g}") for name, size in sizes.items()}


def _in_mm(pixels: float | None, pixel_size_mm: float | None, power: int = 1) -> float | None:
    return None if pixels is None or not pixel_size_mm else pixels * pixel_size_mm**power


def _rounded(value: float, digits: int = 3) -> str:
    """To so many significant digits, but never beyond the units."""
    if value >= 10 ** (digits - 1):
        return f"{value:.0f}"
    return np.format_float_positional(value, digits, fractional=False, trim="-")
