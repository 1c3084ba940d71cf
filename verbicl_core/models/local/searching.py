"""Beam search inside a grammar. The beams are branches of one sequence, so they share the prompt's cache."""

import math
from dataclasses import dataclass

import torch
from llguidance import LLMatcher
from torch import Tensor

from verbicl_core.models.local.decoding import Branch, Decoder, Prompt
from verbicl_core.models.local.stopping import is_looping

# A beam this many nats behind the best is dropped.
MARGIN = 7.0


@dataclass(frozen=True, slots=True)
class _Beam:
    tokens: list[int]
    total: float
    matcher: LLMatcher
    branch: Branch


def search(
    decoder: Decoder, prompt: Prompt, matcher: LLMatcher, width: int, limit: int
) -> list[tuple[list[int], float]]:
    """Whole replies of at most `limit` tokens, each with its log-probability, the likeliest first."""
    width = width if decoder.can_branch else 1
    live = [_Beam([], 0.0, matcher, decoder.trunk(prompt))]
    ended: list[_Beam] = []
    while live:
        floor = _floor(ended, width)
        steps = sorted((step for beam in live for step in _steps(beam, width)), key=lambda step: -step[0])
        steps = [step for step in steps[:width] if step[0] > max(floor, steps[0][0] - MARGIN)]
        moves = [move for _, beam, token in steps if (move := _move(beam, token, limit))]
        grown = decoder.grow([(beam.branch, tokens) for beam, tokens, _ in moves]) if moves else []
        live = []
        for (beam, tokens, moved), (branch, gain) in zip(moves, grown, strict=True):
            longer = _Beam(beam.tokens + tokens, beam.total + gain, moved, branch)
            (ended if moved.is_accepting() else live).append(longer)
    return [(beam.tokens, beam.total) for beam in sorted(ended, key=lambda beam: -beam.total)]


def _floor(ended: list[_Beam], width: int) -> float:
    """A beam only gets less likely, so one below this can no longer matter."""
    totals = sorted((beam.total for beam in ended), reverse=True)
    return max([total - MARGIN for total in totals[:1]] + totals[width - 1 : width], default=-math.inf)


def _steps(beam: _Beam, width: int) -> list[tuple[float, _Beam, int]]:
    """The likeliest next tokens that the grammar allows, each with the total that it would bring."""
    allowed = torch.frombuffer(bytearray(beam.matcher.compute_logit_bias()), dtype=torch.uint8)
    scores: Tensor = beam.branch.scores[: len(allowed)].masked_fill(allowed == 0, -math.inf)
    values, tokens = scores.topk(min(width, len(scores)))
    return [(beam.total + v, beam, token) for v, token in zip(values.tolist(), tokens.tolist(), strict=True)]


def _move(beam: _Beam, token: int, limit: int) -> tuple[_Beam, list[int], LLMatcher] | None:
    """The token with those that the grammar then forces, which need no pass of their own."""
    matcher = beam.matcher.deep_copy()
    matcher.consume_token(token)
    forced = [] if matcher.is_accepting() else matcher.compute_ff_tokens()
    matcher.consume_tokens(forced)
    whole = [*beam.tokens, token, *forced]
    if matcher.is_error() or len(whole) > limit or is_looping(whole):
        return None
    return beam, [token, *forced], matcher
