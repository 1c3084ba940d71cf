"""Test-set leakage: the texts that a score must leave out, because their labels could be shown to the model."""

import unicodedata
from collections.abc import Iterable

from verbicl_core.records import Demonstration, Example


def seen_in_labels(examples: Iterable[Example], labelled: Iterable[Demonstration]) -> set[str]:
    """Returns the ids of the examples that repeat a labelled one, apart from case, spacing and Unicode form."""
    known = {_identity(each.example) for each in labelled}
    return {example.id for example in examples if _identity(example) in known}


def _identity(example: Example) -> tuple[str, frozenset[tuple[str, str]]]:
    context = frozenset((name, _folded(value)) for name, value in example.context.items() if value.strip())
    return _folded(example.text), context


def _folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())
