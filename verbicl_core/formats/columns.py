"""Which column holds the text, the label, the id and the context: by name, or else by what it holds."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from statistics import fmean

from verbicl_core.errors import UserError
from verbicl_core.formats import column_names as names
from verbicl_core.formats import limits
from verbicl_core.formats.base import Draft
from verbicl_core.formats.column_names import plain
from verbicl_core.records import Json
from verbicl_core.tasks.base import quoted

CONTEXT_PREFIX = "context."
NUMBER = re.compile(r"[-+]?\d+([.,]\d+)?")
_SAMPLE = 1000
_WORD = re.compile(r"[\u0e00-\u0e7f\u3040-\u9fff]|[^\s\u0e00-\u0e7f\u3040-\u9fff]+")
_FORM = re.compile(r"[(\[].*[)\]]|[\w.:$-]+ ?\(.*\)\.?|(?i:select) .* (?i:from) .*", re.DOTALL)


def word_count(text: str) -> int:
    return len(_WORD.findall(text[:2000]))


def is_form(text: str) -> bool:
    return bool(_FORM.fullmatch(text.strip())) if len(text) < 5000 else text.rstrip().endswith((")", "]"))


class Column:
    """A column's first values, and what they look like."""

    def __init__(self, name: str, values: Iterable[Json]) -> None:
        self.name = name
        filled = [value for value in values if value is not None and value != ""]
        self.cells = [str(value).strip() for value in filled]
        self.distinct = len({cell.casefold() for cell in self.cells})
        self.is_numbers = self._mostly(bool(NUMBER.fullmatch(cell)) for cell in self.cells)
        self.is_json = self._mostly(
            isinstance(value, dict | list) or bool(re.match(r"""\{["']|\[\s*[\[{\]]""", str(value)))
            for value in filled
        )
        self.is_forms = not self.is_json and self._mostly(map(is_form, self.cells))
        self.words = fmean(map(word_count, self.cells)) if self.cells else 0.0

    def _mostly(self, checks: Iterable[bool]) -> bool:
        return sum(checks) > len(self.cells) / 2

    @property
    def is_unique(self) -> bool:
        return self.distinct == len(self.cells)

    @property
    def is_prose(self) -> bool:
        return bool(self.cells) and not (self.is_numbers or self.is_json or self.is_forms)

    def holds(self, allowed: Iterable[str]) -> bool:
        folded = {name.casefold() for name in allowed}
        return self._mostly(cell.casefold() in folded for cell in self.cells)


def choose(draft: Draft) -> list[str]:
    """Resolve the draft's column options to names, and return the names of all columns."""
    found = list(dict.fromkeys(name for _, fields in draft.records for name in fields))
    limits.check_count(len(found), limits.COLUMNS, "columns")
    options, kind = draft.options, draft.spec.kind
    sample = [fields for _, fields in draft.records[:: max(1, len(draft.records) // _SAMPLE)]]
    free = {name: Column(name, (fields.get(name) for fields in sample)) for name in found}
    # Our exports name their columns exactly, and whatever else they carry is the user's.
    is_ours = "text" in free and (
        "labelled_by" in free or ("split" in free and "pool" in free["split"].cells)
    )
    headerless = options.header is False

    def take(name: str | None) -> str | None:
        free.pop(name or "", None)
        return name

    def named(*wanted: str) -> str | None:
        alike = {plain(name): name for name in reversed(free)}
        return next(
            (name if name in free else alike[plain(name)] for name in wanted if plain(name) in alike), None
        )

    text, label, id_ = (
        take(wanted and _find(wanted, found))
        for wanted in (options.text_column, options.label_column, options.id_column)
    )
    context = [_find(wanted, found) for wanted in options.context_columns or ()]
    for name in context:
        take(name)

    partner = None
    if kind == "classify" and not is_ours:
        for first, second in names.PAIRS:
            if named(second) and (
                plain(text) == plain(first) if text else named(first) and not named("text")
            ):
                text, partner = text or take(named(first)), named(second)
                break
    # A "comment" column that is mostly empty holds remarks on the texts.
    full = [name for name in names.TEXT if (key := named(name)) and len(free[key].cells) * 2 > len(sample)]
    text = text or take(named("text", *full))
    if id_ is None:
        id_ = take(named("id") or _unique(free.get(named(*names.ID) or "")))
    if label is None:
        label = named("label") if is_ours else named(*names.LABEL[kind])
        # In stance data "target" is what the text is about, so only its values make it the label.
        if label and plain(label) == "target" and kind == "classify" and not _is_classes(free[label], draft):
            label = None
        take(label)
    text = text or take(_likely_text(list(free.values()), draft))
    if id_ is None and headerless and found[0] in free and len(free) > (label is None):
        id_ = take(_unique(free[found[0]]) if free[found[0]].words == 1 else None)
    if label is None and not is_ours:
        label = take(_likely_label(list(free.values()), draft))
    if options.context_columns is None:
        context = [name for name in free if name.startswith(CONTEXT_PREFIX)]
        if "context" in free and any(isinstance(fields.get("context"), dict) for _, fields in draft.records):
            context.append("context")
        elif kind == "classify" and not is_ours and not context:
            likely = [partner, *map(named, names.CONTEXT)]
            likely += [name for name in free if headerless and free[name].is_prose and free[name].words > 3]
            context = [name for name in likely if name in free and not free[name].is_numbers]
    if text == label:
        raise UserError(f'"{text}" cannot be both the text and the label. Choose another column for one.')
    draft.options = replace(
        options,
        text_column=text,
        label_column=label or "",
        id_column=id_ or "",
        context_columns=tuple(context),
    )
    return found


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


def _is_classes(column: Column, draft: Draft) -> bool:
    return column.is_numbers or column.holds(term.name for term in draft.spec.labels)


def _likely_text(columns: list[Column], draft: Draft) -> str:
    prose = [column for column in columns if column.is_prose]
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
            f"No labels were read. If one of {quoted(unsure[:10])} holds them, choose that column."
        )
    return None
