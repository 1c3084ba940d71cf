"""A cell or a JSON value as a label in its native shape, and one spelling for each name."""

import ast
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

from verbicl_core.errors import LabelError
from verbicl_core.formats import json_values, limits
from verbicl_core.formats.base import Draft
from verbicl_core.formats.spans import named, native_spans
from verbicl_core.formats.spool import Spool
from verbicl_core.records import Json, Label, Row
from verbicl_core.tasks import Task, Vocabulary, quoted
from verbicl_core.tasks.base import known_name

NameCounts = dict[Vocabulary, Counter[str]]


def _listed(value: Json) -> list[Json]:
    if isinstance(value, str):
        try:
            value = json_values.loads(value)
        except LabelError:
            value = _python_literal(value)
    if not isinstance(value, list):
        raise LabelError("The label is not a list, as this task needs. Check the task and the label column.")
    return value


def _python_literal(cell: str) -> Json:
    """A list as pandas writes it into a cell."""
    limits.check_text(cell)
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.literal_eval(cell.strip())
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return None


def _single(text: str, value: Json, draft: Draft) -> Json:
    if isinstance(value, list):
        if len(value) > 1 and all(isinstance(each, str | int) for each in value):
            raise LabelError(f"The row has {len(value)} labels, and this task takes one. Keep one of them.")
        if not value:
            return None
        value = value[0] if len(value) == 1 else value
    if isinstance(value, dict | list):
        raise LabelError(
            "The label is not a single value, as this task needs. Check the task and the label column."
        )
    return value


def _class(text: str, value: Json, draft: Draft) -> Json:
    value = _single(text, value, draft)
    return None if value is None else named(value, draft)


_SHAPES: dict[str, Callable[[str, Json, Draft], Json]] = {
    "entities": lambda text, value, draft: native_spans(text, _listed(value), draft),
    "events": lambda text, value, draft: _listed(value),
    "parse": _single,
    "classify": _class,
}


def native_label(text: str, value: Json, task: Task, draft: Draft) -> Label:
    """The validated label, or None for an empty cell."""
    if value is None or (isinstance(value, str) and not value.strip()):
        return None
    shaped = _SHAPES[task.spec.kind](text, value, draft)
    limits.check_spans(shaped, text)
    return None if shaped is None else task.validate(text, shaped)


def count_names(label: Label, task: Task, counts: NameCounts) -> None:
    for vocabulary, used in task.names(label).items():
        if vocabulary in counts:
            for name in used:
                counts[vocabulary][name] += 1


def with_one_spelling(rows: Sequence[Row], counts: NameCounts, task: Task, draft: Draft) -> Sequence[Row]:
    """Names that differ only in case take the task's spelling, else the commonest, else the first."""
    renames: dict[Vocabulary, dict[str, str]] = {}
    for vocabulary, count in counts.items():
        commonest: dict[str, str] = {}
        allowed = task.allowed(vocabulary)
        for name, _ in count.most_common():
            spelling = known_name(name, allowed) or commonest.setdefault(
                name.strip().casefold(), name.strip()
            )
            if spelling != name:
                renames.setdefault(vocabulary, {})[name] = spelling
    if not renames:
        return rows
    for spellings in renames.values():
        for spelling in dict.fromkeys(spellings.values()):
            others = [name for name, each in spellings.items() if each == spelling]
            draft.remarks.say(f'{quoted(others)} {"were" if others[1:] else "was"} read as "{spelling}".')
    return Spool(
        row
        if row.label is None
        else replace(row, label=task.validate(row.text, task.rename(row.label, renames)))
        for row in rows
    )
