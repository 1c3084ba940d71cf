"""Importing texts that a program holds in memory, with their index as their ids."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Unpack

from verbicl_core.formats import ReadOptions, frames
from verbicl_core.formats.column_hints import normalise
from verbicl_core.formats.reader import as_text
from verbicl_core.records import Row, Split, silent
from verbicl_core.store import examples
from verbicl_core.workflow.data.imports import ImportChoices, ImportResult, LabelUse, import_reading
from verbicl_core.workflow.data.splits import stated_split, states_splits
from verbicl_core.workflow.project import Project

_NUMBERED = (
    "The index {}, so the new texts were numbered instead. To line results up with these rows, give them to "
    "`to_pandas` as `like`."
)


def import_items(
    project: Project,
    items: Sequence[Any],
    index: Sequence[object],
    split: Split | None,
    use: LabelUse | None,
    options: ReadOptions,
    *,
    skip_bad_rows: bool = False,
    source: str = "",
    **choices: Unpack[ImportChoices],
) -> ImportResult:
    """Imports `frames.items_of` some data, all or nothing. With no id column, the `index` gives the ids if it can."""
    project.person.require("manage")
    task, records = project.task, list(map(frames.record_of, items))
    names = {normalise(name) for name in {name for record in records for name in record}}
    # The rows of one text are told by their shared id, where a label takes several.
    is_spread = task.many_rows and not names.isdisjoint(map(normalise, task.column_names))
    by_index, remarks = not (options.id_column or "id" in names or is_spread), []
    ids = [as_text(frames.plain(each)).strip() for each in index] if by_index else []
    if len(set(ids)) < len(ids):
        by_index, remarks = False, [_NUMBERED.format("repeats values")]
    if by_index:
        records = [{"id": each} | record for each, record in zip(ids, records, strict=True)]
        options = replace(options, id_column="id")
    progress = choices.get("progress", silent)
    reading = frames.read_records(
        records, task.spec, options, lambda row: stated_split(row) or "pool", progress
    )
    frames.check_rows(reading, index, skip_bad_rows)
    to_both = not split and (choices.get("test_share") or states_splits(reading.rows))
    if by_index and _ids_are_taken(project, reading.rows, examples.SPLITS if to_both else [split or "pool"]):
        reading = replace(reading, rows=[replace(row, id=None) for row in reading.rows])
        remarks = [_NUMBERED.format("holds the ids of other texts")]
    if by_index:
        said = [each.replace('"id" as the id', "the index as the id") for each in reading.remarks]
        reading = replace(reading, remarks=said)
    result = import_reading(project, reading, source, split, use, skip_bad_rows, **choices)
    return replace(result, remarks=[*result.remarks, *(remarks if result.added else ())])


def _ids_are_taken(project: Project, rows: Sequence[Row], splits: Sequence[Split]) -> bool:
    given = {row.id or "": (row.text, row.context) for row in rows}
    with project.read() as db:
        known = (each for split in splits for each in examples.with_ids(db, split, given).values())
        return any((each.text, each.context) != given[each.id] for each in known)
