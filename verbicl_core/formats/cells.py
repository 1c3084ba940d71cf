"""What a column's cells look like: prose, numbers, logical forms or JSON."""

import re
from collections.abc import Iterable
from statistics import fmean

from verbicl_core.records import Json

NUMBER = re.compile(r"[-+]?\d+([.,]\d+)?")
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
