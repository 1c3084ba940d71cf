"""Decides whether the learners may overrule a model: only if they beat it on held-out labels, by more than chance.

Picks are harder than the rest of a pool, so a trial on them can make a good model look poor. Most models therefore
get the benefit of the doubt, and the learners must beat them as if they had been right far more often.
docs/methods.md gives the rule, and benchmarks/overruling.py measures it.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from verbicl_core.coverage.tokens import Floats
from verbicl_core.predictors.reranking.base import Candidates, Reranker
from verbicl_core.predictors.reranking.votes import Votes, tally
from verbicl_core.predictors.weights import TrainingExample, Weights, fit_weights, log_likelihood
from verbicl_core.records import CORRECT, Answer, Example, Label, Progress, silent
from verbicl_core.tasks import Task

_FOLDS = 8
# Mending fewer errors than this could be chance, whatever a standard error says.
_FEWEST_ERRORS = 5
# The least and the most of its errors on the picks that a model is presumed not to make on other texts.
_LEAST_DOUBT, _MOST_DOUBT = 0.4, 0.95
# Gains in standard errors. Chance gives the first under once in a hundred times, and the second once in twenty.
_CLEAR_GAIN, _LIKELY_GAIN, _LIKELY_LOSS = 2.4, 1.65, -1.0
# A model is weak below these scores. With classes, a wrong switch changes whole answers, and so costs more.
_WEAK_F1, _WEAK_ACCURACY = 0.5, 0.3
# A weak model is hopeless below this score on at least so many texts.
_HOPELESS_F1, _HOPELESS_TEXTS = 0.1, 40
# The features that owe nothing to the learners.
_MODEL_FEATURES = ("model", "any")


@dataclass(frozen=True, slots=True)
class HeldOut:
    """A labelled text, or one window of it, with what the model said when it could not see that label.

    `fingerprint` is the whole text's.
    """

    fingerprint: str
    example: Example
    label: Label
    votes: Votes

    def own_label(self, task: Task) -> Label:
        return tally(task, self.example.text, self.votes).label


@dataclass(frozen=True, slots=True)
class _Scenario:
    """A held-out text as the model answered it, or as if it had been right, and how much that counts."""

    held_out: HeldOut
    weight: float
    candidates: Candidates
    examples: list[TrainingExample]


_Fold = tuple[Reranker, list[_Scenario]]


def validated_weights(
    task: Task,
    held_out: Sequence[HeldOut],
    reranker_without: Callable[[Collection[str]], Reranker],
    gives_probabilities: bool,
    progress: Progress = silent,
) -> Weights | None:
    """Returns the weights, or None if the model's answers should stand.

    `reranker_without` gives a reranker that has not learnt from the texts with these fingerprints. Each fold is decided
    by such a reranker, with weights fitted on the other folds. `gives_probabilities` says that the votes' shares
    are the model's own probabilities.
    """
    answered = [each for each in held_out if each.votes]
    if len({each.fingerprint for each in answered if not _is_right(task, each)}) < _FEWEST_ERRORS:
        return None
    doubt = _doubt(task, answered, gives_probabilities)
    texts = list(dict.fromkeys(each.fingerprint for each in answered))
    folds: list[_Fold] = []
    for fold in range(_FOLDS):
        progress("Checking whether the student improves on the model", fold, _FOLDS)
        unseen = frozenset(texts[fold::_FOLDS])
        reranker, own = reranker_without(unseen), (each for each in answered if each.fingerprint in unseen)
        folds.append((reranker, [scenario for each in own for scenario in _scenarios(reranker, each, doubt)]))
    weights = [fit_weights(_training_set(folds, but=fold), reranker.prior) for fold in folds]
    gain = _standard_errors(_gains_in_f1(task, folds, weights))
    if doubt or _has_classes(task):
        earned = gain >= _CLEAR_GAIN
    elif _is_hopeless(task, answered):
        # Picks this hard show little for or against the learners, and the model has next to nothing to lose.
        earned = gain >= 0 and _standard_errors(_gains_in_likelihood(folds, weights)) > 0
    else:
        # So few open-ended answers are wholly right that only their likelihood can show a gain.
        earned = (
            gain > _LIKELY_LOSS and _standard_errors(_gains_in_likelihood(folds, weights)) >= _LIKELY_GAIN
        )
    return fit_weights(_training_set(folds), reranker.prior) if earned else None


def _has_classes(task: Task) -> bool:
    return task.reranker == "classes"


def _is_right(task: Task, each: HeldOut) -> bool:
    return task.same(each.example.text, each.own_label(task), each.label)


def _own_f1(task: Task, answered: Sequence[HeldOut]) -> float:
    return _f1([_counts(task, each, each.own_label(task)) for each in answered])


def _is_hopeless(task: Task, answered: Sequence[HeldOut]) -> bool:
    enough = len({each.fingerprint for each in answered}) >= _HOPELESS_TEXTS
    return enough and _own_f1(task, answered) < _HOPELESS_F1


def _doubt(task: Task, answered: Sequence[HeldOut], gives_probabilities: bool) -> float:
    """Returns the share of errors to presume right, so that the model is right three times as often as here.

    A model that gives every text the same answer needs none. Nor does a weak one that gives probabilities, since
    it will be surer of easier texts, and so harder to overrule there.
    """
    if len({task.render(each.own_label(task)) for each in answered}) == 1:
        return 0.0
    weak = _WEAK_ACCURACY if _has_classes(task) else _WEAK_F1
    if gives_probabilities and _own_f1(task, answered) < weak:
        return 0.0
    right = sum(_is_right(task, each) for each in answered)
    return min(_MOST_DOUBT, max(_LEAST_DOUBT, 2 * right / (len(answered) - right)))


def _scenarios(reranker: Reranker, answered: HeldOut, doubt: float) -> list[_Scenario]:
    """Adds a right twin to a wrong answer, which shows what the learners would do to a better model."""
    weighted = [(answered, 1.0)]
    if doubt and not _is_right(reranker.task, answered):
        weighted = [(answered, 1 - doubt), (replace(answered, votes=[(Answer(answered.label), 1.0)]), doubt)]
    scenarios = []
    for each, weight in weighted:
        candidates = reranker.candidates(each.example, each.votes)
        unweighted = reranker.training_examples(candidates, each.label)
        examples = [replace(one, importance=one.importance * weight) for one in unweighted]
        scenarios.append(_Scenario(each, weight, candidates, examples))
    return scenarios


def _training_set(folds: Sequence[_Fold], but: _Fold | None = None) -> list[TrainingExample]:
    return [example for fold in folds if fold is not but for each in fold[1] for example in each.examples]


def _gains_in_f1(task: Task, folds: Sequence[_Fold], weights: Sequence[Weights]) -> list[tuple[str, float]]:
    """Returns each scenario's part in the change of F1, which for whole labels is accuracy."""
    counts = [
        (
            each.held_out.fingerprint,
            each.weight * _counts(task, each.held_out, each.held_out.own_label(task)),
            each.weight * _counts(task, each.held_out, reranker.decide(each.candidates, own)[0].label),
        )
        for (reranker, scenarios), own in zip(folds, weights, strict=True)
        for each in scenarios
    ]
    f1 = _f1([before for _, before, _ in counts])
    return [(text, float((after - before) @ [2, -f1])) for text, before, after in counts]


def _gains_in_likelihood(folds: Sequence[_Fold], weights: Sequence[Weights]) -> list[tuple[str, float]]:
    """Returns how much likelier each label is under all the features than under the model's alone."""
    gains = []
    for fold, own in zip(folds, weights, strict=True):
        reranker, scenarios = fold
        alone = fit_weights(_training_set(folds, but=fold), reranker.prior, only=_MODEL_FEATURES)
        gains += [
            (
                each.held_out.fingerprint,
                log_likelihood(each.examples, own) - log_likelihood(each.examples, alone),
            )
            for each in scenarios
        ]
    return gains


def _standard_errors(gains: Iterable[tuple[str, float]]) -> float:
    """Returns the total gain over its standard error. A text's windows and twins count as one case."""
    by_text: dict[str, float] = defaultdict(float)
    for text, gain in gains:
        by_text[text] += gain
    return sum(by_text.values()) / (math.hypot(*by_text.values()) or 1)


def _counts(task: Task, held_out: HeldOut, label: Label) -> Floats:
    """Returns the right items, and the gold and the predicted ones together."""
    rows = task.compare(held_out.example, held_out.label, Answer(label))
    items = sum((row.gold is not None) + (row.predicted is not None) for row in rows)
    return np.array([sum(row.kind == CORRECT for row in rows), items], float)


def _f1(counts: Sequence[Floats]) -> float:
    right, items = np.sum(counts, axis=0)
    return float(2 * right / (items or 1))
