"""Fitting: from a predictor's labels, notes and recipe to one that is ready, in stages that can run or estimate."""

import random
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import ClassVar

from verbicl_core.coverage import Encoder
from verbicl_core.coverage.tokens import batches
from verbicl_core.errors import UserError
from verbicl_core.models import Reply, RunContext
from verbicl_core.predictors.base import Workload
from verbicl_core.predictors.icl.predictor import InContextPredictor
from verbicl_core.predictors.icl.recipe import Feedback, Recipe
from verbicl_core.predictors.icl.replies import Window, windows_of
from verbicl_core.predictors.reranking import (
    HeldOut,
    Reranker,
    Weights,
    reranker_for,
    tally,
    validated_weights,
)
from verbicl_core.predictors.runner import predict_all
from verbicl_core.predictors.windows import joined
from verbicl_core.records import Answer, Demonstration, Example, Json, Prediction, Usage, digest, total_usage
from verbicl_core.tasks import Task

FEWEST_LABELS, MOST_TRIED = 8, 64
PRIOR_SHOTS = 4
_CHARACTERS_GROUPED, _CHARACTERS_A_QUERY = 100_000, 500


class FitStore:
    """Keeps what the stages work out, so that it is worked out once. This one keeps nothing, and a project's does."""

    def predict_priors(self, predictor: InContextPredictor, context: RunContext) -> Mapping[str, Prediction]:
        return predict_all(predictor, predictor.examples, context, "Making prior predictions")

    def pool(self) -> Sequence[Example]:
        """Returns a sample of unlabelled texts like those that will be predicted, if there are any."""
        return ()

    def get(self, key: str) -> tuple[Json, Usage] | None:
        """Returns what a stage worked out and what that took, or None if it has not run."""
        return None

    def put(self, key: str, outcome: Json, usage: Usage) -> None:
        return None

    def weights(self, digest: str) -> bytes:
        """Returns a student's weights, which are too large for JSON."""
        raise KeyError(digest)

    def put_weights(self, digest: str, weights: bytes) -> None:
        return None


class Stage(ABC):
    # Names the stage in a run's costs.
    title: ClassVar[str]

    @abstractmethod
    def run(
        self, predictor: InContextPredictor, context: RunContext, store: FitStore
    ) -> tuple[InContextPredictor, Usage]:
        """Returns the predictor with what this stage adds, and what the stage's replies took when they were bought."""

    @abstractmethod
    def estimate(self, predictor: InContextPredictor) -> list[Workload]:
        """Estimates the stage's calls, as if no reply were stored."""


def stages_for(predictor: InContextPredictor) -> list[Stage]:
    """Lists the stages that the predictor's recipe needs, in order."""
    recipe = predictor.recipe
    stages: list[Stage] = [Priors(recipe.feedback)] if recipe.feedback and predictor.demonstrations else []
    if predictor.is_grouped:
        stages.append(Grouping())
    texts = {each.fingerprint for each in predictor.examples}
    if recipe.rerank and recipe.shots and predictor.task.reranker and len(texts) >= FEWEST_LABELS:
        stages.append(Reranking())
    return stages


def fit(
    predictor: InContextPredictor,
    context: RunContext,
    store: FitStore | None = None,
    first: Sequence[Stage] = (),
    last: Sequence[Stage] = (),
) -> InContextPredictor:
    """Runs the recipe's stages between those that come `first` and `last`, and returns the fitted predictor."""
    for stage in (*first, *stages_for(predictor), *last):
        predictor, usage = stage.run(predictor, context, store or FitStore())
        predictor = replace(predictor, fit_usage={**predictor.fit_usage, stage.title: usage})
    return predictor


def estimate_fit(predictor: InContextPredictor) -> list[Workload]:
    return [workload for stage in stages_for(predictor) for workload in stage.estimate(predictor)]


@dataclass(frozen=True)
class Priors(Stage):
    """Gives each demonstration a prior prediction, which prediction feedback shows beside its label."""

    feedback: Feedback
    title = "Prior predictions"

    def run(
        self, predictor: InContextPredictor, context: RunContext, store: FitStore
    ) -> tuple[InContextPredictor, Usage]:
        if not predictor.task.takes_feedback:
            raise UserError("Prediction feedback is for classification. Use notes for this task.")
        predicted = store.predict_priors(self.prior_predictor(predictor), context)
        if failed := [each for each in predicted.values() if each.status == "failed"]:
            raise UserError(
                f"No reply came for {len(failed):,} of the prior predictions. Run this again to retry. "
                f'The first was for the text with id "{failed[0].example_id}": {failed[0].remark}'
            )
        return self.attach(predictor, predicted), total_usage(predicted.values())

    def estimate(self, predictor: InContextPredictor) -> list[Workload]:
        return self.prior_predictor(predictor).estimate(predictor.examples)

    def prior_predictor(self, predictor: InContextPredictor) -> InContextPredictor:
        """Returns a predictor that answers each demonstration from a few random others, or from none."""
        shots = 0 if self.feedback.priors == "zero-shot" else PRIOR_SHOTS
        bare = tuple(replace(each, hints=(), prior=None) for each in predictor.demonstrations)
        recipe = Recipe(retriever="random", shots=shots, notes="none", seed=predictor.recipe.seed)
        return replace(predictor, demonstrations=bare, recipe=recipe, mode="leave-one-out", fit_usage={})

    def attach(
        self, predictor: InContextPredictor, predicted: Mapping[str, Prediction]
    ) -> InContextPredictor:
        """Attaches the predictions. Random priors keep as many errors, but move them to random examples and labels."""
        shown = predictor.demonstrations
        priors = [answer.label if (answer := predicted[each.example.id].answer) else None for each in shown]
        if self.feedback.priors == "random":
            rng = random.Random(predictor.recipe.seed)
            errors = sum(prior != each.label for prior, each in zip(priors, shown, strict=True))
            priors = [each.label for each in shown]
            for index in rng.sample(range(len(shown)), errors):
                priors[index] = rng.choice(
                    [c for c in predictor.task.choices if c != priors[index]] or [None]
                )
        attached = tuple(replace(each, prior=prior) for each, prior in zip(shown, priors, strict=True))
        return replace(predictor, demonstrations=attached)


class Grouping(Stage):
    """Clusters a sample of the pool, and chooses the demonstrations that each cluster's texts will share."""

    title = "Grouping similar texts"

    def run(
        self, predictor: InContextPredictor, context: RunContext, store: FitStore
    ) -> tuple[InContextPredictor, Usage]:
        predictor = replace(predictor, groups=())
        openings = (each.text[:_CHARACTERS_A_QUERY] for each in store.pool())
        queries = next(batches(openings, len, _CHARACTERS_GROUPED), [])
        shown = [[name, each.example.text] for name, each in predictor.candidates.items()]
        encoder = [predictor.encoder.name, predictor.encoder.layer]
        key = digest([self.title, shown, queries, encoder, predictor.shots, predictor.recipe.seed])
        if (found := store.get(key)) is None:
            found = predictor.groups_for(queries, context.progress), Usage()
            store.put(key, *found)
        return replace(predictor, groups=tuple(map(tuple, found[0]))), found[1]

    def estimate(self, predictor: InContextPredictor) -> list[Workload]:
        return []


class Reranking(Stage):
    """Tries the model on the labels, and fits the reranker's weights if it beats the model there."""

    title = "Trying it on the labels"

    def run(
        self, predictor: InContextPredictor, context: RunContext, store: FitStore
    ) -> tuple[InContextPredictor, Usage]:
        if (found := store.get(predictor.identify(context).fingerprint)) is None:
            found = self._validate(predictor, context)
            # The replies may have shown that another model now stands behind the name.
            store.put(predictor.identify(context).fingerprint, *found)
        return replace(predictor, weights=found[0]), found[1]

    def estimate(self, predictor: InContextPredictor) -> list[Workload]:
        return predictor.estimate([each.example for each in _labels_to_try(predictor)])

    def _validate(self, predictor: InContextPredictor, context: RunContext) -> tuple[Weights | None, Usage]:
        task, left_out = predictor.task, leave_one_out(predictor, context)
        held_out = [
            HeldOut(whole.fingerprint, each.example, task.clip(whole.text, label, *each.place), each.votes)
            for tried in left_out
            for whole, label in [(tried.demonstration.example, tried.demonstration.label)]
            for each in tried.windows
        ]

        probabilities = predictor.backend.capabilities.probabilities

        def reranker_without(fingerprints: Collection[str]) -> Reranker:
            encoder = Encoder(predictor.encoder, context.progress)
            return reranker_for(task, predictor.pieces_without(fingerprints), encoder, probabilities)

        weights = validated_weights(task, held_out, reranker_without, probabilities, context.progress)
        return weights, total_usage(left_out)


@dataclass(frozen=True)
class LeftOut:
    """A labelled example, with the model's votes on each of its windows when it saw only the other labels."""

    demonstration: Demonstration
    windows: list[Window]
    usage: Usage

    def answer(self, task: Task) -> Answer | None:
        """Returns the model's own answer, or None if a window had no usable reply."""
        if not all(window.votes for window in self.windows):
            return None
        parts = [(each.place, tally(task, each.example.text, each.votes)) for each in self.windows]
        return joined(task, self.demonstration.example.text, parts)


def leave_one_out(predictor: InContextPredictor, context: RunContext) -> list[LeftOut]:
    """Predicts up to MOST_TRIED labelled examples, each from the others.

    Raises UserError if a reply is missing, unless it is one of a few that the server will never give.
    """
    tried, stage = _labels_to_try(predictor), "Trying the model on your labels"
    predictor = replace(predictor, mode="leave-one-out")
    questions = predictor.questions([each.example for each in tried], context.progress)
    found: dict[int, LeftOut] = {}
    failed: list[Reply] = []
    context.progress(stage, 0, len(tried))
    with closing(predictor.replies_to(questions, context)) as stream:
        for position, question, replies in stream:
            windows = windows_of(predictor.task, question.example, question.calls, replies)
            found[position] = LeftOut(tried[position], windows, total_usage(replies))
            own = [reply for reply in replies if reply.finish == "failed"]
            failed += sorted(own, key=lambda reply: reply.rejected)[:1]
            context.progress(stage, len(found), len(tried))
    if len(failed) > len(tried) / 2 or not all(reply.rejected for reply in failed):
        raise UserError(
            f"No reply came for {len(failed):,} of your labelled texts. Run this again to retry. "
            + failed[0].remark
        )
    return [found[at] for at in range(len(tried))]


def _labels_to_try(predictor: InContextPredictor) -> list[Demonstration]:
    every = list(predictor.demonstrations)
    return (
        every if len(every) <= MOST_TRIED else random.Random(predictor.recipe.seed).sample(every, MOST_TRIED)
    )
