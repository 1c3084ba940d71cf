"""What any method's picks cover: the curve against random picks, and each pick's new words."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, islice

import numpy as np

from verbicl_core.coverage import Encoder, Tokens
from verbicl_core.coverage.matrix import coverage_matrix, sampled_columns
from verbicl_core.coverage.tokens import Floats, batches
from verbicl_core.coverage.words import is_content, word_tokens
from verbicl_core.records import Example, Fragment
from verbicl_core.selection.effort import Effort
from verbicl_core.selection.pool import RandomStream, cost, distinct, encoder_for, text_bytes

RANDOM_ORDERS = 5
NEW_WORDS = 5
_COLUMNS = 4096
_TEXTS = 1000
_TEXT_BYTES = 300_000
_TOKENS_PER_PRODUCT = 1024


@dataclass(frozen=True, slots=True)
class Explanation:
    """Holds one entry for each pick. A curve is the pool tokens' mean best cosine once `spent` of the budget is used.

    Each pick's new words come best first, and the spares' entries follow the picks'.
    """

    curve: list[float]
    random_curve: list[float]
    new_words: list[list[Fragment]]
    spent: list[int]


def explain(
    examples: Sequence[Example],
    picks: Sequence[int],
    encoder: Encoder,
    seed: int,
    spares: Sequence[int] = (),
    effort: Effort | None = None,
) -> Explanation:
    """Compares the picks with as many random ones or, with an `effort`, with those that take as long to label."""
    if not picks:
        return Explanation([], [], [], [])
    encoder = encoder_for(examples, encoder)

    def cost_of(index: int) -> int:
        return cost(examples[index].text, effort)

    def encode(indices: Sequence[int]) -> list[Tokens]:
        return encoder.encode([examples[index].text for index in indices])

    # These columns are drawn afresh, since those that the selector optimised would flatter it.
    shuffled = distinct(examples, RandomStream.CURVE_TEXTS.rng(seed).permutation(len(examples)))
    sample = next(batches(islice(shuffled, _TEXTS), lambda index: text_bytes(examples[index]), _TEXT_BYTES))
    columns = sampled_columns(encode(sample), _COLUMNS, RandomStream.CURVE_COLUMNS.rng(seed))

    spent = list(accumulate(map(cost_of, picks)))
    rng = RandomStream.RANDOM_ORDERS.rng(seed)
    random_curves = []
    for _ in range(RANDOM_ORDERS):
        order, reached = [], [0]
        for index in distinct(examples, rng.permutation(len(examples))):
            order.append(index)
            reached.append(reached[-1] + cost_of(index))
            if reached[-1] >= spent[-1]:
                break
        random_curves.append(np.interp(spent, reached, [0, *_curve(_covered(encode(order), columns))]))

    listed = [*picks, *spares]
    picked = encode(listed)
    covered = _covered(picked, columns)
    new_words = [
        _new_words(examples[index].text, tokens, columns, before, after)
        for index, tokens, before, after in zip(listed, picked, covered[:-1], covered[1:], strict=True)
    ]
    curve = _curve(covered)[: len(picks)]
    return Explanation(curve.tolist(), np.mean(random_curves, axis=0).tolist(), new_words, spent)


def _covered(picks: Sequence[Tokens], columns: Floats) -> Floats:
    """Returns a matrix whose row i is each column's best cosine after i picks, and never below 0."""
    zeros = np.zeros((1, len(columns)), np.float32)
    return np.maximum.accumulate(np.concatenate([zeros, coverage_matrix(picks, columns)]))


def _curve(covered: Floats) -> Floats:
    # Rounded vectors can pass a cosine of 1 by a hair.
    return np.asarray(np.minimum(covered[1:], 1).sum(axis=1, dtype=np.float64) / max(1, covered.shape[1]))


def _new_words(text: str, tokens: Tokens, columns: Floats, before: Floats, after: Floats) -> list[Fragment]:
    """Returns the words that raise coverage most. Each column's gain goes to the token that covers it."""
    raised = np.flatnonzero(after > before)
    credit = np.zeros(len(tokens))
    vectors = tokens.vectors.astype(np.float32)
    for start in range(0, len(raised), _TOKENS_PER_PRODUCT):
        part = raised[start : start + _TOKENS_PER_PRODUCT]
        # Gains are squared, so that a few close matches count for more than many faint ones.
        np.add.at(credit, (columns[part] @ vectors.T).argmax(axis=1), after[part] ** 2 - before[part] ** 2)
    gains = {span: credit[run].sum() for span, run in word_tokens(text, tokens) if credit[run].any()}
    content = [span for span in gains if is_content(text[slice(*span)])]
    best: dict[str, Fragment] = {}
    for span in sorted(content or gains, key=lambda span: -gains[span]):
        best.setdefault(text[slice(*span)].casefold(), span)
    return list(best.values())[:NEW_WORDS]
