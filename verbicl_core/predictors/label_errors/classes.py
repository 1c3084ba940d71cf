"""The check for classes: held-out scores in closed form, under a model in which some labels are wrong."""

from collections.abc import Sequence

import numpy as np

from verbicl_core.coverage.tokens import Floats, Ints
from verbicl_core.predictors.label_errors.base import STAGE, Suspect
from verbicl_core.predictors.label_errors.texts import HeldOutScores
from verbicl_core.predictors.student import StudentSettings
from verbicl_core.records import Demonstration, Progress
from verbicl_core.tasks import Task

_ROUNDS, _STEPS = 2, 3
# The scores' weights start here and, with few labels, stay near.
_USUAL_WEIGHT, _WEIGHT_PENALTY = 4.0, 0.02
_MOST_WRONG = 0.3


def check_classes(
    task: Task, labels: Sequence[Demonstration], judged: int, settings: StudentSettings, progress: Progress
) -> list[Suspect]:
    """Scores every class for every text from the other labels, and again with the doubted ones mended."""
    names = list(dict.fromkeys([*task.choices, *(each.label for each in labels)]))
    if len(names) < 2:
        return []
    scorer = HeldOutScores(task, names, labels, settings, progress)
    numbers = {name: number for number, name in enumerate(names)}
    given, sure = np.array([numbers[each.label] for each in labels]), np.eye(len(names), dtype=np.float32)
    model, truth = _NoisyLabels(given, len(names), scorer.count), sure[given]
    for done in range(_ROUNDS):
        progress(STAGE, done, _ROUNDS)
        shares = np.concatenate([sure, truth]).mean(axis=0)
        guessed, truth = model.fit(scorer.scores(truth), np.log(shares))
    wrong = (truth * (1 - sure[given])).sum(axis=1, dtype=float).clip(0, 1)
    return [
        Suspect(labels[at].example.id, labels[at].label, names[best], float(wrong[at]))
        for at, best in enumerate(guessed[:judged].argmax(axis=1))
        if guessed[at, best] > guessed[at, given[at]]
    ]


class _NoisyLabels:
    """A softmax over weighted scores gives the true class, and a share of the labels is then drawn at random.

    The weights, that share and the classes that wrong labels fall into are all fitted by expectation maximisation.
    Few errors can have fallen into a rare class, so its labels are not doubted for being rare.
    """

    def __init__(self, given: Ints, classes: int, scores: int) -> None:
        self._given, self._classes = given, classes
        self._usual = np.concatenate([np.full(scores, _USUAL_WEIGHT), [0.5], np.zeros(classes)])
        self._penalties = np.concatenate([np.full(scores + 1, _WEIGHT_PENALTY), np.ones(classes)])
        self._weights = self._usual
        self._expected = (np.bincount(given, minlength=classes) / len(given) + 1 / classes) / 2
        self._wrong_share, self._falls_into = 0.1, self._expected

    def fit(self, scores: Floats, log_shares: Floats) -> tuple[Floats, Floats]:
        """Takes scores of the shape [text, class, score]. Returns the true class's odds without and with the label."""
        from scipy.optimize import minimize
        from scipy.special import softmax

        shares = np.broadcast_to(log_shares[:, None], (*scores.shape[:2], 1))
        table, rows = np.concatenate([scores, shares], axis=-1), np.arange(len(scores))
        flat, width = table.reshape(-1, table.shape[-1]), table.shape[-1]

        def guess(weights: Floats) -> Floats:
            own, bias = np.split(weights.astype(np.float32), [width])
            return np.asarray(softmax((flat @ own).reshape(table.shape[:2]) + bias, axis=1))

        def loss(weights: Floats, likelihoods: Floats) -> tuple[float, Floats]:
            guessed, away = guess(weights), weights - self._usual
            joint = guessed * likelihoods
            totals = joint.sum(axis=1, keepdims=True)
            errors = guessed - joint / totals
            slope = np.concatenate([errors.ravel() @ flat, errors.sum(axis=0)]) + 2 * self._penalties * away
            return self._penalties @ away**2 - np.log(totals).sum(dtype=float), slope

        for _ in range(_STEPS):
            into = self._falls_into
            likelihoods = (self._wrong_share * into[self._given, None] / (1 - into)).astype(np.float32)
            likelihoods[rows, self._given] = 1 - self._wrong_share
            options = {"maxiter": 15}
            self._weights = minimize(loss, self._weights, (likelihoods,), "L-BFGS-B", True, options=options).x
            guessed = guess(self._weights)
            truth = guessed * likelihoods
            truth /= truth.sum(axis=1, keepdims=True)
            wrong = np.bincount(self._given, 1 - truth[rows, self._given], self._classes)
            self._wrong_share = min(_MOST_WRONG, (wrong.sum() + 2) / (len(rows) + 20))
            counts = wrong + 2 * self._classes * self._expected
            self._falls_into = counts / counts.sum()
        return guessed, truth
