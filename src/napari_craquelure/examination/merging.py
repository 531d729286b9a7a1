"""A three-way merge, so that two windows on one examination keep each other's work."""

from typing import Any

from napari_craquelure.errors import FileError
from napari_craquelure.examination.manifest import Manifest


def merge(base: Manifest, ours: Manifest, theirs: Manifest) -> Manifest:
    """Both began as `base`. Raises `FileError` if they changed the scale, an image or a drawing in different ways."""
    if theirs == base:
        return ours
    first, second = (one.images[one.reference].original.checksum for one in (ours, theirs))
    if theirs.reference != ours.reference or (first and second and first != second):
        raise FileError("The folder now holds another examination. Use Pack to save this one elsewhere.")
    tables: dict[str, Any] = {}
    for table in ("images", "drawings", "categories", "views", "findings"):
        before, mine, other = (getattr(one, table) for one in (base, ours, theirs))
        tables[table], contested = _merge_table(before, mine, other)
        for key in contested:
            if table in ("images", "drawings"):
                raise _conflict(key)
            spare = max([*tables[table], *before]) + 1 if table == "findings" else f"{key} (2)"
            tables[table][key if table == "categories" else spare] = mine[key]
    scales, contested = _merge_table(*({"scale": one.scale} for one in (base, ours, theirs)))
    if contested:
        raise _conflict("the scale")
    return ours.but(**tables, scale=scales.get("scale"))


def _merge_table(
    base: dict[Any, Any], ours: dict[Any, Any], theirs: dict[Any, Any]
) -> tuple[dict[Any, Any], list[Any]]:
    """The merged table, which has their value where both changed one, and those keys. A change outlives a removal."""
    merged = {}
    contested = []
    for key in theirs | ours:
        before, mine, other = (table.get(key) for table in (base, ours, theirs))
        if other == before or (other is None and mine != before):
            merged[key] = mine
        else:
            merged[key] = other
            if mine not in (before, other, None):
                contested.append(key)
    return {key: value for key, value in merged.items() if value is not None}, contested


def _conflict(what: str) -> FileError:
    return FileError(
        f"Another window has saved a different change to {what}, so nothing was saved. "
        "Undo yours and save again, or use Pack to keep your version in another folder."
    )
