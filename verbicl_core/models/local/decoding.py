"""The three ways to answer: weighing classes, searching inside a grammar, and writing freely.

Each is given the prompt's last tokens, and asks the engine for passes, which it shares with other requests.
"""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from heapq import nlargest
from operator import itemgetter

import numpy as np
import torch
from llguidance import LLMatcher

from verbicl_core.models.local.attention import common_length
from verbicl_core.models.local.engine import Decoding
from verbicl_core.models.local.passes import Branch, Extension, Outcome

# A class or a beam this many nats behind the best is dropped. It has under a thousandth of the best one's weight.
MARGIN = 7.0
# A beam further behind than this is hardly ever right, so it is followed only if no other ends.
NARROW_MARGIN = 3.0
# Even one beam weighs so many next tokens, among which may be a way out of a list.
_LEAST_WEIGHED = 4
_EXITS_TRIED, _CLOSING_TOKENS = 3, 4
LONGEST_GUESS = 8
LOOP_REPEATS = 8
LOOP_TOKENS = 48
_JSON_PARTS = re.compile(r'"(?:[^"\\]|\\.)*(?:"|\\?\Z)|[{}]', re.DOTALL)


@dataclass(frozen=True, slots=True)
class _Fork:
    """The choices that agree on their first `depth` tokens, and the read that weighs what follows those."""

    members: list[int]
    depth: int
    log_probability: float
    extension: Extension


def weigh(start: Extension, choices: list[list[int]], endings: list[int]) -> Decoding[list[float]]:
    """Returns the log-probability of each choice followed by any of the `endings`, or -inf if it is hopeless.

    All choices are read in one pass. Those that begin alike share that reading, and take a pass for each fork.
    """

    def fork(members: list[int], depth: int, total: float, extension: Extension) -> _Fork:
        following = [choices[each][depth] for each in members if len(choices[each]) > depth]
        ends = endings if len(following) < len(members) else []
        return _Fork(members, depth, total, replace(extension, asked=[*dict.fromkeys(following), *ends]))

    totals = [-math.inf] * len(choices)
    forks = [fork(list(range(len(choices))), 0, 0.0, start)]
    while True:
        floor = max([*totals, *(each.log_probability for each in forks)]) - MARGIN
        if not (due := [each for each in forks if each.log_probability >= floor]):
            return totals
        forks = [each for each in forks if each.log_probability < floor]
        for each, outcome in zip(due, (yield [each.extension for each in due]), strict=True):
            total = each.log_probability + outcome.gain
            by_token: dict[int, list[int]] = {}
            for member in each.members:
                if len(choices[member]) > each.depth:
                    by_token.setdefault(choices[member][each.depth], []).append(member)
            for member in each.members:
                if len(choices[member]) == each.depth:
                    totals[member] = total + float(np.logaddexp.reduce(outcome.asked[len(by_token) :]))
            for members, gain in zip(by_token.values(), outcome.asked.tolist(), strict=False):
                rests = [choices[member][each.depth :] for member in members]
                run = rests[0][: common_length(min(rests), max(rests))]
                extension = Extension(outcome.branch, run, scored=True)
                forks.append(fork(members, each.depth + len(run), total + gain, extension))


def write(
    outcome: Outcome,
    context: list[int],
    limit: int,
    is_whole: Callable[[list[int]], bool],
    temperature: float = 0.0,
    seed: int = 0,
) -> Decoding[tuple[list[int], float]]:
    """Writes after the prompt's `outcome`, and returns the tokens and their log-probability.

    Replies mostly copy from their `context`, so each pass also checks a guess at the tokens that follow.
    """
    generator = torch.Generator().manual_seed(seed)
    earlier, tokens, guess, total = "".join(map(chr, context)), list[int](), list[int](), 0.0
    while len(tokens) < limit:
        for token, gain in zip(outcome.favourites, outcome.ceilings, strict=True):
            if temperature and (scores := outcome.scores) is not None:
                token = int(torch.multinomial((scores / temperature).softmax(-1), 1, generator=generator))
                gain = float(scores[token])
            tokens.append(token)
            total += gain
            if len(tokens) == limit or is_whole(tokens) or is_looping(tokens):
                return tokens, total
            if guess[:1] != [token]:
                break
            del guess[0]
        branch = outcome.branch
        if branch.cache is None and not temperature:  # A network's own cache may not wind back.
            branch = Branch(branch.slots[: len(branch.slots) - len(guess)])
            guess = _guess(earlier + "".join(map(chr, tokens)))[: limit - len(tokens) - 1]
        [outcome] = yield [Extension(branch, [tokens[-1], *guess], scored=True, samples=bool(temperature))]
    return tokens, total


def _guess(context: str) -> list[int]:
    """Returns what followed when the context's ending last occurred: as many tokens as the match is long.

    Each character stands for a token, which makes the search quick.
    """
    for length in range(LONGEST_GUESS, 0, -1):
        if (start := context.rfind(context[-length:], 0, -1)) >= 0:
            return list(map(ord, context[start + length : start + 2 * length]))
    return []


@dataclass(frozen=True, slots=True)
class Candidate:
    """A reply's tokens and log-probability. Its `score` is 0 if every token was the model's first choice.

    Every token lowers a reply's probability, so ranking by that would favour the shortest reply that is legal.
    The score is instead how far its tokens fall behind the likeliest token at each of their places.
    """

    tokens: list[int]
    score: float
    log_probability: float

    def longer(self, tokens: list[int], gain: float, best_gain: float) -> "Candidate":
        return Candidate(self.tokens + tokens, self.score + gain - best_gain, self.log_probability + gain)


@dataclass(frozen=True, slots=True)
class _Beam:
    candidate: Candidate
    matcher: LLMatcher
    branch: Branch

    @property
    def token(self) -> int:
        return self.candidate.tokens[-1]


def constrained(extension: Extension, matcher: LLMatcher, width: int) -> Extension:
    """Asks also for the likeliest next tokens that the grammar allows."""
    return replace(extension, width=max(width, _LEAST_WEIGHED), allowed=matcher.compute_logit_bias())


def search(
    outcome: Outcome,
    matcher: LLMatcher,
    width: int,
    limit: int,
    margin: float = MARGIN,
    closes: Callable[[int], int] = lambda token: 0,
) -> Decoding[list[Candidate]]:
    """Goes on from the prompt's `constrained` outcome. Returns whole replies of up to `limit` tokens, best first.

    A small model often never ends a list. If no beam ends, the reply is cut where the model came nearest to ending it,
    with a token that `closes` more than the one that it took.
    """
    steps = _steps(Candidate([], 0.0, 0.0), matcher, outcome)
    ended, exits = yield from _follow(steps, width, limit, margin, closes)
    for _, step in nlargest(_EXITS_TRIED, exits, key=itemgetter(0)):
        if not ended:
            room = min(limit, len(step.candidate.tokens) + _CLOSING_TOKENS)
            ended, _ = yield from _follow([step], 1, room, margin, closes)
    return sorted(ended, key=lambda each: -each.score)


def _follow(
    steps: list[_Beam], width: int, limit: int, margin: float, closes: Callable[[int], int]
) -> Decoding[tuple[list[Candidate], list[tuple[float, _Beam]]]]:
    """Returns the replies that end, and each way out of a list that was passed over, with how far behind it was."""
    ended: list[Candidate] = []
    exits: list[tuple[float, _Beam]] = []
    while steps:
        steps = sorted(steps, key=lambda step: -step.candidate.score)
        best = steps[0]
        floor = max(_floor(ended, width, margin), best.candidate.score - margin)
        taken = [step for step in steps[:width] if step.candidate.score > floor]
        exits += [
            (step.candidate.score - best.candidate.score, step)
            for step in steps[len(taken) :]
            if step.branch is best.branch and closes(step.token) > max(0, closes(best.token))
        ]
        moves = []
        for step in taken:
            if not (move := _move(step, width, limit)):
                continue
            if move[2].tokens:
                moves.append((step.candidate, *move))
            else:
                ended.append(step.candidate)
        outcomes = (yield [extension for *_, extension in moves]) if moves else []
        steps = []
        for (candidate, moved, forced, extension), outcome in zip(moves, outcomes, strict=True):
            longer = candidate.longer(forced, outcome.gain, sum(outcome.ceilings[:-1]))
            if extension.asked:
                ended.append(longer.longer([], float(outcome.asked[0]), outcome.ceilings[-1]))
            else:
                steps += _steps(longer, moved, outcome)
    return ended, exits


def _steps(candidate: Candidate, matcher: LLMatcher, outcome: Outcome) -> list[_Beam]:
    return [
        _Beam(candidate.longer([token], gain, outcome.ceilings[-1]), matcher, outcome.branch)
        for token, gain in outcome.likeliest
        if gain > -math.inf
    ]


def _floor(ended: list[Candidate], width: int, margin: float) -> float:
    """Returns the score below which a beam can no longer matter, since scores only fall."""
    scores = sorted((each.score for each in ended), reverse=True)
    return max([score - margin for score in scores[:1]] + scores[width - 1 : width], default=-math.inf)


def _move(beam: _Beam, width: int, limit: int) -> tuple[LLMatcher, list[int], Extension] | None:
    """Takes the beam's last token and those that the grammar then forces, which need no pass of their own."""
    matcher, token = beam.matcher.deep_copy(), beam.token
    matcher.consume_token(token)
    forced = [] if matcher.is_accepting() else matcher.compute_ff_tokens()
    matcher.consume_tokens(forced)
    whole = beam.candidate.tokens + forced
    if matcher.is_error() or len(whole) > limit or is_looping(whole):
        return None
    tokens = [token, *forced]
    if matcher.is_accepting():  # Nothing follows the last token, so it is weighed but not read.
        return matcher, forced, Extension(beam.branch, tokens[:-1], scored=True, asked=tokens[-1:])
    return matcher, forced, constrained(Extension(beam.branch, tokens, scored=True), matcher, width)


def closings(token: bytes) -> int:
    """Counts the brackets that a token closes, less those that it opens and the commas that promise more."""
    return sum(map(token.count, b"]})")) - sum(map(token.count, b"[{(,"))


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
