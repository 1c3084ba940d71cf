"""Reading a file into rows: recognise its format, take its records, choose the columns, and check each row."""

import codecs
import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

from verbicl_core.errors import LabelError, UserError
from verbicl_core.formats import (
    class_lists,
    columns,
    documents,
    json_values,
    jsonl,
    labels,
    limits,
    relations,
    spread,
    webanno,
)
from verbicl_core.formats.archives import SAVE_AS_TEXT
from verbicl_core.formats.base import Fields, ReadOptions, ReadResult, ReadState, first_few, printable
from verbicl_core.formats.column_hints import Column
from verbicl_core.formats.registry import FORMATS, IN_TABLES, format_named
from verbicl_core.formats.source import SAMPLE, Source
from verbicl_core.formats.spool import SeenIds, Spool, with_progress
from verbicl_core.records import Json, Progress, Row, TaskSpec, silent
from verbicl_core.tasks import TASKS, Task, Vocabulary, task_for

_RECOGNISE_ALL = ReadOptions()
_STRICT_JSON = json.JSONEncoder(ensure_ascii=False, allow_nan=False)
_NUL = re.compile(r"(?<!\\)(?:\\\\)*+\\u0000")
_AS_TABLE_OR_TEXT = "Save a table as .xlsx or CSV, or a document as .txt."
_FROM_CODE = "Load it in the program that made it, and save it as CSV, JSONL or Parquet."
# Each of these files cannot be imported. It has a pattern for its first bytes, a description, and advice.
_MARKS = (
    (rb"%PDF-", "a PDF document", 'Read it with the format "documents".'),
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
    (rb"(?i)\s*<(!doctype html|html)", "a web page", _AS_TABLE_OR_TEXT),
    (rb"\s*<\?xml", "an XML file", "Convert it to CSV, JSONL, CoNLL or brat."),
    (rb"#FORMAT=WebAnno TSV [12]", "an old WebAnno TSV file", "Export the project as WebAnno TSV 3."),
)
# These are zips, known by a file that they hold.
_PACKAGES = {
    "word/document.xml": ("a Word document under another name", "End its name with .docx."),
    "ppt/presentation.xml": ("a PowerPoint presentation", SAVE_AS_TEXT),
    "content.xml": ("an OpenDocument file", _AS_TABLE_OR_TEXT),
    "Index/Document.iwa": (
        "a Numbers or Pages file",
        "Export a table as .xlsx or CSV, or a document as .txt.",
    ),
    "xl/workbook.bin": ("a binary Excel workbook", "Save the table as .xlsx or CSV."),
}
_SPACY = (
    "a spaCy DocBin",
    "Write each of its documents as a line of JSON with Doc.to_json(), and import that file.",
)


def read(
    path: Path,
    spec: TaskSpec,
    options: ReadOptions = _RECOGNISE_ALL,
    id_scope: Callable[[Row], str] = lambda row: "",
    *,
    any_size: bool = False,
    progress: Progress = silent,
) -> ReadResult:
    """Reads a file's examples. Bad rows go in `problems`, and a file that cannot be read at all raises UserError.

    An id may be used once among the rows for which `id_scope` gives the same answer. `any_size` lifts the
    limits on the bytes, lines and rows of a file that streams.
    """
    source = documents.as_folder(Source.open(path, options.encoding, any_size, progress), options)
    return read_source(source, spec, options, id_scope, progress)


def read_source(
    source: Source, spec: TaskSpec, options: ReadOptions, id_scope: Callable[[Row], str], progress: Progress
) -> ReadResult:
    result = _check_rows(_read_records(source, task_for(spec), options), id_scope, progress)
    return result if len(source.first_lines) > 1 else replace(result, unit="row")


def guess_kind(path: Path) -> str | None:
    """Returns the task kind that a file's labels suit, or None. Raises UserError if no task could read the file."""
    source = documents.as_folder(Source.open(path), _RECOGNISE_ALL)
    _check_readable(source, is_format_chosen=True)
    if documents.holds_documents(source) and not webanno.holds_annotations(source):
        return None  # They have no labels, and are slow to read.
    fair = None
    # A file of relations also reads as entities, so they are tried first.
    for kind, task_class in sorted(TASKS.items(), key=lambda each: each[1].shape != "relations"):
        try:
            state = _read_records(source, task_class(TaskSpec(kind)), _RECOGNISE_ALL)
            step = max(1, len(state.records) // SAMPLE)
            state.records, state.problems = Spool(state.records[::step]), state.problems[::step]
            result = _check_rows(state)
        except UserError:
            continue
        found = [row.label for row in result.rows if row.label]
        if task_class.shape == "relations" and not any(label["relations"] for label in found):
            continue
        # Classes are a likelier reading of one name a text, and other kinds of what they can read at all.
        if task_class.shape == "classes" and (
            fair not in (None, "classify") or not any(label[1:] for label in found)
        ):
            continue
        if found and (task_class.shape != "form" or Column("", found).type == "form"):
            # Any text can pass for a class, so a clean reading as classes proves little.
            if not result.problems and (task_class.shape != "class" or fair is None):
                return kind
            fair = fair or (kind if len(found) >= len(result.problems) else None)
    return fair


def _read_records(source: Source, task: Task, options: ReadOptions) -> ReadState:
    state = ReadState(task, options, source.any_size)
    _check_readable(source, is_format_chosen=bool(options.format))
    name = options.format or ("lines" if options.labels_file else _recognise(source, state))
    format_ = format_named(name)
    if task.shape not in format_.reads and options.label_column != "":
        kinds = (kind for shape in format_.reads for kind in TASKS if TASKS[kind].shape == shape)
        raise UserError(
            f'The format "{format_.title}" holds labels for {" or ".join(kinds)}, and this task is '
            f"{task.spec.kind}. Choose another file or format, or import the texts with no label column."
        )
    if options.labels_file and name != "lines":
        raise UserError('A file of labels goes only with the format "lines". Leave one of them out.')
    state.resolve(format=name)
    format_.read(source, state)
    if name in ("csv", "tsv", "xlsx") and state.records:
        for convert in IN_TABLES:
            convert(state)
    if task.shape == "relations":
        relations.join_columns(state)
    if source.left_out:
        state.remarks.say(f"Other files, which were not read: {first_few(sorted(source.left_out))}.")
        if sum(map(documents.is_document, source.left_out)) > 1:
            state.remarks.say('To read the documents instead, choose the format "documents".')
    if not state.records and not state.problems:
        raise UserError(f'"{source.name}" has no rows. Choose a file with at least one text.')
    if source.is_text:
        state.resolve(encoding=source.encoding)
        if not options.encoding and not source.encoding.lower().startswith(("utf", "ascii")):
            state.remarks.say(
                f"The file was read as {source.encoding}. If letters look wrong, save it as UTF-8."
            )
    return state


def _check_readable(source: Source, is_format_chosen: bool) -> None:
    """Raises UserError, with advice, for a type of file that no format reads."""
    start = source.start.removeprefix(codecs.BOM_UTF8)
    marks = _MARKS if is_format_chosen else (*_MARKS, *_TEXT_MARKS)
    found = [_SPACY] if source.suffix == ".spacy" else []
    found += [_PACKAGES[name] for name in _PACKAGES if name in source.members]
    found += [(what, advice) for mark, what, advice in marks if re.match(mark, start, re.DOTALL)]
    if found:
        what, advice = found[0]
        raise UserError(f'"{source.name}" is {what}, which cannot be imported. {advice}')


def _recognise(source: Source, state: ReadState) -> str:
    for name, format_ in FORMATS.items():
        if format_.recognise(source, state):
            return name
    if source.members:
        raise UserError(
            f'"{source.name}" holds {first_few(sorted(source.members))}. A folder or a zip must hold documents '
            "or one data file. Import data files one by one, and save documents as .docx, PDF or .txt."
        )
    raise UserError(f'"{source.name}" is empty. Choose a file with at least one text.')


def _check_rows(
    state: ReadState, id_scope: Callable[[Row], str] = lambda row: "", progress: Progress = silent
) -> ReadResult:
    names = columns.choose(state) if state.records else []
    label_of = labels.label_reader(state)
    rows: Spool[Row] = Spool()
    without_text: Spool[tuple[int, Fields]] = Spool()
    counts: dict[Vocabulary, Counter[str]] = defaultdict(Counter)
    with closing(SeenIds()) as ids:
        texts = with_progress(spread.by_text(state), "Checking the rows", len(state.records), progress)
        for line, records in texts:
            if _is_blank(records[0].get(state.options.text_column or "")):
                with suppress(LabelError):
                    _check_storable(records[0])
                    without_text.append((len(rows), records[0]))
            with state.catching(line):
                row = _row(records, label_of(records[0]), state)
                if row.label is not None:
                    state.task.check_limits(row.label)
                if row.id is not None and (earlier := ids.earlier(id_scope(row), row.id, line)):
                    raise LabelError(
                        f'The id "{row.id}" is also on line {earlier}. Give each row its own id, '
                        "or import with no id column."
                    )
                rows.append(row)
                if row.label is not None:
                    for vocabulary, used in state.task.names(row.label).items():
                        counts[vocabulary].update(used)
    for vocabulary, title in state.task.vocabularies.items():
        if not counts[vocabulary] and any(counts.values()):
            state.remarks.say(f"The file's labels use no {title.lower()}.")
    return ReadResult(
        labels.unify_spellings(rows, counts, state),
        sorted(state.problems, key=lambda problem: problem.line),
        state.options,
        list(map(printable, names)),
        list(map(printable, state.remarks.sentences())),
        why_unlabelled=printable(state.why_unlabelled),
        without_text=without_text,
    )


def _is_blank(text: Json) -> bool:
    return text is None or (isinstance(text, str) and not text.strip())


def _row(records: list[Fields], label: Json, state: ReadState) -> Row:
    """Builds a text's row. Only its label may come from other records than the first."""
    options, fields = state.options, records[0]
    text = fields.get(options.text_column or "")
    if isinstance(text, int) and not isinstance(text, bool):
        text = str(text)
    if _is_blank(text):
        raise LabelError(
            f'The text ("{options.text_column}") is empty or missing. Fill it in or remove the row.'
        )
    if not isinstance(text, str):
        raise LabelError(f'The text ("{options.text_column}") is not a string. Put it in double quotes.')
    limits.check_text(text)
    row = replace(row_of(text, fields, options), label=labels.native_label(text, label, state))
    row = labels.with_side_keys(spread.with_label(row, records, state) if state.spread else row, state)
    if state.task.shape == "classes" and row.label is None:
        row = replace(row, label=class_lists.blank_label(fields, state))
    _check_storable([row.text, row.id, row.label, row.context, row.extra])
    return row


def row_of(text: str, fields: Fields, options: ReadOptions) -> Row:
    """Sorts a record's cells into an unlabelled row's id, context and extra columns."""
    taken = {options.text_column, options.label_column or None, options.id_column or None}
    taken.update(options.context_columns or (), options.label_columns or ())
    id_ = fields.get(options.id_column) if options.id_column else None
    return Row(
        text,
        None if id_ is None else as_text(id_).strip() or None,
        context=context_of(fields, options.context_columns or ()),
        extra={name: each for name, each in fields.items() if name not in taken},
    )


def context_of(fields: Fields, columns: Iterable[str]) -> dict[str, str]:
    context: dict[str, str] = {}
    for name in columns:
        value = fields.get(name)
        if name == "context" and isinstance(value, str) and value.startswith("{"):
            value = json_values.parse_literal(value)  # Another tool's CSV has it so.
        inner = value if isinstance(value, dict) else {name.removeprefix(spread.CONTEXT_PREFIX): value}
        context |= {key: as_text(each) for key, each in inner.items() if each not in (None, "")}
    return context


def as_text(value: Json) -> str:
    if isinstance(value, float) and value.is_integer():  # pandas makes 7.0 of 7 in a column with gaps.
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
