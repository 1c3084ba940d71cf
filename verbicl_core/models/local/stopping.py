"""Says where a reply ends."""

import re

_JSON_PARTS = re.compile(r'"(?:[^"\\]|\\.)*(?:"|\\?\Z)|[{}]', re.DOTALL)
LOOP_REPEATS = 8
LOOP_TOKENS = 48


def line_end(text: str) -> int | None:
    """The first line break after some content."""
    end = text.find("\n", len(text) - len(text.lstrip()))
    return end if end >= 0 else None


def object_end(text: str) -> int | None:
    """Just past the brace that closes the JSON object with which `text` begins."""
    if not text.lstrip().startswith("{"):
        return None
    depth = 0
    for part in _JSON_PARTS.finditer(text):
        depth += {"{": 1, "}": -1}.get(part[0], 0)
        if depth == 0:
            return part.end()
    return None


def is_looping(tokens: list[int]) -> bool:
    """Whether the reply ends in one run of tokens, repeated more often than an honest answer would."""
    for period in range(1, len(tokens) // LOOP_REPEATS + 1):
        tail = tokens[-max(period * LOOP_REPEATS, LOOP_TOKENS) :]
        if len(tail) >= LOOP_TOKENS and tail[period:] == tail[:-period]:
            return True
    return False
