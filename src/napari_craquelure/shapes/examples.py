"""Tables of examples for a shape model, and of what a fit found."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import get_args

import numpy as np

from napari_craquelure.errors import CraquelureError, FileError
from napari_craquelure.imaging.image import Image
from napari_craquelure.io.catalogue import Catalogue
from napari_craquelure.io.files import PathLike, check_destination, reading
from napari_craquelure.io.images import read_image
from napari_craquelure.io.tables import column_key, file_named, header_and_body, read_rows, write_rows
from napari_craquelure.io.volumes import read_mesh, read_volume
from napari_craquelure.progress import Progress, silent
from napari_craquelure.shapes.choices import YAxis
from napari_craquelure.shapes.distribution import ShapeDistribution
from napari_craquelure.shapes.fitting import ShapeFit
from napari_craquelure.shapes.landmark_tables import NAME_COLUMNS, Marked, from_table, from_tps
from napari_craquelure.shapes.landmarks import check_count, checked_landmarks
from napari_craquelure.shapes.model import ShapeModel
from napari_craquelure.shapes.patches import patch_features
from napari_craquelure.shapes.scale_space import STEPS, ScaleSpace
from napari_craquelure.shapes.search import steps_of

_LOOKED_AT = 8  # examples, to tell which way y counts
_CLEARLY_MORE_ALIKE = 0.15  # in correlation


def learn_from_table(path: PathLike, *, y_axis: YAxis | None = None, progress: Progress = silent) -> ShapeModel:
    """Learn a shape model from a TPS file, or from a table of landmarks, masks or meshes.

    Args:
        path: A table has the columns file, point, x and y; or id, X1, Y1, X2 and so on; or file and mask; or file and
            mesh. The images lie under its folder.
        y_axis: "down" from the top or "up" from the bottom. Without it, TPS files count up and long tables down, and
            for wide tables, which come both ways, the images decide.
        progress: Is told how far the work is.

    >>> model = learn_from_table("wings/landmarks.tps")
    """
    if y_axis not in (None, *get_args(YAxis)):
        raise CraquelureError(f"The y axis must be one of: {', '.join(get_args(YAxis))}.")
    path = Path(path)
    if path.suffix.lower() == ".tps":
        model = _from_landmarks(from_tps(path), y_axis, progress)
    else:
        table = _read_table(path)
        keys = set(map(column_key, table.header))
        if "mask" in keys:
            model = ShapeModel.from_masks(_files(table, *NAME_COLUMNS), _files(table, "mask"), progress=progress)
        elif "mesh" in keys:
            model = _from_meshes(table, progress)
        else:
            model = _from_landmarks(from_table(table), y_axis, progress)
    return replace(model, sources=(*model.sources, path.resolve()))


def write_fit(path: PathLike, fit: ShapeFit, name: str, inputs: Iterable[Path] = ()) -> None:
    """Save a fit as a long table, with each landmark's distance and uncertainty.

    Args:
        path: A .csv file.
        fit: What `ShapeModel.fit` gave.
        name: What to call the image in the table.
        inputs: Files that must not be overwritten.

    >>> write_fit("wing.csv", model.fit("wing.jpg"), "wing.jpg")
    """
    check_destination(path, inputs, (".csv",))
    header = "file", "point", *"xyz"[: fit.landmarks.shape[1]], "distance", "uncertainty", "doubt"
    values = np.column_stack([fit.landmarks[:, ::-1], fit.distances, fit.uncertainty]).round(2).tolist()
    write_rows(path, [header, *((name, number, *row, fit.doubt) for number, row in enumerate(values))])


def _read_table(path: Path) -> Catalogue:
    wanted = set(map(column_key, NAME_COLUMNS))
    with reading(path, "a table of examples"):
        found = header_and_body(read_rows(path), lambda keys: bool(wanted & set(keys)) and sum(map(bool, keys)) > 1)
        if found is None:
            raise ValueError("it has no header with a column named file or id")
        return Catalogue(path, *found)


def _files(table: Catalogue, *names: str) -> list[Path]:
    column = table.column(*names)
    if empty := [row.line for row in table.rows if not row.cells[column]]:
        raise FileError(f"Line {empty[0]} of {table.path.name} names no {table.header[column]}.")
    return [file_named(table.path, row.cells[column]) for row in table.rows]


def _from_meshes(table: Catalogue, progress: Progress) -> ShapeModel:
    volumes = _files(table, *NAME_COLUMNS)
    files = _files(table, "mesh")
    meshes = [read_mesh(file, read_volume(volume)) for volume, file in zip(volumes, files, strict=True)]
    for file, (_, faces) in zip(files, meshes, strict=True):
        if not np.array_equal(faces, meshes[0][1]):
            raise FileError(
                f"{file.name} has other triangles than {files[0].name}, so they don't correspond. "
                "Give masks in place of the meshes, and the correspondence is found for you."
            )
    vertices = [points for points, _ in meshes]
    return ShapeModel.train(volumes, vertices, meshes[0][1] if meshes else None, progress=progress)


def _from_landmarks(marked: Marked, y_axis: YAxis | None, progress: Progress) -> ShapeModel:
    check_count(len(marked.images), len(marked.landmarks), "sets of landmarks")
    landmarks = list(checked_landmarks(list(marked.landmarks)))
    if (y_axis or marked.y_axis or _likelier_y_axis(marked)) == "up":
        landmarks = [
            _from_below(points, read_image(path)) for path, points in zip(marked.images, landmarks, strict=True)
        ]
    return ShapeModel.train(marked.images, landmarks, progress=progress)


def _from_below(points: np.ndarray, image: Image) -> np.ndarray:
    return np.column_stack([image.size[0] - points[:, 0], points[:, 1]])


def _likelier_y_axis(marked: Marked) -> YAxis:
    """Read the right way, each landmark lies on the same feature in every image."""
    images = [read_image(path) for path in marked.images[:_LOOKED_AT]]
    shapes = marked.landmarks[:_LOOKED_AT]
    flipped = np.array([_from_below(*pair) for pair in zip(shapes, images, strict=True)])
    advantage = _patch_correlation(images, shapes) - _patch_correlation(images, flipped)
    if abs(advantage) < _CLEARLY_MORE_ALIKE:
        raise CraquelureError(
            "The images don't show whether y counts down from the top, as in ImageJ, or up from the bottom, as in "
            "tpsDig. Say which, with the option for the y axis."
        )
    return "down" if advantage > 0 else "up"


def _patch_correlation(images: list[Image], shapes: np.ndarray) -> float:
    """The mean correlation between two images' patches at the landmarks."""
    prior = ShapeDistribution.learn(shapes)
    level = 1
    seen = []
    for image, shape in zip(images, shapes, strict=True):
        steps = steps_of(shape, prior, np.empty((0, 2), int), level)
        patches = patch_features(ScaleSpace.around(image, shape, STEPS[: level + 1]), level, shape, steps, 0)
        detail = (patches - patches.mean(axis=(-2, -1), keepdims=True)).ravel()
        seen.append(detail / (np.linalg.norm(detail) + 1e-6))
    return float((np.array(seen) @ np.transpose(seen))[np.triu_indices(len(seen), 1)].mean())
