"""Which column holds the text, the label, the id and the context: by name, or else by what it holds."""

import re
from collections.abc import Sequence
from dataclasses import replace

from verbicl_core.errors import UserError
from verbicl_core.formats import column_names as names
from verbicl_core.formats import limits
from verbicl_core.formats.base import Draft, Fields
from verbicl_core.formats.cells import Column
from verbicl_core.formats.column_names import plain
from verbicl_core.tasks import quoted

CONTEXT_PREFIX = "context."
_SAMPLE = 1000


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
    """Resolve the draft's column options to names, and return the names of all columns."""
    found = _names(draft)
    sample = [fields for _, fields in draft.records[:: max(1, len(draft.records) // _SAMPLE)]]
    free = _Unclaimed({name: Column(name, (fields.get(name) for fields in sample)) for name in found})
    # Our exports name their columns exactly, and whatever else they carry is the user's.
    is_ours = "text" in free and (
        "labelled_by" in free or ("split" in free and "pool" in free["split"].cells)
    )
    options, guesses_context = draft.options, draft.spec.kind == "classify" and not is_ours

    # What the user chose comes first, then the usual names, then what the columns hold.
    chosen = (options.text_column, options.label_column, options.id_column, *(options.context_columns or ()))
    text, label, id_, *context = (free.take(wanted and _find(wanted, found)) for wanted in chosen)
    first, partner = _pair(free, text) if guesses_context else (None, None)
    text = text or free.take(first or _named_text(free, len(sample)))
    if id_ is None:
        id_ = free.take(free.named("id") or _unique(free.get(free.named(*names.ID) or "")))
    if label is None:
        label = free.take(free.named("label") if is_ours else _named_label(free, draft))
    text = text or free.take(_likely_text(list(free.values()), draft))
    if id_ is None and options.header is False and found[0] in free and len(free) > (label is None):
        id_ = free.take(_unique(free[found[0]]) if free[found[0]].words == 1 else None)
    if label is None and not is_ours:
        label = free.take(_likely_label(list(free.values()), draft))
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
    return found


def _names(draft: Draft) -> list[str]:
    found: Fields = {}
    for _, fields in draft.records:
        found |= fields
        limits.check_count(len(found), limits.COLUMNS, "columns")
    return list(found)


def _pair(free: _Unclaimed, text: str | None) -> tuple[str | None, str | None]:
    """The columns of two texts that are judged together, such as a premise and a hypothesis."""
    for first, second in names.PAIRS:
        opens = plain(text) == plain(first) if text else free.named(first) and not free.named("text")
        if opens and free.named(second):
            return free.named(first), free.named(second)
    return None, None


def _named_text(free: _Unclaimed, rows: int) -> str | None:
    # A "comment" column that is mostly empty holds remarks on the texts.
    full = [name for name in map(free.named, names.TEXT) if name and len(free[name].cells) > rows / 2]
    return free.named("text", *full)


def _named_label(free: _Unclaimed, draft: Draft) -> str | None:
    name = free.named(*names.LABEL[draft.spec.kind])
    # In stance data "target" is what the text is about, so only its values make it the label.
    if name and plain(name) == "target" and draft.spec.kind == "classify":
        is_classes = free[name].is_numbers or free[name].holds(term.name for term in draft.spec.labels)
        return name if is_classes else None
    return name


def _own_context(free: _Unclaimed, draft: Draft) -> list[str]:
    """Context as the native record and our tables hold it."""
    is_object = "context" in free and any(
        isinstance(fields.get("context"), dict) for _, fields in draft.records
    )
    return [name for name in free if name.startswith(CONTEXT_PREFIX) or (name == "context" and is_object)]


def _likely_context(free: _Unclaimed, partner: str | None, draft: Draft) -> list[str | None]:
    likely = [partner, *map(free.named, names.CONTEXT)]
    if draft.options.header is False:
        likely += [name for name, column in free.items() if column.is_prose and column.words > 3]
    return [name for name in likely if name and name in free and not free[name].is_numbers]


def _find(wanted: str, found: Sequence[str]) -> str:
    if wanted in found:
        return wanted
    if wanted.isdecimal() and len(wanted) < 5 and 1 <= int(wanted) <= len(found):
        return found[int(wanted) - 1]
    if len(alike := [name for name in found if plain(name) == plain(wanted)]) == 1:
        return alike[0]
    raise UserError(f'The file has no column "{wanted}". Choose one of {quoted(found[:30])}.')


def _unique(column: Column | None) -> str | None:
    return column.name if column and column.is_unique else None


def _likely_text(columns: list[Column], draft: Draft) -> str:
    prose = [column for column in columns if column.is_prose and column.words]
    if draft.options.header is not False:  # a column of a few single words is no text
        prose = [column for column in prose if column.words >= 2 or column.is_unique]
    if not prose:
        raise UserError("No column seems to hold text. Choose the text column.")
    most = max(column.words for column in prose)
    wordy = [column for column in prose if column.words > 0.4 * most and column.words > min(most - 0.01, 2)]
    if draft.options.header is False:
        return wordy[0].name
    hinted = [column for column in wordy if any(name in plain(column.name) for name in names.TEXT)]
    best = max(hinted or wordy, key=lambda column: column.words)
    draft.remarks.say(f'The text was taken from the column "{best.name}".')
    return best.name


def _likely_label(columns: list[Column], draft: Draft) -> str | None:
    """The one column that can only be the label. With a header, a stray column needs more evidence."""
    headerless = draft.options.header is False
    columns = [column for column in columns if column.cells and not names.PREDICTED.search(column.name)]
    if draft.spec.kind == "parse":
        likely = [column for column in columns if column.is_forms] or (columns if headerless else [])
    elif draft.spec.kind == "classify":
        likely = [column for column in columns if column.holds(term.name for term in draft.spec.labels)]
        likely = likely or [
            column
            for column in columns
            if (headerless or re.search("label|class|sentiment|intent", plain(column.name)))
            and column.words <= 3
            and not column.is_json
            and not (column.is_unique and len(column.cells) > 20)
            and not plain(column.name).endswith("by")
        ]
    else:
        spans = re.compile(r"""["'](start|start_offset|fragments)["']|\[\d+, ?\d+, ?["']""")
        likely = [column for column in columns if column.is_json and any(map(spans.search, column.cells))]
        likely = [column for column in likely if plain(column.name) not in ("tokens", "sents")]
    if len(likely) == 1:
        if not headerless:
            draft.remarks.say(f'The labels were taken from the column "{likely[0].name}".')
        return likely[0].name
    if unsure := [column.name for column in likely or columns if not column.name.startswith("_")]:
        draft.remarks.say(
            f"No labels were read. If one of {quoted(unsure[:10])} holds them, import with it as the label column."
        )
    return None
