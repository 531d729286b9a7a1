from pathlib import Path
from zipfile import ZipFile

import pytest

import napari_craquelure as cq
from napari_craquelure.io.catalogue import read_catalogue

ROWS = [[], ["", "Our vases"], [], ["", "File", "Object", "Shape", "Height"], ["", "é.png", 1204, "krater ", 1.234]]
OFFICE = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"


def write_xlsx(path, rows=ROWS, more=""):
    """With a hidden sheet first."""

    def cell(column, line, value):
        content = f't="inlineStr"><is><t>{value}</t></is>' if isinstance(value, str) else f"><v>{value}</v>"
        return f'<c r="{"ABCDE"[column]}{line}" {content}</c>' if value else ""

    def relations(*targets):
        links = (
            f'<Relationship Id="r{n}" Type="{OFFICE}/{kind}" Target="{to}"/>' for n, (kind, to) in enumerate(targets)
        )
        return f"<Relationships>{''.join(links)}</Relationships>"

    lines = (
        f'<row r="{line}">{"".join(cell(column, line, value) for column, value in enumerate(row))}</row>'
        for line, row in enumerate(rows, 1)
    )
    sheets = '<sheet name="Old" state="hidden" sheetId="1" r:id="r0"/><sheet name="New" sheetId="2" r:id="r1"/>'
    with ZipFile(path, "w") as archive:
        archive.writestr("_rels/.rels", relations(("officeDocument", "xl/workbook.xml")))
        archive.writestr("xl/workbook.xml", f'<workbook xmlns:r="{OFFICE}"><sheets>{sheets}</sheets></workbook>')
        archive.writestr("xl/_rels/workbook.xml.rels", relations(("worksheet", "0.xml"), ("worksheet", "1.xml")))
        archive.writestr("xl/0.xml", f"<worksheet><sheetData><row>{cell(0, 1, 'file')}</row></sheetData></worksheet>")
        archive.writestr("xl/1.xml", f"<worksheet><sheetData>{''.join(lines)}{more}</sheetData></worksheet>")


def write_ods(path, rows=ROWS):
    """With an empty sheet first."""

    def cell(value):
        if isinstance(value, str):
            return f'<table:table-cell office:value-type="string"><text:p>{value}</text:p></table:table-cell>'
        return f'<table:table-cell office:value-type="float" office:value="{value}"/>'

    lines = "".join(
        f"<table:table-row>{''.join(map(cell, row)) or '<table:table-cell/>'}</table:table-row>" for row in rows
    )
    sheets = f'<table:table table:name="Empty"/><table:table table:name="New">{lines}</table:table>'
    with ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f"<office:document-content>{sheets}</office:document-content>")


both = pytest.mark.parametrize(("name", "write"), [("a.XLSX", write_xlsx), ("a.ods", write_ods)])


@both
def test_a_catalogue_and_its_corrected_copy(tmp_path, name, write):
    write(tmp_path / name)
    catalogue = read_catalogue(tmp_path / name)
    record = {"File": "é.png", "Object": "1204", "Shape": "krater", "Height": "1.234"}
    assert catalogue.record(Path("é.png")) == record
    assert catalogue.rows[0].line == 5
    catalogue.write_copy(tmp_path / "b.csv", catalogue.column("shape"), {Path("é.png"): "hydria"})
    assert read_catalogue(tmp_path / "b.csv").record(Path("é.png")) == record | {"Shape": "hydria"}
    with pytest.raises(cq.FileError, match=r"must end in \.csv"):
        catalogue.write_copy(tmp_path / f"b{name}", 3, {})


@both
def test_half_a_table_is_refused(tmp_path, name, write):
    write(tmp_path / name)
    whole = (tmp_path / name).read_bytes()
    (tmp_path / name).write_bytes(whole[: len(whole) // 2])
    with pytest.raises(cq.FileError, match="no whole"):
        read_catalogue(tmp_path / name)


def test_limits(tmp_path, monkeypatch):
    write_xlsx(tmp_path / "far.xlsx", more='<row r="1048576"><c r="XFD1048576"><v>1</v></c></row>')
    with pytest.raises(cq.FileError, match="limit"):
        read_catalogue(tmp_path / "far.xlsx")
    write_xlsx(tmp_path / "corner.xlsx", [], more='<row r="1048576"><c r="XFD1048576"><v>1</v></c></row>')
    with pytest.raises(cq.FileError, match="20 million cells"):
        read_catalogue(tmp_path / "corner.xlsx")
    monkeypatch.setattr("napari_craquelure.io.spreadsheets._LARGEST_UNPACKED_BYTES", 500)
    with pytest.raises(cq.FileError, match="unpacks to more"):
        read_catalogue(tmp_path / "corner.xlsx")
