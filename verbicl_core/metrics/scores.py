"""Scores from outcome rows, with intervals. Whole examples are reweighted, since their rows go together."""

import math
import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from verbicl_core.records import CORRECT, Answer, Item, Outcome
from verbicl_core.tasks import Task

# Totals have the shape [..., class, (right, predicted, gold)].
Counts = NDArray[np.float64]
# The outcome rows of each example. An example with nothing to find, and nothing found, has none.
OutcomesByExample = Sequence[Sequence[Outcome]]

RESAMPLES = 2_000
_AT_ONCE = 200
_RIGHT, _PREDICTED, _GOLD = range(3)
_TAIL = 0.025
# The sizes, as multiples of the sample's, among which one is sought that halves its interval.
_GROWTHS = np.arange(1.25, 6.1, 0.25)
_NEGATIVE = re.compile(
    r"(?<![^\W_])(no|non|not|none|neg|negative|against|false|ham|other)(?![^\W_])|^(-1|(.*[ _])?0)(\.0)?$"
)
_NEGATING = ("non", "not", "un", "in", "im", "ir", "il", "dis")


@dataclass(frozen=True)
class Metric:
    """Right items over the mean of the `over` totals: of all classes pooled, of one, or averaged over each."""

    title: str
    over: tuple[int, ...]
    classes: str = "pooled"

    def sizes(self, totals: Counts) -> Counts:
        sizes: Counts = totals[..., list(self.over)].mean(-1)
        return sizes

    def __call__(self, totals: Counts) -> Counts:
        """The average is over the classes that occur in gold or in the predictions."""
        sizes = self.sizes(totals)
        each = np.divide(totals[..., _RIGHT], sizes, out=np.zeros_like(sizes), where=sizes > 0)
        mean: Counts = each.sum(-1) / np.maximum(1, (sizes > 0).sum(-1))
        return mean


@dataclass(frozen=True)
class Estimate:
    value: float
    interval: tuple[float, float]


METRICS = {
    "f1": Metric("F1", (_PREDICTED, _GOLD)),
    "precision": Metric("Precision", (_PREDICTED,)),
    "recall": Metric("Recall", (_GOLD,)),
    "exact_match": Metric("Exact match", (_GOLD,)),
    "accuracy": Metric("Accuracy", (_GOLD,)),
    "macro_f1": Metric("Macro F1", (_PREDICTED, _GOLD), "each"),
    "binary_f1": Metric("Binary F1", (_PREDICTED, _GOLD), "positive"),
}


def metric_title(task: Task) -> str:
    return METRICS[task.metrics[0]].title


def positive_class(labels: Sequence[str]) -> str:
    """Of two classes, the one not named like a negative (non-irony, no, 0); failing that, the last by alphabet.

    The order of the labels plays no part, since it may come from the order of a file's rows.
    """
    folded = [name.casefold() for name in labels]
    negated = {prefix + name for name in folded for prefix in _NEGATING}
    return max(
        labels,
        key=lambda name: (
            name.casefold() not in negated,
            not _NEGATIVE.search(name.casefold()),
            name.casefold(),
        ),
    )


def value_of(metric: str, judged: OutcomesByExample, labels: Sequence[str] = ()) -> float:
    """The score alone, with no resampling."""
    return float(_Tally(METRICS[metric], [judged], labels, 0).scores[0])


def estimate(metric: str, judged: OutcomesByExample, labels: Sequence[str] = (), seed: int = 0) -> Estimate:
    """The score with its 95% interval. `labels` are the task's: every class that could have turned up."""
    tally = _Tally(METRICS[metric], [judged], labels, seed)
    low, high = tally.interval()
    if METRICS[metric].classes == "each":
        # A class that the sample lacks could score anything.
        seen, every = len(tally.names), len({*labels, *tally.names})
        low, high = low * seen / every, 1 - (1 - high) * seen / every
    return _estimate(tally.scores[0], low, high, lowest=0)


def more_to_halve(metric: str, judged: OutcomesByExample, labels: Sequence[str] = (), seed: int = 0) -> int:
    """About how many more examples would halve the interval, if they turned out like these."""
    tally = _Tally(METRICS[metric], [judged], labels, seed)

    def width(growth: float) -> float:
        low, high = tally.interval(growth)
        return high - low

    half = width(1) / 2
    at = bisect_left(_GROWTHS, True, hi=len(_GROWTHS) - 1, key=lambda growth: width(growth) <= half)
    return math.ceil(len(judged) * (float(_GROWTHS[at]) - 1))


def difference(
    metric: str, ours: OutcomesByExample, theirs: OutcomesByExample, labels: Sequence[str] = (), seed: int = 0
) -> Estimate:
    """Our score minus theirs on the same examples in the same order, resampled in pairs.

    The interval leaves out zero only where a paired permutation test agrees.
    """
    tally = _Tally(METRICS[metric], [ours, theirs], labels, seed)
    value = tally.scores[0] - tally.scores[1]
    low, high = _middle(tally.resampled() @ [1, -1])
    # The share of items that could differ without one of them turning up in a sample of this size.
    unseen = 1 - _TAIL ** (1 / max(1, tally.items))
    low, high = min(low, value - unseen), max(high, value + unseen)
    by_chance = np.mean(np.abs(tally.swapped() @ [1, -1]) >= abs(value) - 1e-12)
    if max(by_chance, 0.5 ** (tally.discordant - 1)) >= 0.05:
        low, high = min(low, 0), max(high, 0)
    return _estimate(value, low, high, lowest=-1)


def _estimate(value: float, low: float, high: float, lowest: int) -> Estimate:
    return Estimate(float(value), (float(max(lowest, min(low, value))), float(min(1, max(high, value)))))


def _middle(values: Counts) -> tuple[float, float]:
    low, high = np.quantile(values, [_TAIL, 1 - _TAIL])
    return float(low), float(high)


def _clopper_pearson(right: float, size: float) -> tuple[float, float]:
    from scipy.special import betaincinv

    low = betaincinv(right, size - right + 1, _TAIL) if right else 0
    high = betaincinv(right + 1, size - right, 1 - _TAIL) if right < size else 1
    return float(low), float(high)


class _Tally:
    """Runs' counts on the same examples.

    Examples with equal counts are interchangeable, so the work depends on how many patterns there are.
    """

    def __init__(
        self, metric: Metric, runs: Sequence[OutcomesByExample], labels: Sequence[str], seed: int
    ) -> None:
        from scipy.sparse import csr_array

        positive = positive_class(labels) if metric.classes == "positive" else None
        by_run = ([tuple(sorted(_counted(rows, metric, positive))) for rows in run] for run in runs)
        patterns = sorted(Counter(zip(*by_run, strict=True)).items())
        names = sorted({name for pattern, _ in patterns for own in pattern for name, _ in own}) or [""]
        self.names = names
        column = {name: index for index, name in enumerate(names)}
        self._shape = (len(runs), len(names), 3)
        entries = [
            (index, (run * len(names) + column[name]) * 3 + place)
            for index, (pattern, _) in enumerate(patterns)
            for run, own in enumerate(pattern)
            for name, place in own
        ]
        self._counts = csr_array(
            (np.ones(len(entries)), np.array(entries, dtype=int).reshape(-1, 2).T),
            shape=(len(patterns), math.prod(self._shape)),
        )
        self._sizes = np.array([size for _, size in patterns])
        self._metric, self._rng = metric, np.random.default_rng(seed)
        totals = self._totals(self._sizes)
        self.scores = metric(totals)[0]
        self._right = float(totals[..., _RIGHT].sum())
        self.items = float(metric.sizes(totals).sum(-1).mean())
        self.discordant = sum(size for pattern, size in patterns if pattern[0] != pattern[-1])

    def interval(self, growth: float = 1) -> tuple[float, float]:
        """Clopper and Pearson's interval, carried over to ratios and to examples with several items.

        Theirs is a Bayesian bootstrap with one example more: a wrong one for the lower end, and a right one for
        the upper. Here that example has as many items as the average item's own. `growth` multiplies the sample.
        """
        metric, classes = self._metric, len(self.names)
        typical = 1.0
        if metric.classes == "pooled":
            held = self._counts.toarray()[:, list(metric.over)].max(1)
            typical = max(1, self._sizes @ held**2 / max(1, self._sizes @ held))
        if len(metric.over) == 1 and typical == 1:
            return _clopper_pearson(self._right * growth, self.items * growth)
        # A wrong answer adds half an item to each of two classes.
        wrong = typical if metric.classes == "pooled" else 0.5
        # Not every class is unlucky at once, so each of many gets only a part of the added example.
        part = min(1, 2 / math.sqrt(classes))
        draws = []
        for _ in range(RESAMPLES // _AT_ONCE):
            weights = self._rng.standard_gamma(self._sizes * growth, (_AT_ONCE, len(self._sizes)))
            totals, added = self._totals(weights)[:, 0], self._rng.standard_gamma(part, (_AT_ONCE, classes))
            right, size = totals[..., _RIGHT], metric.sizes(totals)
            worse, better = (
                right / (size + added * wrong),
                (right + added * typical) / (size + added * typical),
            )
            draws.append([worse.mean(-1), metric(totals), better.mean(-1)])
        lows, plain, highs = np.concatenate(draws, axis=1)
        # Reweighting lowers the scores of rare classes.
        shift = self.scores[0] - plain.mean() if metric.classes == "each" else 0
        return _middle(lows + shift)[0], _middle(highs + shift)[1]

    def resampled(self) -> Counts:
        """Each run's score on every resample."""
        n = self._sizes.sum()
        scores = self._repeat(lambda: self._totals(self._rng.multinomial(n, self._sizes / n, _AT_ONCE)))
        if self._metric.classes == "each":
            # Resamples lose the rare classes' right answers, and so score lower than the sample does.
            scores += self.scores - scores.mean(0)
        return scores

    def swapped(self) -> Counts:
        """Two runs' scores when a coin decides, for each example, which run gave which answer."""

        def draw() -> Counts:
            swaps = self._rng.binomial(self._sizes, 0.5, (_AT_ONCE, len(self._sizes)))
            return self._totals(self._sizes - swaps) + self._totals(swaps)[:, ::-1]

        return self._repeat(draw)

    def _repeat(self, draw: Callable[[], Counts]) -> Counts:
        return np.concatenate([self._metric(draw()) for _ in range(RESAMPLES // _AT_ONCE)])

    def _totals(self, weights: NDArray[np.int64] | Counts) -> Counts:
        totals: Counts = (weights @ self._counts).reshape(-1, *self._shape)
        return totals


def _counted(rows: Sequence[Outcome], metric: Metric, positive: str | None) -> Iterator[tuple[str, int]]:
    """The class and the place in the totals of each item that the metric counts."""
    for row in rows:
        for place, item in enumerate([row.gold if row.kind == CORRECT else None, row.predicted, row.gold]):
            if item and positive in (None, item.type):
                yield item.type if metric.classes == "each" else "", place


_WRONG = "wrong"


def allow_for_missing_labels(
    measured: Estimate, metric: str, task: Task, certain: OutcomesByExample, doubtful: Sequence[Answer | None]
) -> Estimate:
    """From the lower end with every doubtful answer wholly wrong, to the upper end with every one right."""
    if not doubtful:
        return measured
    best, worst = [*certain], [*certain]
    for answer, missed in zip(doubtful, _costliest_labels(metric, task, certain), strict=False):
        given = task.items(answer.label) if answer else []
        best.append([Outcome("", item, item, CORRECT) for item in given])
        spurious = [Outcome("", None, item, _WRONG) for item in (*given, *(answer.strays if answer else ()))]
        worst.append([*spurious, *(Outcome("", item, None, _WRONG) for item in missed)])
    low, high = (
        estimate(metric, rows, task.allowed()).interval[end] for end, rows in enumerate((worst, best))
    )
    return Estimate(measured.value, (min(low, measured.interval[0]), max(high, measured.interval[1])))


def _costliest_labels(metric: str, task: Task, certain: OutcomesByExample) -> Iterator[list[Item]]:
    """Without end, the label that would lower the score most if it were missed, given those before it."""
    rows = [row for each in certain for row in each]
    right = Counter(row.gold.type for row in rows if row.gold and row.kind == CORRECT)
    sizes = Counter(item.type for row in rows for item in (row.gold, row.predicted) if item)
    fullest = max([1, *(sum(row.gold is not None for row in each) for each in certain)])
    binary = METRICS[metric].classes == "positive"
    names = [positive_class(task.allowed())] if binary else sorted(sizes) or [""]
    while True:
        name = max(names, key=lambda name: right[name] / max(1, sizes[name] * (sizes[name] + 1)))
        sizes[name] += 1
        yield [Item(name, "")] * fullest
