"""The native record, and any other flat JSON objects, one a line or in an array."""

from collections.abc import Sequence

from verbicl_core.formats import flat
from verbicl_core.formats.base import ALL_KINDS, Draft, Format, Remarks
from verbicl_core.formats.source import Source
from verbicl_core.records import Row, TaskSpec


def read(source: Source, draft: Draft) -> None:
    if source.values and all(isinstance(value, str) for _, value in source.values):
        for line, text in source.values:
            draft.add(line, {"text": text})
    elif source.values and all(isinstance(value, list) for _, value in source.values):
        draft.resolve(header=False)
        for line, cells in source.values:
            draft.add(line, {str(number): cell for number, cell in enumerate(cells, 1)})
    else:
        draft.convert(source.values, dict)


def write(rows: Sequence[Row], spec: TaskSpec, remarks: Remarks) -> bytes:
    # A prediction with no answer says so with a null.
    labels = [{"label": row.label} if row.label is not None or "status" in row.extra else {} for row in rows]
    return flat.json_lines(
        flat.beside(flat.identity(row) | label, row.extra, remarks, flat.NATIVE)
        for row, label in zip(rows, labels, strict=True)
    )


JSONL = Format("JSONL or JSON", ".jsonl", ALL_KINDS, lambda source, _: source.is_json, read, ALL_KINDS, write)
