"""A cell or a JSON value as a label in its native shape, and one spelling for each name."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

from verbicl_core.errors import LabelError
from verbicl_core.formats import classes, limits, literals
from verbicl_core.formats.base import Draft
from verbicl_core.formats.cells import whole_number
from verbicl_core.formats.spans import name_key, named, native_spans
from verbicl_core.formats.spool import Spool
from verbicl_core.records import Json, Label, Row
from verbicl_core.tasks import Task, Vocabulary, quoted
from verbicl_core.tasks.base import known_name

NameCounts = dict[Vocabulary, Counter[str]]


def _listed(value: Json) -> list[Json]:
    value = literals.parsed(value) if isinstance(value, str) else value
    match value:
        case list():
            return value
        case {"entities": list(spans)}:  # spaCy's training data
            return spans
        case {"start": list(starts)} if all(
            isinstance(each, list) and len(each) == len(starts) for each in value.values()
        ):  # Hugging Face keeps a list of objects as an object of lists
            return [dict(zip(value, span, strict=True)) for span in zip(*value.values(), strict=True)]
    raise LabelError("The label is not a list, as this task needs. Check the task and the label column.")


def _single(text: str, value: Json, draft: Draft) -> Json:
    if isinstance(value, list):
        if len(value) > 1 and all(isinstance(each, str | int) for each in value):
            raise classes.several(value)
        if not value:
            return None
        value = value[0] if len(value) == 1 else value
    if isinstance(value, dict | list):
        raise LabelError(
            "The label is not a single value, as this task needs. Check the task and the label column."
        )
    return value


def _class(text: str, value: Json, draft: Draft) -> Json:
    if isinstance(value, str) and not any(term.name == value.strip() for term in draft.spec.labels):
        value = literals.parsed(value)
    value = _single(text, value, draft)
    return None if value is None else named(value, draft)


def _as_saved(text: str, value: Json, draft: Draft) -> Json:
    """A table's cell holds a list or an object as text."""
    return literals.parsed(value) if isinstance(value, str) else value


# The shapes in which other tools save a kind's labels. Any other kind is read in its own.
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
    shaped = _SHAPES.get(task.spec.kind, _as_saved)(text, value, draft)
    limits.check_spans(shaped, text)
    return None if shaped is None else task.validate(text, shaped)


def count_names(label: Label, task: Task, counts: NameCounts) -> None:
    for vocabulary, used in task.names(label).items():
        if vocabulary in counts:
            for name in used:
                counts[vocabulary][name] += 1


def with_one_spelling(rows: Sequence[Row], counts: NameCounts, task: Task, draft: Draft) -> Sequence[Row]:
    """Spellings of one name take the task's, else the commonest, else the first."""
    renames: dict[Vocabulary, dict[str, str]] = {}
    for vocabulary, count in counts.items():
        allowed = task.allowed(vocabulary)
        spellings = {name_key(name): name.strip() for name, _ in reversed(count.most_common())}
        if all(map(whole_number, spellings)):
            spellings = {key: key for key in spellings}
        spellings |= {key: name for name in allowed if whole_number(key := name_key(name))}
        for name in count:
            if (spelling := known_name(name, allowed) or spellings[name_key(name)]) != name:
                renames.setdefault(vocabulary, {})[name] = spelling
    if not renames:
        return rows
    for renamed in renames.values():
        for spelling in dict.fromkeys(renamed.values()):
            others = [name for name, each in renamed.items() if each == spelling]
            draft.remarks.say(f'{quoted(others)} {"were" if others[1:] else "was"} read as "{spelling}".')
    return Spool(
        row
        if row.label is None
        else replace(row, label=task.validate(row.text, task.rename(row.label, renames)))
        for row in rows
    )
