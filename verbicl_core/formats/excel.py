"""Excel workbooks. Cells are read as text, and written so that none is a formula."""

import datetime
import io
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from verbicl_core.errors import UserError
from verbicl_core.formats import limits, tables
from verbicl_core.formats.base import ANY_SHAPE, Format, ReadState, Remarks
from verbicl_core.formats.source import Source
from verbicl_core.formats.spool import Spool
from verbicl_core.records import Json, Row
from verbicl_core.tasks import Task, quoted

_CELL_LENGTH = 32_767
_SHEET_ROWS = 2**20
_EXACT_BELOW = 10**15
# A workbook spells what XML cannot hold as _x000D_, and a real "_x000D_" by escaping its underscore.
_UNWRITABLE = re.compile(r"[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})")
_ESCAPE = re.compile(r"_x([0-9A-Fa-f]{4})_")


def recognise(source: Source, state: ReadState) -> bool:
    return source.start.startswith(b"PK") and (
        source.suffix == ".xlsx" or "xl/workbook.xml" in source.members
    )


def read(source: Source, state: ReadState) -> None:
    try:
        with warnings.catch_warnings(action="ignore"):  # They are about styles and extensions, not data.
            sheets = _sheets(source.data)
    except UserError:
        raise
    except Exception as error:  # openpyxl has no one error for a damaged file.
        raise UserError(
            f'"{source.name}" cannot be read as a workbook ({error}). Save it again as .xlsx.'
        ) from None
    if not sheets:
        return
    state.resolve(sheet=max(sheets, key=lambda name: _has_names(sheets[name], state)))
    if (chosen := state.options.sheet) not in sheets:
        raise UserError(f'The workbook has no sheet "{chosen}" with data. Choose one of {quoted(sheets)}.')
    if others := [name for name in sheets if name != chosen]:
        state.remarks.say(f'The sheet "{chosen}" was read, and not {quoted(others)}.')
    state.has_nulls = False
    tables.add_rows(sheets[chosen], state)


def _has_names(rows: tables.Grid, state: ReadState) -> int:
    return min(2, max(tables.known_names(cells, state.options) for _, cells in rows[: tables.HEADER_WITHIN]))


def _sheets(data: bytes) -> dict[str, tables.Grid]:
    import openpyxl

    book = openpyxl.load_workbook(io.BytesIO(data), read_only=True)
    results = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
    sheets: dict[str, tables.Grid] = {}
    size = 0
    for sheet in sorted(book.worksheets, key=lambda sheet: sheet.sheet_state != "visible"):
        rows, with_results = [], _rows(results[sheet.title])
        for number, cells in _rows(sheet):
            if any(cell.data_type == "f" for cell in cells):
                computed = next(row for line, row in with_results if line == number)
                _check_computed(cells, computed, sheet.title)
                cells = computed
            texts = [_text(cell) for cell in cells]
            # A repeated string is stored once, so the file's own size does not bound this.
            limits.check_whole(size := size + sum(map(len, texts)) + 8 * len(texts))
            while texts and not texts[-1]:
                texts.pop()
            if tables.count_filled(texts):
                rows.append((number, texts))
        if rows:
            width = max(len(texts) for _, texts in rows)
            limits.check_count(width, limits.COLUMNS, "columns")
            limits.check_whole(8 * width * len(rows))
            sheets[sheet.title] = [(number, texts + [""] * (width - len(texts))) for number, texts in rows]
    return sheets


def _rows(sheet: Any) -> Iterator[tuple[int, Sequence[Any]]]:
    sheet.reset_dimensions()  # Some programs declare too few rows.
    for number, cells in enumerate(sheet.iter_rows(), 1):
        limits.check_count(number, limits.ROWS, "rows")
        yield number, cells


def _check_computed(cells: Sequence[Any], computed: Sequence[Any], sheet: str) -> None:
    for cell, result in zip(cells, computed, strict=True):
        if cell.data_type == "f" and result.value is None and result.data_type != "str":
            raise UserError(
                f'Cell {cell.coordinate} of "{sheet}" is a formula with no saved result. Open the '
                "workbook in a spreadsheet program and save it, or make the cell text."
            )


def _text(cell: Any) -> str:
    value = cell.value
    if value is None or isinstance(value, str):
        return _ESCAPE.sub(lambda match: chr(int(match[1], 16)), value or "")
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, int | float) and float(value).is_integer():
        return str(int(value)).zfill(len(cell.number_format) if set(cell.number_format) == {"0"} else 0)
    return str(value)


def table(records: Sequence[Mapping[str, Json]], remarks: Remarks) -> bytes:
    import openpyxl
    from openpyxl.cell import WriteOnlyCell

    if len(records) >= _SHEET_ROWS:
        raise UserError(f"Excel holds at most {_SHEET_ROWS - 1:,} rows below a header. Use JSONL or CSV.")
    rows = Spool(list(map(_cell_value, row)) for row in tables.cell_rows(records))
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("Data")
    sheet.freeze_panes = "A2"
    for row in rows:
        cells = [WriteOnlyCell(sheet, value) for value in row]
        for cell in cells:
            if isinstance(cell.value, str):
                cell.data_type, cell.number_format = "s", "@"  # It then stays text once edited.
        sheet.append(cells)
    buffer = io.BytesIO()
    book.save(buffer)
    return buffer.getvalue()


def _cell_value(value: Json) -> Json:
    if value is None or (isinstance(value, int | float) and abs(value) < _EXACT_BELOW):
        return value
    text = _UNWRITABLE.sub(lambda match: f"_x{ord(match[0]):04X}_", str(value))
    if len(text) > _CELL_LENGTH:
        raise UserError(
            f"A cell is longer than the {_CELL_LENGTH:,} characters that Excel holds. Use JSONL or CSV."
        )
    return text


def write(rows: Sequence[Row], task: Task, remarks: Remarks) -> bytes:
    return table(tables.table_records(rows, task, remarks), remarks)


EXCEL = Format("Excel", ".xlsx", ANY_SHAPE, recognise, read, ANY_SHAPE, write)
