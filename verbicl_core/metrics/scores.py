"""Scores from outcome rows, with bootstrap intervals. Whole examples are resampled, since their rows go together."""

import math
import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from verbicl_core.records import CORRECT, Answer, Item, Outcome
from verbicl_core.tasks import Task
from verbicl_core.tasks.multilabel import is_unknown_class
from verbicl_core.tasks.relations import is_entity, is_relation

# Totals have the shape [..., class, (right, predicted, gold)].
Counts = NDArray[np.float64]
# The outcome rows of each example. An example with nothing to find, and nothing found, has none.
OutcomesByExample = Sequence[Sequence[Outcome]]

RESAMPLES = 2_000
_DRAWS_PER_BATCH = 200
_RIGHT, _PREDICTED, _GOLD = range(3)
_WRONG = "wrong"
_TAIL = 0.025
# The multiples of a sample's size that are tried, to find one that halves its interval.
_SAMPLE_MULTIPLES = np.arange(1.25, 6.1, 0.25)
_NEGATIVE = re.compile(
    r"(?<![^\W_])(no|non|not|none|neg|negative|against|false|ham|other)(?![^\W_])|^(-1|(.*[ _])?0)(\.0)?$"
)
_NEGATING = ("non", "not", "un", "in", "im", "ir", "il", "dis")


@dataclass(frozen=True)
class Metric:
    """Divides the right items by the mean of the `over` totals, for `classes` pooled, the positive one, or each."""

    title: str
    over: tuple[int, ...]
    classes: str = "pooled"
    # A kind that scores two sorts of item apart has a metric for each, which leaves out the other.
    leaves_out: Callable[[Item], bool] = lambda _: False
    # If this is set, an example is one item, which is right only if all of its rows are.
    whole: bool = False

    def sizes(self, totals: Counts) -> Counts:
        sizes: Counts = totals[..., list(self.over)].mean(-1)
        return sizes

    def __call__(self, totals: Counts) -> Counts:
        """Returns the score, averaged over the classes that occur in the gold or in the predictions."""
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
    "exact_match": Metric("Exact match", (_GOLD,), whole=True),
    "accuracy": Metric("Accuracy", (_GOLD,)),
    "micro_f1": Metric("Micro F1", (_PREDICTED, _GOLD)),
    "macro_f1": Metric("Macro F1", (_PREDICTED, _GOLD), "each", leaves_out=is_unknown_class),
    "relation_f1": Metric("Relation F1", (_PREDICTED, _GOLD), leaves_out=is_entity),
    "relation_precision": Metric("Relation precision", (_PREDICTED,), leaves_out=is_entity),
    "relation_recall": Metric("Relation recall", (_GOLD,), leaves_out=is_entity),
    "entity_f1": Metric("Entity F1", (_PREDICTED, _GOLD), leaves_out=is_relation),
    "binary_f1": Metric("Binary F1", (_PREDICTED, _GOLD), "positive"),
}


def metric_title(task: Task) -> str:
    return METRICS[task.metrics[0]].title


def positive_class(labels: Sequence[str]) -> str:
    """Returns the class of two that is not named like a negative (non-irony, no, 0), or else the last by alphabet.

    The order of the labels plays no part, since it may come from the order of a file's rows.
    """
    folded = [name.casefold() for name in labels]
    negated = {prefix + name for name in folded for prefix in _NEGATING}
    return max(labels, key=lambda name: _positive_rank(name.casefold(), negated))


def _positive_rank(name: str, negated: set[str]) -> tuple[bool, bool, str]:
    return name not in negated, not _NEGATIVE.search(name), name


def value_of(metric: str, outcomes: OutcomesByExample, labels: Sequence[str] = ()) -> float:
    """Returns the score alone, with no resampling."""
    measure = METRICS[metric]
    positive = positive_class(labels) if measure.classes == "positive" else None
    counts = Counter(each for rows in outcomes for each in _counted(rows, measure, positive))
    names = sorted({name for name, _ in counts}) or [""]
    return float(measure(np.array([[counts[name, place] for place in range(3)] for name in names], float)))


def estimate(metric: str, outcomes: OutcomesByExample, labels: Sequence[str] = (), seed: int = 0) -> Estimate:
    """Returns the score with its 95% interval. `labels` are all the classes that the task allows."""
    bootstrap = _Bootstrap(METRICS[metric], [outcomes], labels, seed)
    low, high = bootstrap.interval()
    if METRICS[metric].classes == "each":
        # A class that the sample lacks could score anything.
        seen, every = len(bootstrap.names), len({*labels, *bootstrap.names})
        low, high = low * seen / every, 1 - (1 - high) * seen / every
    return _clamped(bootstrap.scores[0], low, high, lowest=0)


def f1_interval(task: Task, name: str, outcomes: OutcomesByExample) -> tuple[float, float]:
    """Returns the 95% interval of one label name's F1. Examples that have no item of that name may be left out."""
    # Where the items are classes, a mistake adds half an item to each of two. Elsewhere one name may bear it all.
    classes = "positive" if "macro_f1" in task.metrics else "pooled"
    metric = Metric("F1", (_PREDICTED, _GOLD), classes, leaves_out=lambda item: item.type != name)
    bootstrap = _Bootstrap(metric, [outcomes], [name], 0)
    return _clamped(bootstrap.scores[0], *bootstrap.interval(), lowest=0).interval


def more_to_halve(metric: str, outcomes: OutcomesByExample, labels: Sequence[str] = (), seed: int = 0) -> int:
    """Returns about how many more examples would halve the interval, if they turned out like these."""
    bootstrap = _Bootstrap(METRICS[metric], [outcomes], labels, seed)

    def width(growth: float) -> float:
        low, high = bootstrap.interval(growth)
        return high - low

    half = width(1) / 2
    at = bisect_left(
        _SAMPLE_MULTIPLES, True, hi=len(_SAMPLE_MULTIPLES) - 1, key=lambda growth: width(growth) <= half
    )
    return math.ceil(len(outcomes) * (float(_SAMPLE_MULTIPLES[at]) - 1))


def difference(
    metric: str, ours: OutcomesByExample, theirs: OutcomesByExample, labels: Sequence[str] = (), seed: int = 0
) -> Estimate:
    """Returns our score minus theirs on the same examples in the same order, with a paired bootstrap interval.

    The interval leaves out zero only where a paired permutation test agrees.
    """
    bootstrap = _Bootstrap(METRICS[metric], [ours, theirs], labels, seed)
    value = bootstrap.scores[0] - bootstrap.scores[1]
    low, high = _central_95(bootstrap.resampled() @ [1, -1])
    # The share of items that could differ without one of them turning up in a sample of this size.
    unseen = 1 - _TAIL ** (1 / max(1, bootstrap.items))
    low, high = min(low, value - unseen), max(high, value + unseen)
    p_value = np.mean(np.abs(bootstrap.swapped() @ [1, -1]) >= abs(value) - 1e-12)
    if max(p_value, 0.5 ** (bootstrap.discordant - 1)) >= 0.05:
        low, high = min(low, 0), max(high, 0)
    return _clamped(value, low, high, lowest=-1)


def projected(
    metric: str,
    known: OutcomesByExample,
    control: Sequence[tuple[Sequence[Outcome], Sequence[Outcome]]],
    unseen: OutcomesByExample,
    labels: Sequence[str] = (),
) -> Estimate:
    """Estimates a new run's score on a whole set, of which it answered only the examples in `known`.

    `unseen` holds the old run's outcomes for the others, and `control` the old and new outcomes of a random sample
    that was drawn from among them. The unseen examples are taken to change as the control did. The 95% interval is
    a Bayesian bootstrap of that, with one change added: a wholly wrong answer for the lower end, and none for the
    upper. For accuracy, this is the exact hypergeometric interval.
    """
    measure, rng = METRICS[metric], np.random.default_rng(0)
    positive = positive_class(labels) if measure.classes == "positive" else None
    groups = known, unseen, [old for old, _ in control], [new for _, new in control]
    counted = [[Counter(_counted(rows, measure, positive)) for rows in group] for group in groups]
    names = sorted({name for group in counted for each in group for name, _ in each}) or [""]
    column = {name: index for index, name in enumerate(names)}

    def table(examples: Iterable[Counter[tuple[str, int]]]) -> Counts:
        totals = np.zeros((len(names), 3))
        for each in examples:
            for (name, place), count in each.items():
                totals[column[name], place] += count
        return totals

    seen, rest = table(counted[0]), table(counted[1])
    if not unseen:
        score = float(measure(seen))
        return Estimate(score, (score, score))
    changed = [table([new]) - table([old]) for old, new in zip(*counted[2:], strict=True) if old != new]
    # The added wrong answer loses an average example's right items. Where there are none, it marks something.
    spoilt = rest * [-1, 0, 0] / len(unseen)
    spoilt[:, _PREDICTED] = (1 - min(1, rest[:, _GOLD].sum() / len(unseen))) / len(names)

    def scored(change: Counts) -> Counts:
        after = np.maximum(0, rest + change)
        after[..., _RIGHT] = after.min(-1)
        return measure(seen + after)

    def drawn(added: Counts) -> Counts:
        kinds = np.array([*changed, added, np.zeros_like(added)])
        weights = rng.standard_gamma(
            [1] * (len(changed) + 1) + [len(control) - len(changed)], (RESAMPLES, len(kinds))
        )
        counts = rng.multinomial(len(unseen), weights / weights.sum(1, keepdims=True))
        return scored(np.tensordot(counts.astype(float), kinds, 1))

    value = scored(sum(changed, np.zeros_like(rest)) * len(unseen) / max(1, len(control)))
    low, high = _central_95(drawn(spoilt))[0], _central_95(drawn(np.zeros_like(rest)))[1]
    if measure.classes == "each":
        # A control misses most rare classes, which weigh as much as the others. So those break at its rate too.
        broken = sum(bool(each[:, _RIGHT].sum() < 0) for each in changed)
        rates = rng.beta(broken + 1, max(len(control) - broken, 1e-9), RESAMPLES)
        low = min(low, _central_95(scored(_spread_breakage(rest, rates, rng)))[0])
        rates = np.full(_DRAWS_PER_BATCH, broken / max(1, len(control)))
        value = np.minimum(value, np.median(scored(_spread_breakage(rest, rates, rng))))
    return _clamped(float(value), low, high, lowest=0)


def _spread_breakage(totals: Counts, rates: Counts, rng: np.random.Generator) -> Counts:
    """Draws a change in the totals for each rate, at which right items go wrong and are given to any class."""
    lost = rng.binomial(totals[:, _RIGHT].astype(int), rates[:, None])
    given = rng.multinomial(lost.sum(1), np.full(len(totals), 1 / len(totals)))
    return np.stack([-lost, given - lost, np.zeros_like(lost)], axis=-1).astype(float)


def allow_for_missing_labels(
    measured: Estimate,
    metric: str,
    task: Task,
    certain: OutcomesByExample,
    unlabelled: Sequence[Answer | None],
) -> Estimate:
    """Widens an interval to allow for answers whose labels are missing or cannot be trusted.

    Such texts are seldom a random few. So the lower end takes each as wholly wrong, and the upper end as right.
    """
    if not unlabelled:
        return measured
    best, worst = [*certain], [*certain]
    for answer, missed in zip(unlabelled, _costliest_labels(metric, task, certain), strict=False):
        given = task.items(answer.label) if answer else []
        if answer or not METRICS[metric].whole:
            best.append([Outcome("", item, item, CORRECT) for item in given])
        spurious = [
            Outcome("", None, item, _WRONG) for item in (*given, *(answer.unaligned if answer else ()))
        ]
        worst.append([*spurious, *(Outcome("", item, None, _WRONG) for item in missed)])
    low, high = (
        estimate(metric, rows, task.allowed()).interval[end] for end, rows in enumerate((worst, best))
    )
    return Estimate(measured.value, (min(low, measured.interval[0]), max(high, measured.interval[1])))


def _costliest_labels(metric: str, task: Task, certain: OutcomesByExample) -> Iterator[list[Item]]:
    """Yields, without end, the label that would lower the score most if it were missed, given those before it."""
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


def _clamped(value: float, low: float, high: float, lowest: int) -> Estimate:
    return Estimate(float(value), (float(max(lowest, min(low, value))), float(min(1, max(high, value)))))


def _central_95(values: Counts) -> tuple[float, float]:
    low, high = np.quantile(values, [_TAIL, 1 - _TAIL])
    return float(low), float(high)


def _clopper_pearson(right: float, size: float) -> tuple[float, float]:
    from scipy.special import betaincinv

    low = betaincinv(right, size - right + 1, _TAIL) if right else 0
    high = betaincinv(right + 1, size - right, 1 - _TAIL) if right < size else 1
    return float(low), float(high)


class _Bootstrap:
    """Resamples the counts of one or two runs on the same examples.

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
        """Returns Clopper and Pearson's interval, carried over to ratios and to examples with several items.

        Theirs is a Bayesian bootstrap with one example more: a wrong one for the lower end, and a right one for the
        upper. Here that example has as many items as the average item's own. `growth` multiplies the sample.
        """
        metric, classes = self._metric, len(self.names)
        typical = 1.0
        if metric.classes == "pooled":
            items = self._counts.toarray()[:, list(metric.over)].max(1)
            typical = max(1, self._sizes @ items**2 / max(1, self._sizes @ items))
        if len(metric.over) == 1 and typical == 1:
            return _clopper_pearson(self._right * growth, self.items * growth)
        # A wrong answer adds half an item to each of two classes.
        wrong = typical if metric.classes == "pooled" else 0.5
        # Not every class is unlucky at once, so each of many gets only a part of the added example.
        part = min(1, 2 / math.sqrt(classes))
        draws = []
        for _ in range(RESAMPLES // _DRAWS_PER_BATCH):
            weights = self._rng.standard_gamma(self._sizes * growth, (_DRAWS_PER_BATCH, len(self._sizes)))
            totals = self._totals(weights)[:, 0]
            added = self._rng.standard_gamma(part, (_DRAWS_PER_BATCH, classes))
            right, size = totals[..., _RIGHT], metric.sizes(totals)
            worse = right / (size + added * wrong)
            better = (right + added * typical) / (size + added * typical)
            draws.append([worse.mean(-1), metric(totals), better.mean(-1)])
        lows, plain, highs = np.concatenate(draws, axis=1)
        # Reweighting lowers the scores of rare classes.
        shift = self.scores[0] - plain.mean() if metric.classes == "each" else 0
        return _central_95(lows + shift)[0], _central_95(highs + shift)[1]

    def resampled(self) -> Counts:
        """Returns each run's score on every resample."""
        n = self._sizes.sum()
        scores = self._repeat(
            lambda: self._totals(self._rng.multinomial(n, self._sizes / n, _DRAWS_PER_BATCH))
        )
        if self._metric.classes == "each":
            # Resamples lose the rare classes' right answers, and so score lower than the sample does.
            scores += self.scores - scores.mean(0)
        return scores

    def swapped(self) -> Counts:
        """Returns two runs' scores on every permutation, in which each example's answers are swapped at random."""

        def draw() -> Counts:
            swaps = self._rng.binomial(self._sizes, 0.5, (_DRAWS_PER_BATCH, len(self._sizes)))
            return self._totals(self._sizes - swaps) + self._totals(swaps)[:, ::-1]

        return self._repeat(draw)

    def _repeat(self, draw: Callable[[], Counts]) -> Counts:
        return np.concatenate([self._metric(draw()) for _ in range(RESAMPLES // _DRAWS_PER_BATCH)])

    def _totals(self, weights: NDArray[np.int64] | Counts) -> Counts:
        totals: Counts = (weights @ self._counts).reshape(-1, *self._shape)
        return totals


def _counted(rows: Sequence[Outcome], metric: Metric, positive: str | None) -> Iterator[tuple[str, int]]:
    """Yields the class, and the place in the totals, of each item that the metric counts."""
    if metric.whole:
        yield from (("", place) for place in (_PREDICTED, _GOLD))
        yield from [("", _RIGHT)] * all(row.kind == CORRECT for row in rows)
        return
    for row in rows:
        for place, item in enumerate([row.gold if row.kind == CORRECT else None, row.predicted, row.gold]):
            if item and positive in (None, item.type) and not metric.leaves_out(item):
                yield item.type if metric.classes == "each" else "", place
