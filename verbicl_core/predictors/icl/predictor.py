"""The in-context predictor: it retrieves demonstrations, asks the model, and reads and reranks the replies."""

import json
import random
from collections.abc import Collection, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Literal, Self

import numpy as np

from verbicl_core import hub
from verbicl_core.coverage import Encoder
from verbicl_core.coverage.words import content_words
from verbicl_core.models import Backend, Reply, Request, RunContext, backend_for, estimate_tokens
from verbicl_core.models.tokens import forced_share
from verbicl_core.predictors.base import AnsweredBy, PredictionStream, Predictor, Workload
from verbicl_core.predictors.icl.prompt import beginning, ending
from verbicl_core.predictors.icl.questions import Question, collect_replies, questions_about
from verbicl_core.predictors.icl.recipe import Recipe, preset_of
from verbicl_core.predictors.icl.replies import by_votes, confidence_in, own_confidence, prediction_of
from verbicl_core.predictors.icl.sharing import Beginnings, Sizes, sizes_for
from verbicl_core.predictors.reranking import Reranker, Votes, Weights, reranker_for
from verbicl_core.predictors.windows import excerpt, pieces, windows
from verbicl_core.records import (
    Answer,
    Call,
    Demonstration,
    EncoderSettings,
    Example,
    ModelSettings,
    Prediction,
    Progress,
    silent,
)
from verbicl_core.retrieval import RETRIEVERS, Groups, Retriever, build_retriever, covering_sets, sets_among
from verbicl_core.tasks import Task, task_for

_LEAST_REPLY_TOKENS = 1024
_MOST_TO_LEARN_FROM = 1_000
_PROMPTS_SAMPLED, _LABELS_SAMPLED = 30, 200
_REPLY_TOKENS_UNSEEN = 40
_BEGINNINGS_KEPT = 256
# With more labels, a text's own demonstrations are closer to it than a group's can be.
_MOST_LABELS_TO_SHARE = 128
_SHARING = {"none": "set-bsr", "some": "mixed", "all": "groups"}


@dataclass(frozen=True)
class InContextPredictor(Predictor):
    """Asks `model` about each text. With no `weights` for the reranker, the model's answer stands.

    In the `mode` "leave-one-out", a labelled text sees no copy of itself. In the mode "confidence", a confidence is
    the model's own alone, and None if it gives none. `identify` sets `encoder_revision`. `groups` are the ids in
    each set of demonstrations that similar texts share, for the retrievers that use them. A local model follows
    so many `beams` inside a grammar.
    """

    encoder: EncoderSettings
    model: ModelSettings = field(default_factory=ModelSettings)
    recipe: Recipe = field(default_factory=Recipe)
    weights: Weights | None = None
    mode: Literal["predict", "leave-one-out", "confidence"] = "predict"
    encoder_revision: str = ""
    groups: tuple[tuple[str, ...], ...] = field(default=(), repr=False)
    beams: int = 4

    kind = "in-context"

    def settled(self) -> Self:
        """Makes the choices that the recipe leaves open, so that a stored predictor keeps them in every version."""
        predictor, task = self, task_for(self.spec)
        if self.recipe.constrained and self.backend.capabilities.grammars:
            predictor = replace(self, beams=task.beams)
        if self.recipe.retriever != "auto":
            return predictor
        own, shared = (
            replace(predictor, recipe=replace(self.recipe, retriever=_SHARING[each]))
            for each in ("none", task.shared_demonstrations)
        )
        suits = (
            preset_of(self.recipe) != "paper"
            and not self.recipe.feedback
            and len(self.demonstrations) <= _MOST_LABELS_TO_SHARE
        )
        # Where a set cannot show every class, it lacks a text's class more often than the text's own do.
        suits = suits and shared.is_grouped and len(task.choices) <= shared.shots
        # One shot leaves no room for a text's own beside a set.
        suits = suits and (task.shared_demonstrations == "all" or shared._sizes.own > 0)
        return shared if suits and shared._sharing_pays() else own

    def predict(self, examples: Iterable[Example], context: RunContext) -> PredictionStream:
        return self.answer(self.questions(examples, context.progress), context)

    def estimate(self, sample: Sequence[Example], count: int | None = None) -> list[Workload]:
        """Measures some prompts whose demonstrations are drawn at random, which needs no encoder."""
        asked = [(example, span) for example in sample for span in windows(example.text, self.task.window)]
        if not asked:
            return []
        rng, ids = random.Random(0), list(self.candidates)
        some = rng.sample(asked, min(len(asked), _PROMPTS_SAMPLED))
        sampled = [
            (example, Call(span, drawn))
            for (example, span), drawn in zip(some, self._likely_sets(), strict=False)
        ]
        prompts = [self.prompt(example, call) for example, call in sampled]
        shared = [self._beginning(self._shared_in(call), None) for _, call in sampled]
        sets = len(self.groups) or (sets_among(len(ids), self._sizes.shared) if self.is_grouped else 1)
        shown = rng.sample(ids, min(len(ids), _LABELS_SAMPLED))
        answers = [self._rendered[each] for each in shown]
        calls = self.recipe.votes * round(
            (len(sample) if count is None else count) * len(asked) / len(sample)
        )
        written = self.backend.mean_tokens(answers) if answers else _REPLY_TOKENS_UNSEEN
        read, common = self.backend.mean_tokens(prompts), self.backend.mean_tokens(shared)
        beginnings = min(calls, sets * self.recipe.votes if self._shares else 1)
        weighed = len(self.task.choices) or (
            self.beams + self.task.partial_grammar if self.recipe.constrained else 1
        )
        forced = forced_share(answers)
        return [Workload(self.model, calls, read, written, common, beginnings, weighed, forced, label=True)]

    @property
    def models(self) -> tuple[ModelSettings, ...]:
        return (self.model,)

    def with_models(self, models: Iterable[ModelSettings]) -> Self:
        [model] = models
        return replace(self, model=model)

    def identify(self, context: RunContext) -> Self:
        return replace(
            self, model=self.backend.identify(context), encoder_revision=hub.revision(self.encoder.name)
        )

    def attribute(self, example: Example, prediction: Prediction) -> tuple[AnsweredBy | None, Answer | None]:
        """Reads the stored replies again, without the reranker."""
        if prediction.answer is None:
            return None, None
        if self.weights is None:
            return "llm", prediction.answer
        replies = [Reply(call.reply, "stop") for call in prediction.calls]
        own = prediction_of(
            self.task, example, prediction.calls, replies, partial(by_votes, self.task)
        ).answer
        return "llm" if own and self.task.same(
            example.text, own.label, prediction.answer.label
        ) else "both", own

    @property
    def backend(self) -> Backend:
        return backend_for(self.model)

    @cached_property
    def task(self) -> Task:
        return task_for(self.spec).with_conventions(self.demonstrations[:_MOST_TO_LEARN_FROM])

    @property
    def examples(self) -> list[Example]:
        return [each.example for each in self.demonstrations]

    @property
    def is_grouped(self) -> bool:
        return self._grouping is not None and bool(self.recipe.shots and self.demonstrations)

    @property
    def shots(self) -> int:
        """Returns how many demonstrations a prompt shows."""
        return self._sizes.shared + self._sizes.own if self.is_grouped else self.recipe.shots

    def groups_for(self, queries: Sequence[str], progress: Progress = silent) -> tuple[tuple[str, ...], ...]:
        """Chooses the sets of demonstrations for texts like these queries, or with none, like the labelled ones."""
        ids, texts = list(self.candidates), [each.example.text for each in self.candidates.values()]
        encoder = Encoder(self.encoder, progress).quick()
        sets = covering_sets(texts, queries or texts, self._sizes.shared, encoder, self.recipe.seed)
        return tuple(tuple(ids[index] for index in each) for each in sets)

    @property
    def note_count(self) -> int:
        return sum(len(each.hints) for each in self.demonstrations)

    @cached_property
    def candidates(self) -> dict[str, Demonstration]:
        """Maps each id to what a prompt can show: a demonstration, or a piece of a long one."""
        return {piece.example.id: piece for piece, _ in self._pieces}

    def without_notes(self) -> Self:
        bare = tuple(replace(each, hints=()) for each in self.demonstrations)
        recipe = replace(self.recipe, notes="none", verified_notes_only=False)
        return replace(self, demonstrations=bare, recipe=recipe)

    def pieces_without(self, fingerprints: Collection[str]) -> list[Demonstration]:
        """Returns the labels that a grammar or a reranker learns from. Their time grows fast, so these are capped."""
        every = [piece for piece, fingerprint in self._pieces if fingerprint not in fingerprints]
        if len(every) > _MOST_TO_LEARN_FROM:
            return random.Random(0).sample(every, _MOST_TO_LEARN_FROM)
        return every

    def questions(self, examples: Iterable[Example], progress: Progress = silent) -> Iterator[Question]:
        """Retrieves each example's demonstrations."""
        shown = self._pieces if self.recipe.shots else []
        if (retriever := self._last_retriever.get(progress)) is None:
            self._last_retriever.clear()
            retriever = self._retriever([piece.example.text for piece, _ in shown], progress)
            self._last_retriever[progress] = retriever
        recipe = replace(self.recipe, shots=self.shots)
        return questions_about(examples, self.task, recipe, shown, retriever, self.mode == "leave-one-out")

    def prompt(self, example: Example, call: Call, notes: Sequence[str] = (), left_out: bool = False) -> str:
        """Returns exactly what the model is sent for this call. A `left_out` text sees none of its own notes."""
        start = self._beginning(call.demonstration_ids, self._barred(example, left_out))
        return start + ending(self.recipe, excerpt(example, call.window), notes)

    def request(self, question: Question, call: Call) -> Request:
        """Builds a call's request, with a grammar or a schema if the recipe constrains the reply."""
        answers = [self._rendered[each] for each in call.demonstration_ids]
        common = () if self._is_cut(question, call) else self._shared_in(call)
        query, capabilities = excerpt(question.example, call.window).text, self.backend.capabilities
        room = 64 + 2 * estimate_tokens(max(answers, key=len, default="")) + 4 * estimate_tokens(query)
        request = Request(
            self.prompt(question.example, call, question.notes, question.left_out),
            max_tokens=max(room, _LEAST_REPLY_TOKENS) if capabilities.parallel else room,
            # With no example to imitate, a model does better when it is asked through its chat template.
            continues=bool(answers or self.task.choices),
            choices=self.task.choices,
            needs_confidence=self.mode == "confidence",
            shared=len(self._beginning(common, self._barred(question.example, question.left_out))),
        )
        if not self.recipe.constrained:
            return request
        if not capabilities.grammars:
            schema = self.task.schema
            return replace(request, schema=json.dumps(schema) if schema else "", needs_confidence=True)
        seen = self.pieces_without([question.example.fingerprint]) if question.left_out else self._seen
        if grammar := self.task.grammar(query, seen):
            return replace(request, grammar=grammar, beams=self.beams, partial=self.task.partial_grammar)
        return request

    def replies_to(
        self, questions: Iterable[Question], context: RunContext
    ) -> Generator[tuple[int, Question, list[Reply]], None, None]:
        """Yields each question, as it finishes, with its position and a reply for each of its calls."""
        generate = partial(self.backend.generate, context=context)
        return collect_replies(questions, self.request, generate, self._shared_in if self._shares else None)

    def answer(self, questions: Iterable[Question], context: RunContext) -> PredictionStream:
        """Predicts for questions whose demonstrations have been chosen."""
        with closing(self.replies_to(questions, context)) as stream:
            for position, question, replies in stream:
                prediction = prediction_of(self.task, question.example, question.calls, replies, self._decide)
                if self.mode == "confidence":
                    confidence = own_confidence(prediction, replies)
                else:
                    ids = (each for call in question.calls for each in call.demonstration_ids)
                    shown = [self._words[each] for each in ids]
                    confidence = confidence_in(prediction, replies, question.example.text, shown)
                yield position, replace(prediction, confidence=confidence)

    def _likely_sets(self) -> Iterator[tuple[str, ...]]:
        """Yields the ids of random demonstrations, which are about as long as those that the retriever would choose."""
        ids, rng = list(self.candidates), np.random.default_rng(0)
        power = int(RETRIEVERS[self.recipe.retriever].matches_words)
        weights = np.array([(1 + len(each.example.text)) ** power for each in self.candidates.values()])
        while True:
            places = (
                rng.choice(len(ids), min(len(ids), self.shots), False, weights / weights.sum()) if ids else ()
            )
            yield tuple(ids[at] for at in places)

    def _retriever(self, texts: Sequence[str], progress: Progress) -> Retriever:
        encoder = Encoder(self.encoder, progress)
        if not (self._grouping and self.is_grouped):
            return build_retriever(self.recipe.retriever, texts, encoder, self.recipe.seed)
        places = {each: index for index, each in enumerate(self.candidates)}
        groups = self.groups or self.groups_for((), progress)
        sets = [[places[each] for each in group if each in places] for group in groups]
        return self._grouping(texts, encoder, self.recipe.seed, sets, self._sizes.own)

    @cached_property
    def _last_retriever(self) -> dict[Progress, Retriever]:
        """Keeps a retriever's index between calls that report to the same place, as a server's do."""
        return {}

    def _sharing_pays(self) -> bool:
        """Says whether this predictor's shared beginnings cost less than each text's own demonstrations would."""
        if not self.backend.capabilities.billed:
            return True
        replaced = self.recipe.shots - self._sizes.own
        return self._cached is not None and self._cached.sharing_pays(self._sizes.shared, replaced)

    @cached_property
    def _cached(self) -> Beginnings | None:
        """Measures the prompts' beginnings, if the provider caches them."""
        if (cache := self.backend.prompt_cache) is None:
            return None
        ids = tuple(self.candidates)[:_LABELS_SAMPLED]
        bare, whole = (self.backend.mean_tokens([self._beginning(each, None)]) for each in ((), ids))
        return Beginnings(cache, bare, max(1, (whole - bare) / len(ids)), len(self.candidates))

    @property
    def _shares(self) -> bool:
        return RETRIEVERS[self.recipe.retriever].shares

    @property
    def _grouping(self) -> type[Groups] | None:
        retriever = RETRIEVERS[self.recipe.retriever]
        return retriever if issubclass(retriever, Groups) else None

    @cached_property
    def _sizes(self) -> Sizes:
        sizes = sizes_for(self.recipe.shots, self._grouping.own_share if self._grouping else 0, self._cached)
        return replace(sizes, shared=len(self.groups[0])) if self.groups else sizes

    def _shared_in(self, call: Call) -> tuple[str, ...]:
        """Returns the demonstrations with which other prompts begin too."""
        if not self._shares:
            return ()
        return call.demonstration_ids[: self._sizes.shared] if self.is_grouped else call.demonstration_ids

    def _is_cut(self, question: Question, call: Call) -> bool:
        """A set that a labelled text was taken out of is that text's alone."""
        return question.left_out and self.is_grouped and self._shared_in(call)[::-1] not in self.groups

    def _barred(self, example: Example, left_out: bool) -> str | None:
        return example.fingerprint if left_out and self._noted else None

    def _beginning(self, ids: tuple[str, ...], barred: str | None) -> str:
        """Returns a prompt up to its query, without the notes of the text whose fingerprint is `barred`."""
        if (found := self._beginnings.get((ids, barred))) is None:
            if len(self._beginnings) == _BEGINNINGS_KEPT:
                self._beginnings.clear()
            noted = [each for each, fingerprint in self._noted if fingerprint != barred]
            found = beginning(self.task, self.recipe, [self.candidates[each] for each in ids], noted)
            self._beginnings[ids, barred] = found
        return found

    @cached_property
    def _beginnings(self) -> dict[tuple[tuple[str, ...], str | None], str]:
        return {}

    @cached_property
    def _rendered(self) -> dict[str, str]:
        return {name: self.task.render(each.label) for name, each in self.candidates.items()}

    @cached_property
    def _words(self) -> dict[str, set[str]]:
        return {name: set(content_words(each.example.text)) for name, each in self.candidates.items()}

    @cached_property
    def _pieces(self) -> list[tuple[Demonstration, str]]:
        """Lists each piece with the fingerprint of the text that it came from."""
        return [
            (piece, whole.example.fingerprint)
            for whole in self.demonstrations
            for piece in pieces(self.task, whole)
        ]

    @cached_property
    def _noted(self) -> list[tuple[Demonstration, str]]:
        """Lists what a prompt with all the notes draws on, each with its text's fingerprint."""
        every = self.demonstrations if self.recipe.notes == "all" else ()
        return [(each, each.example.fingerprint) for each in every if each.hints]

    @cached_property
    def _seen(self) -> list[Demonstration]:
        return self.pieces_without(())

    @cached_property
    def _reranker(self) -> Reranker:
        return reranker_for(
            self.task, self._seen, Encoder(self.encoder), self.backend.capabilities.probabilities
        )

    def _decide(self, example: Example, votes: Votes) -> tuple[Answer, float]:
        if self.weights is None:
            return by_votes(self.task, example, votes)
        return self._reranker.decide(self._reranker.candidates(example, votes), self.weights)
