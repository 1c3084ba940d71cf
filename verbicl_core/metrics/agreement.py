"""Inter-annotator agreement, by the measure that suits the task."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations

from verbicl_core.records import CORRECT, Answer, Example, Label
from verbicl_core.tasks import Task

_ALPHA, _F1, _EXACT = "Krippendorff’s alpha", "Pairwise F1", "Exact match"
_GUIDES = {
    _ALPHA: "1 is full agreement, and 0 is what chance would give.",
    _F1: "The share of one person’s marks, classes or values that the other also gave, exactly alike.",
    _EXACT: "The share of pairs of answers that are the same.",
}


@dataclass(frozen=True)
class Agreement:
    """Holds the `value`, or why it is `undefined`. Of the `shared` examples, everyone labelled `identical` alike."""

    measure: str
    value: float | None
    undefined: str
    shared: int
    identical: int

    @property
    def figure(self) -> str:
        if self.value is None:
            return "undefined"
        return f"{self.value:z.3f}" if self.measure == _ALPHA else f"{self.value:.1%}"

    @property
    def guide(self) -> str:
        return _GUIDES[self.measure]


def agreement(task: Task, answers: Iterable[tuple[Example, Sequence[Label]]]) -> Agreement:
    """Measures agreement on examples that each come with one label from every person who answered."""
    shared = [(example, given) for example, given in answers if len(given) > 1]
    compared = (
        task.compare(example, one, Answer(other))
        for example, given in shared
        for one, other in combinations(given, 2)
    )
    if task.agreement_measure == "f1":
        measure, reason = _F1, "Nobody marked anything in the shared texts."
        rows = [row for pair in compared for row in pair]
        marked = sum((row.gold is not None) + (row.predicted is not None) for row in rows)
        value = 2 * sum(row.kind == CORRECT for row in rows) / marked if marked else None
    elif task.agreement_measure == "alpha":
        measure = _ALPHA
        reason = "Every answer is the same class, so agreement cannot be told from chance."
        value = nominal_alpha([task.render(label) for label in given] for _, given in shared)
    else:
        measure, reason = _EXACT, ""
        matches = [all(row.kind == CORRECT for row in pair) for pair in compared]
        value = sum(matches) / len(matches) if matches else None
    reason = reason if shared else "No text has labels from two people."
    identical = sum(all(task.same(each.text, given[0], label) for label in given) for each, given in shared)
    return Agreement(measure, value, reason if value is None else "", len(shared), identical)


def nominal_alpha(units: Iterable[Sequence[Hashable]]) -> float | None:
    """Returns Krippendorff's alpha for nominal values, or None if no disagreement is expected by chance."""
    totals: Counter[Hashable] = Counter()
    found = 0.0
    for values in units:
        if len(values) > 1:
            totals.update(values)
            found += _unlike_pairs(Counter(values)) / (len(values) - 1)
    expected = _unlike_pairs(totals)
    return 1 - found * (totals.total() - 1) / expected if expected else None


def _unlike_pairs(counts: Counter[Hashable]) -> int:
    return counts.total() ** 2 - sum(count**2 for count in counts.values())
