"""A museum's catalogue: a table with a row for each image file."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath

from napari_craquelure.errors import FileError
from napari_craquelure.io.files import PathLike, check_destination, reading
from napari_craquelure.io.suffixes import SPREADSHEETS
from napari_craquelure.io.tables import Row, column_key, copy_with_changes, file_key, header_and_body, read_rows

FILE_COLUMNS = "file", "file name", "image", "image file", "path", "page"


@dataclass(frozen=True)
class Catalogue:
    path: Path
    header: list[str]
    rows: list[Row]

    def column(self, *names: str) -> int:
        """The first of these columns that the table has."""
        keys = [column_key(cell) for cell in self.header]
        for name in names:
            if keys.count(column_key(name)) > 1:
                raise FileError(f"{self.path.name} has two columns named {name}.")
            if column_key(name) in keys:
                return keys.index(column_key(name))
        raise FileError(f"{self.path.name} has no column named {' or '.join(names)}, only {', '.join(self.header)}.")

    def rows_of(self, image: Path) -> list[Row]:
        """Rows may give any end of the image's path, in any letter case, with or without the suffix."""
        parts = _parts(str(image))
        named = [entry for name in {parts[-1], _parts(image.stem)[-1]} for entry in self._by_name.get(name, [])]
        fitting = [(len(own), row) for own, row in named if _same_folders(own, parts)]
        longest = max((length for length, _ in fitting), default=0)
        return sorted(row for length, row in fitting if length == longest)

    def row_of(self, image: Path) -> Row | None:
        best = self.rows_of(image)
        if rivals := [row for row in best if row.cells != best[0].cells]:
            raise FileError(
                f"Lines {best[0].line} and {rivals[0].line} of {self.path.name} both describe {image.name}."
            )
        return best[0] if best else None

    def matched(self, images: Sequence[Path]) -> dict[Path, Row]:
        """The images that are listed, with their rows. No row may fit images in two folders."""
        found = {image: row for image in images if (row := self.row_of(image))}
        owners: dict[int, Path] = {}
        for image, row in found.items():
            if (owner := owners.setdefault(row.line, image)).parent != image.parent:
                raise FileError(
                    f"Line {row.line} of {self.path.name} fits both {owner} and {image}. Add the folder to it."
                )
        return found

    def record(self, image: Path, namesakes: Sequence[Path] = ()) -> dict[str, str]:
        row = self.matched([image, *namesakes]).get(image)
        return {name: cell for name, cell in zip(self.header, row.cells, strict=True) if cell} if row else {}

    def values(self, images: Sequence[Path], *names: str) -> list[str]:
        """One column for each image, or "" for one that is not listed. Spellings that differ only in case are one."""
        column = self.column(*names)
        rows = list(map(self.matched(images).get, images))
        if images and not any(rows):
            raise FileError(f"{self.path.name} lists none of these images, such as {images[0].name}.")
        cells = [" ".join(row.cells[column].split()) if row else "" for row in rows]
        spellings: dict[str, str] = {}
        return [spellings.setdefault(cell.casefold(), cell) for cell in cells]

    def write_copy(self, path: PathLike, column: int, changes: Mapping[Path, str]) -> None:
        """Only the changed cells differ from the catalogue."""
        check_destination(path, [self.path], copy_suffixes(self.path))
        by_line = {row.line: value for image, value in changes.items() for row in self.rows_of(image)}
        copy_with_changes(self.path, path, column, by_line)

    @cached_property
    def _by_name(self) -> dict[str, list[tuple[tuple[str, ...], Row]]]:
        column = self.column(*FILE_COLUMNS)
        by_name = defaultdict(list)
        for row in self.rows:
            if parts := _parts(row.cells[column]):
                by_name[parts[-1]].append((parts, row))
        return by_name


def copy_suffixes(table: Path) -> tuple[str, ...]:
    """What a corrected copy may end in. Spreadsheets are only read."""
    return tuple(suffix for suffix in dict.fromkeys([".csv", table.suffix.lower()]) if suffix not in SPREADSHEETS)


def read_catalogue(path: PathLike) -> Catalogue:
    wanted = set(map(column_key, FILE_COLUMNS))
    with reading(path, "a catalogue") as path:
        found = header_and_body(read_rows(path), lambda keys: bool(wanted & set(keys)))
        if found is None:
            raise ValueError(f"it has no header with a column named {' or '.join(FILE_COLUMNS[:3])}")
        return Catalogue(path, *found)


def _same_folders(one: tuple[str, ...], other: tuple[str, ...]) -> bool:
    """Whether two paths agree, from the file's own folder upwards, as far as both go."""
    return all(ours == theirs for ours, theirs in zip(reversed(one[:-1]), reversed(other[:-1]), strict=False))


def _parts(name: str) -> tuple[str, ...]:
    plain = file_key(name).replace("\\", "/")
    return tuple(part for part in PurePosixPath(plain).parts if part != "..")
