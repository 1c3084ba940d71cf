"""A field's value: fitting it to its type, telling what it means, and showing it to a person."""

import datetime as dt
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import lru_cache

import regex  # type: ignore[import-untyped]

from verbicl_core.errors import LabelError
from verbicl_core.records import Json, Term, ValueType
from verbicl_core.tasks.base import quoted
from verbicl_core.tasks.fields import spelling
from verbicl_core.tasks.grounding import fold
from verbicl_core.tasks.replies import match_name
from verbicl_core.tasks.yes_no import read_yes_no

TEXT = ValueType("text")
NOUNS = {
    "text": "text",
    "choice": "a choice",
    "number": "a number",
    "integer": "a whole number",
    "boolean": "yes or no",
    "date": "a date",
    "time": "a time",
    "datetime": "a date and time",
    "record": "a record",
}
# Where a number, a date, a truth value or a choice is due, these words mean that there is none.
_NO_VALUE = re.compile(
    r"[-–—?.]|n/?a|n\.a\.|#n/a|<na>|nan|nat|null|none|nil|\\n|unknown|not (given|specified|stated|mentioned|provided)",
    re.IGNORECASE,
)
_ISO_TIME = r"\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[-+]\d\d:\d\d)?"
_ISO = {"date": r"\d{4}-\d\d-\d\d", "time": _ISO_TIME, "datetime": rf"\d{{4}}-\d\d-\d\dT{_ISO_TIME}"}
_PATTERN_SECONDS = 1


@dataclass(frozen=True)
class Habits:
    """How one source writes the numbers and dates that could be read in two ways. `year` fills in a missing one."""

    decimal_comma: bool = False
    day_first: bool | None = None
    year: int | None = None


_UNKNOWN = Habits()


class AmbiguousDate(LabelError):
    """A date in figures could have its day first or second. `readings` holds both."""

    def __init__(self, words: str, readings: Sequence[str]) -> None:
        super().__init__(f'"{words}" could be {" or ".join(readings)}. Write the one that you mean.')
        self.readings = readings


def type_of(term: Term) -> ValueType:
    return term.type or TEXT


def one_of(type_: ValueType) -> ValueType:
    """Returns the type of a list's members."""
    return replace(type_, many=False) if type_.many else type_


def is_empty(value: Json) -> bool:
    return value is None or value == []


def blank(type_: ValueType) -> Json:
    """Returns the value of a field that the text does not give."""
    return [] if type_.many and not type_.nullable else None


def means_nothing(words: str) -> bool:
    return bool(_NO_VALUE.fullmatch(words.strip()))


def members(value: Json) -> list[Json]:
    return value if isinstance(value, list) else [] if value is None else [value]


def fit(value: Json, type_: ValueType, habits: Habits = _UNKNOWN) -> Json:
    """Returns the value in its type's own spelling, or raises LabelError."""
    value = list(value) if isinstance(value, tuple) else value
    fitted = [each for each in (_fit_one(one, type_, habits) for one in members(value)) if each is not None]
    if not fitted:
        return [] if type_.many and value == [] else blank(type_)
    limits = dict(type_.limits)
    if not type_.many or type_.kind == "choice" or limits.get("uniqueItems"):
        distinct: dict[str, Json] = {}
        for each in fitted:
            distinct.setdefault(meaning(each, type_), each)
        fitted = list(distinct.values())
    if not type_.many:
        if fitted[1:]:
            raise LabelError(f"It takes one value, and has {len(fitted)}: {_brief(fitted)}.")
        return fitted[0]
    for keyword in ("minItems", "maxItems"):
        _check_limit(keyword, limits.get(keyword), fitted, len(fitted))
    return fitted


def _fit_one(value: Json, type_: ValueType, habits: Habits) -> Json:
    if value is None or (isinstance(value, str) and not value.strip()):
        return None
    if type_.kind == "record" and isinstance(value, dict):
        return _fit_record(value, type_, habits)
    if isinstance(value, dt.date | dt.time):
        value = value.isoformat()
    found = None if isinstance(value, dict | list) else _read(value, type_, habits)
    if found is None:
        if isinstance(value, str | float) and means_nothing(str(value)):
            return None
        wanted = f"one of {quoted(map(shown, type_.choices[:20]))}" if type_.choices else NOUNS[type_.kind]
        raise LabelError(f"{_brief(value)} is not {wanted}.")
    for keyword, limit in type_.limits:
        if not keyword.endswith("Items"):
            _check_limit(keyword, limit, found, len(found) if isinstance(found, str) else found)
    return found


def _read(value: Json, type_: ValueType, habits: Habits) -> Json:
    if isinstance(value, float) and (value := spelling.plain_number(value)) is None:
        return None
    words = value.strip() if isinstance(value, str) else json.dumps(value, default=str).strip('"')
    match type_.kind:
        case "text":
            return words
        case "boolean":
            return read_yes_no(words)
        case "choice":
            return _choice(words, type_)
        case "number" | "integer":
            is_whole = type_.kind == "integer"
            is_read = isinstance(value, int | float) and not isinstance(value, bool)
            number = value if is_read else spelling.read_number(words, habits.decimal_comma, whole=is_whole)
            return None if is_whole and not isinstance(number, int) else number
        case "date" | "time" | "datetime":
            return _moment(words, type_.kind, habits)
    return None


def _choice(words: str, type_: ValueType) -> Json:
    named = {shown(choice).strip(): choice for choice in type_.choices}
    named = {old: named[new] for old, new in type_.former if new in named} | named
    if name := match_name(words, list(named)) or match_name(words.removesuffix("."), list(named)):
        return named[name]
    # A spreadsheet makes 1.0 of 1, and TRUE of a yes.
    for read in (_exact_number, read_yes_no):
        alike = [choice for name, choice in named.items() if read(name) == read(words) is not None]
        if len(alike) == 1:
            return alike[0]
    return None


def _exact_number(words: str) -> Decimal | None:
    return Decimal(words.replace(",", ".")) if re.fullmatch(r"-?\d+([.,]\d+)?", words) else None


def _moment(words: str, kind: str, habits: Habits) -> str | None:
    readings: Sequence[dt.date | dt.time]
    if kind == "time":
        readings = [time] if (time := spelling.read_time(words)) is not None else []
    else:
        readings = (spelling.read_dates if kind == "date" else spelling.read_moments)(words, habits.year)
    written = [each.isoformat() for each in readings]
    if written[1:] and habits.day_first is None:
        raise AmbiguousDate(words, written)
    if not written:
        return None
    return words if re.fullmatch(_ISO[kind], words) else written[0 if habits.day_first else -1]


def _fit_record(record: Mapping[str, Json], type_: ValueType, habits: Habits) -> Json:
    parts = {term.name: type_of(term) for term in type_.fields}
    names = {old: new for old, new in type_.former if new in parts} | {name: name for name in parts}
    fitted = dict.fromkeys(parts)
    for key, value in record.items():
        if name := names.get(match_name(str(key), list(names)) or ""):
            try:
                fitted[name] = fit([fitted[name], *members(value)], parts[name], habits)
            except LabelError as error:
                raise LabelError(f'"{name}": {error}') from None
        elif not is_empty(value):
            raise LabelError(f'A record has "{key}", which is not one of {quoted(parts)}.')
    return fitted if any(each is not None for each in fitted.values()) else None


def _check_limit(keyword: str, limit: Json, value: Json, size: Json) -> None:
    match keyword:
        case _ if limit is None:
            return
        case "minimum" | "minLength" | "minItems":
            holds = size >= limit
        case "maximum" | "maxLength" | "maxItems":
            holds = size <= limit
        case "exclusiveMinimum":
            holds = size > limit
        case "exclusiveMaximum":
            holds = size < limit
        case "multipleOf":
            times = Decimal(str(size)) / Decimal(str(limit))
            holds = times == times.to_integral_value()
        case _:
            try:
                holds = bool(regex.search(limit, value, timeout=_PATTERN_SECONDS))
            except TimeoutError:
                holds = False
    if not holds:
        raise LabelError(f'{_brief(value)} is outside the limit "{keyword}", which is {limit}.')


def _brief(value: Json) -> str:
    written = json.dumps(value, ensure_ascii=False, default=str)
    return written if len(written) <= 60 else f"{written[:60]}…"


def likely_type(values: Sequence[Json]) -> ValueType:
    """Returns the narrowest type that holds these JSON values of a field with no schema."""
    many = any(isinstance(value, list) for value in values)
    every = [each for value in values for each in members(value) if each is not None]
    if many and every and all(isinstance(each, dict) for each in every):
        parts = dict.fromkeys(str(name) for each in every for name in each if str(name).strip())
        fields = (Term(name, type=one_of(likely_type([each.get(name) for each in every]))) for name in parts)
        return ValueType("record", many, fields=tuple(fields))
    if every and all(isinstance(each, bool) for each in every):
        return ValueType("boolean", many)
    if every and all(type(each) in (int, float) for each in every):
        return ValueType("number", many)
    if every and all(isinstance(each, str) and _is_iso_date(each) for each in every):
        return ValueType("date", many)
    return ValueType("text", many)


def _is_iso_date(words: str) -> bool:
    return bool(re.fullmatch(_ISO["date"], words) and spelling.read_dates(words))


def meaning(value: Json, type_: ValueType) -> str:
    """Returns a key that is equal for one value, or one record, however it is spelt."""
    if isinstance(value, dict):
        parts = {term.name: type_of(term) for term in type_.fields}
        given = ((name, each) for name, each in value.items() if each is not None)
        return json.dumps(sorted((name, meaning(each, parts.get(name, TEXT))) for name, each in given))
    if not isinstance(value, str) or type_.kind == "choice":
        return shown(value)
    if type_.kind == "time" and (time := spelling.read_time(value)) is not None:
        return time.isoformat()
    if type_.kind == "datetime" and (moments := spelling.read_moments(value)):
        return str(moments[0].timestamp()) if moments[0].tzinfo else moments[0].isoformat()
    return _folded(value)


@lru_cache(65_536)
def _folded(words: str) -> str:
    """Passes over case, accents, spacing, the style of quotes and dashes, and a last full stop."""
    return fold(words).strip("'").rstrip(".,") or words


def shown(value: Json) -> str:
    """Returns one value as a person reads it."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, dict):
        return ", ".join(f"{name}: {shown(each)}" for name, each in value.items() if each is not None)
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def described(type_: ValueType) -> str:
    """Returns a type in a few words, such as "a list of dates"."""
    if type_.kind == "choice":
        return f"{'any' if type_.many else 'one'} of {quoted(map(shown, type_.choices))}"
    parts = ", ".join(f'"{term.name}" ({described(type_of(term))})' for term in type_.fields)
    noun = f"a record of {parts}" if parts else NOUNS[type_.kind]
    return f"a list, each {noun}" if type_.many else noun
