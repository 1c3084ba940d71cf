"""The check for several classes: weighs each label against those that are one slip away from it.

A slip leaves a class out, adds one, or puts one in another's place.
"""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from verbicl_core.coverage.tokens import Floats
from verbicl_core.predictors.label_errors.base import STAGE, Suspect
from verbicl_core.predictors.label_errors.texts import HeldOutScores
from verbicl_core.predictors.student import StudentSettings, logistic
from verbicl_core.records import Demonstration, Progress
from verbicl_core.tasks import Task

# Before any evidence, a label has each of the three slips at these odds.
_SLIP_ODDS = 0.03
# The weights of the scores start here and, with few labels, stay near.
_USUAL_WEIGHT, _VARIANCE = 4.0, 10.0
_MORE_SLIPS, _FURTHER_DOUBT = 3, 0.1
_SIZE_STEPS = 10


def check_multilabel(
    task: Task, labels: Sequence[Demonstration], judged: int, settings: StudentSettings, progress: Progress
) -> list[Suspect]:
    names = list(dict.fromkeys([*task.allowed(), *(name for each in labels for name in each.label)]))
    if not names:
        return []
    scorer = HeldOutScores(task, names, labels, settings, progress)
    given = np.array([[name in each.label for name in names] for each in labels])
    progress(STAGE, 0, 1)
    odds = _odds(scorer, given)
    by_size, suspects = _size_factors(odds, given.sum(axis=1)), []
    for each, own, has in zip(labels[:judged], odds, given, strict=False):
        doubt, mended = _mend(own, has, by_size)
        if (mended != has).any():
            # A label with one slip is likelier to have more, so less doubt is enough to mend those.
            for _ in range(_MORE_SLIPS):
                further_doubt, further = _mend(own, mended, by_size)
                mended = further if further_doubt > _FURTHER_DOUBT else mended
            suspects.append(Suspect(each.example.id, each.label, sorted(compress(names, mended)), doubt))
    return suspects


def _odds(scorer: HeldOutScores, given: Floats) -> Floats:
    """Returns the odds of each class for each text, from the other texts' labels."""
    scores = scorer.scores(given.astype(np.float32))
    shares = (given.sum(axis=0) - given + 0.5) / len(given)
    lag = scores - scores.max(axis=1, keepdims=True)
    table = np.dstack([scores, lag, np.log(shares / (1 - shares)), np.ones(given.shape)])
    prior = np.concatenate([np.full(scores.shape[-1], _USUAL_WEIGHT), np.zeros(scores.shape[-1]), [1, 0]])
    weights = logistic.fit(table.reshape(-1, len(prior)), given.ravel(), prior, _VARIANCE)
    return np.asarray(np.exp((table @ weights).clip(-20, 20)))


def _size_factors(odds: Floats, sizes: Floats) -> Floats:
    """Returns a factor for each number of classes, which makes labels of that size as common as they are.

    Classes are not independent: in many sets every text has one, and few have three.
    """
    chances = np.eye(1, sizes.max() + 2).repeat(len(odds), axis=0)
    for column in (odds / (1 + odds)).T[..., None]:
        chances = chances * (1 - column) + np.pad(chances[:, :-1], ((0, 0), (1, 0))) * column
    counts, factors = np.bincount(sizes, minlength=chances.shape[1]), np.ones(chances.shape[1])
    for _ in range(_SIZE_STEPS):
        weighed = chances * factors + 1e-300
        factors *= (counts + 1) / ((weighed / weighed.sum(axis=1, keepdims=True)).sum(axis=0) + factors)
    return factors


def _mend(odds: Floats, has: Floats, by_size: Floats) -> tuple[float, Floats]:
    """Returns the chance that a label has slipped, and the label mended, unless no other is likelier."""
    own, others = np.flatnonzero(has), np.flatnonzero(has == 0)
    fewer, same, more = by_size.take([len(own) - 1, len(own), len(own) + 1], mode="clip")
    # This is how much likelier each other label is. Each row but the last takes a class out, and each column
    # but the last puts one in.
    likelihood = np.outer(np.append(1 / odds[own], 1), np.append(odds[others], 1))
    likelihood[:, -1] *= fewer / same
    likelihood[-1] *= more / same
    likelihood[-1, -1] = 0
    # Each kind of slip is shared among the ways in which it can happen.
    ways = np.full(likelihood.shape, max(1, len(own) * len(others)))
    ways[:, -1], ways[-1] = len(others) + 1, len(own) + 1
    slipped, mended = _SLIP_ODDS * likelihood / ways, has.copy()
    if (likelihood > 1).any():
        out, put = np.unravel_index(np.where(likelihood > 1, slipped, 0).argmax(), slipped.shape)
        mended[own[out:][:1]], mended[others[put:][:1]] = False, True
    return float(slipped.sum() / (1 + slipped.sum())), mended
