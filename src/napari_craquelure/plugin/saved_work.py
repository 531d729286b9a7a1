"""A folder of results: registered images with their records, and what the user marked. It opens again in one step."""

from itertools import count
from pathlib import Path

from napari.layers import Layer, Points, Shapes
from napari_builtins.io import csv_to_layer_data

import napari_craquelure as cq
from napari_craquelure.errors import FileError
from napari_craquelure.geometry.transform import project
from napari_craquelure.imaging.image import Image
from napari_craquelure.io.files import plain_name, reading, writing
from napari_craquelure.io.folders import REGISTERED
from napari_craquelure.plugin.layers import LayerData, between, layer_data, placed_by
from napari_craquelure.plugin.result_layers import REGISTRATION, ROLE
from napari_craquelure.progress import Progress, part
from napari_craquelure.registration.result import Input, Registration
from napari_craquelure.registration.warping import output_grid

_RECORD, _MARKS = "_registration.json", "_marks.csv"
_MOST_IMAGES = 50


def save_result(
    folder: Path, name: str, images: dict[str, Image], result: Registration, progress: Progress
) -> list[Path]:
    """Write each image, named after its role, and the record."""
    *pictures, record = paths = _free_paths(folder, name, [f"_{role}.tif" for role in images] + [_RECORD])
    for index, (path, image) in enumerate(zip(pictures, images.values(), strict=True)):
        cq.write_image(path, image, progress=part(progress, index / len(images), (index + 1) / len(images)))
    cq.save_registration(record, result)
    return paths


def is_mark(layer: Layer) -> bool:
    return isinstance(layer, Points | Shapes) and layer.ndim == 2 and len(layer.data) > 0 and ROLE not in layer.metadata


def save_marks(folder: Path, marks: Layer, reference: Layer) -> Path:
    """As napari's own CSV, in the reference's pixels."""
    matrix, (path,) = between(marks, reference), _free_paths(folder, marks.name, [_MARKS])
    if isinstance(marks, Points):
        moved = Points(project(matrix, marks.data), features=marks.features)
    else:
        moved = Shapes([project(matrix, vertices) for vertices in marks.data], shape_type=marks.shape_type)
    with writing(path) as draft:
        Path(*moved.save(str(draft.with_suffix(".csv")), plugin="napari")).rename(draft)
    return path


def saved_pairs(folder: Path) -> dict[Path, Path]:
    """Each registered image that Save all or a batch wrote here, with its record."""
    stems = (image.name.removesuffix(f"{REGISTERED}.tif") for image in sorted(folder.glob(f"*{REGISTERED}.tif")))
    records = ((stem, folder / f"{stem}{ending}") for stem in stems for ending in (f"{REGISTERED}.json", _RECORD))
    return {folder / f"{stem}{REGISTERED}.tif": record for stem, record in records if record.is_file()}


def read_work(folder: Path) -> list[LayerData]:
    """The reference, if it can still be found, the registered images in their places, and the marks."""
    if len(pairs := saved_pairs(folder)) > _MOST_IMAGES:
        raise FileError(f"{folder.name} holds more than {_MOST_IMAGES} registered images. Open those that you need.")
    results = {path: cq.load_registration(record) for path, record in pairs.items()}
    references = dict.fromkeys(filter(None, (_located(result.reference, folder) for result in results.values())))
    layers = [layer_data(cq.read_image(path)) for path in references]
    for path, result in results.items():
        image = cq.read_image(path)
        grid = output_grid(result, "reference" if image.size == result.reference.size else "moving")[1]
        settings = {"metadata": {ROLE: "registered", REGISTRATION: result}, "visible": not references}
        layers.append(layer_data(image, **settings, **placed_by(grid, ("pixel", "pixel"), image.is_cube)))
    for path in sorted(folder.glob(f"*{_MARKS}")):
        with reading(path, "marks"):
            data, settings, kind = csv_to_layer_data(str(path), require_type="any")
        width = max(next(iter(results.values())).reference.size) / 400
        look = (
            {"size": 3 * width}
            if kind == "points"
            else {"face_color": "transparent", "edge_color": "yellow", "edge_width": width}
        )
        layers.append((data, settings | look | {"name": path.name.removesuffix(_MARKS)}, kind))
    return layers


def _located(image: Input, folder: Path) -> Path | None:
    """Where it was, or near the results, if all was moved together."""
    places = [place for file in image.files[:1] for place in (file, folder / file.name, folder.parent / file.name)]
    return next(filter(Path.exists, places), None)


def _free_paths(folder: Path, name: str, endings: list[str]) -> list[Path]:
    """Nobody chose these names, so no file is replaced."""
    stems = (plain_name(name) + (f"_{attempt}" if attempt > 1 else "") for attempt in count(1))
    choices = ([folder / f"{stem}{ending}" for ending in endings] for stem in stems)
    return next(paths for paths in choices if not any(map(Path.exists, paths)))
