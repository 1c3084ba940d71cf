"""Grammar rules, in llguidance's Lark notation, for text that a reply must copy from its input."""

import json
from collections.abc import Iterable
from itertools import pairwise

from verbicl_core.tasks.grounding import Affixes, word_edges


def literal(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def one_of(texts: Iterable[str]) -> str:
    return f"({' | '.join(map(literal, texts))})"


def json_substring(text: str, affixes: Affixes) -> str:
    """The terminal WORDS: a run of the text's words or stems, as it is spelt inside a JSON string."""
    line = " ".join(text.split())
    chunks = [literal(line[start:end])[1:-1] for start, end in pairwise(word_edges(line, affixes))]
    runs = json.dumps({"substring_chunks": chunks}, ensure_ascii=False)
    return f"RUN: %regex {runs}\nWORDS: RUN & /[^ ](.*[^ ])?/"
