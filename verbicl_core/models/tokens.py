"""How many tokens a text is likely to take."""

import math
import re

# Brackets, quotes and digits take more tokens than their bytes suggest, and forms and JSON are full of them.
_TOKEN = re.compile(rb"[A-Za-z]{1,7}|[!-/:-@\[-`{-~]{1,2}|[0-9\n]|[\x80-\xff]{1,3}")


def estimate_tokens(text: str) -> int:
    """Counts four bytes as a token, which holds across scripts better than a count of characters.

    A reply's limit comes from this, and is part of its stored key, so it must not change.
    """
    return math.ceil(len(text.encode(errors="replace")) / 4)


def forecast_tokens(text: str) -> int:
    """Estimates more closely, for forecasts about a model whose tokenizer is not at hand."""
    return len(_TOKEN.findall(text.encode(errors="replace")))
