"""Which column holds the text, the label, the id and the context: by name, or else by what it holds."""

import re
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace

from verbicl_core.errors import UserError
from verbicl_core.formats import column_hints, limits
from verbicl_core.formats.base import Draft, Fields, ReadOptions
from verbicl_core.formats.column_hints import Column, plain, whole_number
from verbicl_core.formats.spool import FirstLines
from verbicl_core.tasks import quoted

CONTEXT_PREFIX = "context."
_SAMPLE = 1000
_QUESTIONS = 50  # the most that a survey is taken to repeat down a column


class _Unclaimed(dict[str, Column]):
    """The columns that have no part yet."""

    def take(self, name: str | None) -> str | None:
        self.pop(name or "", None)
        return name

    def named(self, *wanted: str) -> str | None:
        alike = {plain(name): name for name in reversed(self)}
        return next(
            (name if name in self else alike[plain(name)] for name in wanted if plain(name) in alike), None
        )


def choose(draft: Draft) -> list[str]:
    """Resolve the draft's column options to names, say what was guessed, and return all columns' names."""
    found = _names(draft)
    sample = [fields for _, fields in draft.records[:: max(1, len(draft.records) // _SAMPLE)]]
    every = {name: Column(name, (fields.get(name) for fields in sample)) for name in found}
    free = _Unclaimed(every)
    # Our exports name their columns exactly, and whatever else they carry is the user's.
    is_ours = "text" in free and (
        "labelled_by" in free or ("split" in free and "pool" in free["split"].cells)
    )
    options, guesses_context = draft.options, draft.spec.kind == "classify" and not is_ours

    # What the user chose comes first, then the usual names, then what the columns hold.
    chosen = (options.text_column, options.label_column, options.id_column, *(options.context_columns or ()))
    text, label, id_, *context = (free.take(wanted and _find(wanted, found)) for wanted in chosen)
    unnamed = [name for name in found if name in free and column_hints.UNNAMED.fullmatch(name)]
    index = [free.take(name) for name in unnamed if every[name].shape == "number"]
    first, partner = _pair(free, text) if guesses_context else (None, None)
    text = text or free.take(first or _named_text(free, len(sample)))
    if id_ is None:
        id_ = free.take(free.named("id") or (None if is_ours else _likely_id(free, found, draft)))
    if label is None:
        label = free.take(free.named("label") if is_ours else _named_label(free, draft))
    text = text or free.take(_likely_text(list(free.values()), draft))
    is_unnamed = options.header is False or all(map(column_hints.PLACEHOLDER.fullmatch, free))
    if id_ is None and options.header is False and found[0] in free and len(free) > (label is None):
        id_ = free.take(found[0] if free[found[0]].words == 1 and _is_unique(free[found[0]], draft) else None)
    unsure: list[str] = []
    if label is None and not is_ours:
        likely = _likely_labels(list(free.values()), is_unnamed, draft)
        label = free.take(likely[0]) if len(likely) == 1 else None
        unsure = [] if label else likely or [name for name, each in free.items() if _could_be_label(each)]
    if options.context_columns is None:
        context = [*_own_context(free, draft)]
        context = context or (_likely_context(free, partner, draft) if guesses_context else [])

    if text == label:
        raise UserError(f'"{text}" cannot be both the text and the label. Choose another column for one.')
    draft.options = replace(
        options,
        text_column=text,
        label_column=label or "",
        id_column=id_ or "",
        context_columns=tuple(filter(None, context)),
    )
    if len(found) > 1:
        _say_guesses(options, draft)
    if unsure:
        draft.remarks.say(
            f"No labels were read. If one of {quoted(unsure[:10])} holds them, import with it as the label column."
        )
    _undo_pandas(list(filter(None, index)), every.get(id_ or ""), draft)
    return found


def _say_guesses(asked: ReadOptions, draft: Draft) -> None:
    """Names the columns in use, unless the user chose them or they have our own names."""
    now = draft.options
    parts = [
        ("text", asked.text_column, now.text_column),
        ("id", asked.id_column, now.id_column),
        ("label", asked.label_column, now.label_column),
        *(("context", asked.context_columns, name) for name in now.context_columns or ()),
    ]
    if any(name and given is None and name.partition(".")[0] != part for part, given, name in parts):
        used = ", ".join(f'"{name}" as the {part}' for part, _, name in parts if name)
        draft.remarks.say(f"Columns read: {used}.")


def _undo_pandas(index: list[str], ids: Column | None, draft: Draft) -> None:
    """Drops the columns of row numbers that pandas and R add, and the ".0" that pandas gives ids."""
    counts = [name for name in index if _counts_rows(name, draft)]
    is_floats = ids and all(map(whole_number, ids.cells)) and not all(map(str.isdecimal, ids.cells))
    id_ = ids.name if ids and is_floats else None

    def undone(fields: Fields) -> Fields:
        kept = {name: value for name, value in fields.items() if name not in counts}
        if id_ and isinstance(cell := kept.get(id_), str):
            kept[id_] = whole_number(cell.strip()) or cell
        return kept

    if counts:
        draft.remarks.say("The row numbers, in a column with no name, were skipped.")
    if counts or id_:
        draft.rewrite(undone)


def _counts_rows(name: str, draft: Draft) -> bool:
    start = int(str(draft.records[0][1].get(name)) == "1")
    return all(str(fields.get(name)) == str(n) for n, (_, fields) in enumerate(draft.records, start))


def _names(draft: Draft) -> list[str]:
    found: Fields = {}
    for _, fields in draft.records:
        found |= fields
        limits.check_count(len(found), limits.COLUMNS, "columns")
    return list(found)


def _pair(free: _Unclaimed, text: str | None) -> tuple[str | None, str | None]:
    """The columns of two texts that are judged together, such as a premise and a hypothesis."""
    for first, second in column_hints.PAIRS:
        opens = plain(text) == plain(first) if text else free.named(first) and not free.named("text")
        if opens and free.named(second):
            return free.named(first), free.named(second)
    return None, None


def _named_text(free: _Unclaimed, rows: int) -> str | None:
    # A "comment" column that is mostly empty holds remarks on the texts.
    full = [
        free[name] for name in map(free.named, column_hints.TEXT) if name and len(free[name].cells) > rows / 2
    ]
    texts = [each for each in full if each.shape != "number"]
    return free.named("text", *(each.name for each in texts if not _is_question(each, list(free.values()))))


def _is_question(column: Column, columns: list[Column]) -> bool:
    """Whether a column repeats a few values while another holds varied prose, as a survey's answers do."""
    return column.distinct <= min(_QUESTIONS, len(column.cells) / 2) and any(
        other.is_prose
        and (other.words >= 2 or (column.distinct == 1 and column_hints.suggests_text(other.name)))
        and other.distinct >= 2 * column.distinct
        for other in columns
    )


def _likely_id(free: _Unclaimed, found: list[str], draft: Draft) -> str | None:
    """The first column that is named like an id and never repeats a value."""
    first = next((name for name in found if not column_hints.UNNAMED.fullmatch(name)), None)
    named = [
        *map(free.named, column_hints.ID),
        *(name for name in free if column_hints.suggests_id(name, name == first)),
    ]
    likely = (free[name] for name in dict.fromkeys(named) if name)
    return next((each.name for each in likely if 0 < each.words <= 2 and _is_unique(each, draft)), None)


def _named_label(free: _Unclaimed, draft: Draft) -> str | None:
    name = free.named(*column_hints.LABEL.get(draft.spec.kind, column_hints.ANY_LABEL))
    # In stance data "target" is what the text is about, so only its values make it the label.
    if name and plain(name) == "target" and draft.spec.kind == "classify":
        is_classes = free[name].shape == "number" or free[name].holds(term.name for term in draft.spec.labels)
        return name if is_classes else None
    return name


def _own_context(free: _Unclaimed, draft: Draft) -> list[str]:
    """Context as the native record and our tables hold it."""
    values = (fields.get("context") for _, fields in draft.records if "context" in fields)
    is_object = "context" in free and any(str(value).startswith(('{"', "{'", "{}")) for value in values)
    return [name for name in free if name.startswith(CONTEXT_PREFIX) or (name == "context" and is_object)]


def _likely_context(free: _Unclaimed, partner: str | None, draft: Draft) -> list[str | None]:
    likely = [partner, *map(free.named, column_hints.CONTEXT)]
    if draft.options.header is False:
        likely += [name for name, column in free.items() if column.is_prose and column.words > 3]
    return [name for name in likely if name and name in free and free[name].shape != "number"]


def _find(wanted: str, found: Sequence[str]) -> str:
    if wanted in found:
        return wanted
    if wanted.isdecimal() and len(wanted) < 5 and 1 <= int(wanted) <= len(found):
        return found[int(wanted) - 1]
    if len(alike := [name for name in found if plain(name) == plain(wanted)]) == 1:
        return alike[0]
    raise UserError(f'The file has no column "{wanted}". Choose one of {quoted(found[:30])}.')


def _is_unique(column: Column, draft: Draft) -> bool:
    """Whether no value occurs twice in the whole file, of which `column` may be a sample."""
    if not column.is_unique:
        return False
    values = ((line, fields.get(column.name)) for line, fields in draft.records)
    with closing(FirstLines()) as seen:
        return not any(seen.earlier("", str(each), line) for line, each in values if each not in (None, ""))


def _likely_text(columns: list[Column], draft: Draft) -> str:
    prose = [column for column in columns if column.is_prose and not _is_question(column, columns)]
    if draft.options.header is not False:  # a few single words are no text
        prose = [
            each
            for each in prose
            if each.words >= 2 or each.is_unique or column_hints.suggests_text(each.name)
        ]
    if not prose:
        raise UserError("No column seems to hold text. Choose the text column.")
    most = max(column.words for column in prose)
    wordy = [column for column in prose if column.words > 0.4 * most and column.words > min(most - 0.01, 2)]
    if draft.options.header is False:
        return wordy[0].name
    hinted = [column for column in wordy if column_hints.suggests_text(column.name)]
    return max(hinted or wordy, key=lambda column: column.words * len(column.cells)).name


def _could_be_label(column: Column) -> bool:
    return (
        bool(column.cells)
        and not column_hints.PREDICTED.search(column.name)
        and not column.name.startswith("_")
    )


def _likely_labels(columns: list[Column], is_unnamed: bool, draft: Draft) -> list[str]:
    """The columns that hold this task's kind of label. Where columns have names, that takes more evidence."""
    columns = list(filter(_could_be_label, columns))
    if draft.spec.kind == "parse":
        likely = [column for column in columns if column.shape == "form"] or (columns if is_unnamed else [])
    elif draft.spec.kind == "classify":
        likely = [column for column in columns if column.holds(term.name for term in draft.spec.labels)]
        likely = likely or [
            column
            for column in columns
            if (is_unnamed or re.search("label|class|sentiment|intent", plain(column.name)))
            and column.words <= 3
            and not (column.shape == "list" and "{" in column.cells[0])
            and not (column.is_unique and len(column.cells) > 20)
            and not plain(column.name).endswith("by")
        ]
    else:
        spans = re.compile(r"""["'](start|start_offset|fragments)["']|[\[(]'?\d+'?,? *'?\d+'?,? *["']""")
        likely = [each for each in columns if each.shape == "list" and any(map(spans.search, each.cells))]
        likely = [column for column in likely if plain(column.name) not in ("tokens", "sents")]
    return [column.name for column in likely]
