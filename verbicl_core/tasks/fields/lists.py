"""A list that is written as one text, as it is in a spreadsheet's cell."""

import re

from verbicl_core.records import ValueType
from verbicl_core.tasks.fields.places import readings
from verbicl_core.tasks.fields.values import means_nothing

# These are seldom part of a value, so where one of them joins a list, a comma does not.
JOINERS = ";|\n"
_BRACKETED = re.compile(r"\[([^\[\]]*)\]|\{([^{}]*)\}")
_BULLET = re.compile(r"\s*([-*•]|\d+[.)])\s+")
_MOST_COMMAS_A_VALUE = 8


def split_list(words: str, type_: ValueType, joiners: str = "") -> list[str]:
    """Returns the list's members. With no `joiners`, they are joined by commas."""
    # A choice, a number or a date may have a comma of its own.
    if means_nothing(words) or (type_.kind not in ("text", "integer") and readings(words, type_)):
        return [words]
    if bracketed := _BRACKETED.fullmatch(words.strip()):
        words = bracketed[1] or bracketed[2] or ""
    if not joiners and type_.kind in ("number", "integer") and ", " in words:
        return words.split(", ")
    marks = joiners or ","
    parts = [
        part for part in re.findall(rf'\s*"[^"]*"(?=\s*(?:[{marks}]|\Z))|[^{marks}]+', words) if part.strip()
    ]
    if "\n" in words and all(map(_BULLET.match, parts)):
        parts = [_BULLET.sub("", part, count=1) for part in parts]
    parts = [re.sub(r'\A\s*"([^"]*)"\s*\Z', r"\1", part) for part in parts]
    return _rejoined(parts, type_) if not joiners and type_.kind in ("choice", "date", "datetime") else parts


def _rejoined(parts: list[str], type_: ValueType) -> list[str]:
    """Puts together the pieces of values such as "March 14, 2027", which a split at commas has parted."""
    values, start = [], 0
    while start < len(parts):
        ends = range(min(len(parts), start + 1 + _MOST_COMMAS_A_VALUE), start + 1, -1)
        end = next((end for end in ends if readings(",".join(parts[start:end]), type_)), start + 1)
        values.append(",".join(parts[start:end]))
        start = end
    return values


def as_list(words: str, type_: ValueType) -> list[str]:
    """Splits the text of a field that has become a list. Commas part no list of texts, which may hold their own."""
    return split_list(words, type_, JOINERS if type_.kind == "text" or set(JOINERS) & set(words) else "")
