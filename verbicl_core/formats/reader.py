"""A file as checked rows: recognise the format, take its records, choose the columns, check each row."""

import codecs
import json
import re
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from verbicl_core.errors import LabelError, UserError
from verbicl_core.formats import archives, columns, json_values, jsonl, labels, limits
from verbicl_core.formats.archives import SAVE_AS_TEXT
from verbicl_core.formats.base import ALL_KINDS, Draft, Fields, Reading, ReadOptions, printable
from verbicl_core.formats.column_hints import Column
from verbicl_core.formats.labels import LabelColumn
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
    check_readable(source, is_format_chosen=True)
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
    check_readable(source, is_format_chosen=bool(options.format))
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
        draft.remarks.say(f"Other files, which were not read: {archives.listed(source.left_out)}.")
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
            f'"{source.name}" holds {archives.listed(source.members)}. A folder or a zip must hold .txt files '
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
            value = json_values.parsed(value)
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
    return value if isinstance(value, str) else jsonl.dumps(value)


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


_AS_TABLE = "Save the table as .xlsx or CSV."
_FROM_CODE = "Load it in the program that made it, and save it as CSV, JSONL or Parquet."

# A pattern for the first bytes, what the file is, and what to do.
_MARKS = (
    (rb"%PDF-", "a PDF document", SAVE_AS_TEXT),
    (rb"\{\\rtf", "a rich text document", SAVE_AS_TEXT),
    (
        rb"\xd0\xcf\x11\xe0",
        "an Office file in an old format, or one with a password",
        "Save a table as .xlsx with no password, or a document as .txt.",
    ),
    (
        rb"SQLite format 3\0",
        "a project file or another SQLite database",
        "Open a project on the Projects page. To bring its texts into this one, export them and import that file.",
    ),
    (rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|II\*\0|MM\0\*", "a picture", "Import a file that holds its text."),
    (rb"\x80[\x02-\x05]", "a Python pickle", _FROM_CODE),
    (rb"ARROW1|\xff\xff\xff\xff", "an Arrow or Feather table", _FROM_CODE),
    (rb"RD[XA]\d\n|X\n\0\0\0", "an R data file", _FROM_CODE),
    (rb"\$FL[23]@|<stata_dta>", "an SPSS or Stata data file", _FROM_CODE),
    (
        rb"7z\xbc\xaf|Rar!\x1a|BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|.{257}ustar(\0|  \0)",
        "an archive that is not a zip",
        "Unpack it, and import the file or the folder.",
    ),
)
# Plain lines could start like these, so they are read if the user names a format.
_TEXT_MARKS = (
    (rb"(?i)\s*<(!doctype html|html)", "a web page", "Save a table as .xlsx or CSV, or a document as .txt."),
    (rb"\s*<\?xml", "an XML file", "Convert it to CSV, JSONL, CoNLL or brat."),
    (rb"#FORMAT=WebAnno", "a WebAnno TSV file", "Export the project as CoNLL 2002."),
)
# By a file that the zip holds.
_PACKAGES = {
    "word/document.xml": ("a Word document", SAVE_AS_TEXT),
    "ppt/presentation.xml": ("a PowerPoint presentation", SAVE_AS_TEXT),
    "content.xml": ("an OpenDocument file", "Save a table as .xlsx or CSV, or a document as .txt."),
    "Index/Document.iwa": (
        "a Numbers or Pages file",
        "Export a table as .xlsx or CSV, or a document as .txt.",
    ),
    "xl/workbook.bin": ("a binary Excel workbook", _AS_TABLE),
}
_SPACY = (
    "a spaCy DocBin",
    "Write each of its documents as a line of JSON with Doc.to_json(), and import that file.",
)


def _kind(source: Source, is_format_chosen: bool) -> tuple[str, str] | None:
    if source.suffix == ".spacy":
        return _SPACY
    for name in _PACKAGES.keys() & source.members:
        return _PACKAGES[name]
    start = source.start.removeprefix(codecs.BOM_UTF8)
    for mark, what, advice in _MARKS if is_format_chosen else (*_MARKS, *_TEXT_MARKS):
        if re.match(mark, start, re.DOTALL):
            return what, advice
    return None


def check_readable(source: Source, is_format_chosen: bool) -> None:
    """Raises UserError for a kind of file that no format reads."""
    if kind := _kind(source, is_format_chosen):
        raise UserError(f'"{source.name}" is {kind[0]}, which cannot be imported. {kind[1]}')
