"""A label in a table: its names joined in one cell, or a column for each class that says yes or no."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby

from verbicl_core.errors import LabelError
from verbicl_core.records import Json, Label
from verbicl_core.tasks.base import Cells, LabelColumns, quoted
from verbicl_core.tasks.replies import match_name
from verbicl_core.tasks.yes_no import read_yes_no

JOINER = "; "
# People and programs write these where they have no answer.
NOT_LABELLED = {"na", "n/a", "#n/a", "nan", "<na>", "null", "\\n", "?", "-1", "-1.0"}
_NONE = re.compile(
    r"[\W_]*(none( (of (the above|these)|appl(y|ies)))?|no[ _](labels?|class(es)?|tags?|topics?))[\W_]*", re.I
)
# Under a class's name, a mark means yes and a dash no.
_MARKS = {"×": True, "○": True, "-": False, "–": False}
_PLAIN_NAME = re.compile(r"[^\W\d_][\w '-]*")
# Such words before a class's name are no part of it, as in "topic_billing" and "Tags [Billing]".
_PREFIX = re.compile(
    r"(?:labels?|class(?:es)?|tags?|topics?|categor(?:y|ies)|cats|is|has)(?:[_.:=]\s*(.+)|\s*\[(.+)\])", re.I
)
_NOT_A_CLASS = re.compile(
    r"id|idx|index|Unnamed: [\d.]+|pred(icted|iction)?[_ .].*|.*[_ .]pred(icted)?", re.I
)
_MOST_STRAY = 0.1
_FEW_ROWS = 10


def means_none(words: str) -> bool:
    """Returns whether the words say that no class applies."""
    return len(words) < 40 and bool(_NONE.fullmatch(words))


def joinable(names: Sequence[str]) -> set[str]:
    """Returns the names if a spreadsheet and an import would leave them all whole in a joined cell, or else none."""
    folded = {name.casefold() for name in names}
    words = Counter(word for name in folded for word in name.split()[:1])
    is_plain = all(_PLAIN_NAME.fullmatch(name) and not means_none(name) for name in names)
    # A space joins classes in some files, which is told by a word that both opens a name and follows in one.
    is_ambiguous = any(word in words for name in folded for word in name.split()[1:])
    is_answer = any(name in NOT_LABELLED or read_yes_no(name) is not None for name in folded)
    return set(names) if is_plain and not is_ambiguous and not is_answer else set()


def class_columns(
    columns: Mapping[str, Iterable[Json]],
    allowed: Sequence[str],
    list_columns: Sequence[str],
    is_chosen: bool,
) -> LabelColumns | None:
    """Finds a column for each class. Unless they were chosen, a column that lists the classes comes first."""
    answers = {name: _answers(name, cells) for name, cells in columns.items()}
    flags = [name for name, count in answers.items() if _is_yes_or_no(count)]
    usual = {"label", "labels", "gold", *list_columns}
    lists = [name for name in columns if name.strip().lower() in usual and not match_name(name, allowed)]
    if is_chosen:
        taken = list(columns) if len(columns) > 1 or (flags and not lists) else []
    elif any(answers[name] and (name not in flags or len(flags) < 3) for name in lists):
        return None
    else:
        flags = [name for name in flags if not _NOT_A_CLASS.fullmatch(name) or name in allowed]
        named = [name for name in columns if _known_class(name, allowed) or (allowed and means_none(name))]
        named = [name for name in named if name in flags or answers[name][None] <= answers[name].total() / 2]
        # A column that says yes in every row, such as "Checked", tells no texts apart.
        varied = [
            name
            for name in flags
            if answers[name][True] < _FEW_ROWS or not all(_says(name, cell) for cell in columns[name])
        ]
        taken = named if set(named) & set(flags) else _longest_run(answers, varied)
    if not taken:
        return None
    classes = _classes_of(taken, allowed)

    def read(text: str, rows: Sequence[Cells]) -> Label:
        [cells] = rows
        said = {name: _says(name, cell) for name, cell in cells.items() if _word(cell)}
        if stray := [name for name, answer in said.items() if answer is None]:
            raise LabelError(
                f'"{str(cells[stray[0]])[:40]}" under "{stray[0]}" is neither yes nor no. Write 1, x or yes where '
                "the class applies, and 0, no or nothing where it does not."
            )
        return [classes[name] for name in said if said[name] and name in classes] if said else None

    left = [name for name in flags if name not in taken]
    remark = f"Columns of yes and no that were not read as classes: {quoted(left[:10])}."
    return LabelColumns(taken, read, [remark] if left else [])


def _word(cell: Json) -> str:
    """Returns a cell in lower case, or "" if it holds no answer."""
    word = "" if cell is None else str(cell).strip().casefold()
    return "" if word in NOT_LABELLED else word


def _says(column: str, cell: Json) -> bool | None:
    """Returns whether a filled cell says yes, or None if it says neither. Surveys repeat the name for yes."""
    word = _word(cell)
    return word == column.casefold() or _MARKS.get(word, read_yes_no(word))


def _answers(column: str, cells: Iterable[Json]) -> Counter[bool | None]:
    """Counts a column's answers, and stops once it is plainly not one of yes and no."""
    count = Counter[bool | None]()
    for cell in filter(_word, cells):
        count[_says(column, cell)] += 1
        if count[None] > max(100, count.total() / 2):
            break
    return count


def _is_yes_or_no(count: Counter[bool | None]) -> bool:
    """A few slips must show as bad rows, and not lose the whole column's class."""
    return bool(count) and count[None] <= max(_MOST_STRAY * count.total(), count.total() > 3)


def _longest_run(answers: Mapping[str, Counter[bool | None]], flags: Sequence[str]) -> list[str]:
    """Returns the most columns of yes and no that stand together, if there are several. Others describe the text."""
    filled = (name for name in answers if answers[name])
    runs = [list(run) for is_flag, run in groupby(filled, set(flags).__contains__) if is_flag]
    longest = max(reversed(runs), key=len, default=[])
    return longest if len(longest) > 1 else []


def _bare(column: str) -> str:
    prefixed = _PREFIX.fullmatch(column)
    return (prefixed[1] or prefixed[2]) if prefixed else column


def _known_class(column: str, allowed: Sequence[str]) -> str | None:
    return match_name(column, allowed) or match_name(_bare(column), allowed)


def _classes_of(columns: Sequence[str], allowed: Sequence[str]) -> dict[str, str]:
    """Returns each column's class. A column such as "None of the above" has none, and only marks a row as labelled."""
    all_prefixed = all(map(_PREFIX.fullmatch, columns))
    spelt = {column: _bare(column) if all_prefixed else column for column in columns}
    known = {column: _known_class(column, allowed) for column in columns}
    return {
        column: known[column] or name
        for column, name in spelt.items()
        if known[column] or not means_none(name)
    }
