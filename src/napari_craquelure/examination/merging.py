"""A three-way merge, so that two windows on one examination keep each other's work."""

from typing import Any

from napari_craquelure.errors import FileError
from napari_craquelure.examination.manifest import ImageEntry, Manifest
from napari_craquelure.examination.naming import free_name


def merge(base: Manifest, ours: Manifest, theirs: Manifest) -> Manifest:
    """Both began as `base`. Raises `FileError` if they changed the scale or an image in different ways."""
    if theirs == base:
        return ours
    first, second = (one.images[one.reference].original.checksum for one in (ours, theirs))
    if theirs.reference != ours.reference or (first and second and first != second):
        raise FileError("The folder now holds another examination. Use Pack to save this one elsewhere.")
    scales, contested = _merge_table(*({"scale": one.scale} for one in (base, ours, theirs)))
    if contested:
        raise _conflict("the scale")
    images, contested = _merge_table(base.images, ours.images, theirs.images)
    for name in contested:
        images[name] = _merge_image(name, base.images.get(name), ours.images[name], theirs.images[name])
    findings, contested = _merge_table(base.findings, ours.findings, theirs.findings)
    for number in contested:
        findings[max([*findings, *base.findings]) + 1] = ours.findings[number]
    return ours.but(
        scale=scales.get("scale"),
        images=images,
        findings=findings,
        categories=_merge_table(base.categories, ours.categories, theirs.categories)[0],
        views=_keep_both(base.views, ours.views, theirs.views),
        drawings=_keep_both(base.drawings, ours.drawings, theirs.drawings),
    )


def _merge_image(name: str, base: ImageEntry | None, ours: ImageEntry, theirs: ImageEntry) -> ImageEntry:
    if base is None:  # both added one of this name
        if ours.original.checksum != theirs.original.checksum:
            raise _conflict(name)
        return theirs
    merged, contested = _merge_table(*map(dict, (base, ours, theirs)))
    # Checking the images against each other changes `registration`, but it is nobody's decision.
    before, mine, other = (one.direct or one.registration for one in (base, ours, theirs))
    if len({before, mine, other}) == 3 or {"kind", "guides", "interpolation"} & set(contested):
        raise _conflict(name)
    if mine != other:
        deciding = theirs if mine == before else ours
        merged |= {"registration": deciding.registration, "direct": deciding.direct}
    return ImageEntry(**merged)


def _keep_both(base: dict[str, Any], ours: dict[str, Any], theirs: dict[str, Any]) -> dict[str, Any]:
    merged, contested = _merge_table(base, ours, theirs)
    for name in contested:
        merged[free_name(name, merged)] = ours[name]
    return merged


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
