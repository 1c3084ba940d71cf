"""Trains the relation student, and labels texts with it a window at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Self, cast

import numpy as np

from verbicl_core.coverage.tokens import Floats
from verbicl_core.predictors.student import logistic
from verbicl_core.predictors.student.base import (
    Download,
    Guess,
    State,
    Student,
    StudentSettings,
    TrainingData,
    named_in,
    part,
)
from verbicl_core.predictors.student.relations import links, pairs
from verbicl_core.predictors.student.relations.pairs import PairEncoder
from verbicl_core.predictors.student.ridge import Ridge
from verbicl_core.predictors.student.spans import SpanStudent
from verbicl_core.predictors.student.spans.words import Words, read
from verbicl_core.predictors.student.windowed import predict_in_windows
from verbicl_core.predictors.windows import pieces
from verbicl_core.records import Answer, Example, Progress, silent
from verbicl_core.tasks import Task
from verbicl_core.tasks.relations import Relations
from verbicl_core.tasks.relations.triples import Triple, label_of

_LEAST_KEPT, _LEAST_PROBABILITY = 0.15, 0.02


@dataclass(frozen=True, eq=False)
class RelationStudent(Student):
    """`types` are the relation types that it has seen, and `f1` is its held-out score when the entities are given."""

    task: Relations
    entities: SpanStudent
    types: tuple[str, ...]
    ridge: Ridge
    head: Floats
    f1: float

    @property
    def keep(self) -> float:
        """Returns the least probability to keep, which is about half the F1 once both entities must be found."""
        return max(_LEAST_KEPT, 0.5 * self.f1 * self.entities.f1**2)

    @classmethod
    def downloads(cls, task: Task, data: TrainingData, settings: StudentSettings) -> list[Download]:
        return SpanStudent.downloads(cast(Relations, task).entities, data, settings)

    @classmethod
    def train(
        cls, task: Task, data: TrainingData, settings: StudentSettings, progress: Progress = silent
    ) -> Self:
        task = cast(Relations, task)
        labels, answers = (
            [replace(each, label=each.label["entities"]) for each in known]
            for known in (data.labels, data.answers)
        )
        marked = TrainingData(labels, data.pool, answers)
        entities = SpanStudent.train(task.entities, marked, settings, part(progress, 0, 0.8))
        short = ((piece, weight) for whole, weight in data.weighted for piece in pieces(task, whole))
        fit = links.LinkFit(task, _pair_encoder(entities), short, settings.seed, part(progress, 0.8, 1))
        return cls(task, entities, fit.types, fit.ridge, fit.head, fit.f1)

    def predict(self, examples: Sequence[Example], progress: Progress = silent) -> list[Guess]:
        def answer(asked: Sequence[Example], report: Progress) -> Iterator[Guess]:
            guesses = self.entities.predict(asked, report)
            return map(self._link, read(self.entities.encoder, asked, report), guesses)

        return predict_in_windows(self.task, examples, answer, progress)

    def _link(self, words: Words, guess: Guess) -> Guess:
        """Links one window's entities. A relation is only as likely as both of its entities are."""
        entities, sure = self.task.entities.items(guess.answer.label), dict(guess.items)
        scores = self.ridge.scores(_pair_encoder(self.entities).features(words, entities))
        table, listed = (
            logistic.probabilities(links.head_features(scores), self.head),
            pairs.pairs_of(entities),
        )
        likely = (
            (Triple(listed[row][0], self.types[column], listed[row][1]), float(table[row, column]))
            for row, column in np.argwhere(table > _LEAST_PROBABILITY)
        )
        odds = {triple: p for triple, p in likely if self.task.allows(triple)}
        items = [(t.item, p * sure.get(t.head, 1) * sure.get(t.tail, 1)) for t, p in odds.items()]
        return replace(
            guess,
            answer=Answer(label_of(entities, (triple for triple, p in odds.items() if p > self.keep))),
            confidence=guess.confidence * prod(p if p > self.keep else 1 - p for p in odds.values()),
            items=(*guess.items, *items),
        )

    def state(self) -> State:
        inner = self.entities.state()
        own = named_in("links", self.ridge.tensors() | {"head": self.head})
        return State({"entities": inner.config, "types": self.types, "f1": self.f1}, {**inner.tensors, **own})

    @classmethod
    def restore(cls, task: Task, state: State) -> Self:
        task, config = cast(Relations, task), state.config
        entities = SpanStudent.restore(task.entities, State(config["entities"], state.tensors))
        own = state.within("links").tensors
        types = tuple(map(str, config["types"]))
        ridge = Ridge.restore(own, links.SHARPNESS, len(types) + 1)
        if ridge.landmarks.shape[1] != _pair_encoder(entities).width:
            raise ValueError("its pairs do not fit its entities")
        return cls(task, entities, types, ridge, own["head"].reshape(links.PRIOR.shape), float(config["f1"]))


def _pair_encoder(entities: SpanStudent) -> PairEncoder:
    return PairEncoder(entities.encoder, entities.moments, entities.scheme.types)
