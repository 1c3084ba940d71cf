"""Scores from outcome rows, with bootstrap intervals. Examples are resampled, since their rows go together."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from verbicl_core.records import CORRECT, Outcome

Counts = NDArray[np.float64]
# The outcome rows of each example. An example with nothing to find, and nothing found, has none.
Judged = Sequence[Sequence[Outcome]]

RESAMPLES = 2_000
# What a stakeholder is most likely to mean by the positive class of two.
_NEGATIVE = ("non", "not", "no", "neg", "against", "false", "0", "-1", "ham", "other")


@dataclass(frozen=True)
class Metric:
    """`formula` maps totals of shape [..., class, (right, predicted, gold)] to values of shape [...]."""

    title: str
    formula: Callable[[Counts], Counts]
    by_class: bool = False


@dataclass(frozen=True)
class Estimate:
    value: float
    interval: tuple[float, float]


def _ratio(top: Counts, bottom: Counts) -> Counts:
    ratio: Counts = np.divide(top, bottom, out=np.zeros_like(top), where=bottom > 0)
    return ratio


def _f1(totals: Counts) -> Counts:
    return _ratio(2 * totals[..., 0], totals[..., 1] + totals[..., 2])


def _macro_f1(totals: Counts) -> Counts:
    """Over the classes that occur in gold or in the predictions."""
    present = (totals[..., 1] + totals[..., 2] > 0).astype(float)
    return _ratio(_f1(totals).sum(-1, keepdims=True), present.sum(-1, keepdims=True))[..., 0]


def _right_over(column: int) -> Callable[[Counts], Counts]:
    return lambda totals: _ratio(totals[..., 0], totals[..., column])[..., 0]


METRICS = {
    "f1": Metric("F1", lambda totals: _f1(totals)[..., 0]),
    "precision": Metric("Precision", _right_over(1)),
    "recall": Metric("Recall", _right_over(2)),
    "exact_match": Metric("Exact match", _right_over(2)),
    "accuracy": Metric("Accuracy", _right_over(2)),
    "macro_f1": Metric("Macro F1", _macro_f1, by_class=True),
    "binary_f1": Metric("F1", lambda totals: _f1(totals)[..., 0], by_class=True),
}


def positive_class(labels: Sequence[str]) -> str:
    """Of two classes, the one not named like a negative (non-irony, no, 0); failing that, the second."""
    first, second = (name.casefold() for name in labels[:2])

    def negative(name: str, other: str) -> bool:
        head = name.replace("_", " ").replace("non-", "non ").replace("not-", "not ").split()[0]
        return head in _NEGATIVE or head == "negative" or (name != other and name.endswith(other))

    return labels[0] if negative(second, first) and not negative(first, second) else labels[1]


def estimate(metric: str, judged: Judged, labels: Sequence[str] = (), seed: int = 0) -> Estimate:
    """The score with its 95% interval. `labels` are the task's, for naming the positive class."""
    value, resampled = _bootstrap(metric, [judged], labels, seed)
    low, high = _middle(resampled[0])
    if low == high:
        # Every resample agrees when all are right or all are wrong, which a few examples cannot prove.
        doubt = 1 - 0.025 ** (1 / len(judged))
        low, high = max(0.0, low - doubt), min(1.0, high + doubt)
    return Estimate(float(value[0]), (low, high))


def difference(
    metric: str, ours: Judged, theirs: Judged, labels: Sequence[str] = (), seed: int = 0
) -> Estimate:
    """Our score minus theirs on the same examples in the same order, resampled in pairs."""
    values, resampled = _bootstrap(metric, [ours, theirs], labels, seed)
    return Estimate(float(values[0] - values[1]), _middle(resampled[0] - resampled[1]))


def _middle(values: Counts) -> tuple[float, float]:
    low, high = np.quantile(values, [0.025, 0.975])
    return float(low), float(high)


def _bootstrap(
    metric: str, runs: Sequence[Judged], labels: Sequence[str], seed: int
) -> tuple[Counts, Counts]:
    """Each run's score, and its score on every resample."""
    classes: list[str] | None = None
    if METRICS[metric].by_class:
        items = (item for run in runs for rows in run for row in rows for item in (row.gold, row.predicted))
        named = sorted({item.type for item in items if item})
        classes = [positive_class(labels)] if metric == "binary_f1" else named
    counts = np.stack([_counts(run, classes) for run in runs], axis=1)
    # Examples with equal counts are interchangeable, so the work depends on how many patterns there are.
    patterns, sizes = np.unique(counts.reshape(len(counts), -1), axis=0, return_counts=True)
    draws = np.random.default_rng(seed).multinomial(len(counts), sizes / len(counts), size=RESAMPLES)
    totals = (draws @ patterns.astype(float)).reshape(RESAMPLES, *counts.shape[1:])
    formula = METRICS[metric].formula
    return formula(counts.sum(0, dtype=float)), formula(totals).T


def _counts(judged: Judged, classes: Sequence[str] | None) -> NDArray[np.int32]:
    """Right, predicted and gold items for each example: by class, or all in one where `classes` is None."""
    column = {name: index for index, name in enumerate(classes or ())}
    counts = np.zeros((len(judged), len(column) or 1, 3), dtype=np.int32)
    for example, rows in enumerate(judged):
        for row in rows:
            for place, item in enumerate(
                [row.gold if row.kind == CORRECT else None, row.predicted, row.gold]
            ):
                if item and (classes is None or item.type in column):
                    counts[example, column.get(item.type, 0), place] += 1
    return counts
