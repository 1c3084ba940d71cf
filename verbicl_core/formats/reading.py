"""A file as checked rows: recognise the format, take its records, choose the columns, check each row."""

import json
import re
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from verbicl_core.errors import LabelError, UserError
from verbicl_core.formats import columns, file_kinds, flat, labels, limits, literals
from verbicl_core.formats.base import ALL_KINDS, Draft, Fields, Reading, ReadOptions, printable
from verbicl_core.formats.cells import Column
from verbicl_core.formats.classes import LabelColumn
from verbicl_core.formats.registry import FORMATS, IN_TABLES, format_named
from verbicl_core.formats.source import SAMPLE, Source
from verbicl_core.formats.spool import FirstLines, Spool, reported
from verbicl_core.records import Json, Progress, Row, TaskSpec, silent
from verbicl_core.tasks import Task, task_for

_RECOGNISE_ALL = ReadOptions()
_STRICT_JSON = json.JSONEncoder(ensure_ascii=False, allow_nan=False)
_NUL = re.compile(r"(?<!\\)(?:\\\\)*+\\u0000")


def _whole_file(row: Row) -> str:
    return ""


def read(
    path: Path,
    spec: TaskSpec,
    options: ReadOptions = _RECOGNISE_ALL,
    id_scope: Callable[[Row], str] = _whole_file,
    *,
    any_size: bool = False,
    progress: Progress = silent,
) -> Reading:
    """Bad rows go in `problems`. A file that cannot be read at all raises UserError.

    An id may be used once among the rows for which `id_scope` gives the same answer. `any_size` lifts the
    limits on the bytes, lines and rows of a file that streams.
    """
    source = Source.open(path, options.encoding, any_size, progress)
    reading = _reading(_draft(source, spec, options), id_scope, progress)
    return reading if len(source.first_lines) > 1 else replace(reading, unit="row")


def guess_kind(path: Path) -> str | None:
    """The task kind that a file's labels suit, or None. Raises UserError for a file that no task could read."""
    source = Source.open(path)
    file_kinds.check_readable(source, is_format_chosen=True)
    fair = None
    for kind in ALL_KINDS:
        try:
            draft = _draft(source, TaskSpec(kind), _RECOGNISE_ALL)
            step = max(1, len(draft.records) // SAMPLE)
            draft.records, draft.problems = Spool(draft.records[::step]), draft.problems[::step]
            reading = _reading(draft)
        except UserError:
            continue
        found = [row.label for row in reading.rows if row.label]
        if found and (kind != "parse" or Column("", found).shape == "form"):
            # Any text can pass for a class, so a clean reading as classes proves little.
            if not reading.problems and (kind != "classify" or fair is None):
                return kind
            fair = fair or (kind if len(found) >= len(reading.problems) else None)
    return fair


def _draft(source: Source, spec: TaskSpec, options: ReadOptions) -> Draft:
    draft = Draft(spec, options, source.any_size)
    file_kinds.check_readable(source, is_format_chosen=bool(options.format))
    name = options.format or ("lines" if options.labels_file else _recognise(source, draft))
    format_ = format_named(name)
    if spec.kind not in format_.reads and options.label_column != "":
        raise UserError(
            f'The format "{format_.title}" holds labels for {" or ".join(format_.reads)}, and this task is '
            f"{spec.kind}. Choose another file or format, or import the texts with no label column."
        )
    if options.labels_file and name != "lines":
        raise UserError('A file of labels goes only with the format "lines". Leave one of them out.')
    draft.resolve(format=name)
    format_.read(source, draft)
    if name in ("csv", "tsv", "xlsx") and draft.records:
        for convert in IN_TABLES:
            convert(draft)
    if source.left_out:
        draft.remarks.say(f"Other files, which were not read: {file_kinds.listed(source.left_out)}.")
    if not draft.records and not draft.problems:
        raise UserError(f'"{source.name}" has no rows. Choose a file with at least one text.')
    if source.is_text:
        draft.resolve(encoding=source.encoding)
        if not options.encoding and not source.encoding.lower().startswith(("utf", "ascii")):
            draft.remarks.say(
                f"The file was read as {source.encoding}. If letters look wrong, save it as UTF-8."
            )
    return draft


def _recognise(source: Source, draft: Draft) -> str:
    for name, format_ in FORMATS.items():
        if format_.recognise(source, draft):
            return name
    if source.members:
        raise UserError(
            f'"{source.name}" holds {file_kinds.listed(source.members)}. A folder or a zip must hold .txt files '
            "or one data file. Import data files one by one, and save documents as .txt."
        )
    raise UserError(f'"{source.name}" is empty. Choose a file with at least one text.')


def _reading(
    draft: Draft, id_scope: Callable[[Row], str] = _whole_file, progress: Progress = silent
) -> Reading:
    task = task_for(draft.spec)
    names = columns.choose(draft) if draft.records else []
    label_column = LabelColumn(draft)
    rows: Spool[Row] = Spool()
    counts: labels.NameCounts = {vocabulary: Counter() for vocabulary in task.vocabularies}
    with closing(FirstLines()) as ids:
        for line, fields in reported(draft.records, "Checking the rows", len(draft.records), progress):
            with draft.checking(line):
                row = _row(fields, label_column.value(fields), task, draft)
                if row.id is not None and (earlier := ids.earlier(id_scope(row), row.id, line)):
                    raise LabelError(
                        f'The id "{row.id}" is also on line {earlier}. Give each row its own id, '
                        "or import with no id column."
                    )
                rows.append(row)
                if row.label is not None:
                    labels.count_names(row.label, task, counts)
    return Reading(
        labels.with_one_spelling(rows, counts, task, draft),
        sorted(draft.problems, key=lambda problem: problem.line),
        draft.options,
        list(map(printable, names)),
        list(map(printable, draft.remarks.sentences())),
    )


def _row(fields: Fields, label: Json, task: Task, draft: Draft) -> Row:
    options = draft.options
    text = fields.get(options.text_column or "")
    if isinstance(text, int) and not isinstance(text, bool):
        text = str(text)
    if text is None or (isinstance(text, str) and not text.strip()):
        raise LabelError(
            f'The text ("{options.text_column}") is empty or missing. Fill it in or remove the row.'
        )
    if not isinstance(text, str):
        raise LabelError(f'The text ("{options.text_column}") is not a string. Put it in double quotes.')
    limits.check_text(text)
    context: dict[str, str] = {}
    for name in options.context_columns or ():
        value = fields.get(name)
        if name == "context" and isinstance(value, str) and value.startswith("{"):  # from another tool's CSV
            value = literals.parsed(value)
        inner = value if isinstance(value, dict) else {name.removeprefix(columns.CONTEXT_PREFIX): value}
        context |= {key: _as_text(each) for key, each in inner.items() if each not in (None, "")}
    taken = {options.text_column, options.label_column or None, options.id_column or None}
    taken.update(options.context_columns or ())
    id_ = fields.get(options.id_column) if options.id_column else None
    row = Row(
        text,
        None if id_ is None else _as_text(id_).strip() or None,
        labels.native_label(text, label, task, draft),
        context,
        {name: each for name, each in fields.items() if name not in taken},
    )
    _check_storable([row.text, row.id, row.label, row.context, row.extra])
    return row


def _as_text(value: Json) -> str:
    if isinstance(value, float) and value.is_integer():  # pandas makes 7.0 of 7 in a column with gaps
        return str(int(value))
    return value if isinstance(value, str) else flat.dumps(value)


def _check_storable(value: Json) -> None:
    try:
        written = _STRICT_JSON.encode(value)
        written.encode()
    except UnicodeEncodeError:
        raise LabelError("The row holds half of a character (a lone surrogate). Remove it.") from None
    except ValueError:
        raise LabelError("The row holds a number that is too large. Put it in double quotes.") from None
    if "\\u0000" in written and _NUL.search(written):
        raise LabelError("The row holds a NUL character. Remove it, or check the file's encoding.")
