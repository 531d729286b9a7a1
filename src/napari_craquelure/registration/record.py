"""A registration as a JSON file. docs/formats.md describes it."""

from dataclasses import replace
from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from napari_craquelure.geometry.matches import Matches
from napari_craquelure.geometry.spline import Spline
from napari_craquelure.geometry.transform import Transform
from napari_craquelure.io.files import PathLike, checksum, reading, refuse_to_overwrite, writing
from napari_craquelure.registration.options import Options
from napari_craquelure.registration.quality import Quality
from napari_craquelure.registration.result import Input, Registration

_LARGEST_MB = 100
_Pair = tuple[float, float]
_Row = tuple[float, float, float]
_Match = tuple[_Pair, _Pair, tuple[_Pair, _Pair], float]  # reference, moving, covariance, residual


class _Model(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)


class _Spline(_Model):
    origin: _Pair
    spacing: Annotated[float, Field(gt=0)]
    coefficients: Annotated[list[Annotated[list[_Pair], Field(min_length=4)]], Field(min_length=4)]

    @classmethod
    def of(cls, spline: Spline) -> "_Spline":
        return cls(origin=spline.origin.tolist(), spacing=spline.spacing, coefficients=spline.coefficients.tolist())

    def restored(self) -> Spline:
        return Spline(np.array(self.origin), self.spacing, np.array(self.coefficients))


class _Record(_Model):
    format: Literal["napari-craquelure registration"]
    version: Literal[1]
    software: str
    weights: str | None
    reference: Input
    moving: Input
    quality: Quality
    options: Options
    matrix: tuple[_Row, _Row, _Row]
    spline: _Spline | None
    matches: Annotated[list[_Match], Field(min_length=1)]


def save_registration(path: PathLike, result: Registration) -> None:
    refuse_to_overwrite(path, result.sources)
    spline, matches = result.transform.spline, result.matches
    columns = matches.reference, matches.moving, matches.covariance, result.residuals
    record = _Record(
        format="napari-craquelure registration",
        version=1,
        software=result.software,
        weights=result.weights,
        reference=_with_checksum(result.reference),
        moving=_with_checksum(result.moving),
        quality=result.quality,
        options=result.options,
        matrix=result.transform.matrix.tolist(),
        spline=None if spline is None else _Spline.of(spline),
        matches=list(zip(*(column.tolist() for column in columns), strict=True)),
    )
    with writing(path) as draft:
        draft.write_text(record.model_dump_json(), "utf-8")


def load_registration(path: PathLike) -> Registration:
    with reading(path, "a registration", _LARGEST_MB) as path:
        record = _parsed(path.read_text("utf-8-sig"))
        matrix, spline = np.array(record.matrix), None if record.spline is None else record.spline.restored()
        if (
            not np.linalg.det(matrix)
            or (spline and spline.slope >= 1)
            or min(*record.reference.size, *record.moving.size) < 1
        ):
            raise ValueError("its transform folds or flattens the image")
        here, there, covariance, residuals = map(np.array, zip(*record.matches, strict=True))
        return Registration(
            reference=record.reference,
            moving=record.moving,
            transform=Transform(matrix, spline),
            matches=Matches(here, there, covariance),
            residuals=residuals,
            quality=record.quality,
            options=record.options,
            software=record.software,
            weights=record.weights,
        )


def _parsed(text: str) -> _Record:
    try:
        return _Record.model_validate_json(text)
    except ValidationError as error:
        first = error.errors()[0]
        causes: dict[tuple[int | str, ...], str] = {
            (): "it is not complete JSON",
            ("format",): "it was not saved by napari-craquelure",
            ("version",): "it was saved by a later version of napari-craquelure, which you need to install",
        }
        raise ValueError(causes.get(first["loc"], f"{'.'.join(map(str, first['loc']))}: {first['msg']}")) from error


def _with_checksum(image: Input) -> Input:
    if image.checksum or not image.files or not all(file.exists() for file in image.files):
        return image
    with reading(image.files[0], "an image"):
        return replace(image, checksum=checksum(image.files))
