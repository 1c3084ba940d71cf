"""How well a run's confidence tells its right answers from its wrong ones."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from verbicl_core.metrics.scores import Estimate
from verbicl_core.records import Prediction

# Ranks below every confidence, so that no threshold lets an unusable reply through.
UNUSABLE = -1.0
_Z = 1.959964
_STEPS = 10_000
_MOST_POINTS = 100


@dataclass(frozen=True)
class Point:
    """The answers at least this sure: their number, their share of all, and the share of them that is wrong.

    The last point's `confidence` is None if it takes in unusable replies.
    """

    confidence: float | None
    count: int
    coverage: float
    risk: float


@dataclass(frozen=True)
class Separation:
    """`auroc` is the chance that a right answer is surer than a wrong one, a tie counting half.

    Where it is None, `undefined` says why. `curve` runs from the surest answers to all of them.
    """

    auroc: Estimate | None
    undefined: str
    right: int
    wrong: int
    curve: list[Point]


def sureness(prediction: Prediction) -> float:
    """What predictions are ranked by."""
    return (prediction.confidence or 0.0) if prediction.status == "ok" else UNUSABLE


def separation(predictions: Sequence[Prediction], rights: Sequence[bool]) -> Separation:
    right, wrong = sum(rights), len(rights) - sum(rights)
    if all(each.confidence is None for each in predictions if each.status == "ok"):
        return Separation(None, "None of these answers has a confidence.", right, wrong, [])
    counts = Counter(zip(map(sureness, predictions), rights, strict=True))
    curve, wins, kept, errors = [], 0.0, 0, 0
    for level in sorted({level for level, _ in counts}, reverse=True):
        good, bad = counts[level, True], counts[level, False]
        wins += bad * (kept - errors + good / 2)
        kept, errors = kept + good + bad, errors + bad
        curve.append(Point(None if level == UNUSABLE else level, kept, kept / len(rights), errors / kept))
    curve = list({math.ceil(point.coverage * _MOST_POINTS): point for point in curve}.values())
    if not right or not wrong:
        why = f"Every answer is {'right' if right else 'wrong'}, so there is nothing to tell apart."
        return Separation(None, why, right, wrong, curve)
    area = wins / (right * wrong)
    interval = (_lower_end(area, right, wrong), 1 - _lower_end(1 - area, right, wrong))
    return Separation(Estimate(area, interval), "", right, wrong, curve)


def _lower_end(area: float, right: int, wrong: int) -> float:
    """Newcombe's score interval. It takes the variance at the end that it tests, so it holds near 0 and 1."""
    others = (right + wrong) / 2 - 1

    def plausible(step: int) -> bool:
        end = step / _STEPS
        spread = 1 + others * ((1 - end) / (2 - end) + end / (1 + end))
        return area - end <= _Z * math.sqrt(end * (1 - end) * spread / (right * wrong))

    return min(area, bisect_left(range(_STEPS), True, key=plausible) / _STEPS)
