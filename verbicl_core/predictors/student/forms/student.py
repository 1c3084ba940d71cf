"""Trains the parser, weighs its features by cross-validation, and answers with it."""

import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Self

import numpy as np

from verbicl_core.coverage.encoder import ENGLISH, MULTILINGUAL
from verbicl_core.coverage.tokens import Floats, batches, unit
from verbicl_core.predictors.student.base import (
    Download,
    Guess,
    State,
    Student,
    StudentSettings,
    TrainingData,
    folds,
    part,
)
from verbicl_core.predictors.student.forms.grammar import Grammar
from verbicl_core.predictors.student.forms.lexicon import Lexicon
from verbicl_core.predictors.student.forms.parser import Known, Parser
from verbicl_core.predictors.student.forms.productions import Notation, Production
from verbicl_core.predictors.student.forms.reading import Reader, Reading
from verbicl_core.predictors.student.forms.values import Text
from verbicl_core.predictors.student.pretrained import ROBERTA, Neighbours, download, step
from verbicl_core.predictors.weights import TrainingExample, fit_weights, predict_proba
from verbicl_core.records import (
    Answer,
    Demonstration,
    EncoderSettings,
    Example,
    Progress,
    from_json,
    silent,
    to_json,
)
from verbicl_core.tasks import Task
from verbicl_core.tasks.forms import identity

# These bound the time that training takes, however many answers and unlabelled texts there are.
_MOST_WORDS = {"quick": 6000, "full": 24_000}
_MOST_POOL, _MOST_HELD_OUT = 5000, 200
_WORDS_A_BATCH = 2000
_ALTERNATIVES = 10
# This is how far one held-out text may move the weights from their defaults.
_IMPORTANCE = 0.15
# The defaults were fitted on held-out training rows of GeoQuery, MTOP and the smart-home sample, and on Prolog, lambda
# calculus and order trees that were derived from those rows.
WEIGHTS = {
    # A symbol, with the word that calls for it or with none.
    "anchored": -1.51,
    "evoked": 1.0,
    "like name": 0.98,
    "anchor idle": -2.28,
    "unanchored": 0.27,
    "unanchored rate": 1.09,
    "end": 0.02,
    # A copied value.
    "value": -0.81,
    "length": -0.49,
    "odd length": -1.17,
    "kind": 1.07,
    "known": 0.51,
    "known here": 0.05,
    "typed": 1.39,
    "mean typed": 1.0,
    "copied": 1.54,
    "idle": -1.93,
    "value like name": 1.97,
    "beside": 3.52,
    "edges": 1.13,
    "log edges": 0.93,
    "goes on": -1.4,
    "cuts a word": -1.05,
    "cohesion": -2.16,
    "collocation": -2.25,
    # The grammar.
    "place": 0.1,
    "after": 0.38,
    "lineage": 0.1,
    "new after": -0.29,
    "new lineage": -0.37,
    "repeat": 0.4,
    # The text as a whole.
    "fresh": 0.09,
    "symbol": 0.39,
    "production": 0.67,
    "text like name": 2.05,
    "root": 2.31,
    "root like name": 2.59,
    "covers": 4.37,
    "covers name": 2.0,
    # The order of the words.
    "turn": 0.2,
    "backward": -0.2,
    "values backward": -2.97,
    "distance": -0.24,
    "skipped": -0.77,
    "splits a value": -2.68,
}
CONFIDENCE = {"bias": 1.15, "log share": 2.75, "log words": -0.27, "score a word": 0.33}


@dataclass(frozen=True)
class _Config:
    """`fallback` is the commonest form, for a text of which the parser makes nothing."""

    reader: Reader
    weights: dict[str, float]
    confidence: dict[str, float]
    fallback: str


@dataclass(frozen=True)
class FormStudent(Student):
    config: _Config
    parser: Parser
    neighbours: Neighbours

    @classmethod
    def downloads(cls, task: Task, data: TrainingData, settings: StudentSettings) -> list[Download]:
        return [download(name) for name in dict.fromkeys(each.name for each in _encoders(data, settings))]

    @classmethod
    def train(
        cls, task: Task, data: TrainingData, settings: StudentSettings, progress: Progress = silent
    ) -> Self:
        effort = "quick" if settings.effort == "quick" else "full"
        chosen = _chosen(task, data, settings.seed, _MOST_WORDS[effort])
        texts = [Text(each.example.text) for each, _ in chosen]
        pool = random.Random(settings.seed).sample(data.pool, min(len(data.pool), _MOST_POOL))
        counted = dict.fromkeys([*(each.example.text for each, _ in chosen), *(each.text for each in pool)])
        reader = Reader.fit(
            _encoders(data, settings),
            texts[:_MOST_HELD_OUT],
            list(map(Text, counted)),
            part(progress, 0, 0.3),
        )
        readings = reader.read(texts, part(progress, 0.3, 0.4))
        known = [
            Known(reading, task.render(each.label), weight)
            for reading, (each, weight) in zip(readings, chosen, strict=True)
        ]
        config = _Config(
            reader, WEIGHTS, CONFIDENCE, Counter(each.form for each in known).most_common(1)[0][0]
        )
        if effort == "full":
            held_out = [each for each, _ in chosen[:_MOST_HELD_OUT]]
            config = _cross_validated(config, known, folds(held_out, settings.seed), part(progress, 0.4, 0.9))
        ids = [each.example.id for each, _ in chosen[: len(data.labels)]]
        parser = Parser.fit(known, reader, part(progress, 0.9, 1))
        return cls(config, parser, Neighbours(ids, _meanings(readings)[: len(ids)]))

    def predict(self, examples: Sequence[Example], progress: Progress = silent) -> list[Guess]:
        guesses: list[Guess] = []
        for batch in batches(
            (Text(each.text) for each in examples), lambda text: len(text.words), _WORDS_A_BATCH
        ):
            readings = self.config.reader.read(
                batch, step(progress, "Labelling", len(guesses), len(examples))
            )
            for reading, nearest in zip(readings, self.neighbours.nearest(_meanings(readings)), strict=True):
                guesses.append(replace(self._guess(reading), nearest=nearest))
                progress("Labelling", len(guesses), len(examples))
        return guesses

    def state(self) -> State:
        grammar, neighbours = self.parser.grammar, self.neighbours.state()
        counts = grammar.productions, grammar.paths, grammar.weights, grammar.values
        return State(
            {"parser": to_json([self.config, self.parser.notation, counts]), **neighbours.config},
            {**self.parser.lexicon.tensors(), **neighbours.tensors},
        )

    @classmethod
    def restore(cls, task: Task, state: State) -> Self:
        counted = tuple[list[Production], list[list[int]], list[float], dict[str, list[int]]]
        config, notation, counts = from_json(tuple[_Config, Notation, counted], state.config["parser"])
        if config.weights.keys() != WEIGHTS.keys():
            raise ValueError("its weights are for other features")
        grammar = Grammar(*counts)
        return cls(
            config,
            Parser(notation, grammar, Lexicon.restore(state.tensors, grammar)),
            Neighbours.restore(state),
        )

    def _guess(self, reading: Reading) -> Guess:
        candidates, signs = self.parser.parse(reading, self.config.weights)
        if not candidates:
            return Guess(Answer(self.config.fallback), 0.0, ((self.config.fallback, 1.0),))
        confidence = float(predict_proba([signs, {}], self.config.confidence)[0])
        return Guess(
            Answer(candidates[0].form), confidence, tuple(each[:2] for each in candidates[:_ALTERNATIVES])
        )


def _encoders(data: TrainingData, settings: StudentSettings) -> list[EncoderSettings]:
    """Lists the layers to read. The first tells which word it is, and a later one what it means here."""
    name = settings.encoder or (MULTILINGUAL if data.multilingual else ENGLISH)
    layers = [EncoderSettings(name, 1), EncoderSettings(name)]
    if settings.effort != "quick" and not settings.encoder and name == ENGLISH:
        layers.append(EncoderSettings(ROBERTA, 8))
    return layers


def _meanings(readings: Sequence[Reading]) -> Floats:
    return unit(np.array([each.meaning.sum(axis=0) for each in readings]))


def _chosen(task: Task, data: TrainingData, seed: int, most_words: int) -> list[tuple[Demonstration, float]]:
    """Takes the labels and then the answers, with their weights, as far as the words allow. Rare symbols go first."""
    uses: Counter[str] = Counter()

    def rank(pair: tuple[Demonstration, float]) -> tuple[float, int]:
        symbols = set(task.symbols(pair[0].label))
        uses.update(symbols)
        return -pair[1], min((uses[name] for name in symbols), default=0)

    ranked = sorted(random.Random(seed).sample(data.weighted, len(data.weighted)), key=rank)[:most_words]
    before = accumulate((len(Text(each.example.text).words) + 1 for each, _ in ranked), initial=0)
    return [pair for pair, words in zip(ranked, before, strict=False) if words < most_words]


def _cross_validated(
    config: _Config, known: Sequence[Known], split: Sequence[list[int]], progress: Progress
) -> _Config:
    """Moves the weights towards those that would have ranked each held-out text's own form first."""
    rankings, outcomes = [], []
    for done, fold in enumerate(split if len(split) > 1 else ()):
        report = step(progress, "Trying the student on your labels", done, len(split))
        parser = Parser.fit([each for at, each in enumerate(known) if at not in fold], config.reader, report)
        for reading, form, weight in (known[at] for at in fold):
            report("Parsing", 0, 1)
            candidates, signs = parser.parse(reading, config.weights)
            right = [identity(each.form) == identity(form) for each in candidates]
            if any(right):
                rankings.append(
                    TrainingExample([each.features for each in candidates], right, _IMPORTANCE * weight)
                )
            if candidates:
                outcomes.append(TrainingExample([signs, {}], [right[0], not right[0]], _IMPORTANCE * weight))
    return replace(
        config,
        weights=fit_weights(rankings, config.weights),
        confidence=fit_weights(outcomes, config.confidence),
    )
