"""Any number of rows into an open file, a few at a time. Only a workbook is built whole."""

from collections.abc import Callable, Sequence
from typing import BinaryIO

from verbicl_core.errors import UserError
from verbicl_core.formats import delimited, excel, flat, jsonl, parquet
from verbicl_core.formats.base import Remarks
from verbicl_core.formats.spool import batched
from verbicl_core.records import Row, TaskSpec

Writer = Callable[[BinaryIO, Sequence[Row], TaskSpec, Remarks], object]


def _delimited(delimiter: str) -> Writer:
    return lambda file, rows, _, remarks: file.writelines(
        delimited.pieces(flat.table_records(rows, remarks), remarks, delimiter)
    )


_WRITERS: dict[str, Writer] = {
    ".jsonl": lambda file, rows, spec, remarks: file.writelines(
        jsonl.write(batch, spec, remarks) for batch in batched(rows)
    ),
    ".csv": _delimited(","),
    ".tsv": _delimited("\t"),
    ".parquet": lambda file, rows, _, remarks: parquet.write_to(file, flat.table_records(rows, remarks)),
    ".xlsx": lambda file, rows, spec, remarks: file.write(excel.write(rows, spec, remarks)),
}


def writer_for(suffix: str) -> Writer:
    if suffix.lower() not in _WRITERS:
        raise UserError(f"The output's name must end in one of {', '.join(_WRITERS)}.")
    return _WRITERS[suffix.lower()]
