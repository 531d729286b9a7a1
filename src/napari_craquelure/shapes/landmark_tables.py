"""Landmarks in flat images, from a long table, a wide table or a TPS file."""

import re
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

import numpy as np

from napari_craquelure.errors import FileError
from napari_craquelure.io.catalogue import FILE_COLUMNS, Catalogue
from napari_craquelure.io.files import reading
from napari_craquelure.io.folders import images_under
from napari_craquelure.io.tables import Row, column_key, numbers
from napari_craquelure.shapes.choices import YAxis

NAME_COLUMNS = *FILE_COLUMNS, "id", "specimen", "name"
_NUMBER_COLUMNS = "point", "landmark", "number"
_LONG_HEADER = ["file", "point", "x", "y"]
_COORDINATE = re.compile(r"(?:lm|landmark|point|p|coord)?(?:(?P<a>[xyz])(?P<n>\d+)|(?P<m>\d+)(?P<b>[xyz]))")
_LARGEST_TPS_MB = 100


class Marked(NamedTuple):
    images: list[Path]
    landmarks: np.ndarray  # (N, K, 2) as (y, x)
    y_axis: YAxis | None  # None if the format leaves that open


def from_table(table: Catalogue) -> Marked:
    """A row for each landmark, or else a row for each image with the columns X1, Y1, X2 and so on."""
    if any(_COORDINATE.fullmatch(column_key(name)) for name in table.header):
        return _marked(_lengthened(table), None)
    names = table.column(*NAME_COLUMNS), table.column(*_NUMBER_COLUMNS)
    columns = *names, table.column("x", "column"), table.column("y", "row")
    rows = [Row(line, [cells[column] for column in columns]) for line, cells in table.rows]
    return _marked(Catalogue(table.path, _LONG_HEADER, rows), "down")


def from_tps(path: Path) -> Marked:
    """As tpsDig writes it: in pixels whatever the SCALE, with y upward. The points of curves follow the landmarks."""
    specimens: list[tuple[int, dict[str, str], list[Row]]] = []
    with reading(path, "a TPS file", _LARGEST_TPS_MB):
        for line, text in enumerate(path.read_text("utf-8-sig").splitlines(), start=1):
            key, is_tag, value = (part.strip() for part in text.partition("="))
            if key.upper() == "LM3":
                raise ValueError("its landmarks are in 3D, where a model needs masks or meshes")
            if key.upper() == "LM":
                specimens.append((line, {}, []))
            if not specimens or not key:
                continue
            _, tags, points = specimens[-1]
            if is_tag:
                tags[key.upper()] = value
            else:
                points.append(Row(line, text.split()))
        if not specimens:
            raise ValueError("it has no line that starts with LM=")
        rows = [row for specimen in specimens for row in _rows_of_specimen(*specimen)]
    marked = _marked(Catalogue(path, _LONG_HEADER, rows), "up")
    for image, points in zip(marked.images, marked.landmarks, strict=True):
        if (is_missing := (points == -1).all(axis=1)).any():
            raise FileError(f"{path.name} marks point {is_missing.argmax() + 1} of {image.name} as missing.")
    return marked


def _rows_of_specimen(first_line: int, tags: dict[str, str], points: list[Row]) -> list[Row]:
    name = PureWindowsPath(tags.get("IMAGE") or tags.get("ID", "")).name  # its folder was on the digitiser's computer
    if not name:
        raise ValueError(f"the specimen in line {first_line} has no IMAGE= line")
    if len(points) < int(tags["LM"]) or (len(points) > int(tags["LM"]) and "POINTS" not in tags):
        raise ValueError(f"line {first_line} announces {tags['LM']} landmarks, but {len(points)} follow")
    if odd := [line for line, cells in points if len(cells) != 2]:
        raise ValueError(f"line {odd[0]} is not two numbers")
    return [Row(line, [name, str(number), *cells]) for number, (line, cells) in enumerate(points)]


def _lengthened(table: Catalogue) -> Catalogue:
    columns = {}
    for column, name in enumerate(table.header):
        if found := _COORDINATE.fullmatch(column_key(name)):
            if (key := (int(found["n"] or found["m"]), found["a"] or found["b"])) in columns:
                raise FileError(f"{table.path.name} has two columns named {name}.")
            columns[key] = column
    points = sorted({point for point, _ in columns})
    if odd := sorted(columns.keys() ^ {(point, axis) for point in points for axis in "xy"}):
        raise FileError(
            f"{table.path.name} needs just an X and a Y column for each landmark: see landmark {odd[0][0]}."
        )
    name_column = table.column(*NAME_COLUMNS)
    rows = [
        Row(line, [cells[name_column], str(point), cells[columns[point, "x"]], cells[columns[point, "y"]]])
        for line, cells in table.rows
        for point in points
    ]
    return Catalogue(table.path, _LONG_HEADER, rows)


def _marked(table: Catalogue, y_axis: YAxis | None) -> Marked:
    """From a table with `_LONG_HEADER`, in which several rows may come from one line."""
    listed = {image: rows for image in images_under(table.path.parent) if (rows := table.rows_of(image))}
    with reading(table.path, "a table of landmarks"):
        found = [row for rows in listed.values() for row in rows]
        if missing := {row.line for row in table.rows} - {row.line for row in found}:
            raise ValueError(f"the image for line {min(missing)} is not under its folder")
        if len(found) > len(table.rows):
            raise ValueError("a name in it fits more than one image under its folder")
        if not found:
            raise ValueError("it lists no landmarks")
        values = iter(numbers([Row(line, cells[1:]) for line, cells in found]))
        examples = [np.array(sorted(next(values) for _ in rows)) for rows in listed.values()]
        for image, example in zip(listed, examples, strict=True):
            if not np.array_equal(example[:, 0], np.unique(examples[0][:, 0])):
                raise ValueError(f"{image.name} lacks or repeats a point: each image needs the same numbers, once each")
    return Marked(list(listed), np.array(examples)[..., :0:-1], y_axis)
