"""The user's own file again: its rows and columns in their order, with a label added to each row."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import PurePath

from sqlite_utils import Database

from verbicl_core.formats import WriteResult, delimited, jsonl, write_table
from verbicl_core.formats.base import Fields, Remarks
from verbicl_core.formats.spread import CONTEXT_PREFIX, label_cells
from verbicl_core.records import Example, Json, Row
from verbicl_core.store import examples, imports
from verbicl_core.store.imports import FileLayout, Import
from verbicl_core.store.runs import Run
from verbicl_core.tasks import Task
from verbicl_core.workflow.data.reimport import CHECK, LABELLED_BY, label_check
from verbicl_core.workflow.export.rows import NOTHING_YET, Labelled, latest_answers
from verbicl_core.workflow.project import Project

_FORMATS = {".csv": "csv", ".tsv": "csv", ".xlsx": "xlsx", ".jsonl": "jsonl", ".json": "jsonl"}
_UNLABELLED = Labelled(None, {})
# An example with its file's other columns, or the cells of a row that had no text.
_FileRow = tuple[Example | None, Fields]


def own_format(project: Project) -> str:
    """Returns the format that is nearest to that of the pool's first file."""
    with project.read("manage") as db:
        first = next((each.source for each in imports.listed(db) if each.split == "pool"), "")
    return _FORMATS.get(PurePath(first).suffix.lower(), "csv" if project.task.fits_cell else "jsonl")


def own_suffix(project: Project) -> str:
    """Returns the suffix of the labelled file in its `own_format`."""
    with project.read("manage") as db:
        return _suffix(own_format(project), _delimiter(db))


def _suffix(format: str, delimiter: str) -> str:
    return ".tsv" if (format, delimiter) == ("csv", "\t") else f".{format}"


def _delimiter(db: Database) -> str:
    return next((imports.layout(db, e).delimiter for e in imports.listed(db) if e.split == "pool"), ",")


def missing_rows_remarks(project: Project) -> list[str]:
    """Says which of the imported files' rows the labelled file lacks."""
    with project.read("manage") as db:
        unread = sum(imports.layout(db, each).unread for each in imports.listed(db) if each.split == "pool")
    return [f"Rows that could not be imported, and so are not in this file: {unread:,}."] if unread else []


def export_own_file(project: Project, format: str, run: Run | None, with_gold: bool) -> WriteResult:
    """Writes the rows of the pool's files. Each has a person's label if there is one, or else the run's prediction."""
    remarks, records, task = Remarks(), list[Fields](), project.task
    with project.read("manage") as db:
        # The remarks on the answers are about columns that this file does not get.
        answers, files, delimiter = latest_answers(db, run, Remarks()), list(_files(db)), _delimiter(db)
        gold = {split: examples.gold(db, split) for split in examples.SPLITS}
    for entry, layout, rows in files:
        # A prediction must not pass for the known answer that the file had in that column.
        had_gold = bool(entry.labelled) and not entry.finished
        hidden = (layout.label, *layout.label_columns) if had_gold else ()
        table = _Table(task, replace(layout, label="", label_columns=()) if had_gold else layout, format)
        if had_gold and not with_gold:
            remarks.say("The labels that came with the file are hidden gold, and are left out.")
        for example, extra in rows:
            if example is None:
                records.append(table.cells_of({name: extra[name] for name in extra if name not in hidden}))
                continue
            answer, known = answers.get((example.split, example.id)), gold[example.split].get(example.id)
            if answer is None and entry.finished and example.split == "test" and known is not None:
                answer = Labelled(known, {"labelled_by": "gold"})
            answer = answer or _UNLABELLED
            remarks.tally("Texts with no label yet", answer.label is None)
            records += table.records(example, extra, answer, {"gold": known} if with_gold else {})
    if not records:
        remarks.say(NOTHING_YET)
    if format == "csv":
        data = b"".join(delimited.chunks(records, remarks, delimiter))
        written = WriteResult(data, _suffix(format, delimiter), [])
    else:
        written = write_table(format, records)
    return replace(written, remarks=[*remarks.sentences(), *missing_rows_remarks(project), *written.remarks])


def _files(db: Database) -> Iterator[tuple[Import, FileLayout, list[_FileRow]]]:
    """Yields each file that gave the pool texts, with its rows in their order, wherever each of them went."""
    listed, stored = imports.listed(db), examples.everything(db)
    # Examples are only ever appended, in the order of imports.
    added = {each.number: list(islice(stored, each.added)) for each in listed}
    for entry in (each for each in listed if each.split == "pool" and each.added):
        layout, rows = imports.layout(db, entry), list[_FileRow]()
        pool, test = iter(added[entry.number]), added.get(layout.test_import, [])
        in_test = dict(zip(layout.test_rows, test, strict=False))
        blank = defaultdict(list)
        for place, cells in layout.rows_without_text:
            blank[place].append((None, cells))
        for place in range(entry.added + len(layout.test_rows)):
            rows += blank.pop(place, ())
            if place in in_test:
                rows.append(in_test[place])
            elif row := next(pool, None):
                rows.append(row)
        yield entry, layout, [*rows, *(row for later in blank.values() for row in later)]


class _Table:
    """Lays out examples under one file's column names."""

    def __init__(self, task: Task, layout: FileLayout, format: str) -> None:
        self._task, self._layout, self._format = task, layout, format

    def cells_of(self, cells: Fields) -> Fields:
        """Returns the cells in the file's order. Numbers were read as text, and a workbook gets them back."""
        ordered = {name: cells[name] for name in self._layout.columns if name in cells} | cells
        kept = {name: cell for name, cell in ordered.items() if name not in ("labelled_by", CHECK)}
        if self._format != "xlsx":
            return kept
        as_text = (self._layout.text, self._layout.label)
        return {name: cell if name in as_text else _number(cell) for name, cell in kept.items()}

    def records(self, example: Example, extra: Fields, answer: Labelled, more: Fields) -> Sequence[Fields]:
        """Returns an example's records. Some kinds of label take several rows of a table."""
        layout, label, by = self._layout, answer.label, answer.columns.get("labelled_by")
        if answer.columns.get("label_source") in ("imported", "revealed") and "labelled_by" in extra:
            by = extra["labelled_by"] if extra["labelled_by"] in LABELLED_BY else by
        confidence = answer.columns.get("confidence") if by == "model" else None
        about = {"confidence": confidence and round(confidence, 3), **more}
        # These two let a corrected copy of the file be imported again.
        source = {"labelled_by": by, CHECK: None if label is None else label_check(self._task, label, by)}
        own, records = self._own_cells(example, extra), []
        for cells in self._label_cells(Row(example.text, label=label)):
            in_place = {layout.label: cells.pop("label")} if layout.label and "label" in cells else {}
            in_place |= {name: cells.pop(name) for name in layout.label_columns if name in cells}
            record = self.cells_of(own | in_place)
            for name, cell in (cells | about).items():
                while name in record:
                    name = f"new_{name}"
                record[name] = cell
            records.append(record | source)
        return records

    def _own_cells(self, example: Example, extra: Fields) -> Fields:
        layout, cells = self._layout, dict(extra)
        own: Fields = {layout.id: cells.pop("original_id", example.id)} if layout.id else {}
        own[layout.text] = example.text
        named = {name.removeprefix(CONTEXT_PREFIX): name for name in layout.context}
        # A column that is called "context" may have held an object, whose keys then get a column each.
        own |= {name: None for name in layout.context if name != "context"}
        own |= {named.get(key, CONTEXT_PREFIX + key): value for key, value in example.context.items()}
        if layout.split:
            own[layout.split] = cells.pop(layout.split, example.split)
        return jsonl.with_extra(own, cells, Remarks())

    def _label_cells(self, row: Row) -> list[Fields]:
        if self._format != "jsonl":
            return label_cells(row, self._task)
        label, beside = jsonl.label_parts(row.label, self._task)
        return [{"label": label} | beside]


def _number(cell: Json) -> Json:
    """Returns the number that a cell spells, unless that would change its spelling, as it would for 007."""
    for kind in (int, float) if isinstance(cell, str) and cell[-1:].isdigit() else ():
        with suppress(ValueError):
            if str(kind(cell)) == cell:
                return kind(cell)
    return cell
