"""Logistic regression with a normal prior, which turns held-out scores into probabilities."""

import numpy as np

from verbicl_core.coverage.tokens import Floats


def probabilities(features: Floats, weights: Floats) -> Floats:
    return np.asarray(np.exp(-np.logaddexp(0, -features @ weights)))


def fit(features: Floats, right: Floats, prior: Floats, variance: float | Floats) -> Floats:
    """Returns the likeliest weights. With few rows they stay near the `prior`."""
    from scipy.optimize import minimize
    from scipy.special import expit

    def loss(weights: Floats) -> tuple[float, Floats]:
        logits, away = features @ weights, weights - prior
        value = np.logaddexp(0, logits).sum() - logits @ right + away @ (away / variance) / 2
        return value, (expit(logits) - right) @ features + away / variance

    return np.asarray(minimize(loss, prior.astype(float), jac=True, method="L-BFGS-B").x, np.float32)
