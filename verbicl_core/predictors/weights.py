"""How much each feature counts, learnt from how the features fared on the labelled examples."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from verbicl_core.coverage.tokens import Floats

# A number for each named feature, such as the model's support for an answer. One that is absent is 0.
Features: TypeAlias = Mapping[str, float]
Weights: TypeAlias = Mapping[str, float]
_TINY = 1e-12


@dataclass(frozen=True, slots=True)
class TrainingExample:
    """A choice among options, those that would have been the best, and how much the choice matters."""

    options: Sequence[Features]
    best: Sequence[bool]
    importance: float = 1.0


def predict_proba(options: Sequence[Features], weights: Weights) -> Floats:
    totals = np.array(
        [sum(weights.get(name, 0.0) * value for name, value in each.items()) for each in options]
    )
    return np.asarray(np.exp(totals - np.logaddexp.reduce(totals)))


def log_likelihood(examples: Sequence[TrainingExample], weights: Weights) -> float:
    return sum(
        each.importance * math.log(predict_proba(each.options, weights) @ each.best + _TINY)
        for each in examples
    )


def fit_weights(
    examples: Sequence[TrainingExample], prior: Weights, only: Collection[str] = ()
) -> dict[str, float]:
    """Fits a conditional logistic regression. Each weight has a normal prior of deviation 1, about `prior` or 0.

    A feature whose prior is positive, such as the model's support, never counts against an answer. If `only`
    names some features, the others get no weight.
    """
    from scipy.optimize import minimize
    from sklearn.feature_extraction import DictVectorizer

    if not examples:
        return dict(prior)
    vectorizer = DictVectorizer()
    table = vectorizer.fit_transform([prior, *(each for example in examples for each in example.options)])
    start, table = table[0].toarray()[0], table[1:]
    sizes = np.array([len(example.options) for example in examples])
    firsts = np.cumsum(sizes) - sizes
    importance = np.array([example.importance for example in examples])
    barred = np.where([each for example in examples for each in example.best], 0.0, -np.inf)

    def loss(weights: Floats) -> tuple[float, Floats]:
        totals = table @ weights
        every, best = (np.logaddexp.reduceat(each, firsts) for each in (totals, totals + barred))
        excess = np.exp(totals - every.repeat(sizes)) - np.exp(totals + barred - best.repeat(sizes))
        away = weights - start
        return away @ away / 2 + importance @ (every - best), away + (
            importance.repeat(sizes) * excess
        ) @ table

    names = vectorizer.feature_names_
    bounds = [
        (0, 0) if only and name not in only else (0 if weight > 0 else None, None)
        for name, weight in zip(names, start, strict=True)
    ]
    fitted = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds).x
    return {name: round(float(weight), 3) for name, weight in zip(names, fitted, strict=True)}
