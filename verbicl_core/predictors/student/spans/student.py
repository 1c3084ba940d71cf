"""Trains the span student, and labels texts with it a window at a time."""

import random
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from math import prod, sqrt
from statistics import fmean
from typing import Self

import numpy as np

from verbicl_core.coverage.encoder import MULTILINGUAL
from verbicl_core.coverage.tokens import Floats, batches, unit
from verbicl_core.predictors.student import pretrained
from verbicl_core.predictors.student.base import (
    Download,
    Guess,
    State,
    Student,
    StudentSettings,
    TrainingData,
    part,
)
from verbicl_core.predictors.student.pretrained import Neighbours
from verbicl_core.predictors.student.ridge import Regression, Ridge, sample_landmarks
from verbicl_core.predictors.student.spans import head
from verbicl_core.predictors.student.spans.scheme import Scheme
from verbicl_core.predictors.student.spans.words import SHAPES, Words, by_text, features, moments_of, read
from verbicl_core.predictors.student.windowed import predict_in_windows
from verbicl_core.predictors.windows import excerpt, pieces, windows
from verbicl_core.records import (
    Answer,
    Demonstration,
    EncoderSettings,
    Example,
    Item,
    Progress,
    from_json,
    silent,
    to_json,
)
from verbicl_core.tasks import Task

# Each pair holds the quick encoder and the one that a full student also tries. Middle layers know words best.
_ENGLISH = EncoderSettings(pretrained.E5_SMALL, 7), EncoderSettings(pretrained.ROBERTA, 8)
_MULTILINGUAL = EncoderSettings(MULTILINGUAL, 7), EncoderSettings(pretrained.XLM_ROBERTA, 8)
# The quick encoder runs unless the other's held-out F1 leads by more than chance: this, over the root of the texts.
_CHANCE_LEAD = 0.4
_SHARPNESS, _DAMPING = 2.0, 0.1
_LANDMARKS = 3_072
_BLOCK_CHARACTERS = 12_000
# The landmarks and the span head come from this many blocks of the labels and answers.
_SAMPLE_BLOCKS = 4
# The pool has little to add to this many labels and answers.
_ENOUGH_LABELS = 300
_POOL_CHARACTERS = 110_000
# A span's probability in the pool moves this far towards the mean for its string.
_CONSISTENCY = 0.7
_LEAST_PROBABILITY = 0.02


@dataclass(frozen=True, eq=False)
class SpanStudent(Student):
    """`moments` standardise the word vectors, and `f1` is the score on held-out labels."""

    task: Task
    encoder: EncoderSettings
    scheme: Scheme
    moments: Floats
    ridge: Ridge
    head: Floats
    f1: float
    neighbours: Neighbours

    @property
    def keep(self) -> float:
        """Returns the least probability to keep. Half the F1 is best, and held-out labels overstate that F1."""
        return max(0.2, 0.4 * self.f1)

    @classmethod
    def downloads(cls, task: Task, data: TrainingData, settings: StudentSettings) -> list[Download]:
        return [pretrained.download(each.name) for each in encoders(data, settings)]

    @classmethod
    def train(
        cls, task: Task, data: TrainingData, settings: StudentSettings, progress: Progress = silent
    ) -> Self:
        """Tries each encoder on held-out labels. The best labels the pool for a full student to learn from."""
        small, *large = encoders(data, settings)
        teaches = settings.effort == "full" and len(data.weighted) < _ENOUGH_LABELS and bool(data.pool)
        trials = part(progress, 0, 0.2 if teaches else 1)
        fits = [cls._fit(task, data, small, settings.seed, part(trials, 0, 0.3 if large else 1))]
        fits += [cls._fit(task, data, each, settings.seed, part(trials, 0.3, 1)) for each in large]
        best = max(fits, key=lambda fit: fit.f1)
        chance = _CHANCE_LEAD / sqrt(min(len(data.weighted), _ENOUGH_LABELS))
        chosen = next(fit for fit in fits if fit.f1 >= best.f1 - chance)
        if not teaches:
            return chosen
        taught = replace(data, answers=[*data.answers, *best._label_pool(data, part(progress, 0.2, 0.6))])
        # Those labels look easier than they are, so the span head stays as the real ones made it.
        again = _Fit(task, taught, chosen.encoder, settings.seed, part(progress, 0.6, 1))
        ridge, neighbours = again.word_scorer()
        return replace(chosen, scheme=again.scheme, moments=again.moments, ridge=ridge, neighbours=neighbours)

    @classmethod
    def _fit(
        cls, task: Task, data: TrainingData, encoder: EncoderSettings, seed: int, progress: Progress
    ) -> Self:
        fit = _Fit(task, data, encoder, seed, progress)
        ridge, neighbours = fit.word_scorer()
        return cls(task, encoder, fit.scheme, fit.moments, ridge, *fit.span_head(), neighbours)

    def _label_pool(self, data: TrainingData, progress: Progress) -> Iterator[Demonstration]:
        """Labels a sample of the pool. A string tends to be marked alike wherever it occurs."""
        known = {each.example.fingerprint for each, _ in data.weighted}
        size = self.task.window
        unknown = (each for each in data.sample(_POOL_CHARACTERS, size) if each.fingerprint not in known)
        pool = [excerpt(each, windows(each.text, size)[0]) for each in unknown]
        guesses, seen = self.predict(pool, progress), defaultdict(list)
        for item, odds in (each for guess in guesses for each in guess.items):
            seen[item.text, item.type].append(odds)
        usual, labels = (
            {key: fmean(odds) for key, odds in seen.items()},
            [each.label for each, _ in data.weighted],
        )
        for example, guess in zip(pool, guesses, strict=True):
            evened = ((item, p + _CONSISTENCY * (usual[item.text, item.type] - p)) for item, p in guess.items)
            items = self.scheme.choose(evened, self.keep)
            yield Demonstration(
                example, self.task.with_items(example.text, items, [guess.answer.label, *labels])
            )

    def predict(self, examples: Sequence[Example], progress: Progress = silent) -> list[Guess]:
        return predict_in_windows(self.task, examples, self._answer, progress)

    def _answer(self, examples: Sequence[Example], progress: Progress) -> Iterator[Guess]:
        texts = read(self.encoder, examples, progress)
        pretrained.check_width(self.encoder.name, texts[0].vectors, self.moments)
        scores = by_text(self.ridge.scores(features(texts, self.moments)), texts)
        totals = np.stack([each.standardised(self.moments).sum(axis=0) for each in texts])
        return map(self._decode, texts, scores, self.neighbours.nearest(totals))

    def _decode(self, words: Words, scores: Floats, nearest: tuple[str, ...]) -> Guess:
        """Answers one window. The confidence is the chance that every candidate was rightly kept or dropped."""
        items, rows = self.scheme.candidates(words, scores)
        odds = dict(zip(items, head.probabilities(rows, self.head), strict=True))
        kept = self.scheme.choose(odds.items(), self.keep)
        label = self.task.with_groups(words.text, list(self.scheme.group(words, kept, scores)))
        confidence = prod((p if item in kept else 1 - p for item, p in odds.items()), start=1.0)
        likely = tuple((item, p) for item, p in odds.items() if p > _LEAST_PROBABILITY)
        return Guess(Answer(label), confidence, items=likely, nearest=nearest)

    def state(self) -> State:
        near = self.neighbours.state()
        config = {"encoder": to_json(self.encoder), "scheme": to_json(self.scheme), "f1": self.f1}
        tensors = {"moments": self.moments, "head": self.head, **self.ridge.tensors(), **near.tensors}
        return State(config | near.config, tensors)

    @classmethod
    def restore(cls, task: Task, state: State) -> Self:
        config, tensors = state.config, state.tensors
        encoder, scheme = from_json(EncoderSettings, config["encoder"]), from_json(Scheme, config["scheme"])
        ridge = Ridge.restore(tensors, _SHARPNESS, scheme.outputs)
        moments = tensors["moments"].reshape(2, ridge.landmarks.shape[1] - SHAPES)
        weights, neighbours = (
            tensors["head"].reshape(head.PRIOR.shape),
            Neighbours.restore(state, moments.shape[1]),
        )
        return cls(task, encoder, scheme, moments, ridge, weights, float(config["f1"]), neighbours)


@dataclass(frozen=True)
class _Row:
    """Holds a label for one window of a text. `id` is the whole text's if a person labelled it."""

    labelled: Demonstration
    weight: float
    id: str | None


class _Fit:
    """Reads the labels and answers a block at a time, so that memory does not grow with them."""

    def __init__(
        self, task: Task, data: TrainingData, encoder: EncoderSettings, seed: int, progress: Progress
    ) -> None:
        self._task, self._encoder, self._progress, self._rng = task, encoder, progress, random.Random(seed)
        rows = [
            _Row(piece, weight, whole.example.id if at < len(data.labels) else None)
            for at, (whole, weight) in enumerate(data.weighted)
            for piece in pieces(task, whole)
        ]
        # People's labels come first, so that they fill the sample before any answer does.
        rows = sorted(self._rng.sample(rows, len(rows)), key=lambda row: -row.weight)
        self.scheme = Scheme.learn(task, (row.labelled for row in rows))
        self._blocks = _blocks(rows)
        sample = [row for block in self._blocks[:_SAMPLE_BLOCKS] for row in block]
        # Where spans are rare, the sample alone would hold too few of them.
        marked = _blocks(row for row in rows[len(sample) :] if row.labelled.label)
        sample += [row for block in marked[:2] for row in block]
        texts = read(encoder, [row.labelled.example for row in sample], part(progress, 0, 0.4))
        self.moments = moments_of(texts)
        vectors, targets, _ = self._arrays(sample, texts)
        landmarks = sample_landmarks(vectors, targets, _LANDMARKS, self._rng)
        self._regression = Regression(landmarks, _SHARPNESS, self.scheme.outputs)

    def word_scorer(self) -> tuple[Ridge, Neighbours]:
        totals: dict[str, Floats] = {}
        for block, texts in self._read(self._blocks, part(self._progress, 0.4, 0.9)):
            self._regression.add(*self._arrays(block, texts))
            for row, words in zip(block, texts, strict=True):
                if row.id is not None:
                    totals[row.id] = totals.get(row.id, 0) + words.standardised(self.moments).sum(axis=0)
        vectors = unit(np.array([*totals.values()]).reshape(-1, self.moments.shape[1]))
        return self._regression.solve(_DAMPING), Neighbours([*totals], vectors)

    def span_head(self) -> tuple[Floats, float]:
        """Fits the head on the word scorer's held-out scores, and returns it with its F1."""
        found: list[tuple[list[Item], Floats, set[Item]]] = []
        for block, texts in self._read(self._blocks[:_SAMPLE_BLOCKS], part(self._progress, 0.9, 1)):
            scores = self._regression.held_out(*self._arrays(block, texts), map(len, texts))
            for row, words, own in zip(block, texts, by_text(scores, texts), strict=True):
                found.append((*self.scheme.candidates(words, own), {*self._task.items(row.labelled.label)}))
        right = np.array([item in truth for items, _, truth in found for item in items], float)
        weights = head.fit_weights(np.concatenate([rows for _, rows, _ in found]), right)
        hits = total = 0
        for items, rows, truth in found:
            kept = self.scheme.choose(zip(items, head.probabilities(rows, weights), strict=True), 0.3)
            hits, total = hits + len(truth.intersection(kept)), total + len(truth) + len(kept)
        return weights, 2 * hits / max(1, total)

    def _read(
        self, blocks: Sequence[list[_Row]], progress: Progress
    ) -> Iterator[tuple[list[_Row], list[Words]]]:
        for done, block in enumerate(blocks):
            report = pretrained.step(progress, "Fitting", done, len(blocks))
            yield block, read(self._encoder, [row.labelled.example for row in block], report)

    def _arrays(self, rows: Sequence[_Row], texts: Sequence[Words]) -> tuple[Floats, Floats, Floats]:
        """Returns each word's features, targets and weight."""
        pairs = zip(rows, texts, strict=True)
        targets = [self.scheme.targets(self._task, words, row.labelled.label) for row, words in pairs]
        weights = np.repeat([row.weight for row in rows], [len(words) for words in texts])
        return features(texts, self.moments), np.concatenate(targets), weights


def _blocks(rows: Iterable[_Row]) -> list[list[_Row]]:
    return list(batches(rows, lambda row: len(row.labelled.example.text), _BLOCK_CHARACTERS))


def encoders(data: TrainingData, settings: StudentSettings) -> Sequence[EncoderSettings]:
    if settings.encoder:
        return [EncoderSettings(settings.encoder)]
    return (_MULTILINGUAL if data.multilingual else _ENGLISH)[: 2 if settings.effort == "full" else 1]
