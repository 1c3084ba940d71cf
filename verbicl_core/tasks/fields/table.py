"""A label in a table, with one column for each field."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

from verbicl_core.errors import LabelError
from verbicl_core.records import Json, ValueType
from verbicl_core.tasks.base import Cells, LabelColumns, quoted
from verbicl_core.tasks.fields import places, spelling
from verbicl_core.tasks.fields.lists import JOINERS, split_list
from verbicl_core.tasks.fields.values import AmbiguousDate, Habits, fit, likely_type, one_of
from verbicl_core.tasks.grounding import occurrences
from verbicl_core.tasks.replies import match_name
from verbicl_core.tasks.yes_no import read_yes_no

# Spreadsheets, pandas, R and databases write these for a missing value. A text that is one of them goes in quotes.
_MISSING = re.compile(
    r'("*)(#N/A|#VALUE!|#REF!|#NAME\?|#DIV/0!|N/A|n/a|NA|<NA>|nan|NaN|NULL|null|None|\\N|-)\1'
)
# This is how the E2E data and its kin write a label: name[Blue Spice], area[city centre].
_SLOT = re.compile(r"\s*([^\[\],]+)\[([^\[\]]*)\]\s*(?:,|\Z)")
_OBJECT = re.compile(r"\s*\{(\s*\}|[^:]*:)")
_SIGNS = {"number": spelling.uses_decimal_comma, "date": spelling.puts_day_first}
_DOUBTFUL_NUMBER = re.compile(r"\D*[1-9]\d{0,2}\.\d{3}\D*")
_SAMPLE = 200
_EXACT_DIGITS = 15


def to_cell(value: Json) -> Json:
    if isinstance(value, str) and _MISSING.fullmatch(value):
        return f'"{value}"'
    # A workbook would round a longer number.
    return repr(value) if isinstance(value, float) and float(f"{value:.{_EXACT_DIGITS}g}") != value else value


def from_slots(cell: str) -> dict[str, Json] | None:
    """Reads a whole label written as slots, or returns None. A slot that recurs gives a list."""
    label: dict[str, list[str]] = {}
    at = 0
    while at < len(cell) and (slot := _SLOT.match(cell, at)):
        label.setdefault(slot[1].strip(), []).append(slot[2])
        at = slot.end()
    return (
        {name: each if each[1:] else each[0] for name, each in label.items()}
        if label and at == len(cell)
        else None
    )


def find_columns(
    types: Mapping[str, ValueType], columns: Mapping[str, Iterable[Json]], is_chosen: bool
) -> LabelColumns | None:
    """Matches columns to fields by name. With no fields yet, each chosen column becomes one."""
    whole = (
        columns if is_chosen and len(columns) == 1 else [name for name in columns if name.lower() == "label"]
    )
    if any(_holds_whole_labels(columns[name]) for name in whole):
        return None
    remarks = []
    if not types:
        if not is_chosen:
            return None
        types = {name: _likely_type(cells) for name, cells in columns.items()}
        if joined := [
            name for name in types if types[name] == ValueType("text") and _has_lists(columns[name])
        ]:
            remarks.append(
                f"Each cell of {quoted(joined)} was read as one text. To split it into several values, make the "
                "field a list on the Data page."
            )
    found = {name: column for name in types if (column := match_name(name, list(columns)))}
    found = {name: column for name, column in found.items() if column == name or column not in types}
    if not found:
        return None
    missing = [name for name in types if name not in found]
    # A pool often has a column such as "date" or "id" of its own, which is no label.
    if not is_chosen and len(found) <= len(missing):
        advice = (
            f"Only {quoted(found.values())} of the fields has a column, so no labels were read. "
            "If it holds labels, choose it as a label column."
        )
        return LabelColumns((), lambda text, rows: None, [advice])
    scanned = {name: _Column.scan(column, types[name], columns[column]) for name, column in found.items()}
    readers = {name: each.settled_by(scanned.values()) for name, each in scanned.items()}

    def read(text: str, rows: Sequence[Cells]) -> Json:
        return {name: reader.read(text, rows[0][reader.name]) for name, reader in readers.items()}

    remarks += [remark for reader in readers.values() for remark in reader.remarks]
    if missing:
        remarks.append(f"Fields with no column, read as empty: {quoted(missing[:20])}.")
    return LabelColumns(
        list(found.values()), read, remarks, [found[name] for name in found if types[name].many]
    )


def _filled(cells: Iterable[Json]) -> Iterable[Json]:
    return (cell for cell in cells if cell is not None and str(cell).strip())


def _holds_whole_labels(cells: Iterable[Json]) -> bool:
    sample = list(islice(_filled(cells), _SAMPLE))
    whole = sum(isinstance(c, dict) or bool(_OBJECT.match(str(c)) or from_slots(str(c))) for c in sample)
    return 2 * whole > len(sample)


def _has_lists(cells: Iterable[Json]) -> bool:
    return any(re.search("[;|]", str(cell)) for cell in islice(_filled(cells), _SAMPLE))


def _likely_type(cells: Iterable[Json]) -> ValueType:
    """Returns the narrowest type that reads every cell. Digits that start with 0 are a code, and stay text."""
    distinct = {
        cell if isinstance(cell, str) else json.dumps(cell, default=str)
        for cell in _filled(cells)
        if not _MISSING.fullmatch(str(cell))
    }
    if distinct and all(cell.startswith("[") for cell in distinct):
        try:
            return likely_type([json.loads(cell) for cell in distinct])
        except (ValueError, RecursionError):
            return ValueType("text", many=True)
    tests = {
        # A column of 0 and 1 may count something, and one of F may be a grade.
        ValueType("boolean"): lambda cell: (
            read_yes_no(cell) is not None and not re.fullmatch(r"\d.*|[Ff]", cell)
        ),
        ValueType("number"): lambda cell: (
            not re.search(r"^0\d|^\+|[^\W\d]|\d \d", re.sub(r"(?i)e[-+]\d+$", "", cell))
            and spelling.read_number(cell) is not None
        ),
        ValueType("date"): lambda cell: (
            not cell.isdecimal() and ":" not in cell and bool(spelling.read_dates(cell))
        ),
    }
    return next(
        (type_ for type_, test in tests.items() if distinct and all(map(test, distinct))), ValueType("text")
    )


def _family(type_: ValueType) -> str:
    return "date" if type_.kind == "datetime" else type_.kind


@dataclass(frozen=True)
class _Column:
    """Reads one field's cells, in the light of all the column's others.

    `shown` holds what they show of the decimal comma or of the day coming first: yes, no, both or nothing.
    `doubtful` is a number whose point may group thousands.
    """

    name: str
    type: ValueType
    shown: frozenset[bool]
    joiners: str
    doubtful: str

    @classmethod
    def scan(cls, name: str, type_: ValueType, cells: Iterable[Json]) -> "_Column":
        sign = _SIGNS.get(_family(type_))
        shown, joiners, doubtful = set[bool](), set[str](), ""
        for cell in cells if sign or type_.many else ():
            if isinstance(cell, str) and not cell.startswith("["):
                if sign and (way := sign(cell)) is not None:
                    shown.add(way)
                elif type_.kind == "number" and not doubtful and _DOUBTFUL_NUMBER.fullmatch(cell):
                    doubtful = cell
                joiners.update(each for each in JOINERS if each in cell)
        return cls(name, type_, frozenset(shown), "".join(sorted(joiners)), doubtful)

    def settled_by(self, columns: Iterable["_Column"]) -> "_Column":
        """A column that shows neither way is read as the table's other numbers or dates are written."""
        alike = (each.shown for each in columns if _family(each.type) == _family(self.type))
        return self if self.shown else replace(self, shown=frozenset().union(*alike))

    @cached_property
    def habits(self) -> Habits:
        # A column that shows both ways leaves the doubtful cells doubtful.
        usual = True in self.shown if len(self.shown) == 1 else None
        return Habits(decimal_comma=bool(usual)) if self.type.kind == "number" else Habits(day_first=usual)

    @property
    def remarks(self) -> list[str]:
        if self.habits.day_first is not None:
            first = "day" if self.habits.day_first else "month"
            return [f'The dates in "{self.name}" were read with the {first} first.']
        if self.habits.decimal_comma:
            return [f'The numbers in "{self.name}" were read with a decimal comma.']
        if self.doubtful and len(self.shown) != 1:
            return [f'The point in "{self.doubtful}", under "{self.name}", was read as a decimal point.']
        return []

    def read(self, text: str, cell: Json) -> Json:
        try:
            if not isinstance(cell, str):
                return fit(cell, self.type, self.habits)
            if missing := _MISSING.fullmatch(cell.strip()):
                is_value = (
                    self.type.kind == "choice" or missing[1] or (cell != "-" and occurrences(text, cell))
                )
                if not is_value:
                    return None
                cell = cell.strip()[1:-1] if missing[1] else cell
            parts = split_list(cell, self.type, self.joiners) if self.type.many else [cell]
            values = [self._one(text, part) for part in parts]
            return fit(values if any(each is not None for each in values) else None, self.type)
        except LabelError as error:
            raise LabelError(f'The column "{self.name}" does not fit its field. {error}') from None

    def _one(self, text: str, cell: str) -> Json:
        type_ = one_of(self.type)
        try:
            return fit(cell, replace(type_, nullable=True), self.habits)
        except AmbiguousDate as error:
            # The text may spell the date out.
            told = [each for each in error.readings if places.find(text, each, type_)]
            if len(told) != 1:
                raise
            return told[0]
