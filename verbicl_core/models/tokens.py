"""How many tokens a text is likely to take."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

# Brackets, quotes and digits take more tokens than their bytes suggest, and forms and JSON are full of them.
_TOKEN = re.compile(rb"[A-Za-z]{1,7}|[!-/:-@\[-`{-~]{1,2}|[0-9\n]|[\x80-\xff]{1,3}")
_JSON_KEY = re.compile(r'\W{0,8}"[\w -]{1,80}": \W{0,8}')


@dataclass(frozen=True, slots=True)
class CallSize:
    """A call's tokens. The model has read the first `reused_tokens` before.

    A local model weighs up to so many `answers`, and takes no step for the `forced_share` of a reply's tokens.
    """

    input_tokens: float
    output_tokens: float
    reused_tokens: float = 0
    answers: int = 1
    forced_share: float = 0


def estimate_tokens(text: str) -> int:
    """Counts four bytes as a token, which holds across scripts better than a count of characters.

    A reply's limit comes from this, and is part of its stored key, so it must not change.
    """
    return math.ceil(len(text.encode(errors="replace")) / 4)


def forecast_tokens(text: str) -> int:
    """Estimates more closely, for forecasts about a model whose tokenizer is not at hand."""
    return len(_TOKEN.findall(text.encode(errors="replace")))


def forced_share(replies: Sequence[str]) -> float:
    """Returns the share of the tokens that a grammar writes or a guess gets right: all but one of each JSON key's."""
    tokens = forecast_tokens(whole := "\n".join(replies))
    return 1 - forecast_tokens(_JSON_KEY.sub(" k ", whole)) / tokens if tokens else 0.0
