"""Rows as flat records and cells, for the writers."""

import io
import json
import zipfile
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from verbicl_core.formats.base import Fields, Remarks
from verbicl_core.formats.columns import CONTEXT_PREFIX
from verbicl_core.formats.spool import Spool
from verbicl_core.records import Json, Row

NATIVE = ("id", "text", "context", "label")


def beside(
    fields: Fields, extra: Mapping[str, Json], remarks: Remarks, reserved: Collection[str] = ()
) -> Fields:
    """The fields and then the extra columns, renaming any whose name the format needs for itself."""
    record = dict(fields)
    for name, value in extra.items():
        free = name
        while free in record or free in reserved or (free != name and free in extra):
            free = f"original_{free}"
        if free != name:
            remarks.say(f'The column "{name}" was renamed "{free}", because its name is taken.')
        record[free] = value
    return record


def identity(row: Row) -> Fields:
    """A row's id, text and context, as far as it has them."""
    fields: Fields = {"text": row.text} if row.id is None else {"id": row.id, "text": row.text}
    return fields | ({"context": dict(row.context)} if row.context else {})


def table_records(rows: Sequence[Row], remarks: Remarks) -> Sequence[Fields]:
    """Records with a column for each context field."""
    context = dict.fromkeys(name for row in rows for name in row.context)
    return Spool(
        beside(
            {"id": row.id, "text": row.text}
            | {CONTEXT_PREFIX + name: row.context.get(name) for name in context}
            | {"label": row.label},
            row.extra,
            remarks,
            NATIVE,
        )
        for row in rows
    )


def cells(records: Sequence[Mapping[str, Json]]) -> Iterator[list[Json]]:
    """A header and a row for each record, with lists and objects as JSON."""
    header = list(dict.fromkeys(name for record in records for name in record))
    yield header
    for record in records:
        yield [dumps(v) if isinstance(v, dict | list | tuple) else v for v in map(record.get, header)]


def dumps(value: Json) -> str:
    return json.dumps(value, ensure_ascii=False)


def json_lines(records: Iterable[Mapping[str, Json]]) -> bytes:
    # Some readers break lines at these characters too. A lone surrogate becomes its JSON escape.
    breaks = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}
    text = "".join(dumps(dict(record)) + "\n" for record in records)
    return text.translate(breaks).encode(errors="backslashreplace")


def zipped(files: Mapping[str, bytes]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in files.items():
            entry = zipfile.ZipInfo(name)  # undated, so that the same rows give the same bytes
            entry.external_attr = 0o644 << 16
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()
