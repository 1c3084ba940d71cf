"""The student for several classes: a kernel ridge for each class, and one logistic regression that they share."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from verbicl_core.coverage.encoder import ENGLISH, MULTILINGUAL
from verbicl_core.coverage.tokens import Floats, best_first, unit
from verbicl_core.predictors.student import logistic, pretrained
from verbicl_core.predictors.student.base import (
    Download,
    Guess,
    State,
    Student,
    StudentSettings,
    TrainingData,
    part,
)
from verbicl_core.predictors.student.classes import centred, descriptions, read_vectors
from verbicl_core.predictors.student.pretrained import Neighbours
from verbicl_core.predictors.student.ridge import Regression, Ridge
from verbicl_core.records import Answer, Example, Item, Progress, silent
from verbicl_core.tasks import Task

_SHARPNESS, _DAMPING = 1.0, 0.3
_LANDMARKS = 2_048
_BLOCK = 1_024
# The pool shows only what all texts share, and how close to each name a text usually is.
_POOL_CHARACTERS = 20_000
_LEAST_TEXTS = 20
# The weights of the features start here and, with few labels, stay near.
_PRIOR = np.array([-0.7, 1.0, 4.0, 0.7, 0.3], np.float32)
# The ridge's scores spread about a tenth as far as the other features, so their weight must be freer to move.
_VARIANCE = np.array([0.5, 0.5, 30.0, 0.5, 0.5])
# A text gets its likeliest class, however unlikely, if fewer labels than this share are empty.
_RARELY_EMPTY = 0.04
_LISTED = 30


@dataclass(frozen=True, eq=False)
class _Scorer:
    """Holds each class's `ridge` output and the vector of its name.

    The rows of `usual` are each class's share of the labels, and the mean and deviation of closeness to its name.
    """

    ridge: Ridge
    described: Floats
    usual: Floats

    def features(self, vectors: Floats, scores: Floats | None = None) -> Floats:
        """Returns a table of the shape [text, class, feature]. Held-out `scores` take the place of the ridge's."""
        shares, mean, deviation = self.usual
        scores = self.ridge.scores(vectors) if scores is None else scores
        closeness = (vectors @ self.described.T - mean) / deviation
        lag = closeness - closeness.max(axis=1, keepdims=True, initial=0)
        columns = (np.ones(1), np.log(shares / (1 - shares)), scores, closeness, lag)
        return np.stack(np.broadcast_arrays(*columns), axis=-1, dtype=np.float32)


@dataclass(frozen=True, eq=False)
class MultilabelStudent(Student):
    """A class is given if its probability reaches the `threshold`, or if it is among the `fewest` likeliest."""

    task: Task
    encoders: tuple[str, ...]
    names: Sequence[str]
    centre: Floats
    scorer: _Scorer
    weights: Floats
    threshold: float
    fewest: int
    neighbours: Neighbours

    needs_labels = False

    @classmethod
    def downloads(cls, task: Task, data: TrainingData, settings: StudentSettings) -> list[Download]:
        return list(map(pretrained.download, _encoders(data, settings)))

    @classmethod
    def train(
        cls, task: Task, data: TrainingData, settings: StudentSettings, progress: Progress = silent
    ) -> Self:
        known, encoders = [each for each, _ in data.weighted], _encoders(data, settings)
        names = list(dict.fromkeys([*task.allowed(), *(name for each in known for name in each.label)]))
        texts = [*(each.example for each in known), *data.sample(_POOL_CHARACTERS, task.window)]
        # The blank text at the end leaves something to encode when there is neither a class nor a text.
        every = [*texts, *descriptions(task, names), Example("", "")]
        parts = read_vectors(encoders, every, task, part(progress, 0, 0.9))
        has_enough = len(texts) >= _LEAST_TEXTS
        centre = np.hstack(parts)[: len(texts) if has_enough else None].mean(axis=0)
        vectors, bare, defined, _ = np.split(centred(parts, centre), len(texts) + len(names) * np.arange(3))
        described = unit(bare + defined)

        truth = np.array([[name in each.label for name in names] for each in known], np.float32)
        truth = truth.reshape(len(known), len(names))
        counts = np.array([weight for _, weight in data.weighted], np.float32)
        # Before any label, a text is taken to have about one class.
        shares = (counts @ truth + 1) / (counts.sum() + len(names) + 1)
        closeness = (vectors if has_enough else centred(parts, centre)) @ described.T
        usual = np.stack([shares, closeness.mean(axis=0), closeness.std(axis=0) + 0.01], dtype=np.float32)

        rows = np.concatenate([vectors[: len(known)], described])
        targets = np.concatenate([truth, np.eye(len(names))], dtype=np.float32) - usual[0]
        counts = np.concatenate([counts, np.ones(len(names))], dtype=np.float32)
        order = random.Random(settings.seed).sample(range(len(known)), len(known))
        landmarks = np.concatenate([described, rows[order]])[:_LANDMARKS]
        regression, report = Regression(landmarks, _SHARPNESS, len(names)), part(progress, 0.9, 1)
        for start in range(0, len(rows), _BLOCK):
            report("Fitting", start, len(rows))
            regression.add(*(each[start : start + _BLOCK] for each in (rows, targets, counts)))
        scorer = _Scorer(regression.solve(_DAMPING), described, usual)

        weights = _PRIOR
        # People's labels are held out before a model's answers.
        if (checked := sorted(order, key=lambda at: at >= len(data.labels))[:_BLOCK]) and names:
            scores = regression.held_out(rows[checked], targets[checked], counts[checked], [1] * len(checked))
            table = scorer.features(rows[checked], scores)
            # A label must not count towards its own classes' shares either.
            others = shares - counts[checked, None] * truth[checked] / (counts.sum() + 1)
            table[..., 1] = np.log(others / (1 - others))
            weights = logistic.fit(table.reshape(-1, len(_PRIOR)), truth[checked].ravel(), _PRIOR, _VARIANCE)
            odds = logistic.probabilities(table, weights)
        else:
            odds = logistic.probabilities(scorer.features(vectors), weights) if names else truth
        fewest = int(len(known) > 1 / _RARELY_EMPTY and (~truth.any(axis=1)).mean() < _RARELY_EMPTY)
        neighbours = Neighbours([each.example.id for each in data.labels], vectors[: len(data.labels)])
        return cls(task, encoders, names, centre, scorer, weights, _threshold(odds), fewest, neighbours)

    def predict(self, examples: Sequence[Example], progress: Progress = silent) -> list[Guess]:
        guesses: list[Guess] = []
        for start in range(0, len(examples), _BLOCK):
            report = pretrained.step(progress, "Labelling texts", start, len(examples))
            parts = read_vectors(self.encoders, examples[start : start + _BLOCK], self.task, report)
            pretrained.check_width(self.encoders[0], np.hstack(parts), self.centre)
            vectors = centred(parts, self.centre)
            odds = logistic.probabilities(self.scorer.features(vectors), self.weights)
            guesses += map(self._guess, odds.astype(float), self.neighbours.nearest(vectors))
        return guesses

    def _guess(self, odds: Floats, nearest: tuple[str, ...]) -> Guess:
        """The confidence is the probability that every class is rightly given or left out."""
        ranked, count = best_first(odds), max(self.fewest, int((odds >= self.threshold).sum()))
        confidence = odds[ranked[:count]].prod() * (1 - odds[ranked[count:]]).prod()
        listed = ((self.names[at], float(odds[at])) for at in ranked[: max(count, _LISTED)])
        items = tuple((Item(name, name), probability) for name, probability in listed)
        label = sorted(self.names[at] for at in ranked[:count])
        return Guess(Answer(label), float(confidence), items=items, nearest=nearest)

    def state(self) -> State:
        near, scorer = self.neighbours.state(), self.scorer
        config = {"encoders": [*self.encoders], "names": [*self.names]}
        tensors = {"centre": self.centre, "described": scorer.described, "usual": scorer.usual}
        return State(
            config | {"threshold": self.threshold, "fewest": self.fewest} | near.config,
            {**tensors, "logistic": self.weights, **scorer.ridge.tensors(), **near.tensors},
        )

    @classmethod
    def restore(cls, task: Task, state: State) -> Self:
        config, tensors = state.config, state.tensors
        names = [name for each in config["names"] for name in task.validate("", [each])]
        ridge = Ridge.restore(tensors, _SHARPNESS, len(names))
        centre = tensors["centre"].reshape(ridge.landmarks.shape[1])
        described, usual = tensors["described"].reshape(len(names), len(centre)), tensors["usual"]
        shares, _, deviation = usual.reshape(3, len(names))
        if not config["encoders"] or not ((shares > 0) & (shares < 1) & (deviation > 0)).all():
            raise ValueError("it has no encoder, or its classes' shares are impossible")
        return cls(
            task,
            tuple(map(str, config["encoders"])),
            names,
            centre,
            _Scorer(ridge, described, usual),
            tensors["logistic"].reshape(len(_PRIOR)),
            float(config["threshold"]),
            int(config["fewest"]),
            Neighbours.restore(state, len(centre)),
        )


def _encoders(data: TrainingData, settings: StudentSettings) -> tuple[str, ...]:
    if settings.encoder or data.multilingual:
        return (settings.encoder or MULTILINGUAL,)
    return (pretrained.E5_SMALL, ENGLISH) if settings.effort == "full" else (pretrained.E5_SMALL,)


def _threshold(odds: Floats) -> float:
    """Returns the cut at which these probabilities promise the best micro F1, which is half of that F1."""
    ranked = -np.sort(-odds.ravel().astype(float))
    expected = 2 * ranked.cumsum() / (ranked.sum() + np.arange(1, len(ranked) + 1))
    return float(expected.max() / 2) if len(ranked) else 0.5
