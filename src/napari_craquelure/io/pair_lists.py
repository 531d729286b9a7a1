"""Lists of image pairs, from a table or from folders."""

from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

from napari_craquelure.errors import FileError
from napari_craquelure.io.files import PathLike, reading
from napari_craquelure.io.folders import images_in
from napari_craquelure.io.tables import named_columns, read_rows


@dataclass(frozen=True)
class Pair:
    reference: Path
    moving: Path
    points: Path | None = None  # control points, for evaluation


def read_pairs(path: PathLike) -> list[Pair]:
    """The columns are reference, moving and perhaps points. Paths start from the table's own folder."""
    with reading(path, "a list of pairs") as path:
        pairs = []
        for line, cells in named_columns(read_rows(path), ("reference", "moving"), ("points",)):
            if not all(cells[:2]):
                raise ValueError(f"line {line} lacks the reference or the moving image")
            reference, moving, points = (path.parent / cell.replace("\\", "/") for cell in cells)
            pairs.append(Pair(reference, moving, points if cells[2] else None))
        if not pairs:
            raise ValueError("it lists no pairs")
        return pairs


def pairs_with(reference: PathLike, movings: Iterable[PathLike]) -> list[Pair]:
    """Each image, and each image in each folder, against one reference."""
    others = {path.resolve(): path for path in images_in(movings)}
    others.pop(Path(reference).resolve(), None)
    return [Pair(Path(reference), moving) for moving in others.values()]


def pairs_in_folders(folder: PathLike, reference_name: str) -> list[Pair]:
    """One painting to a subfolder. Its reference is the image whose name fits a pattern such as "*vis*"."""
    pairs = []
    with reading(folder, "a folder of paintings") as folder:
        for painting in sorted(path for path in [folder, *folder.iterdir()] if path.is_dir()):
            images = images_in([painting])
            references = [image for image in images if fnmatch(image.name.lower(), reference_name.lower())]
            if len(images) > 1 and len(references) != 1:
                raise FileError(
                    f"{len(references)} images in {painting} fit the name {reference_name}; exactly one must."
                )
            pairs += pairs_with(references[0], images) if references else []
    return pairs
