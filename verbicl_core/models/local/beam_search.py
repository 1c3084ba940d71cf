"""Beam search inside a grammar. The beams are branches of one sequence, so they share the prompt's cache.

Every token lowers a reply's probability, so ranking by that would favour the shortest reply that is legal.
A beam's score is instead how far its tokens fall behind the likeliest token at each of their places.
"""

import math
import re
from dataclasses import dataclass

import torch
from llguidance import LLMatcher
from torch import Tensor

from verbicl_core.models.local.decoding import Branch, Decoder, Prompt

# A beam this many nats behind the best is dropped.
MARGIN = 7.0


@dataclass(frozen=True, slots=True)
class Candidate:
    """A reply's tokens and log-probability. Its `score` is 0 if every token was the model's first choice."""

    tokens: list[int]
    score: float
    log_probability: float


@dataclass(frozen=True, slots=True)
class _Beam(Candidate):
    matcher: LLMatcher
    branch: Branch


def search(decoder: Decoder, prompt: Prompt, matcher: LLMatcher, width: int, limit: int) -> list[Candidate]:
    """Returns whole replies of at most `limit` tokens, the best first."""
    width = width if decoder.can_branch else 1
    live = [_Beam([], 0.0, 0.0, matcher, decoder.prefill(prompt))]
    ended: list[Candidate] = []
    while live:
        floor = _floor(ended, width)
        steps = sorted((step for beam in live for step in _steps(beam, width)), key=lambda step: -step[0])
        steps = [step for step in steps[:width] if step[0] > max(floor, steps[0][0] - MARGIN)]
        moves = [move for _, beam, token in steps if (move := _move(beam, token, limit))]
        extended = decoder.extend_beams([(beam.branch, tokens) for beam, tokens, _ in moves]) if moves else []
        live = []
        for (beam, tokens, moved), (branch, gain, best_gain) in zip(moves, extended, strict=True):
            longer = beam.tokens + tokens, beam.score + gain - best_gain, beam.log_probability + gain
            if moved.is_accepting():
                ended.append(Candidate(*longer))
            else:
                live.append(_Beam(*longer, moved, branch))
    return sorted(ended, key=lambda each: -each.score)


def _floor(ended: list[Candidate], width: int) -> float:
    """Returns the score below which a beam can no longer matter, since scores only fall."""
    scores = sorted((each.score for each in ended), reverse=True)
    return max([score - MARGIN for score in scores[:1]] + scores[width - 1 : width], default=-math.inf)


def _steps(beam: _Beam, width: int) -> list[tuple[float, _Beam, int]]:
    """Returns the likeliest next tokens that the grammar allows, each with the score that it would bring."""
    allowed = torch.frombuffer(bytearray(beam.matcher.compute_logit_bias()), dtype=torch.uint8)
    scores: Tensor = beam.branch.scores[: len(allowed)].masked_fill(allowed == 0, -math.inf)
    values, tokens = scores.topk(min(width, len(scores)))
    totals = values - beam.branch.scores.max() + beam.score
    return [(total, beam, token) for total, token in zip(totals.tolist(), tokens.tolist(), strict=True)]


def _move(beam: _Beam, token: int, limit: int) -> tuple[_Beam, list[int], LLMatcher] | None:
    """Returns the token with those that the grammar then forces, which need no pass of their own."""
    matcher = beam.matcher.deep_copy()
    matcher.consume_token(token)
    forced = [] if matcher.is_accepting() else matcher.compute_ff_tokens()
    matcher.consume_tokens(forced)
    whole = [*beam.tokens, token, *forced]
    if matcher.is_error() or len(whole) > limit or is_looping(whole):
        return None
    return beam, [token, *forced], matcher


_JSON_PARTS = re.compile(r'"(?:[^"\\]|\\.)*(?:"|\\?\Z)|[{}]', re.DOTALL)
LOOP_REPEATS = 8
LOOP_TOKENS = 48


def line_end(text: str) -> int | None:
    """Returns the first line break after some content."""
    end = text.find("\n", len(text) - len(text.lstrip()))
    return end if end >= 0 else None


def object_end(text: str) -> int | None:
    """Returns the place just past the brace that closes the JSON object with which `text` begins."""
    if not text.lstrip().startswith("{"):
        return None
    depth = 0
    for part in _JSON_PARTS.finditer(text):
        depth += {"{": 1, "}": -1}.get(part[0], 0)
        if depth == 0:
            return part.end()
    return None


def is_looping(tokens: list[int]) -> bool:
    """Says whether the reply ends in one run of tokens, repeated more often than an honest answer would."""
    for period in range(1, len(tokens) // LOOP_REPEATS + 1):
        tail = tokens[-max(period * LOOP_REPEATS, LOOP_TOKENS) :]
        if len(tail) >= LOOP_TOKENS and tail[period:] == tail[:-period]:
            return True
    return False
