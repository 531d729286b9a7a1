"""Lists of image pairs, from a table or from folders."""

from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatch
from os.path import isdir
from pathlib import Path

from napari_craquelure.errors import FileError
from napari_craquelure.io.files import PathLike, reading
from napari_craquelure.io.folders import REGISTERED, Survey, is_store, survey
from napari_craquelure.io.tables import file_key, file_named, named_columns, read_rows


@dataclass(frozen=True)
class Pair:
    """Two files to register, for `register_batch` or `evaluate`.

    >>> pair = cq.Pair(Path("visible.tif"), Path("xray.tif"))
    """

    reference: Path
    moving: Path
    points: Path | None = None  # control points, for evaluation


class Pairs(list[Pair]):
    """A list of pairs from folders. `skipped` has a sentence for each picture there that is in none of them."""

    def __init__(self) -> None:
        super().__init__()
        self.skipped: dict[Path, str] = {}


def read_pairs(path: PathLike) -> list[Pair]:
    """Read a list of pairs from a table.

    Args:
        path: Its columns are reference, moving and perhaps points. Paths in it start from its own folder.

    >>> cq.register_batch(cq.read_pairs("pairs.csv"), "registered")
    """
    with reading(path, "a list of pairs") as path:
        pairs = []
        for line, cells in named_columns(read_rows(path), ("reference", "moving"), ("points",)):
            if not all(cells[:2]):
                raise ValueError(f"line {line} lacks the reference or the moving image")
            reference, moving, points = (file_named(path, cell) for cell in cells)
            pairs.append(Pair(reference, moving, points if cells[2] else None))
        if not pairs:
            raise ValueError("it lists no pairs")
        return pairs


def pairs_with(reference: PathLike, movings: Iterable[PathLike], deep: bool = True) -> Pairs:
    """Each image, and each image in each folder, against one reference.

    Args:
        reference: The image that stays as it is.
        movings: Files and folders.
        deep: Look into subfolders too. Otherwise they are listed as `skipped`.

    >>> cq.register_batch(cq.pairs_with("visible.tif", ["infrared/", "xray.tif"]), "registered")
    """
    pairs = Pairs()
    images = []
    for path in map(Path, movings):
        if isdir(path) and not is_store(path):  # noqa: PTH112 (a name that the system refuses must fail as one pair)
            found = _collect_originals(path, pairs, deep)
            images += found.images
            pairs.skipped |= {folder: f"The subfolder {folder.name} was not looked into." for folder in found.folders}
        else:
            images.append(path)
    others = {path.resolve(): path for path in images}
    others.pop(Path(reference).resolve(), None)
    pairs += [Pair(Path(reference), moving) for moving in others.values()]
    return pairs


def pairs_in_folders(folder: PathLike, reference_name: str) -> Pairs:
    """Pair the images of many paintings, one to a subfolder.

    Args:
        folder: Holds the subfolders. One with no reference of its own takes that of the folder that it is in.
        reference_name: A pattern that fits the name of each painting's reference.

    >>> cq.register_batch(cq.pairs_in_folders("campaign", "*vis*"), "registered")
    """
    pairs = Pairs()
    visited = set()

    def add(painting: Path, reference: Path | None, depth: int) -> None:
        visited.add(painting.resolve())
        found = _collect_originals(painting, pairs, deep=False)
        fitting = [image for image in found.images if fnmatch(file_key(image.name), file_key(reference_name))]
        reference = fitting[0] if len(fitting) == 1 else reference
        problem = f"{len(fitting)} images in {painting} fit the name {reference_name}; exactly one must."
        if reference:
            pairs.extend(Pair(reference, image) for image in found.images if image != reference)
        elif len(found.images) > 1 and depth <= 1:
            raise FileError(problem)
        else:
            pairs.skipped |= {image: f"{image.name} has no reference. {problem}" for image in found.images}
        for inner in found.folders:
            if inner.resolve() not in visited:
                add(inner, reference, depth + 1)

    add(Path(folder), None, 0)
    return pairs


def _collect_originals(folder: Path, pairs: Pairs, deep: bool) -> Survey:
    """Without the results of earlier runs, which have their records beside them. What is left out goes on the list."""
    found = survey(folder, deep)
    results = [image for image in found.images if _is_result(image)]
    pairs.skipped |= found.skipped | {image: f"{image.name} is an earlier result." for image in results}
    found.images = [image for image in found.images if image not in pairs.skipped]
    return found


def _is_result(image: Path) -> bool:
    records = image.with_suffix(".json"), image.with_name(f"{image.stem.removesuffix(REGISTERED)}_registration.json")
    return image.stem.endswith(REGISTERED) and any(map(Path.exists, records))
