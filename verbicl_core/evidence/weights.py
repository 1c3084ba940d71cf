"""How much each sign counts, learnt from how the signs fared on the labelled examples."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from verbicl_core.coverage.tokens import Floats

# A number for each named sign, such as the model's support for an answer. One that is absent is 0.
Signs: TypeAlias = Mapping[str, float]
Weights: TypeAlias = Mapping[str, float]


@dataclass(frozen=True, slots=True)
class Lesson:
    """A choice among options, those that would have been the best, and how much the choice matters."""

    options: Sequence[Signs]
    best: Sequence[bool]
    importance: float = 1.0


def chances(options: Sequence[Signs], weights: Weights) -> Floats:
    totals = np.array(
        [sum(weights.get(name, 0.0) * value for name, value in each.items()) for each in options]
    )
    return _softmax(totals)


def fit_weights(lessons: Sequence[Lesson], prior: Weights) -> dict[str, float]:
    """Conditional logistic regression. Each weight has a normal prior of deviation 1, about `prior` or 0."""
    from scipy.optimize import minimize

    names = sorted({*prior, *(name for lesson in lessons for each in lesson.options for name in each)})
    start = np.array([prior.get(name, 0.0) for name in names])
    tables = [
        np.array([[each.get(name, 0.0) for name in names] for each in lesson.options]) for lesson in lessons
    ]

    def loss(weights: Floats) -> tuple[float, Floats]:
        slope = weights - start
        value = float(slope @ slope) / 2
        for table, lesson in zip(tables, lessons, strict=True):
            totals, best = table @ weights, np.array(lesson.best)
            value += lesson.importance * (np.logaddexp.reduce(totals) - np.logaddexp.reduce(totals[best]))
            slope += lesson.importance * (_softmax(totals) @ table - _softmax(totals[best]) @ table[best])
        return value, slope

    fitted = minimize(loss, start, jac=True, method="L-BFGS-B").x
    return {name: round(float(weight), 3) for name, weight in zip(names, fitted, strict=True)}


def _softmax(totals: Floats) -> Floats:
    return np.asarray(np.exp(totals - np.logaddexp.reduce(totals)))
