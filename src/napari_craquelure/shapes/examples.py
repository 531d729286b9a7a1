"""Tables of examples for a shape model, and of what a fit found."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from napari_craquelure.io.catalogue import FILE_COLUMNS, Catalogue, read_catalogue
from napari_craquelure.io.files import PathLike, check_destination, reading
from napari_craquelure.io.folders import images_under
from napari_craquelure.io.tables import Row, column_key, numbers, write_rows
from napari_craquelure.io.volumes import read_mesh, read_volume
from napari_craquelure.progress import Progress, silent
from napari_craquelure.shapes.model import ShapeFit, ShapeModel

_NUMBER_COLUMNS = "point", "landmark", "number"


def learn_from_table(path: PathLike, *, progress: Progress = silent) -> ShapeModel:
    """The columns are file, point, x and y, for images under the table's folder; or file and mesh, for volumes."""
    table = read_catalogue(path)
    if "mesh" not in map(column_key, table.header):
        return ShapeModel.train(*_contours(table), progress=progress)
    with reading(path, "a table of examples"):
        columns = table.column(*FILE_COLUMNS), table.column("mesh")
        pairs = [[table.path.parent / row.cells[column].replace("\\", "/") for column in columns] for row in table.rows]
        meshes = [read_mesh(mesh, read_volume(volume)) for volume, mesh in pairs]
        for (_, mesh), (_, faces) in zip(pairs, meshes, strict=True):
            if not np.array_equal(faces, meshes[0][1]):
                raise ValueError(f"{mesh.name} has other triangles than {pairs[0][1].name}, so they don't correspond")
    volumes, vertices = [volume for volume, _ in pairs], [points for points, _ in meshes]
    return ShapeModel.train(volumes, vertices, meshes[0][1] if meshes else None, progress=progress)


def write_fit(path: PathLike, fit: ShapeFit, name: str, inputs: Iterable[Path] = ()) -> None:
    """With the columns of a table of examples, and how well each landmark fits."""
    check_destination(path, inputs, (".csv",))
    axes = "xyz"[: fit.landmarks.shape[1]]
    values = np.column_stack([fit.landmarks[:, ::-1], fit.distances]).round(2).tolist()
    write_rows(
        path, [("file", "point", *axes, "distance"), *((name, number, *row) for number, row in enumerate(values))]
    )


def _contours(table: Catalogue) -> tuple[list[Path], list[np.ndarray]]:
    columns = table.column(*_NUMBER_COLUMNS), table.column("y", "row"), table.column("x", "column")
    listed = {image: rows for image in images_under(table.path.parent) if (rows := table.rows_of(image))}
    with reading(table.path, "a table of landmarks"):
        lines = [row.line for rows in listed.values() for row in rows]
        if missing := {row.line for row in table.rows} - set(lines):
            raise ValueError(f"the image in line {min(missing)} is not under its folder")
        if len(lines) > len(table.rows):
            raise ValueError("a name in it fits more than one image under its folder")
        values = numbers([Row(row.line, [row.cells[column] for column in columns]) for row in table.rows])
        by_line = dict(zip((row.line for row in table.rows), values, strict=True))
        examples = [np.array(sorted(by_line[row.line] for row in rows)) for rows in listed.values()]
        for image, example in zip(listed, examples, strict=True):
            if not np.array_equal(example[:, 0], np.unique(examples[0][:, 0])):
                raise ValueError(f"{image.name} lacks or repeats a point: each image needs the same numbers, once each")
    return list(listed), [example[:, 1:] for example in examples]
