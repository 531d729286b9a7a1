"""Images that show one object under two ids."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

import numpy as np

from napari_craquelure.collection.index import Collection
from napari_craquelure.collection.rigid import RigidMatch
from napari_craquelure.collection.signature import RIGID_QUERY, describe_preview
from napari_craquelure.io.files import PathLike, check_destination
from napari_craquelure.io.tables import write_rows
from napari_craquelure.progress import Progress, silent

Kind = Literal["exact duplicate", "close-up", "candidate"]
OBJECT_COLUMNS = "object", "object id", "object number", "inventory number", "accession number", "accession", "id"
_NEIGHBOURS = 12  # images that each is compared with
# Of the detail in the overlap. A shared woodcut, border or pose leaves the rest of the two pictures different.
_IDENTICAL = 0.9
_ALIKE = 0.75
_WORTH_ALIGNING = 0.2  # of the windows, blank ones included
_INSIDE = 0.85  # of an image's area, for it to lie inside the other


@dataclass(frozen=True)
class Duplicate:
    """Two images that seem to show one object, with their ids in the catalogue."""

    kind: Kind
    first: Path
    second: Path  # of a close-up, the part
    first_object: str
    second_object: str
    agreement: float  # the share of the detail in their overlap that is the same


def find_duplicates(
    collection: Collection, column: str | None = None, *, progress: Progress = silent
) -> list[Duplicate]:
    """Pairs of images that seem to show one object, but don't have the same id in the catalogue.

    Args:
        collection: With no catalogue, each of its files counts as an object.
        column: The catalogue's column of ids, if it has none of the usual names.
        progress: Is told how far the work is.

    >>> [(one.kind, one.first.name, one.second.name) for one in find_duplicates(collection)]
    """
    finder = collection.finder(progress)
    paths = collection.paths
    ids = _object_ids(collection, column)
    views: dict[str, set[int]] = {}
    for number, name in ids.items():
        views.setdefault(name, set()).add(number)
    found: dict[frozenset[int], Duplicate] = {}
    for done, number in enumerate(paths):
        progress(done / len(paths), f"Checking image {done + 1} of {len(paths)}")
        query = describe_preview(collection.store.entry(number).preview, RIGID_QUERY)
        own = views[ids[number]] if ids[number] else {number}
        for other, match in finder.rigid_matches(query, _NEIGHBOURS, own).items():
            if frozenset((number, other)) not in found and (verdict := _classify_pair(match)):
                kind, query_is_part = verdict
                first, second = (other, number) if query_is_part else (number, other)
                pair = paths[first], paths[second], ids[first], ids[second]
                found[frozenset((number, other))] = Duplicate(kind, *pair, match.agreement)
    return sorted(found.values(), key=lambda pair: (get_args(Kind).index(pair.kind), pair.first, pair.second))


def write_duplicates(path: PathLike, duplicates: Sequence[Duplicate], collection: Collection) -> None:
    """Save pairs as a table.

    Args:
        path: A .csv file.
        duplicates: What `find_duplicates` gave.
        collection: Its index and its catalogue are never overwritten.

    >>> write_duplicates("duplicates.csv", find_duplicates(collection), collection)
    """
    inputs = [collection.store.path] + ([collection.catalogue.path] if collection.catalogue else [])
    check_destination(path, inputs, (".csv",))
    rows = [
        (one.kind, str(one.first), str(one.second), one.first_object, one.second_object, round(one.agreement, 2))
        for one in duplicates
    ]
    write_rows(path, [("kind", "first", "second", "first_object", "second_object", "agreement"), *rows])


def _object_ids(collection: Collection, column: str | None) -> dict[int, str]:
    """By the images' numbers. An image that has none has an empty one."""
    paths = collection.paths
    if not collection.catalogue:
        return dict.fromkeys(paths, "")
    names = [column] if column else OBJECT_COLUMNS
    return dict(zip(paths, collection.catalogue.values(list(paths.values()), *names), strict=True))


def _classify_pair(match: RigidMatch) -> tuple[Kind, bool] | None:
    """The kind, and whether the query is the part."""
    if match.coverage < _WORTH_ALIGNING or match.agreement < _ALIKE:
        return None
    query = match.query.grey.box
    other = match.other.grey.box
    transform = match.transform
    query_inside = np.mean(other.contains(transform.reference_to_moving(query.lattice(min(query.shape) / 24))))
    other_inside = np.mean(query.contains(transform.moving_to_reference(other.lattice(min(other.shape) / 24))))
    if min(query_inside, other_inside) >= _INSIDE:
        return "exact duplicate" if match.agreement >= _IDENTICAL else "candidate", False
    return "close-up" if max(query_inside, other_inside) >= _INSIDE else "candidate", bool(query_inside > other_inside)
