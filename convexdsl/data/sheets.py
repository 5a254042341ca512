"""Sheets of .xlsx workbooks."""

import io
from itertools import islice, zip_longest
from zipfile import ZipFile

from convexdsl.data.binary import check_archive
from convexdsl.data.files import FilePath, read_bytes, reading
from convexdsl.data.frames import TypedCells, cell_text, objects
from convexdsl.data.layout import SAMPLE_ROWS, find_block, find_header, refuse_totals
from convexdsl.data.table import Table, fold, unknown_name
from convexdsl.errors import ModelError, Place
from convexdsl.limits import MAX_DECLARED_SIZE

Rows = dict[int, tuple[object, ...]]  # by number

_BOOK = "xl/workbook.xml"


def read_sheet(path: FilePath, sheet: str | None, has_header: bool) -> Table:
    """The first sheet unless one is named. A formula gives the value that was last saved."""
    title, rows = _filled_rows(path, sheet)
    source = f"{path}[{title}]"
    if not rows:
        raise ModelError("the sheet has no data", Place(source))
    numbers = list(rows)
    columns = [objects(column) for column in zip_longest(*rows.values())]
    sample = [list(map(cell_text, row)) for row in islice(zip(*columns, strict=True), SAMPLE_ROWS)]
    first = (find_header if has_header else find_block)(sample, numbers, source)
    header = sample[first] if has_header else [""] * len(columns)
    body = first + has_header
    cells = TypedCells(source, [column[body:] for column in columns], numbers[body:])
    table = Table.of(source, header, cells)
    refuse_totals(table, " ".join(map(cell_text, rows[numbers[-1]])))
    return table


def _filled_rows(path: FilePath, name: str | None) -> tuple[str, Rows]:
    """The sheet's title, and its rows that have a cell. A formula with no value is its text."""
    data = read_bytes(path)
    with reading(path, "an .xlsx workbook"):
        check_archive(data, path)
        if not _awaits_calculation(data):
            return _rows(data, path, name, as_values=True)
        title, written = _rows(data, path, name, as_values=False)
        formulas = [
            (number, column)
            for number, row in written.items()
            for column, cell in enumerate(row)
            if hasattr(cell, "ref") or (isinstance(cell, str) and cell.startswith("="))
        ]
        saved = _rows(data, path, name, as_values=True)[1] if formulas else {}
        is_calculated = any(number in saved and saved[number][at] for number, at in formulas)
        return title, saved if is_calculated else written


def _awaits_calculation(data: bytes) -> bool:
    """Libraries write a formula with no value or with 0, and ask to have it worked out."""
    archive = ZipFile(io.BytesIO(data))
    return _BOOK in archive.namelist() and b'fullCalcOnLoad="1"' in archive.read(_BOOK)


def _rows(data: bytes, path: FilePath, name: str | None, as_values: bool) -> tuple[str, Rows]:
    from openpyxl import load_workbook

    sheets = load_workbook(io.BytesIO(data), read_only=True, data_only=as_values).worksheets
    chosen = [sheet for sheet in sheets if name is None or fold(sheet.title) == fold(name)]
    if not chosen:
        raise unknown_name(str(path), "sheet", name or "", [sheet.title for sheet in sheets])
    chosen[0].reset_dimensions()  # many programs state them wrongly
    rows, width = {}, 1
    for number, row in enumerate(chosen[0].iter_rows(values_only=True), start=1):
        width = max(width, len(row))
        if number * width > MAX_DECLARED_SIZE:
            message = f"the sheet spans more than the limit of {MAX_DECLARED_SIZE:,} cells"
            raise ModelError(message, Place(str(path)))
        if any(map(cell_text, row)):
            rows[number] = row
    return chosen[0].title, rows
