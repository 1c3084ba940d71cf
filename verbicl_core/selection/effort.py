"""How long a text takes to label: a guess from its length, until the project has labelling times of its own."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil

import numpy as np

from verbicl_core.coverage.tokens import Floats
from verbicl_core.coverage.words import words
from verbicl_core.tasks import Task

USUAL_OVERHEAD = 8
ENOUGH_TIMES = 5
_OVERHEADS = (2, 4, 8, 16, 32, 64, 128)
# A label that took this many times more or less than its length suggests was a coffee break or a slip.
_OUTLIER = 4
# How much better, in summed log errors, twice or half the usual overhead must fit. A few times cannot show it.
_EVIDENCE = 0.4


@dataclass(frozen=True, slots=True)
class Effort:
    """Besides its own words, every text takes the time of `overhead` more. `timed` labels gave these figures."""

    seconds_a_word: float
    overhead: int = USUAL_OVERHEAD
    timed: int = 0

    def milliseconds(self, text: str) -> int:
        """Whole numbers, so that a budget's sums are exact."""
        return ceil(1000 * self.seconds_a_word * (len(words(text)) + self.overhead))


def estimate_effort(task: Task, times: Sequence[tuple[str, float]]) -> Effort:
    """From each labelled text and the seconds that it took."""
    if len(times) < ENOUGH_TIMES:
        return Effort(task.seconds_a_word)
    lengths = np.array([len(words(text)) for text, _ in times], float)
    seconds = np.array([spent for _, spent in times], float)

    def errors(overhead: int) -> Floats:
        paces = np.log(seconds / (lengths + overhead))
        return np.asarray(np.abs(paces - np.quantile(paces, 0.5, method="lower")))

    def misfit(overhead: int) -> float:
        capped = np.minimum(errors(overhead), np.log(_OUTLIER))
        return float(capped.sum() + _EVIDENCE * abs(np.log2(overhead / USUAL_OVERHEAD)))

    overhead = min(_OVERHEADS, key=misfit)
    usual = errors(overhead) < np.log(_OUTLIER)
    # A mean, since a budget is a sum and slow labels count in it. The median would promise too many.
    return Effort(float(seconds[usual].sum() / (lengths[usual] + overhead).sum()), overhead, len(times))
