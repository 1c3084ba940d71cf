"""Fitting a cascade: the model's answers teach the student in rounds, and then the texts to ask about are chosen.

docs/costs.md states the guarantee, and benchmarks/guarantees.py checks it by simulation.
"""

import math
import random
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from time import monotonic

from verbicl_core.errors import UserError
from verbicl_core.metrics.guarantee import safe_prefix, sample_size
from verbicl_core.models import RunContext
from verbicl_core.predictors.base import Workload
from verbicl_core.predictors.cascade import CascadePredictor
from verbicl_core.predictors.fit import FitStore, Stage
from verbicl_core.predictors.icl.predictor import InContextPredictor
from verbicl_core.predictors.runner import predict_all
from verbicl_core.predictors.student import needs_labels
from verbicl_core.predictors.student.base import StudentSettings, TrainingData
from verbicl_core.predictors.student.predictor import TrainedStudent
from verbicl_core.records import (
    Cascade,
    Demonstration,
    Example,
    Json,
    Label,
    Prediction,
    Usage,
    digest,
    from_json,
    to_json,
)

# The rounds rank a sample of at most this many texts, and the student learns from at most this many unlabelled ones.
MOST_RANKED = 5_000
# The share of that sample that each round may ask about. Small early rounds mend the worst gaps cheaply.
_ROUNDS = (0.02, 0.04, 0.06, 0.06, 0.10, 0.12)
_SMALLEST_ROUND = 16
_TEXTS_SAMPLED = 200
# The rounds leave the rest of a share to the last student, which knows best where it is unsure.
_BUDGET_FOR_ROUNDS = 0.75
# The rounds end once the least sure texts disagree at most 8 times as often as the whole may, within these bounds.
# Below that, a round buys more answers that the student had right than its teaching saves.
_ROUNDS_END_AT, _LEAST_END_RATE, _MOST_END_RATE = 8, 0.25, 0.5


@dataclass(frozen=True)
class _Outcome:
    student: TrainedStudent
    asked: tuple[str, ...]
    texts_asked: int
    cutoff: float


@dataclass(frozen=True)
class Distillation(Stage):
    """Trains a student for these `targets`, and puts it in front of the predictor.

    The student also learns from the unlabelled `pool`, and from `answers` that a language model gave earlier.
    """

    cascade: Cascade
    settings: StudentSettings
    targets: Sequence[Example]
    pool: Sequence[Example] = ()
    answers: Sequence[Demonstration] = ()
    title = "Training the student"

    def run(
        self, predictor: InContextPredictor, context: RunContext, store: FitStore
    ) -> tuple[CascadePredictor, Usage]:
        """Trains and chooses. It reports only its time, since the run reads the same replies again and counts them."""
        if not predictor.demonstrations and needs_labels(predictor.task):
            raise UserError(
                "A student needs at least one label. Label some examples, or ask the model about every text."
            )
        fingerprints = [each.fingerprint for each in self.targets] if self.cascade.llm_share != 0 else []
        if fingerprints:
            predictor = predictor.identify(context)
        inputs = [self.cascade, self.settings, fingerprints, self.pool, self.answers]
        key = digest([predictor.fingerprint, to_json(inputs)])
        if found := store.get(key):
            outcome, usage = from_json(_Outcome, found[0]), found[1]
            student = replace(outcome.student, weights=store.weights(outcome.student.digest))
        else:
            started = monotonic()
            outcome = _Fitting(self, predictor, context, fingerprints).fit()
            student, usage = outcome.student, Usage(seconds=monotonic() - started)
            store.put_weights(student.digest, student.weights)
            store.put(key, to_json(outcome, _Outcome), usage)
        own: dict[str, Json] = {each.name: getattr(predictor, each.name) for each in fields(predictor)}
        cascade = replace(self.cascade, asked=outcome.texts_asked, texts=len(self.targets))
        return CascadePredictor(
            **own, student=student, cascade=cascade, cutoff=outcome.cutoff, asked=outcome.asked
        ), usage

    def estimate(self, predictor: InContextPredictor) -> list[Workload]:
        """Estimates the calls of the rounds. The run that follows finds their replies stored."""
        texts = most_asked_in_rounds(self.cascade, len(self.targets))
        if not texts:
            return []
        places = random.Random(0).sample(range(len(self.targets)), min(len(self.targets), _TEXTS_SAMPLED))
        return predictor.estimate([self.targets[at] for at in sorted(places)], texts)


def most_asked_in_rounds(cascade: Cascade, texts: int) -> int:
    """Returns about how many of the texts the rounds may ask about, each before the next can begin."""
    return sum(round_sizes(cascade, texts))


def round_sizes(cascade: Cascade, texts: int) -> list[int]:
    """Returns the most texts that each round may ask about."""
    sample, sizes = min(texts, MOST_RANKED), list[int]()
    # No round reaches further up the ranking than the share would over all the texts.
    budget = int(_BUDGET_FOR_ROUNDS * cascade.most_asked(sample))
    for share in _ROUNDS:
        size = min(max(_SMALLEST_ROUND, round(share * sample)), budget - sum(sizes))
        if size < _SMALLEST_ROUND:
            break
        sizes.append(size)
    return sizes


class _Fitting:
    """One cascade's way from its labels to its last student. Texts are known by their fingerprints."""

    def __init__(
        self, stage: Distillation, model: InContextPredictor, context: RunContext, fingerprints: list[str]
    ) -> None:
        self._stage, self._model, self._context = stage, model, context
        self._fingerprints, self._copies = fingerprints, Counter(fingerprints)
        self._first = {each: at for at, each in reversed(list(enumerate(fingerprints)))}
        # The model's label for each text that it was asked about, or None where its reply was unusable.
        self._answers: dict[str, Label] = {}
        self._examples: dict[str, Example] = {}

    def fit(self) -> _Outcome:
        cascade, settings = self._stage.cascade, self._stage.settings
        if not self._fingerprints:
            return _Outcome(self._train(settings), (), 0, 0.0)
        self._teach()
        student = self._train(settings)
        guesses = self._guess(student, self._stage.targets)
        ranked = _least_sure_first(
            [each for each in self._fingerprints if each not in self._answers], guesses
        )
        if cascade.agreement is None:
            chosen = self._within(cascade.most_asked(len(self._fingerprints)) - self._texts_asked, ranked)
        else:
            chosen = ranked[
                : len(ranked) - self._certified(ranked[::-1], guesses, cascade.agreement, student)
            ]
        asked = self._answers.keys() | set(chosen)
        cutoff = next((guesses[each].confidence or 0.0 for each in ranked if each not in asked), 2.0)
        return _Outcome(student, tuple(sorted(asked)), sum(map(self._copies.__getitem__, asked)), cutoff)

    def _teach(self) -> None:
        """Sends the model what a quick student is least sure of, and trains the next one on its answers."""
        cascade, settings = self._stage.cascade, replace(self._stage.settings, effort="quick")
        texts = random.Random(settings.seed).sample(list(self._copies), min(len(self._copies), MOST_RANKED))
        sample = [self._example(each) for each in texts]
        for number, size in enumerate(round_sizes(cascade, len(texts)), 1):
            context = self._context.with_prefix(f"Round {number}. ")
            waiting = [each for each in sample if each.fingerprint not in self._answers]
            guesses = self._guess(self._train(settings, context), waiting, context)
            batch = self._within(size, _least_sure_first(list(guesses), guesses))
            self._ask(batch, context)
            if cascade.agreement is not None:
                disagreements = sum(not self._agrees(each, guesses) for each in batch)
                rate = min(_MOST_END_RATE, max(_LEAST_END_RATE, _ROUNDS_END_AT * (1 - cascade.agreement)))
                if disagreements <= rate * len(batch):
                    return

    def _certified(
        self,
        surest_first: list[str],
        guesses: Mapping[str, Prediction],
        agreement: float,
        student: TrainedStudent,
    ) -> int:
        """Asks about a random sample that the student has not learnt from, and returns how many texts it may keep."""
        allowed = math.floor(round((1 - agreement) * len(self._fingerprints), 6))
        size = sample_size(len(surest_first), allowed)
        # Seeded by the student, so that it is a new sample for each student, and the same one for a resumed run.
        places = random.Random(student.digest).sample(range(len(surest_first)), size)
        self._ask(
            [surest_first[at] for at in places], self._context, "Checking the student on a random sample"
        )
        wrong = [at for at in places if not self._agrees(surest_first[at], guesses)]
        return safe_prefix(len(surest_first), size, wrong, allowed)

    def _train(self, settings: StudentSettings, context: RunContext | None = None) -> TrainedStudent:
        taught = [
            Demonstration(self._example(each), label)
            for each, label in sorted(self._answers.items())
            if label is not None
        ]
        earlier = [each for each in self._stage.answers if each.example.fingerprint not in self._answers]
        data = TrainingData(self._model.demonstrations, self._stage.pool, [*taught, *earlier])
        return TrainedStudent.train(self._model.spec, data, settings, (context or self._context).progress)

    def _guess(
        self, student: TrainedStudent, examples: Sequence[Example], context: RunContext | None = None
    ) -> dict[str, Prediction]:
        context, guesses = context or self._context, {}
        predictions = student.predict(self._model.spec, examples, context)
        for done, (example, guess) in enumerate(zip(examples, predictions, strict=True), 1):
            guesses[example.fingerprint] = guess
            context.progress("Finding where the student is unsure", done, len(examples))
        return guesses

    def _ask(self, texts: Sequence[str], context: RunContext, stage: str = "Asking the model") -> None:
        examples = [replace(self._example(each), id=each) for each in dict.fromkeys(texts)]
        predicted = predict_all(self._model, examples, context, stage)
        failed = [each.remark for each in predicted.values() if each.status == "failed"]
        # A few texts may never get a reply, and the run reports those. Many failures are the server's.
        if len(failed) > len(examples) / 2:
            raise UserError(f"No reply came for {len(failed):,} texts. Run this again to retry. {failed[0]}")
        self._answers |= {
            each: found.answer.label if found.answer else None for each, found in predicted.items()
        }

    def _agrees(self, text: str, guesses: Mapping[str, Prediction]) -> bool:
        """Says whether both gave the same answer. A model with no usable answer counts against the student."""
        theirs, ours = self._answers[text], guesses[text].answer
        return bool(
            theirs is not None
            and ours
            and self._model.task.same(self._example(text).text, theirs, ours.label)
        )

    def _within(self, budget: int, ranked: Sequence[str]) -> list[str]:
        """Takes texts from the top while their copies fit the budget."""
        taken = []
        for each in dict.fromkeys(ranked):
            if self._copies[each] <= budget:
                taken.append(each)
                budget -= self._copies[each]
        return taken

    def _example(self, text: str) -> Example:
        if text not in self._examples:
            self._examples[text] = self._stage.targets[self._first[text]]
        return self._examples[text]

    @property
    def _texts_asked(self) -> int:
        return sum(map(self._copies.__getitem__, self._answers))


def _least_sure_first(texts: Sequence[str], guesses: Mapping[str, Prediction]) -> list[str]:
    return sorted(texts, key=lambda each: (guesses[each].confidence or 0.0, each))
