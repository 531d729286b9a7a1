"""What was seen and where, with its size."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import shapely
from numpy.typing import ArrayLike

from napari_craquelure.examination.manifest import Form, Rings
from napari_craquelure.examination.regions import region_of
from napari_craquelure.examination.sizes import describe_area, describe_length
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.registration.result import Registration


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
    def of(cls, findings: tuple[Finding, ...]) -> Total:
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


@lru_cache(maxsize=4096)
def _geometry(form: Form, rings: Rings) -> shapely.Geometry:
    if form == "point":
        return shapely.Point(rings[0][0])
    return shapely.LineString(rings[0]) if form == "line" else region_of(rings)


def _in_mm(pixels: float | None, pixel_size_mm: float | None, power: int = 1) -> float | None:
    return None if pixels is None or not pixel_size_mm else pixels * pixel_size_mm**power
