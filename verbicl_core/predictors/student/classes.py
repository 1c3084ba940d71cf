"""The student for classes: kernel ridge on sentence vectors, with class names, self-training and a teacher."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Self

import numpy as np

from verbicl_core.coverage.encoder import MULTILINGUAL
from verbicl_core.coverage.tokens import Floats, Ints, best_first, unit
from verbicl_core.predictors.student import pretrained
from verbicl_core.predictors.student.base import (
    Download,
    Guess,
    State,
    Student,
    StudentSettings,
    TrainingData,
)
from verbicl_core.predictors.student.entailment import entailment
from verbicl_core.predictors.student.pretrained import Neighbours, embed, whole_text
from verbicl_core.predictors.student.ridge import Regression, Ridge
from verbicl_core.records import Answer, Example, Progress, silent
from verbicl_core.tasks import Task

_STAGE = "Training the student"
_SHARPNESS = 1.0
_LANDMARKS = 2_048
_BLOCK = 1_024
# The first suits few labels, and stands unless another is clearly better on held-out rows.
_DAMPINGS = (2.0, 0.3, 0.05)
_TEACHER_WEIGHTS = (0.0, 0.5, 1.0)
# The pool has little to add to this many labels and answers, with so many more for each class.
_ENOUGH_LABELS, _ENOUGH_PER_CLASS = 300, 10
_TRUSTED_FROM = 30
_LEAST_POOL_TEXTS = 50
_POOL_CHARACTERS = {"quick": 80_000, "full": 160_000}
_POOL_WEIGHT, _POOL_DAMPING = 0.3, 1.0
_COMMON, _MOST_SHIFT = 4, 2.0
# Zero-shot inference reads each text once for each class. A second encoder teaches where there are more.
_FEW_CLASSES = 8
_ZERO_SHOT_CHARACTERS = 200_000
# Scores become logits with this standard deviation.
_SPREAD = 2.5
_ALTERNATIVES = 10


@dataclass(frozen=True, eq=False)
class ClassStudent(Student):
    task: Task
    encoder: str
    names: Sequence[str]
    centre: Floats
    ridge: Ridge
    bias: Floats
    neighbours: Neighbours

    @classmethod
    def downloads(cls, task: Task, data: TrainingData, settings: StudentSettings) -> list[Download]:
        lessons = _Lessons(task, data, settings, silent)
        return [pretrained.download(name) for name in (lessons.encoder, lessons.teacher) if name]

    @classmethod
    def train(
        cls, task: Task, data: TrainingData, settings: StudentSettings, progress: Progress = silent
    ) -> Self:
        lessons = _Lessons(task, data, settings, progress)
        fit = _Fit(lessons, lessons.encoder)
        ridge, bias = fit.self_trained() or fit.supervised()
        neighbours = Neighbours([each.example.id for each in data.labels], fit.vectors[: len(data.labels)])
        return cls(task, lessons.encoder, lessons.names, fit.centre, ridge, bias, neighbours)

    def predict(self, examples: Sequence[Example], progress: Progress = silent) -> list[Guess]:
        guesses: list[Guess] = []
        for start in range(0, len(examples), _BLOCK):
            report = pretrained.step(progress, "Labelling texts", start, len(examples))
            texts = [whole_text(each, self.task.window) for each in examples[start : start + _BLOCK]]
            vectors = embed(self.encoder, texts, report)
            pretrained.check_width(self.encoder, vectors, self.centre)
            vectors = unit(vectors - self.centre)
            rows = _softmax(self.ridge.scores(vectors) + self.bias)
            for row, nearest in zip(rows, self.neighbours.nearest(vectors), strict=True):
                ranked = tuple((self.names[at], float(row[at])) for at in best_first(row)[:_ALTERNATIVES])
                guesses.append(Guess(Answer(ranked[0][0]), ranked[0][1], ranked, nearest=nearest))
        return guesses

    def state(self) -> State:
        near = self.neighbours.state()
        tensors = {"centre": self.centre, "bias": self.bias, **self.ridge.tensors(), **near.tensors}
        return State({"encoder": self.encoder, "names": list(self.names), **near.config}, tensors)

    @classmethod
    def restore(cls, task: Task, state: State) -> Self:
        names = [task.validate("", name) for name in state.config["names"]]
        ridge = Ridge.restore(state.tensors, _SHARPNESS, len(names))
        centre, bias = (
            state.tensors["centre"].reshape(ridge.landmarks.shape[1]),
            state.tensors["bias"].reshape(len(names)),
        )
        return cls(task, str(state.config["encoder"]), names, centre, ridge, bias, Neighbours.restore(state))


class _Lessons:
    """What there is to learn from, as texts. Each class's name and definition are one more example of it."""

    def __init__(self, task: Task, data: TrainingData, settings: StudentSettings, progress: Progress) -> None:
        self.task, self.data, self.settings, self.progress = task, data, settings, progress
        self.names = list(dict.fromkeys([*task.choices, *(each.label for each, _ in data.weighted)]))
        self.spoken = [name.replace("_", " ") for name in self.names]
        self.texts = [whole_text(each.example, task.window) for each, _ in data.weighted]
        # A cascade buys answers for the hardest texts, so people's labels say more about the pool as a whole.
        self.trusted = len(data.labels) if len(data.labels) >= _TRUSTED_FROM else len(self.texts)
        numbers = {name: number for number, name in enumerate(self.names)}
        self.classes = np.array([*(numbers[each.label] for each, _ in data.weighted), *numbers.values()], int)

    @cached_property
    def encoder(self) -> str:
        if self.settings.encoder or self.data.multilingual:
            return self.settings.encoder or MULTILINGUAL
        return pretrained.E5_BASE if self.settings.effort == "full" else pretrained.E5_SMALL

    @cached_property
    def teacher(self) -> str | None:
        if self.encoder != pretrained.E5_BASE or self.settings.effort != "full" or not self.pool:
            return None
        return pretrained.NLI if len(self.names) <= _FEW_CLASSES else pretrained.MPNET

    @cached_property
    def pool(self) -> list[str]:
        if len(self.texts) >= _ENOUGH_LABELS + _ENOUGH_PER_CLASS * len(self.names) or len(self.names) < 2:
            return []
        window = self.task.window
        sample = [
            whole_text(each, window)
            for each in self.data.sample(_POOL_CHARACTERS[self.settings.effort], window)
        ]
        return sample if len(sample) >= max(_LEAST_POOL_TEXTS, 2 * len(self.names)) else []

    @cached_property
    def prior(self) -> Floats:
        """Estimates each class's share of the pool from people's labels, smoothed as much as the counts suggest."""
        from scipy.stats import dirichlet_multinomial

        counts = np.bincount(self.classes[: self.trusted], minlength=len(self.names))
        smoothing = max(
            (5.0, 2.0, 1.0, 0.5, 20.0),
            key=lambda each: dirichlet_multinomial.logpmf(
                counts, np.full(len(counts), each), counts.sum()
            ).round(6),
        )
        return np.asarray((counts + smoothing) / (counts + smoothing).sum())


class _Fit:
    """One encoder's fit to the labels, answers and names, with its held-out scores on the `checked` rows."""

    def __init__(self, lessons: _Lessons, encoder: str) -> None:
        self.lessons, known, count = lessons, len(lessons.texts), len(lessons.names)
        definitions = {term.name: term.definition for term in lessons.task.spec.labels}
        defined = [
            f"{spoken}: {definitions.get(name, '')}".strip(": ")
            for name, spoken in zip(lessons.names, lessons.spoken, strict=True)
        ]
        vectors = embed(encoder, [*lessons.spoken, *defined, *lessons.texts, *lessons.pool], lessons.progress)
        # Taking out what all texts share spreads them apart. A few texts are too few to show what that is.
        self.centre = vectors[2 * count if len(vectors) > 2 * count + _LEAST_POOL_TEXTS else 0 :].mean(axis=0)
        names, described, texts, self.pool = np.split(
            unit(vectors - self.centre), [count, 2 * count, 2 * count + known]
        )
        self.vectors = np.concatenate([texts, unit(names + described)])

        weights = np.array([*(weight for _, weight in lessons.data.weighted), *[1.0] * count])
        totals = np.bincount(lessons.classes, weights)
        self.weights = weights * np.sqrt(totals.mean() / totals)[lessons.classes]
        self._order = random.Random(lessons.settings.seed).sample(range(known), known)
        self.checked = sorted(sorted(self._order, key=lambda at: at >= lessons.trusted)[:_BLOCK])
        self.truth = lessons.classes[self.checked]

        regression = self._regression(self.pool[:0])
        fits: list[tuple[Ridge, Floats]] = []
        for damping in _DAMPINGS:
            lessons.progress(_STAGE, len(fits), len(_DAMPINGS))
            ridge = regression.solve(damping)
            rows = self.vectors[self.checked], self._targets(self.truth), self.weights[self.checked]
            fits.append((ridge, regression.held_out(*rows, [1] * len(self.checked))))
        self.ridge, self.held_out = fits[0]
        for ridge, held_out in fits[1:]:
            if _clearly_better(held_out, self.held_out, self.truth):
                self.ridge, self.held_out = ridge, held_out

    def self_trained(self) -> tuple[Ridge, Floats] | None:
        """Labels the pool with the help of neighbours, the classes' shares and any teacher, and fits again.

        Returns None if there is too little pool, or if held-out labels show that those shares mislead.
        """
        lessons = self.lessons
        if not lessons.pool:
            return None
        scores = self.ridge.scores(self.pool)
        logits, held_out = _standardised(scores, scores), _standardised(self.held_out, scores)
        if self._misleads(_bias(scores, lessons.prior)):
            return None
        if lessons.teacher:
            logits = self._taught(logits, held_out, lessons.teacher)
        pool = self.pool[: len(logits)]
        nearest = np.argpartition(-pool @ pool.T, 8)[:, :9]
        smoothed = logits
        for _ in range(3):
            smoothed = logits + 0.5 * smoothed[nearest].mean(axis=1)
            smoothed = _standardised(smoothed, smoothed)
        regression = self._regression(pool)
        targets = _softmax(smoothed + _balance(smoothed, lessons.prior)) - 1 / len(lessons.names)
        regression.add(pool, targets, np.full(len(pool), _POOL_WEIGHT))
        ridge = regression.solve(_POOL_DAMPING)
        scores = ridge.scores(self.pool)
        return self._calibrated(ridge, _bias(scores, lessons.prior), scores)

    def supervised(self) -> tuple[Ridge, Floats]:
        """Balances the classes on held-out labels, since a strong penalty favours the commonest class."""
        scores = self.held_out[np.array(self.checked) < self.lessons.trusted]
        bias = _bias(scores, self.lessons.prior)
        if len(scores) < _TRUSTED_FROM or self._misleads(bias):
            bias = np.zeros_like(bias)
        return self._calibrated(self.ridge, bias, self.held_out)

    def _misleads(self, bias: Floats) -> bool:
        """Tests whether a bias spoils held-out labels, or moves classes further than their scores' noise allows.

        Rare classes cannot show a gain when held out, so it judges only common ones, where those are most labels.
        """
        rows = np.array(self.checked) < self.lessons.trusted
        common = np.flatnonzero(np.bincount(self.truth[rows]) >= _COMMON)
        labels, rows = rows.sum(), rows & np.isin(self.truth, common)
        if len(common) < 2 or 2 * rows.sum() < labels:
            return False
        scores, truth = self.held_out[rows][:, common], np.searchsorted(common, self.truth[rows])
        means = np.stack([scores[truth == each].mean(axis=0) for each in range(len(common))])
        too_far = bias[common].std() > _MOST_SHIFT * (scores - means[truth]).std()
        return bool(too_far) or _clearly_better(scores, scores + bias[common], truth)

    def _calibrated(self, ridge: Ridge, bias: Floats, scores: Floats) -> tuple[Ridge, Floats]:
        """Scales a fit into logits, so that its mean confidence on `scores` is the held-out accuracy."""
        accuracy = ((self.held_out.argmax(axis=1) == self.truth).sum() + 1) / (len(self.truth) + 2)
        scale = float(
            min(
                np.geomspace(1, 1_000, 60),
                key=lambda s: abs(_softmax(s * (scores + bias)).max(axis=1).mean() - accuracy),
            )
        )
        return Ridge(ridge.landmarks, scale * ridge.weights, _SHARPNESS), (scale * bias).astype(np.float32)

    def _taught(self, logits: Floats, held_out: Floats, teacher: str) -> Floats:
        """Adds a teacher's logits for as much of the pool as it read, at the weight that suits held-out rows."""
        lessons = self.lessons
        if teacher == pretrained.NLI:
            labelled = [lessons.texts[at] for at in self.checked]
            room = _ZERO_SHOT_CHARACTERS // len(lessons.names)
            labelled, pool = (
                labelled[: _fitting(labelled, room // 3)],
                lessons.pool[: _fitting(lessons.pool, room)],
            )
            if len(pool) < _LEAST_POOL_TEXTS:
                return logits
            scores = entailment(teacher, [*labelled, *pool], lessons.spoken, lessons.progress)
            on_labels, on_pool = np.split(scores - scores.mean(axis=1, keepdims=True), [len(labelled)])
        else:
            other = _Fit(lessons, teacher)
            on_labels, on_pool = other.held_out, other.ridge.scores(other.pool)
        on_labels, on_pool = _standardised(on_labels, on_pool), _standardised(on_pool, on_pool)
        own, truth = held_out[: len(on_labels)], self.truth[: len(on_labels)]
        weight = min(
            _TEACHER_WEIGHTS, key=lambda each: _log_loss(own + each * on_labels, lessons.prior, truth)
        )
        return logits[: len(on_pool)] + weight * on_pool if weight else logits

    def _regression(self, pool: Floats) -> Regression:
        known = len(self._order)
        landmarks = np.concatenate([self.vectors[known:], self.vectors[self._order[:_LANDMARKS]], pool])
        regression = Regression(landmarks[:_LANDMARKS], _SHARPNESS, len(self.lessons.names))
        for start in range(0, len(self.vectors), _BLOCK):
            self.lessons.progress(_STAGE, start, len(self.vectors))
            rows = slice(start, start + _BLOCK)
            regression.add(self.vectors[rows], self._targets(self.lessons.classes[rows]), self.weights[rows])
        return regression

    def _targets(self, classes: Ints) -> Floats:
        count = len(self.lessons.names)
        return np.asarray(np.eye(count, dtype=np.float32)[classes] - 1 / count)


def _fitting(texts: Sequence[str], characters: int) -> int:
    """Counts how many of the first texts fit in so many characters."""
    return sum(total <= characters for total in accumulate(map(len, texts)))


def _clearly_better(scores: Floats, others: Floats, truth: Ints) -> bool:
    """Tests for a lead of 1.5 standard errors in recall. Every class counts alike, as it does in macro F1."""
    lead = (scores.argmax(axis=1) == truth).astype(int) - (others.argmax(axis=1) == truth)
    lead = lead / np.bincount(truth)[truth]
    return bool(lead.sum() > 1.5 * np.linalg.norm(lead))


def _deviation(scores: Floats) -> float:
    return float((scores - scores.mean(axis=0)).std()) + 1e-6


def _standardised(scores: Floats, like: Floats) -> Floats:
    return np.asarray((scores - like.mean(axis=0)) * (_SPREAD / _deviation(like)))


def _balance(logits: Floats, shares: Floats) -> Floats:
    """Finds the bias that gives each class its share of these rows, by Sinkhorn's iteration."""
    odds, scales = _softmax(logits), np.ones(len(shares))
    for _ in range(30):
        scales = shares * len(odds) / (odds.T @ (1 / (odds @ scales)))
    return np.asarray(np.log(scales))


def _bias(scores: Floats, shares: Floats) -> Floats:
    """Balances scores that are not yet logits."""
    in_logits = _balance(_standardised(scores, scores), shares)
    return np.asarray(in_logits * _deviation(scores) / _SPREAD - scores.mean(axis=0))


def _log_loss(logits: Floats, shares: Floats, truth: Ints) -> float:
    """Returns the loss at the best of a few temperatures."""
    tried = (_softmax(scale * logits + np.log(shares)) for scale in np.geomspace(0.1, 2, 12))
    return min(float(-np.log(each[np.arange(len(truth)), truth]).sum()) for each in tried)


def _softmax(logits: Floats) -> Floats:
    odds = np.exp(logits - logits.max(axis=1, keepdims=True), dtype=np.float64)
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))
