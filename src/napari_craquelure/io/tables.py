"""CSV files as people save them, and as spreadsheets open them safely."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from napari_craquelure.io.files import PathLike, writing

_LARGEST_BYTES = 100_000_000
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?", re.IGNORECASE)
_THOUSANDS_OR_DECIMALS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")


class Row(NamedTuple):
    line: int
    cells: list[str]


def read_rows(path: Path) -> list[Row]:
    """The rows that are not empty, split at commas, semicolons or tabs. Raises ValueError."""
    if path.stat().st_size > _LARGEST_BYTES:
        raise ValueError(f"it is larger than {_LARGEST_BYTES // 10**6} MB")
    try:
        text = path.read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        raise ValueError("it is not UTF-8 text; save it as 'CSV UTF-8'") from error
    lines = text.splitlines()[:200]
    # A comma may be a decimal mark, so it is the separator only if no other is in most lines.
    separator = next((mark for mark in "\t;|" if 2 * sum(mark in line for line in lines) > sum(map(bool, lines))), ",")
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    rows = [Row(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    return [row for row in rows if any(row.cells)]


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
    keys, names = [column_key(cell) for cell in found[0]], [*required, *optional]
    if repeated := [name for name in names if keys.count(column_key(name)) > 1]:
        raise ValueError(f"it has two columns named {repeated[0]}")
    return [
        Row(line, [dict(zip(keys, cells, strict=True)).get(column_key(name), "") for name in names])
        for line, cells in found[1]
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
    values = iter(float(cell.replace(",", ".")) for _, cell in cells)
    return [[next(values) for _ in row.cells] for row in rows]


def write_rows(path: PathLike, rows: Iterable[Sequence[object]], quote_all: bool = False) -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    with writing(path) as draft, draft.open("w", encoding="utf-8" if quote_all else "utf-8-sig", newline="") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_ALL if quote_all else csv.QUOTE_MINIMAL)
        writer.writerows([f"'{cell}" if _is_formula(cell) else cell for cell in row] for row in rows)


def _is_formula(cell: object) -> bool:
    return isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) and not _NUMBER.fullmatch(cell)


def _is_comment(row: Row) -> bool:
    return row.cells[0].startswith("# ") or (row.cells[0].startswith("#") and not any(row.cells[1:]))


def column_key(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()
