"""The cells of an Excel or OpenDocument table, as text."""

from pathlib import Path
from zipfile import BadZipFile, ZipFile

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

_LARGEST_UNPACKED_BYTES = 1_000_000_000
_MOST_CELLS = 20_000_000


def read_cells(path: Path) -> list[list[str]]:
    """Of the first sheet that is shown and not empty, from its first row. Formulas give their saved results."""
    try:
        with ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > _LARGEST_UNPACKED_BYTES:
                raise ValueError(f"it unpacks to more than {_LARGEST_UNPACKED_BYTES // 10**6} MB")
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            for facts in book.sheets_metadata:
                if (facts.typ, facts.visible) != (SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible):
                    continue
                sheet = book.get_sheet_by_name(facts.name, load_merged_cells=False)
                if sheet.end and (sheet.end[0] + 1) * (sheet.end[1] + 1) > _MOST_CELLS:
                    raise ValueError(f"its sheet spans more than {_MOST_CELLS // 10**6} million cells")
                if sheet.end:
                    return [list(map(_as_text, row)) for row in sheet.to_python(skip_empty_area=False)]
    except (BadZipFile, CalamineError) as error:
        raise ValueError(f"it is no whole .xlsx or .ods table ({error})") from error
    return []


def _as_text(cell: object) -> str:
    """A spreadsheet has no whole numbers, and the inventory number 1204 must not become 1204.0."""
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return str(cell).lower() if isinstance(cell, bool) else str(cell).strip()
