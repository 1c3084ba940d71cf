"""How sure a server's model was of its answer, from the log-probabilities of its tokens."""

import math
import re
from collections.abc import Sequence
from statistics import fmean

_FENCED = re.compile(rb"```[a-zA-Z]*\n(.*?)\s*```", re.DOTALL)
_PLAIN = re.compile(rb"\s*(?:(?:label|output|answer):\s*)?(.*\S)", re.DOTALL | re.IGNORECASE)
_JSON_START = re.compile(rb'\{\s*"|\A\s*\[')
_JSON_PART = re.compile(rb'"(?P<string>(?:[^"\\]|\\.)*)"(?P<key>\s*:)?|(?P<empty>\[\s*\])')


def answer_confidence(text: str, tokens: Sequence[tuple[bytes, float | None]]) -> float | None:
    """The geometric mean probability of the tokens that spell the answer in `text`, or None if none has one.

    Thinking, a code fence and JSON's keys are left out, since they say nothing of whether the answer is right.
    """
    spelt, reply = b"".join(token for token, _ in tokens), text.encode(errors="replace").strip()
    start = spelt.rfind(reply)
    if start < 0:  # the server's tokens do not add up to its text
        start, reply = 0, spelt
    in_answer = bytearray(len(spelt))
    for first, last in _answer_spans(reply):
        in_answer[start + first : start + last] = b"\1" * (last - first)
    counted, at = [], 0
    for token, logprob in tokens:
        if logprob is not None and (not spelt or any(in_answer[at : at + len(token)])):
            counted.append(logprob)
        at += len(token)
    return math.exp(min(0, fmean(counted))) if counted else None


def _answer_spans(reply: bytes) -> list[tuple[int, int]]:
    """The values of a JSON reply, or else the whole of a plain one."""
    body = _FENCED.search(reply) or _PLAIN.match(reply)
    if not body:
        return []
    start, end = body.span(1)
    opening = _JSON_START.search(body[1])
    parts = _JSON_PART.finditer(reply, start + opening.start(), end) if opening else ()
    values = [part.span("empty" if part["empty"] else "string") for part in parts if not part["key"]]
    return values or [(start, end)]
