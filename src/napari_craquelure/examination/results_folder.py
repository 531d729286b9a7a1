"""Folders of registered images with their records, as batches write them, and as Save all did up to version 0.2."""

import csv
import math
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import reduce
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from napari_craquelure.errors import FileError
from napari_craquelure.examination import originals
from napari_craquelure.examination.folders import records_in
from napari_craquelure.examination.kinds import guess_kind
from napari_craquelure.examination.manifest import FindingEntry, ImageEntry, Manifest, Original
from napari_craquelure.examination.naming import free_name, with_category
from napari_craquelure.examination.regions import shape_outline
from napari_craquelure.examination.store import Store
from napari_craquelure.imaging.image import Image
from napari_craquelure.imaging.scale import Spacing
from napari_craquelure.io.files import plain_name, reading
from napari_craquelure.io.folders import REGISTERED
from napari_craquelure.io.images import read_image, write_image
from napari_craquelure.io.outputs import claim
from napari_craquelure.progress import Progress, part
from napari_craquelure.registration.record import load_registration, save_registration
from napari_craquelure.registration.result import Input, Registration

_MARKS = "_marks.csv"

Results = dict[Path, Registration]


def paintings_in(folder: Path) -> dict[str, Results]:
    """By the name of the reference. A batch may have had several."""
    by_reference: dict[object, Results] = defaultdict(dict)
    for image, record in records_in(folder).items():
        result = load_registration(record)
        by_reference[result.reference.checksum or (result.reference.name, result.reference.size)][image] = result
    paintings: dict[str, Results] = {}
    for results in by_reference.values():
        paintings[free_name(next(iter(results.values())).reference.name or "reference", paintings)] = results
    return paintings


def write_results(folder: Path, results: list[tuple[Image, Registration]], progress: Progress) -> list[Path]:
    """Write each registered image, by its name, with its record. Gives the images' paths."""
    paths = []
    for index, (image, result) in enumerate(results):
        names = [f"{plain_name(image.name)}{REGISTERED}{suffix}" for suffix in (".tif", ".json")]
        made_from = [image.name, image.shape, result.transform.matrix.tolist(), result.quality.median_error_px]
        outputs = claim(folder, names, made_from, image.sources, ending=REGISTERED)
        with outputs.writing() as (picture, record):
            write_image(picture, image, progress=part(progress, index / len(results), (index + 1) / len(results)))
            save_registration(record, result)
        paths.append(outputs.paths[0])
    return paths


def manifest_from(source: Path, reference_name: str, results: Results, store: Store) -> Manifest:
    reference = next(iter(results.values())).reference
    images = {reference_name: _reference_entry(reference_name, reference, source, store.folder)}
    # Saving twice numbered the copies. The latest of each image is the one that counts.
    by_time = sorted(results, key=lambda path: (path.stat().st_mtime_ns, len(path.name), path.name))
    latest = {(results[path].moving.name, results[path].moving.checksum): path for path in by_time}
    for path in sorted(latest.values()):
        name = free_name(results[path].moving.name or path.stem, images)
        images[name] = _entry(name, path, results[path], store)
    marks: dict[object, FindingEntry] = {}
    for path in sorted(source.glob(f"*{_MARKS}"), key=lambda path: (len(path.name), path.name)):
        for mark in _read_marks(path, reference_name):
            marks.setdefault((mark.rings, mark.note), mark)
    manifest = Manifest(reference=reference_name, images=images, findings=dict(enumerate(marks.values(), start=1)))
    return reduce(with_category, (mark.category for mark in marks.values()), manifest)


def _reference_entry(name: str, image: Input, source: Path, folder: Path) -> ImageEntry:
    """A record doesn't say where its pixel size came from. If that was not the file, it was the user."""
    entry = ImageEntry(
        original=_original(image, source, folder), size=image.size, kind=guess_kind(name, is_colour=True)
    )
    recorded = (
        Spacing(image.pixel_size_mm, image.pixel_size_mm, "saved with the results") if image.pixel_size_mm else None
    )
    try:
        stated = read_image(originals.find(entry.original, folder)).spacing
    except FileError:
        return entry.but(spacing=recorded and replace(recorded, physical=not image.files))
    is_the_files = stated and recorded and math.isclose(stated.mm, recorded.mm, rel_tol=1e-4)
    return entry.but(spacing=stated if is_the_files else recorded or stated)


def _entry(name: str, warped: Path, result: Registration, store: Store) -> ImageEntry:
    entry = ImageEntry(
        original=_original(result.moving, warped.parent, store.folder),
        size=result.moving.size,
        kind=guess_kind(name),
        registration=store.attach_registration(name, result),
    )
    try:
        originals.find(entry.original, store.folder)
    except FileError:
        return entry.but(original=originals.describe(warped, read_image(warped), store.folder), is_warped=True)
    return entry


def _original(image: Input, source: Path, folder: Path) -> Original:
    """Where it is found from the `source` folder, or else where it was."""
    if not image.files or not image.checksum:
        return Original(path="")
    # The record may come from a system with another separator.
    names = tuple(str(file).replace("\\", "/").rpartition("/")[2] for file in image.files)
    original = Original(path=names[0], full_path=str(image.files[0]), parts=names, checksum=image.checksum)
    with suppress(FileError):
        return originals.placed(original, originals.find(original, source), folder)
    return original


def _read_marks(path: Path, image: str) -> list[FindingEntry]:
    """napari's CSV of a Points or a Shapes layer, whose name becomes the category."""
    category = path.name.removesuffix(_MARKS).replace("_", " ")
    with reading(path, "marks"), path.open(encoding="utf-8", newline="") as file:
        return [FindingEntry(**mark, category=category, image=image) for mark in _marks(csv.DictReader(file))]


def _marks(rows: Iterator[dict[str, str]]) -> Iterator[dict[str, Any]]:
    for _, group in groupby(rows, key=lambda row: row["index"]):
        first, *others = group
        vertices = np.array([[row["axis-0"], row["axis-1"]] for row in (first, *others)], float)
        if shape_type := first.get("shape-type"):
            form = "line" if shape_type in ("line", "path") else "outline"
            yield {"form": form, "rings": [shape_outline(vertices, shape_type)]}
        else:
            features = (f"{key}: {value}" for key, value in first.items() if key not in ("index", "axis-0", "axis-1"))
            yield {"form": "point", "rings": [vertices], "note": "; ".join(features)}
