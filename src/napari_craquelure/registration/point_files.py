"""Landmarks in BigWarp's CSV, and control points in ours. Both give (x, y) in pixels, with centres on integers."""

import numpy as np

from napari_craquelure.geometry.matches import Matches
from napari_craquelure.io.files import PathLike, reading
from napari_craquelure.io.tables import Row, named_columns, numbers, read_rows, write_rows

_UNPLACED = {"", "infinity", "inf", "-infinity", "nan"}
_CONTROL_COLUMNS = ("reference_y", "reference_x", "moving_y", "moving_x")


def read_landmarks(path: PathLike) -> Matches:
    """Landmark pairs, from a table in the layout of BigWarp.

    A row has a name, true or false, the moving x and y, and the reference x and y. Only true, whole pairs count.

    >>> register("visible.tif", "xray.tif", landmarks=read_landmarks("landmarks.csv"))
    """
    with reading(path, "BigWarp landmarks") as path:
        pairs = []
        for line, cells in read_rows(path):
            state = next((index for index, cell in enumerate(cells) if cell.lower() in ("true", "false")), None)
            if state is None:
                if sum(cell[-1:].isdigit() for cell in cells) >= 4:
                    raise ValueError(f"line {line} lacks 'true' or 'false' after the landmark's name")
                continue
            place = (cells[state + 1 :] + [""] * 4)[:4]
            if any(cells[state + 5 :]):
                raise ValueError(f"line {line} has more than four coordinates; landmarks in 3D can't be used")
            if cells[state].lower() == "true" and not _UNPLACED & {cell.lower() for cell in place}:
                pairs.append(Row(line, place[::-1]))
        return _matches(pairs)


def write_landmarks(path: PathLike, landmarks: Matches) -> None:
    """Save pairs of points at `path`, as `read_landmarks` reads them.

    >>> write_landmarks("matches.csv", result.matches)
    """
    places = np.hstack([landmarks.reference, landmarks.moving])[:, ::-1].tolist()
    write_rows(path, ([f"Pt-{index}", "true", *place] for index, place in enumerate(places)), quote_all=True)


def read_control_points(path: PathLike) -> Matches:
    """The columns are reference_x, reference_y, moving_x and moving_y."""
    with reading(path, "control points") as path:
        return _matches(named_columns(read_rows(path), _CONTROL_COLUMNS))


def _matches(rows: list[Row]) -> Matches:
    if not rows:
        raise ValueError("it holds no complete pair of points")
    values = np.array(numbers(rows))
    if np.abs(values).max() > 1e9:
        raise ValueError("it holds a coordinate that is far too large")
    return Matches.between(values[:, :2], values[:, 2:])
