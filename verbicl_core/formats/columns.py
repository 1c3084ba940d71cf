"""Choosing the columns of the text, the label, the id and the context, by name or else by what they hold."""

import re
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace

from verbicl_core.errors import UserError
from verbicl_core.formats import column_hints, limits, spread
from verbicl_core.formats.base import Fields, ReadOptions, ReadState, first_few
from verbicl_core.formats.column_hints import USE_MULTILABEL, Column, normalise, whole_number
from verbicl_core.formats.spool import SeenIds
from verbicl_core.formats.spread import CONTEXT_PREFIX
from verbicl_core.records import TaskSpec
from verbicl_core.tasks import quoted, task_for

_SAMPLE = 1000
_QUESTIONS = 50  # A survey is taken to repeat at most this many questions down a column.


class _FreeColumns(dict[str, Column]):
    """The columns that have no role yet."""

    def take(self, name: str | None) -> str | None:
        self.pop(name or "", None)
        return name

    def find(self, *wanted: str) -> str | None:
        """Returns the name of the first wanted column that is free, however it is spelt."""
        alike = {normalise(name): name for name in reversed(self)}
        present = (name for name in wanted if normalise(name) in alike)
        return next((name if name in self else alike[normalise(name)] for name in present), None)


def choose(state: ReadState) -> list[str]:
    """Resolves the column options to names, remarks on what was guessed, and returns every column's name."""
    found = _names(state)
    sample = [fields for _, fields in state.records[:: max(1, len(state.records) // _SAMPLE)]]
    every = {name: Column(name, (fields.get(name) for fields in sample)) for name in found}
    free = _FreeColumns(every)
    # Our exports name their columns exactly, and whatever else they carry is the user's.
    is_own_export = "text" in free and (
        "labelled_by" in free or ("split" in free and "pool" in free["split"].cells)
    )
    options, guesses_context = state.options, state.task.expects_context and not is_own_export

    # What the user chose comes first, then the usual names, then what the columns hold.
    chosen = (options.text_column, options.label_column, options.id_column, *(options.context_columns or ()))
    text, label, id_, *context = (free.take(wanted and _find(wanted, found)) for wanted in chosen)
    if label_columns := _spread_columns(free, label, found, is_own_export, state):
        label = ""
    unnamed = [name for name in found if name in free and column_hints.UNNAMED.fullmatch(name)]
    index = [free.take(name) for name in unnamed if every[name].type == "number"]
    first, partner = _pair(free, text) if guesses_context else (None, None)
    text = text or free.take(first or _named_text(free, len(sample)))
    if id_ is None:
        id_ = free.take(free.find("id") or (None if is_own_export else _likely_id(free, found, state)))
    if label is None:
        label = free.take(free.find("label") if is_own_export else _named_label(free, state))
    text = text or free.take(_likely_text(list(free.values()), state))
    is_unnamed = options.header is False or all(map(column_hints.PLACEHOLDER.fullmatch, free))
    if id_ is None and options.header is False and found[0] in free and len(free) > (label is None):
        id_ = free.take(found[0] if free[found[0]].words == 1 and _is_unique(free[found[0]], state) else None)
    unsure: list[str] = []
    if label is None and not is_own_export:
        likely = _likely_labels(list(free.values()), is_unnamed, state)
        label = free.take(likely[0]) if len(likely) == 1 else None
        unsure = [] if label else likely or [name for name, each in free.items() if _could_be_label(each)]
    if options.context_columns is None:
        context = [*_own_context(free, state)]
        context = context or (_likely_context(free, partner, state) if guesses_context else [])

    if text == label:
        raise UserError(f'"{text}" cannot be both the text and the label. Choose another column for one.')
    state.options = replace(
        options,
        text_column=text,
        label_column=label or "",
        id_column=id_ or "",
        context_columns=tuple(filter(None, context)),
        label_columns=label_columns or None,
    )
    if len(found) > 1:
        _report_guesses(options, state)
    if unsure and not state.why_unlabelled:
        state.remarks.say(
            f"No labels were read. If the file has them, choose the label column from {quoted(unsure[:10])}."
        )
    if state.task.shape == "class" and not label and options.label_column is None:
        _remark_on_several_classes(free, state)
    _drop_pandas_artefacts(list(filter(None, index)), every.get(id_ or ""), state)
    return found


def _spread_columns(
    free: _FreeColumns, label: str | None, found: list[str], is_own_export: bool, state: ReadState
) -> tuple[str, ...]:
    """Takes the columns that labels are spread over, if they are. `label` is the one that the user chose."""
    chosen = [_find(name, found) for name in state.options.label_columns or ()] or ([label] if label else [])
    if not chosen and label is not None:
        return ()
    taken = spread.find(chosen or list(free), state, is_chosen=bool(chosen), is_export=is_own_export)
    if not taken:
        spread.check_none_missing(chosen, free, state)
    if state.options.label_columns:
        spread.check_all_read(chosen, taken, state.task)
    for name in taken:
        free.take(name)
    return tuple(taken)


def _remark_on_several_classes(free: _FreeColumns, state: ReadState) -> None:
    """Points to the task kind that would read the columns which a task of one class has left."""
    several = task_for(TaskSpec("multilabel", state.task.spec.labels))
    found = several.find_columns({name: column.cells for name, column in free.items()}, is_chosen=False)
    if found and found.names[1:]:
        state.remarks.say(f"{first_few(found.names, 5)} look like a column for each class. {USE_MULTILABEL}")
    elif (name := free.find(*several.label_columns)) and any(
        re.search("[,;|#]", c) for c in free[name].cells
    ):
        state.remarks.say(f'"{name}" seems to list several classes. {USE_MULTILABEL}')


def _report_guesses(asked: ReadOptions, state: ReadState) -> None:
    """Names the columns in use, unless the user chose them or they have our own names."""
    now = state.options
    parts = [
        ("text", asked.text_column, now.text_column),
        ("id", asked.id_column, now.id_column),
        ("label", asked.label_column, now.label_column),
        *(("context", asked.context_columns, name) for name in now.context_columns or ()),
    ]
    is_guess = any(name and given is None and name.partition(".")[0] != part for part, given, name in parts)
    used = [f'"{name}" as the {part}' for part, _, name in parts if name]
    if now.label_columns:
        is_guess |= not (asked.label_column or asked.label_columns)
        used.append(f"{first_few(now.label_columns)} as the label")
    if is_guess:
        state.remarks.say(f"Columns read: {', '.join(used)}.")


def _drop_pandas_artefacts(index: list[str], ids: Column | None, state: ReadState) -> None:
    """Drops the columns of row numbers that pandas and R add, and the ".0" that pandas gives ids."""
    counts = [name for name in index if _counts_rows(name, state)]
    is_floats = ids and all(map(whole_number, ids.cells)) and not all(map(str.isdecimal, ids.cells))
    id_ = ids.name if ids and is_floats else None

    def undone(fields: Fields) -> Fields:
        kept = {name: value for name, value in fields.items() if name not in counts}
        if id_ and isinstance(cell := kept.get(id_), str):
            kept[id_] = whole_number(cell.strip()) or cell
        return kept

    if counts:
        state.remarks.say("The row numbers, in a column with no name, were skipped.")
    if counts or id_:
        state.rewrite(undone)


def _counts_rows(name: str, state: ReadState) -> bool:
    start = int(str(state.records[0][1].get(name)) == "1")
    return all(str(fields.get(name)) == str(n) for n, (_, fields) in enumerate(state.records, start))


def _names(state: ReadState) -> list[str]:
    found: Fields = {}
    for _, fields in state.records:
        found |= fields
        limits.check_count(len(found), limits.COLUMNS, "columns")
    return list(found)


def _pair(free: _FreeColumns, text: str | None) -> tuple[str | None, str | None]:
    """Returns the columns of two texts that are judged together, such as a premise and a hypothesis."""
    for first, second in column_hints.PAIRS:
        opens = normalise(text) == normalise(first) if text else free.find(first) and not free.find("text")
        if opens and free.find(second):
            return free.find(first), free.find(second)
    return None, None


def _named_text(free: _FreeColumns, rows: int) -> str | None:
    # A "comment" column that is mostly empty holds remarks on the texts.
    full = [
        free[name] for name in map(free.find, column_hints.TEXT) if name and len(free[name].cells) > rows / 2
    ]
    texts = [each for each in full if each.type != "number"]
    return free.find("text", *(each.name for each in texts if not _is_question(each, list(free.values()))))


def _is_question(column: Column, columns: list[Column]) -> bool:
    """Returns whether a column repeats a few values while another holds varied prose, as in a survey."""
    return column.distinct <= min(_QUESTIONS, len(column.cells) / 2) and any(
        other.is_prose
        and (other.words >= 2 or (column.distinct == 1 and column_hints.suggests_text(other.name)))
        and other.distinct >= 2 * column.distinct
        for other in columns
    )


def _likely_id(free: _FreeColumns, found: list[str], state: ReadState) -> str | None:
    """Returns the first column that is named like an id and never repeats a value."""
    first = next((name for name in found if not column_hints.UNNAMED.fullmatch(name)), None)
    hinted = (name for name in free if column_hints.suggests_id(name, name == first))
    likely = (free[name] for name in dict.fromkeys([*map(free.find, column_hints.ID), *hinted]) if name)
    return next((each.name for each in likely if 0 < each.words <= 2 and _is_unique(each, state)), None)


def _named_label(free: _FreeColumns, state: ReadState) -> str | None:
    name = free.find(*column_hints.ANY_LABEL, *state.task.label_columns)
    # In stance data "target" is what the text is about, so only its values make it the label.
    if name and normalise(name) == "target" and state.task.expects_context:
        is_classes = free[name].type == "number" or free[name].holds(state.task.allowed())
        return name if is_classes else None
    return name


def _own_context(free: _FreeColumns, state: ReadState) -> list[str]:
    """Returns the columns that hold context as our own JSONL and tables write it."""
    values = (fields.get("context") for _, fields in state.records if "context" in fields)
    is_object = "context" in free and any(str(value).startswith(('{"', "{'", "{}")) for value in values)
    return [name for name in free if name.startswith(CONTEXT_PREFIX) or (name == "context" and is_object)]


def _likely_context(free: _FreeColumns, partner: str | None, state: ReadState) -> list[str | None]:
    likely = [partner, *map(free.find, column_hints.CONTEXT)]
    if state.options.header is False:
        likely += [name for name, column in free.items() if column.is_prose and column.words > 3]
    return [name for name in likely if name and name in free and free[name].type != "number"]


def _find(wanted: str, found: Sequence[str]) -> str:
    if wanted in found:
        return wanted
    if wanted.isdecimal() and len(wanted) < 5 and 1 <= int(wanted) <= len(found):
        return found[int(wanted) - 1]
    if len(alike := [name for name in found if normalise(name) == normalise(wanted)]) == 1:
        return alike[0]
    raise UserError(f'The file has no column "{wanted}". Choose one of {quoted(found[:30])}.')


def _is_unique(column: Column, state: ReadState) -> bool:
    """Returns whether no value occurs twice in the whole file, of which `column` may be a sample."""
    if not column.is_unique:
        return False
    values = ((line, fields.get(column.name)) for line, fields in state.records)
    with closing(SeenIds()) as seen:
        return not any(seen.earlier("", str(each), line) for line, each in values if each not in (None, ""))


def _likely_text(columns: list[Column], state: ReadState) -> str:
    prose = [column for column in columns if column.is_prose and not _is_question(column, columns)]
    if state.options.header is not False:  # A few single words are no text.
        prose = [
            each
            for each in prose
            if each.words >= 2 or each.is_unique or column_hints.suggests_text(each.name)
        ]
    if not prose:
        raise UserError("No column seems to hold text. Choose the text column.")
    most = max(column.words for column in prose)
    wordy = [column for column in prose if column.words > 0.4 * most and column.words > min(most - 0.01, 2)]
    if state.options.header is False:
        return wordy[0].name
    hinted = [column for column in wordy if column_hints.suggests_text(column.name)]
    return max(hinted or wordy, key=lambda column: column.words * len(column.cells)).name


def _could_be_label(column: Column) -> bool:
    is_made_by_program = column_hints.PREDICTED.search(column.name) or column.name.startswith("_")
    return bool(column.cells) and not is_made_by_program


def _likely_labels(columns: list[Column], is_unnamed: bool, state: ReadState) -> list[str]:
    """Returns the columns that hold the task's shape of label. Where columns have names, that takes more evidence."""
    columns = list(filter(_could_be_label, columns))
    if state.task.shape == "form":
        likely = [column for column in columns if column.type == "form"] or (columns if is_unnamed else [])
    elif state.task.shape in ("class", "classes"):
        names, has_several = state.task.allowed(), state.task.many_items
        usual = "label|class|sentiment|intent" + ("|topic|tags|categor|theme" if has_several else "")
        likely = [column for column in columns if column.holds(names) or column.lists(names)]
        likely = likely or [
            column
            for column in columns
            if (is_unnamed or re.search(usual, normalise(column.name)))
            and column.words <= (12 if has_several else 3)
            and not (column.type == "list" and "{" in column.cells[0])
            and not (column.is_unique and len(column.cells) > 20)
            and not normalise(column.name).endswith("by")
        ]
    else:
        spans = re.compile(r"""["'](start|start_offset|fragments)["']|[\[(]'?\d+'?,? *'?\d+'?,? *["']""")
        likely = [each for each in columns if each.type == "list" and any(map(spans.search, each.cells))]
        likely = [column for column in likely if normalise(column.name) not in ("tokens", "sents")]
    return [column.name for column in likely]
