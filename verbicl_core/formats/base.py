"""The values that go into and come out of every format, and the state that a format fills as it reads."""

import json
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, Literal, get_args

from pydantic import ValidationError

from verbicl_core.errors import LabelError
from verbicl_core.formats import limits
from verbicl_core.formats.source import Source
from verbicl_core.formats.spool import Spool
from verbicl_core.records import Json, Row
from verbicl_core.tasks import LabelShape, Task, quoted
from verbicl_core.tasks.base import LabelColumns

OffsetUnit = Literal["code_points", "utf16"]
Fields = dict[str, Json]
ANY_SHAPE: tuple[LabelShape, ...] = get_args(LabelShape)


@dataclass(frozen=True)
class ReadOptions:
    """How to read a file. Every option is recognised from the file while it is None.

    A column is a header name or a number counted from 1. An empty `label_column` or `id_column` means none.
    `label_columns` are for a label that is spread over several columns, such as one for each field.
    `label_names` names numbered tags or classes, as in `{"0": "O", "1": "B-LOC"}`.
    `labels_file` is the path of a file that holds a label for each line of text.
    `blank_is_none` reads a table's blank label as no classes, and not as unlabelled, in a multilabel task.
    `annotator` says whose work to take from a file that holds several people's.

        project.import_file("reviews.csv", options=ReadOptions(text_column="Review", delimiter=";"))
    """

    format: str | None = None
    text_column: str | None = None
    label_column: str | None = None
    id_column: str | None = None
    context_columns: tuple[str, ...] | None = None
    header: bool | None = None
    encoding: str | None = None
    delimiter: str | None = None
    sheet: str | None = None
    offset_unit: OffsetUnit | None = None
    label_names: Mapping[str, str] | None = None
    labels_file: str | None = None
    annotator: str | None = None
    label_columns: tuple[str, ...] | None = None
    blank_is_none: bool | None = None


@dataclass(frozen=True, slots=True)
class Problem:
    """A bad row. `line` counts in the result's `unit`."""

    line: int
    cause: str


@dataclass(frozen=True)
class ReadResult:
    """A file's good rows, its bad ones, the options as resolved, and remarks on whatever was left out.

    Most of a large file's `rows` wait in a temporary file, which lasts as long as they are in use.
    `unit` is "row" where lines would not tell rows apart: a workbook, a folder, or JSON on one line.
    `why_unlabelled` is the remark, if any, on why the task left columns that look like its labels.
    `without_text` holds the cells of each bad row whose text is blank, with the number of good rows before it.
    """

    rows: Sequence[Row]
    problems: list[Problem]
    options: ReadOptions
    columns: list[str]
    remarks: list[str]
    unit: Literal["line", "row"] = "line"
    why_unlabelled: str = ""
    without_text: Sequence[tuple[int, Fields]] = ()


@dataclass(frozen=True)
class WriteResult:
    """A file's bytes, its suffix with the dot, and remarks on what the format could not hold."""

    data: bytes = field(repr=False)
    suffix: str
    remarks: list[str]


class Remarks(Counter[str]):
    """Things to tell the user, each with the number of times that it happened."""

    def say(self, sentence: str) -> None:
        """Adds a remark, once however often it is said."""
        self[sentence] = 1

    def tally(self, what: str, times: int = 1) -> None:
        """Counts towards a remark that reads "what: 3."."""
        self[f"{what}:"] += times

    def sentences(self) -> list[str]:
        return [f"{what} {n:,}." if what.endswith(":") else what for what, n in self.items() if n]


def first_few(names: Sequence[str], most: int = 10) -> str:
    """Quotes the first names, and counts the rest."""
    return quoted(names[:most]) + (f" and {len(names) - most:,} more" if names[most:] else "")


def printable(message: str) -> str:
    """Escapes lone surrogates, which no terminal or page can show."""
    return message.encode(errors="backslashreplace").decode()


def as_object(value: Json) -> Fields:
    """Returns a file's JSON value as a record. Raises LabelError if its line did not parse, or it is no object."""
    if isinstance(value, LabelError):
        raise LabelError(str(value))
    if not isinstance(value, dict):
        raise LabelError('The row is not a JSON object. Write it as {"text": "..."}.')
    return value


@dataclass
class ReadState:
    """A file that is being read. A format adds flat records with their lines, and `reader` makes rows of them.

    `has_nulls` is False for a table that cannot tell a missing value from the word NA. `spread` reads
    labels that lie in several columns.
    """

    task: Task
    options: ReadOptions
    any_size: bool = False
    records: Spool[tuple[int, Fields]] = field(default_factory=Spool)
    problems: list[Problem] = field(default_factory=list)
    remarks: Remarks = field(default_factory=Remarks)
    has_nulls: bool = True
    spread: LabelColumns | None = None
    why_unlabelled: str = ""

    def add(self, line: int, fields: Fields) -> None:
        self.records.append((line, fields))
        if not self.any_size:
            limits.check_count(len(self.records), limits.ROWS, "rows")

    def reject(self, line: int, cause: str) -> None:
        self.problems.append(Problem(line, sys.intern(printable(cause))))
        limits.check_count(len(self.problems), limits.ROWS, "rows")

    def rewrite(self, change: Callable[[Fields], Fields]) -> None:
        self.records = Spool((line, change(fields)) for line, fields in self.records)

    def take_records(self) -> Spool[tuple[int, Fields]]:
        """Removes and returns the records, so that they can be converted and added again."""
        taken, self.records = self.records, Spool()
        return taken

    def agreed_answer(self, answers: Mapping[str, list[Json]]) -> list[Json] | None:
        """Returns the chosen annotator's answer, or else the one that all gave. Raises LabelError if they differ."""
        if (chosen := self.options.annotator) is not None:
            self.remarks.tally(f'Rows that annotator "{chosen}" did not label', chosen not in answers)
            return answers.get(chosen)
        if len({frozenset(map(json.dumps, answer)) for answer in answers.values()}) > 1:
            raise LabelError(
                f"Annotators {', '.join(answers)} disagree. Choose one annotator, or correct the file."
            )
        self.remarks.tally("Rows on which several annotators agree, read once", len(answers) > 1)
        return next(iter(answers.values()), None)

    def resolve(self, **guesses: Any) -> None:
        """Fills in options with guesses, leaving alone whatever is already chosen."""
        open_ones = {name: guess for name, guess in guesses.items() if getattr(self.options, name) is None}
        self.options = replace(self.options, **open_ones)

    @contextmanager
    def catching(self, line: int, place: str = "") -> Iterator[None]:
        """Records a fault in one row as a problem, so that reading carries on with the next row."""
        try:
            yield
        except LabelError as error:
            self.reject(line, f"{place}{error}")
        except ValidationError as error:
            first = error.errors()[0]
            name = ".".join(map(str, first["loc"])) or "label"
            self.reject(line, f'{place}"{name}" does not fit this format. {first["msg"]}.')

    def convert(self, values: Iterable[tuple[int, Json]], flatten: Callable[[Fields], Fields]) -> None:
        """Adds a record for each of the file's JSON objects."""
        for line, value in values:
            with self.catching(line):
                self.add(line, flatten(dict(as_object(value))))


@dataclass(frozen=True)
class Format:
    """A file format, with the shapes of label that it reads and writes."""

    title: str
    suffix: str
    reads: tuple[LabelShape, ...]
    recognise: Callable[[Source, ReadState], bool]
    read: Callable[[Source, ReadState], None]
    writes: tuple[LabelShape, ...] = ()
    write: Callable[[Sequence[Row], Task, Remarks], bytes] | None = None
