"""Tables as people save them, and as spreadsheets open them safely."""

import csv
import io
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice, pairwise, takewhile
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

from napari_craquelure.io.files import PathLike, reading, writing
from napari_craquelure.io.suffixes import SPREADSHEETS

_LARGEST_BYTES = 100_000_000
_BYTE_ORDER_MARK = "\ufeff"
_SEPARATORS = "\t;|,"  # a comma may be a decimal mark, so it loses a tie
_ROWS_EXAMINED = 200
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?", re.IGNORECASE)
_THOUSANDS_OR_DECIMALS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_THOUSANDS = re.compile(r"[+-]?[1-9]\d?\.\d{3}")
_HUNDREDS = re.compile(r"[+-]?[1-9]\d\d")


class Row(NamedTuple):
    line: int
    cells: list[str]


def read_rows(path: Path) -> list[Row]:
    """The rows that are not empty, split at commas, semicolons, tabs or bars. Raises ValueError."""
    if path.suffix.lower() in SPREADSHEETS:
        return [row for row in _sheet_rows(path) if any(row.cells)]
    text = _text(path).removeprefix(_BYTE_ORDER_MARK)
    return [row for row in _split(text, _separator(text)) if any(row.cells)]


def copy_with_changes(source: Path, path: PathLike, column: int, changes: Mapping[int, str]) -> None:
    """Copy a table byte for byte, but for one cell in some rows. `changes` has the new text for each `Row.line`.

    A spreadsheet's copy is a CSV file with its cells.
    """
    if source.suffix.lower() in SPREADSHEETS:
        with reading(source, "a table"):
            rows = _sheet_rows(source)
        for line, text in changes.items():
            rows[line - 1].cells[column] = text
        write_rows(path, [row.cells for row in rows])
        return
    with reading(source, "a table"):
        stored = _text(source)
    text = stored.removeprefix(_BYTE_ORDER_MARK)
    separator = _separator(text)
    lines = list(io.StringIO(text, newline=""))
    parts = [stored[: len(stored) - len(text)]]
    for start, end in pairwise([0, *(row.line for row in _split(text, separator))]):
        record = "".join(lines[start:end])
        parts.append(_with_cell(record, separator, column, changes[end]) if end in changes else record)
    with writing(path) as draft:
        draft.write_bytes("".join(parts).encode())


def file_named(table: Path, cell: str) -> Path:
    """The file that a cell names, from the table's folder. Accents and letter case need not be as on the disk."""
    literal = table.parent / cell.replace("\\", "/")
    found = Path()
    for name in literal.parts:
        if not os.path.lexists(found / name):
            with suppress(OSError, ValueError):
                (name,) = (other.name for other in found.iterdir() if file_key(other.name) == file_key(name))
        found /= name
    return found


def file_key(name: str) -> str:
    """The same for all spellings of a file's name. A Mac stores an accent apart from its letter."""
    return " ".join(normalize("NFC", name).split()).casefold()


def header_and_body(rows: list[Row], is_header: Callable[[list[str]], bool]) -> tuple[list[str], list[Row]] | None:
    """The first row whose `column_key`s pass for the header, and the rows below, each with as many cells."""
    for index, (_, header) in enumerate(rows):
        if is_header([column_key(cell) for cell in header]):
            below = [row for row in rows[index + 1 :] if row.cells != header and not _is_comment(row)]
            if long := [row for row in below if any(row.cells[len(header) :])]:
                raise ValueError(f"line {long[0].line} has more cells than the header")
            return header, [Row(line, (cells + [""] * len(header))[: len(header)]) for line, cells in below]
    return None


def named_columns(rows: list[Row], required: Sequence[str], optional: Sequence[str] = ()) -> list[Row]:
    """The cells of these columns, below the header. Case, spaces and lines above the header don't matter."""
    found = header_and_body(rows, lambda keys: set(map(column_key, required)) <= set(keys))
    if found is None:
        raise ValueError(f"it has no header with the columns {', '.join(required)}")
    header, body = found
    keys = [column_key(cell) for cell in header]
    names = [*required, *optional]
    if repeated := [name for name in names if keys.count(column_key(name)) > 1]:
        raise ValueError(f"it has two columns named {repeated[0]}")
    return [
        Row(line, [dict(zip(keys, cells, strict=True)).get(column_key(name), "") for name in names])
        for line, cells in body
    ]


def numbers(rows: list[Row]) -> list[list[float]]:
    """With a decimal point or a decimal comma, but not both."""
    cells = [(row.line, cell.replace("\N{MINUS SIGN}", "-")) for row in rows for cell in row.cells]
    for line, cell in cells:
        if not _NUMBER.fullmatch(cell):
            raise ValueError(f"line {line} has {cell[:30]!r} where a plain number belongs")
    commas, points = ([(line, cell) for line, cell in cells if mark in cell] for mark in ",.")
    could_be_thousands = all(_THOUSANDS_OR_DECIMALS.fullmatch(cell) for _, cell in commas + points)
    if commas and (points or could_be_thousands):
        raise ValueError(f"{commas[0][1]} in line {commas[0][0]} is ambiguous; write decimal points and no other marks")
    if points and _look_like_thousands(cells):
        raise ValueError(f"{points[0][1]} in line {points[0][0]} is ambiguous; write thousands without a mark")
    values = iter(float(cell.replace(",", ".")) for _, cell in cells)
    return [[next(values) for _ in row.cells] for row in rows]


def write_rows(path: PathLike, rows: Iterable[Sequence[object]], quote_all: bool = False) -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    encoding = "utf-8" if quote_all else "utf-8-sig"
    with writing(path) as draft, draft.open("w", encoding=encoding, errors="replace", newline="") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_ALL if quote_all else csv.QUOTE_MINIMAL)
        writer.writerows(map(_as_text, row) for row in rows)


def _look_like_thousands(cells: list[tuple[int, str]]) -> bool:
    """As in 1.242 beside 476: whole numbers of three digits, and a point only where they have four or five."""
    has_hundreds = any(_HUNDREDS.fullmatch(cell) for _, cell in cells)
    return has_hundreds and all(_THOUSANDS.fullmatch(cell) for _, cell in cells if "." in cell)


def _as_text(cell: object) -> object:
    is_formula = isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) and not _NUMBER.fullmatch(cell)
    return f"'{cell}" if is_formula else cell


def _sheet_rows(path: Path) -> list[Row]:
    from napari_craquelure.io.spreadsheets import read_cells

    _check_size(path)
    return [Row(line, cells) for line, cells in enumerate(read_cells(path), 1)]


def _check_size(path: Path) -> None:
    if path.stat().st_size > _LARGEST_BYTES:
        raise ValueError(f"it is larger than {_LARGEST_BYTES // 10**6} MB")


def _text(path: Path) -> str:
    _check_size(path)
    try:
        return path.read_bytes().decode()
    except UnicodeDecodeError as error:
        raise ValueError("it is not UTF-8 text; save it as 'CSV UTF-8'") from error


def _split(text: str, separator: str) -> Iterator[Row]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    return (Row(reader.line_num, [cell.strip() for cell in cells]) for cells in reader)


def _separator(text: str) -> str:
    """The mark that gives the longest table: a first row, and rows below it that it splits into no more cells."""

    def table_length(mark: str) -> int:
        widths: list[int] = []
        with suppress(csv.Error):  # the wrong mark may leave a quote open
            rows = (row for row in _split(text, mark) if any(row.cells) and not _is_comment(row))
            widths.extend(len(row.cells) for row in islice(rows, _ROWS_EXAMINED))
        runs = (takewhile(range(2, first + 1).__contains__, widths[start:]) for start, first in enumerate(widths))
        return max((len(list(run)) for run in runs), default=0)

    lengths = {mark: table_length(mark) for mark in _SEPARATORS}
    return max(lengths, key=lengths.__getitem__) if any(lengths.values()) else ","


def _with_cell(record: str, separator: str, column: int, text: str) -> str:
    body = record.rstrip("\r\n")
    mark = re.escape(separator)
    cells = re.findall(rf'{mark}( *"(?:[^"]|"")*"[^{mark}]*|[^{mark}]*)', separator + body)
    cells += [""] * (column + 1 - len(cells))
    text = str(_as_text(text))
    is_quoted = cells[column].lstrip().startswith('"') or any(special in text for special in f'{separator}"\r\n')
    cells[column] = '"' + text.replace('"', '""') + '"' if is_quoted else text
    return separator.join(cells) + record[len(body) :]


def _is_comment(row: Row) -> bool:
    return row.cells[0].startswith("# ") or (row.cells[0].startswith("#") and not any(row.cells[1:]))


def column_key(name: str) -> str:
    """The same for all spellings of a column's name."""
    return re.sub(r"[\W_]", "", name).casefold()
