"""Writing rows of examples, and plain tables, as files."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import BinaryIO

from verbicl_core.errors import UserError
from verbicl_core.formats import delimited, excel, jsonl, parquet, tables
from verbicl_core.formats.base import Remarks, WriteResult
from verbicl_core.formats.registry import FORMATS, format_named
from verbicl_core.formats.spool import batched
from verbicl_core.records import Json, Row, TaskSpec
from verbicl_core.tasks import task_for

TABLE_FORMATS: dict[str, Callable[[Sequence[Mapping[str, Json]], Remarks], bytes]] = {
    "jsonl": lambda records, _: jsonl.json_lines(records),
    "csv": delimited.table,
    "xlsx": excel.table,
}
_STREAMED = (".jsonl", ".csv", ".tsv", ".parquet", ".xlsx")


def write(format: str, rows: Iterable[Row], spec: TaskSpec) -> WriteResult:
    """Returns the rows as a file of the named format. Raises UserError if it cannot hold this task's labels."""
    chosen, task, remarks = format_named(format), task_for(spec), Remarks()
    if chosen.write is None or task.shape not in chosen.writes:
        able = ", ".join(sorted(name for name, each in FORMATS.items() if task.shape in each.writes))
        raise UserError(f'This task\'s labels cannot be written as "{format}". Choose one of {able}.')
    return WriteResult(chosen.write(list(rows), task, remarks), chosen.suffix, remarks.sentences())


def write_table(format: str, records: Iterable[Mapping[str, Json]]) -> WriteResult:
    """Returns a file of records that are not examples, such as notes or results."""
    if format not in TABLE_FORMATS:
        raise UserError(f'A table cannot be written as "{format}". Choose one of {", ".join(TABLE_FORMATS)}.')
    remarks = Remarks()
    data = TABLE_FORMATS[format](list(records), remarks)
    return WriteResult(data, FORMATS[format].suffix, remarks.sentences())


def writer_for(suffix: str) -> Callable[[BinaryIO, Sequence[Row], TaskSpec, Remarks], None]:
    """Returns a function that streams any number of rows into an open file. Only a workbook is built whole."""
    if (suffix := suffix.lower()) not in _STREAMED:
        raise UserError(f"The name of the file to write must end in one of {', '.join(_STREAMED)}.")

    def stream(file: BinaryIO, rows: Sequence[Row], spec: TaskSpec, remarks: Remarks) -> None:
        task = task_for(spec)
        if suffix == ".jsonl":
            file.writelines(jsonl.write(batch, task, remarks) for batch in batched(rows))
            return
        records = tables.table_records(rows, task, remarks)
        if suffix == ".parquet":
            parquet.write_to(file, records)
        elif suffix == ".xlsx":
            file.write(excel.table(records, remarks))
        else:
            file.writelines(delimited.chunks(records, remarks, "\t" if suffix == ".tsv" else ","))

    return stream
