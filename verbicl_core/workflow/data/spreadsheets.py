"""What pandas and spreadsheets do to cells that nobody has touched."""

import re
from collections.abc import Sequence
from decimal import Decimal

_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d{1,3})?", re.IGNORECASE)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_PART = re.compile(r"\d+|[^\W\d]+")


def cell_value(cell: str) -> str:
    """Returns a string that is equal for cells of one value, such as `007`, `7` and `7.0`, or `true` and `TRUE`."""
    plain = " ".join(cell.split()).lstrip("'")
    if _NUMBER.fullmatch(plain):
        return str(Decimal(plain).normalize())
    return plain.lower() if plain.lower() in ("true", "false") else plain


def name_with_value(cell: str, names: Sequence[str]) -> str | None:
    """Returns the name that has this cell's value, if exactly one does."""
    alike = [name for name in names if cell_value(name) == cell_value(cell)]
    return alike[0] if len(alike) == 1 else None


def may_become(name: str, cell: str) -> bool:
    """Returns whether a spreadsheet could rewrite `name` as `cell`, such as `1-2` as a date or `10%` as `0.1`."""
    if name.lower() in ("true", "false"):
        return cell.isupper()  # Each language has its own words for them.
    if cell.startswith(("#", "Err:")):
        return name.startswith(("=", "+", "-", "@"))
    before, after = _numbers_in(name), _numbers_in(cell)
    if before and _NUMBER.fullmatch(cell):
        return not _NUMBER.fullmatch(name)
    return bool(before) and before <= after


def _numbers_in(cell: str) -> set[str]:
    """Returns the numbers of a date, a time or an amount, and none for a cell with other words."""
    numbers = set()
    for part in _PART.findall(cell.lower()):
        if part.isdigit():
            numbers.add(part.lstrip("0"))
        elif part[:3] in _MONTHS:
            numbers.add(str(_MONTHS.index(part[:3]) + 1))
        elif part not in ("am", "pm", "t"):
            return set()
    return numbers
