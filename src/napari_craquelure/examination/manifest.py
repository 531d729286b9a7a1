"""All that an examination knows, as values that never change, and as examination.json. See docs/examination.md."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, JsonValue, ValidationError, model_validator

from napari_craquelure.examination.kinds import Kind
from napari_craquelure.geometry.matches import as_points
from napari_craquelure.imaging.scale import Spacing
from napari_craquelure.io.files import reading, writing
from napari_craquelure.render.choices import Interpolation

MANIFEST = "examination.json"
_LARGEST_MB = 200
_FARTHEST_PX = 1e9

_Coordinate = Annotated[float, Field(gt=-_FARTHEST_PX, lt=_FARTHEST_PX)]
_Positive = Annotated[float, Field(gt=0)]
Point = tuple[_Coordinate, _Coordinate]
Points = Annotated[tuple[Point, ...], BeforeValidator(lambda points: as_points(points).round(4).tolist())]
Rings = tuple[Points, ...]
"""Closed lines. A spot is inside if an odd number of them go round it, so a ring within a ring is a hole."""
Colour = Annotated[str, Field(pattern=r"^#[0-9a-fA-F]{6}$")]
Attachment = Annotated[str, Field(pattern=r"^(registrations/[\w()-]+\.json|drawings/[\w()-]+\.npz)$")]
Form = Literal["point", "line", "outline", "area"]
_FEWEST_POINTS: dict[Form, int] = {"point": 1, "line": 2, "outline": 3, "area": 3}


class Value(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, extra="forbid")

    def but(self, **changes: Any) -> Self:
        """A copy with other values, which are checked."""
        return type(self)(**dict(self) | changes)


class Original(Value):
    """An image's file, which is only ever read."""

    path: str  # from the examination's folder; empty if the image never had a file
    full_path: str = ""  # for when the examination has moved and the file has not
    parts: tuple[str, ...] = ()  # all files of the image, from the folder that holds `path`
    checksum: str = ""  # the SHA-256 of the parts, one after the other


class Guides(Value):
    """What a person has marked to steer a registration. A pair is a reference point and then a moving one."""

    ignored: tuple[Rings, ...] = ()  # in this image's own pixels
    landmarks: tuple[tuple[Point, Point], ...] = ()
    pins: tuple[tuple[Point, Point], ...] = ()
    joins: tuple[Points, ...] = ()  # in the reference's pixels
    within: Points = ()  # in the reference's pixels


class ImageEntry(Value):
    original: Original
    size: tuple[Annotated[int, Field(gt=0)], Annotated[int, Field(gt=0)]]
    kind: Kind
    spacing: Spacing | None = None  # what its file says of a pixel's size
    guides: Guides = Guides()
    registration: Attachment | None = None
    direct: Attachment | None = None  # before it was checked against other images; None if it is to stay as it is
    interpolation: Interpolation = "cubic"
    refusal: str = ""  # why the last attempt to register it failed
    is_warped: bool = False  # the file is a registered copy, which stands in for a lost original


class Scale(Value):
    pixel_size_mm: _Positive  # of the reference
    source: str  # a phrase, such as "from the DICOM header"
    line: Points = ()

    def __str__(self) -> str:
        return f"{self.pixel_size_mm:.4g} mm, {self.source}"


class FindingEntry(Value):
    form: Form
    rings: Annotated[Rings, Field(min_length=1)]  # only an area has more than one; a line's is open
    category: str
    note: str = ""
    image: str  # that it was seen in
    end_image: str | None = None  # of a line that ends on something seen in another image

    @model_validator(mode="after")
    def _check_points(self) -> Self:
        if min(map(len, self.rings)) < _FEWEST_POINTS[self.form]:
            raise ValueError(f"it needs {_FEWEST_POINTS[self.form]} or more points")
        return self


class Drawing(Value):
    """A Points, Shapes or Labels layer that the user made in napari."""

    type: Literal["points", "shapes", "labels"]
    to_reference: tuple[tuple[float, float, float], ...]
    vertices: Rings = ()
    labels: Attachment | None = None  # of the box that has been painted in
    corner: tuple[int, int] = (0, 0)  # of that box
    size: tuple[int, int] = (0, 0)  # of the whole layer of labels
    style: dict[str, JsonValue] = {}


class Look(Value):
    limits: tuple[float, float]
    gamma: _Positive = 1
    colormap: str = "gray"
    opacity: Annotated[float, Field(ge=0, le=1)] = 1
    blending: str = "translucent"
    visible: bool = True


class Camera(Value):
    centre: Point
    zoom: _Positive  # screen pixels for each pixel of the reference


class SavedView(Value):
    view: str
    first: str
    second: str
    third: str = ""
    camera: Camera | None = None  # None shows the whole painting
    amount: Annotated[float, Field(ge=0, le=1)] = 0.5
    band: Annotated[int, Field(ge=0)] = 0
    colormap: str = "inferno"
    grey_patch: tuple[int, int, int, int] | None = None
    shows_error: bool = False
    looks: dict[str, Look] = {}


class Display(Value):
    """How the windows were left."""

    looks: dict[str, Look] = {}  # from the bottom layer up
    camera: Camera | None = None
    compare: SavedView | None = None
    is_comparing: bool = False  # that window was open


class Manifest(Value):
    format: Literal["napari-craquelure examination"] = "napari-craquelure examination"
    version: Literal[1] = 1
    reference: str
    images: dict[str, ImageEntry]
    scale: Scale | None = None  # set by a person
    categories: dict[str, Colour] = {
        "loss": "#ff4d4d",
        "retouching": "#ffb000",
        "crack": "#4dd2ff",
        "lifting paint": "#ff66d9",
        "underdrawing": "#66e066",
        "pentimento": "#b38cff",
        "sample": "#ffff66",
    }
    findings: dict[int, FindingEntry] = {}
    views: dict[str, SavedView] = {}
    drawings: dict[str, Drawing] = {}
    display: Display = Display()

    @model_validator(mode="after")
    def _check_reference(self) -> Self:
        if self.reference not in self.images:
            raise ValueError("its reference is not among its images")
        return self

    @property
    def attachments(self) -> set[str]:
        names = [file for entry in self.images.values() for file in (entry.registration, entry.direct)]
        names += [drawing.labels for drawing in self.drawings.values()]
        return {name for name in names if name}


def read_manifest(path: Path) -> Manifest:
    with reading(path, "an examination", _LARGEST_MB):
        try:
            return Manifest.model_validate_json(path.read_text("utf-8-sig"))
        except ValidationError as error:
            if any(problem["loc"] == ("version",) for problem in error.errors()):
                raise ValueError("it was saved by a later napari-craquelure, which you need to install") from error
            raise ValueError(first_problem(error)) from error


def write_manifest(path: Path, manifest: Manifest) -> None:
    # One point to a line. No text can match, since JSON escapes its line breaks.
    text = re.sub(r"\[\n +([-\d.e]+),\n +([-\d.e]+)\n +\]", r"[\1, \2]", manifest.model_dump_json(indent=1))
    with writing(path) as draft:
        draft.write_text(text, "utf-8")


def first_problem(error: ValidationError) -> str:
    problem = error.errors()[0]
    place = ".".join(map(str, problem["loc"]))
    return f"{place}: {problem['msg']}".removeprefix(": ").replace("Value error, ", "")
