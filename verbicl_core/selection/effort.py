"""How long a text takes to label: a guess from its length, until the project has labelling times of its own."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil

import numpy as np

from verbicl_core.coverage.tokens import Floats
from verbicl_core.coverage.words import words
from verbicl_core.tasks import Task

DEFAULT_OVERHEAD = 8
MIN_TIMES = 5
_OVERHEADS = (2, 4, 8, 16, 32, 64, 128)
# A label that took this many times more or less than its length suggests was a coffee break or a slip.
_OUTLIER = 4
# Twice or half the default overhead must fit this much better, in summed log errors, which takes many times to show.
_OVERHEAD_PENALTY = 0.4


@dataclass(frozen=True, slots=True)
class Effort:
    """Gives a text the time of its words and of `overhead` more. The figures come from `timed` labels."""

    seconds_a_word: float
    overhead: int = DEFAULT_OVERHEAD
    timed: int = 0

    def milliseconds(self, text: str) -> int:
        """Returns the time to label a text, as a whole number so that a budget's sums are exact."""
        return ceil(1000 * self.seconds_a_word * (len(words(text)) + self.overhead))


def estimate_effort(task: Task, times: Sequence[tuple[str, float]]) -> Effort:
    """Fits the pace to labelled texts and the seconds that each took. With too few, it takes the task's guess."""
    if len(times) < MIN_TIMES:
        return Effort(task.seconds_a_word)
    lengths = np.array([len(words(text)) for text, _ in times], float)
    seconds = np.array([spent for _, spent in times], float)

    def errors(overhead: int) -> Floats:
        paces = np.log(seconds / (lengths + overhead))
        return np.asarray(np.abs(paces - np.quantile(paces, 0.5, method="lower")))

    def loss(overhead: int) -> float:
        capped = np.minimum(errors(overhead), np.log(_OUTLIER))
        return float(capped.sum() + _OVERHEAD_PENALTY * abs(np.log2(overhead / DEFAULT_OVERHEAD)))

    overhead = min(_OVERHEADS, key=loss)
    inliers = errors(overhead) < np.log(_OUTLIER)
    # This is a mean, since a budget is a sum and slow labels count in it. The median would promise too many.
    return Effort(float(seconds[inliers].sum() / (lengths[inliers] + overhead).sum()), overhead, len(times))
