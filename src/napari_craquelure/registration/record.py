"""A registration as a JSON file. docs/formats.md describes it."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from napari_craquelure.geometry.matches import Matches
from napari_craquelure.geometry.partition import Join
from napari_craquelure.geometry.scan_lines import ScanLines
from napari_craquelure.geometry.spline import Spline
from napari_craquelure.geometry.transform import SmoothMap, Transform
from napari_craquelure.io.files import PathLike, checksum_as_read, printable, reading, refuse_to_overwrite, writing
from napari_craquelure.registration.bound import BoundMap, Cause
from napari_craquelure.registration.options import Options
from napari_craquelure.registration.quality import Doubt, Quality
from napari_craquelure.registration.result import Input, Registration

_LARGEST_MB = 100
_Pair = tuple[float, float]
_Row = tuple[float, float, float]
_Matrix = tuple[_Row, _Row, _Row]
_Match = tuple[_Pair, _Pair, tuple[_Pair, _Pair], float]  # reference, moving, covariance, residual
_Positive = Annotated[float, Field(gt=0)]


class _Model(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)


class _Spline(_Model):
    origin: _Pair
    spacing: _Positive
    coefficients: Annotated[list[Annotated[list[_Pair], Field(min_length=4)]], Field(min_length=4)]

    def restored(self) -> Spline:
        spline = Spline(np.array(self.origin), self.spacing, np.array(self.coefficients))
        if spline.slope >= 1:
            raise ValueError("its transform folds the image")
        return spline


class _SmoothMap(_Model):
    matrix: _Matrix
    spline: _Spline | None

    def smooth_map(self) -> SmoothMap:
        if not np.linalg.det(self.matrix):
            raise ValueError("its transform flattens the image")
        return SmoothMap(np.array(self.matrix), self.spline.restored() if self.spline else None)


class _Join(_SmoothMap):
    line: _Row
    piece: Annotated[int, Field(ge=0)]
    slack: float


class _ScanLines(_Model):
    axis: Literal[0, 1]
    lines: Annotated[list[float], Field(min_length=1)]
    shifts: list[_Pair]

    def restored(self) -> ScanLines:
        scan_lines = ScanLines(self.axis, np.array(self.lines), np.reshape(self.shifts, (len(self.lines), 2)))
        if scan_lines.folds:
            raise ValueError("its scan lines fold the image")
        return scan_lines


class _Bound(_Model):
    origin: _Pair
    spacing: _Positive
    radii: Annotated[list[Annotated[list[float], Field(min_length=1)]], Field(min_length=1)]
    causes: list[list[Cause]]

    def restored(self) -> BoundMap:
        radii = np.array(self.radii)
        return BoundMap(np.array(self.origin), self.spacing, radii, np.reshape(self.causes, radii.shape))


class _Header(_Model):
    format: Literal["napari-craquelure registration"]
    version: Literal[1, 2]


class _Common(_SmoothMap, _Header):
    software: str
    weights: str | None
    reference: Input
    moving: Input
    options: Options
    matches: Annotated[list[_Match], Field(min_length=1)]

    def result(self, transform: Transform, bound: BoundMap, quality: Quality) -> Registration:
        if min(*self.reference.size, *self.moving.size) < 1:
            raise ValueError("one of its images has no pixels")
        here, there, covariance, residuals = map(np.array, zip(*self.matches, strict=True))
        return Registration(
            reference=self.reference,
            moving=self.moving,
            transform=transform,
            bound=bound,
            matches=Matches(here, there, covariance),
            residuals=residuals,
            quality=quality,
            options=self.options,
            software=self.software,
            weights=self.weights,
        )


class _Version2(_Common):
    joins: list[_Join]
    scan_lines: _ScanLines | None
    corrections: list[_Spline]
    pins: list[tuple[_Pair, _Pair]]
    bound: _Bound
    quality: Quality

    def restored(self) -> Registration:
        if any(join.piece > index for index, join in enumerate(self.joins)):
            raise ValueError("a join cuts a piece that is not there")
        main = self.smooth_map()
        transform = Transform(
            main.matrix,
            main.spline,
            tuple(Join(np.array(join.line), join.piece, join.slack) for join in self.joins),
            tuple(join.smooth_map() for join in self.joins),
            self.scan_lines.restored() if self.scan_lines else None,
            tuple(correction.restored() for correction in self.corrections),
        )
        pins = Matches.between([pin[0] for pin in self.pins], [pin[1] for pin in self.pins])
        return replace(self.result(transform, self.bound.restored(), self.quality), pins=pins)


class _Quality1(_Model):
    verdict: Literal["good", "check"]
    reasons: Annotated[list[str], Field(min_length=1)]
    median_error_px: float
    p95_error_px: float
    coverage: float
    pixel_size_mm: float | None


class _Version1(_Common):
    quality: _Quality1

    def restored(self) -> Registration:
        """It keeps its verdict and figures, and gets the bound that its matches allow."""
        from napari_craquelure.registration.verdict.error_bound import bound_of_residuals  # slow to import

        main = self.smooth_map()
        old = self.quality
        transform = Transform(main.matrix, main.spline)
        pixel = transform.coarser_pixel(self.reference.box, self.moving.box)
        points, _, _, residuals = map(np.array, zip(*self.matches, strict=True))
        bound = bound_of_residuals(
            points, residuals * pixel, transform.overlap(self.reference.box, self.moving.box), pixel
        )
        median, p95 = np.percentile(bound.radii / pixel, [50, 95]).tolist()
        doubts = tuple(Doubt("other", reason) for reason in old.reasons if old.verdict == "check")
        figures = old.model_dump(exclude={"verdict", "reasons"})
        result = self.result(transform, bound, Quality(doubts, old.reasons[0], median, p95, **figures))
        # Its pixel sizes may have been mere print resolutions.
        reference, moving = (
            replace(one, scale_source="from a registration saved by version 0.2")
            for one in (self.reference, self.moving)
        )
        return replace(result, reference=reference, moving=moving)


def save_registration(path: PathLike, result: Registration) -> None:
    """Write a registration as JSON, with the checksums of its images' files but none of their pixels.

    >>> save_registration("xray.json", result)
    """
    refuse_to_overwrite(path, result.sources)
    transform = result.transform
    matches = result.matches
    columns = matches.reference, matches.moving, matches.covariance, result.residuals
    main, *far = map(_as_lists, transform.pieces)
    record = _Version2(
        format="napari-craquelure registration",
        version=2,
        software=result.software,
        weights=result.weights,
        reference=_as_stored(result.reference),
        moving=_as_stored(result.moving),
        quality=result.quality,
        options=result.options,
        **main,
        joins=[_as_lists(join) | piece for join, piece in zip(transform.joins, far, strict=True)],
        scan_lines=_as_lists(transform.scan_lines) if transform.scan_lines else None,
        corrections=[_as_lists(correction) for correction in transform.corrections],
        pins=list(zip(result.pins.reference.tolist(), result.pins.moving.tolist(), strict=True)),
        bound=_as_lists(result.bound.with_radii(result.bound.radii.round(3))),
        matches=list(zip(*(column.tolist() for column in columns), strict=True)),
    )
    with writing(path) as draft:
        draft.write_text(
            record.model_dump_json(exclude={role: {"stamps"} for role in ("reference", "moving")}), "utf-8"
        )


def load_registration(path: PathLike) -> Registration:
    """Read what `save_registration` wrote, in this release or an earlier one.

    >>> warp("xray.tif", load_registration("xray.json"))
    """
    with reading(path, "a registration", _LARGEST_MB) as path:
        text = path.read_text("utf-8-sig")
        try:
            layout = _Version1 if _Header.model_validate_json(text).version == 1 else _Version2
            return layout.model_validate_json(text).restored()
        except ValidationError as error:
            raise ValueError(_cause(error)) from error


def _cause(error: ValidationError) -> str:
    first = error.errors()[0]
    causes: dict[tuple[int | str, ...], str] = {
        (): "it is not complete JSON",
        ("format",): "it was not saved by napari-craquelure",
        ("version",): "it was saved by a later version of napari-craquelure, which you need to install",
    }
    return causes.get(first["loc"], f"{'.'.join(map(str, first['loc']))}: {first['msg']}")


def _as_lists(value: Any) -> Any:
    """A dataclass of arrays, as plain values."""
    return asdict(value, dict_factory=lambda fields: {name: np.asarray(field).tolist() for name, field in fields})


def _as_stored(image: Input) -> Input:
    checksum = image.checksum
    if not checksum and image.files and all(file.exists() for file in image.files):
        with reading(image.files[0], "an image"):
            checksum = checksum_as_read(image.files, image.stamps)
    files = tuple(Path(printable(str(file))) for file in image.files)
    return replace(image, name=printable(image.name), files=files, checksum=checksum)
