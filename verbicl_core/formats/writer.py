"""Rows and plain tables as files."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import BinaryIO

from verbicl_core.errors import UserError
from verbicl_core.formats import delimited, excel, jsonl, parquet, tables
from verbicl_core.formats.base import Remarks, Written
from verbicl_core.formats.registry import FORMATS, format_named
from verbicl_core.formats.spool import batched
from verbicl_core.records import Json, Row, TaskSpec

TABLE_FORMATS: dict[str, Callable[[Sequence[Mapping[str, Json]], Remarks], bytes]] = {
    "jsonl": lambda records, _: jsonl.json_lines(records),
    "csv": delimited.table,
    "xlsx": excel.table,
}


def write(format: str, rows: Iterable[Row], spec: TaskSpec) -> Written:
    chosen, remarks = format_named(format), Remarks()
    if chosen.write is None or spec.kind not in chosen.writes:
        able = ", ".join(sorted(name for name, each in FORMATS.items() if spec.kind in each.writes))
        raise UserError(f'This task\'s labels cannot be written as "{format}". Choose one of {able}.')
    return Written(chosen.write(list(rows), spec, remarks), chosen.suffix, remarks.sentences())


def write_table(format: str, records: Iterable[Mapping[str, Json]]) -> Written:
    """Records that are not examples, such as notes or results."""
    if format not in TABLE_FORMATS:
        raise UserError(f'A table cannot be written as "{format}". Choose one of {", ".join(TABLE_FORMATS)}.')
    remarks = Remarks()
    return Written(TABLE_FORMATS[format](list(records), remarks), FORMATS[format].suffix, remarks.sentences())


Writer = Callable[[BinaryIO, Sequence[Row], TaskSpec, Remarks], object]


def _delimited(delimiter: str) -> Writer:
    return lambda file, rows, _, remarks: file.writelines(
        delimited.pieces(tables.table_records(rows, remarks), remarks, delimiter)
    )


_WRITERS: dict[str, Writer] = {
    ".jsonl": lambda file, rows, spec, remarks: file.writelines(
        jsonl.write(batch, spec, remarks) for batch in batched(rows)
    ),
    ".csv": _delimited(","),
    ".tsv": _delimited("\t"),
    ".parquet": lambda file, rows, _, remarks: parquet.write_to(file, tables.table_records(rows, remarks)),
    ".xlsx": lambda file, rows, spec, remarks: file.write(excel.write(rows, spec, remarks)),
}


def writer_for(suffix: str) -> Writer:
    if suffix.lower() not in _WRITERS:
        raise UserError(f"The output's name must end in one of {', '.join(_WRITERS)}.")
    return _WRITERS[suffix.lower()]
