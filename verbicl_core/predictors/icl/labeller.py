"""The Labeller: a frozen value that maps texts to predictions, and needs no project."""

import json
import random
from collections.abc import Collection, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import chain, islice
from pathlib import Path
from typing import Literal, Self

from verbicl_core.coverage import Encoder
from verbicl_core.files import write_whole
from verbicl_core.models import (
    MemoryReplies,
    Reply,
    ReplyStore,
    Request,
    ask,
    check_settings,
    estimate_tokens,
)
from verbicl_core.predictors.icl.confidence import confidence_in, own_confidence
from verbicl_core.predictors.icl.labeller_file import labeller_bytes, read_labeller
from verbicl_core.predictors.icl.prompt import build_prompt
from verbicl_core.predictors.icl.questions import Question, collect_replies, questions_about
from verbicl_core.predictors.icl.reading import by_votes, prediction_of
from verbicl_core.predictors.icl.recipe import Recipe
from verbicl_core.predictors.icl.windows import excerpt, pieces
from verbicl_core.records import (
    Answer,
    Call,
    Demonstration,
    EncoderSettings,
    Example,
    ModelSettings,
    Prediction,
    Progress,
    TaskSpec,
    Usage,
    silent,
)
from verbicl_core.reranking import Reranker, Votes, Weights, reranker_for
from verbicl_core.tasks import Task, task_for
from verbicl_core.tasks.form_grammar import form_grammar
from verbicl_core.tasks.structure import Structure

CONCURRENCY = 8
_IN_ORDER_AT_ONCE = 2048
_HOSTED_REPLY_TOKENS = 1024
_MOST_TO_LEARN_FROM = 1_000
_BEAMS = 4


@dataclass(frozen=True)
class Labeller:
    """`weights` set the labels' evidence against the model's answer. Without them, the model's answer stands.

    `trial` is what the calls that set them took.
    """

    spec: TaskSpec
    demonstrations: tuple[Demonstration, ...]
    encoder: EncoderSettings
    model: ModelSettings = field(default_factory=ModelSettings)
    recipe: Recipe = field(default_factory=Recipe)
    weights: Weights | None = field(default=None, compare=False)
    trial: Usage | None = field(default=None, compare=False)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        labeller = read_labeller(Path(path), cls)
        check_settings(labeller.model)
        task = task_for(labeller.spec)
        for each in labeller.demonstrations:
            task.validate(each.example.text, each.label)
        return labeller

    def save(self, path: str | Path) -> None:
        write_whole(Path(path), labeller_bytes(self))

    @cached_property
    def task(self) -> Task:
        return task_for(self.spec).following(self.demonstrations[:_MOST_TO_LEARN_FROM])

    @cached_property
    def candidates(self) -> dict[str, Demonstration]:
        """What a prompt can show, by id: the demonstrations, with long ones in pieces."""
        return {piece.example.id: piece for piece, _ in self._pieces}

    @cached_property
    def _pieces(self) -> list[tuple[Demonstration, str]]:
        """Each piece with the fingerprint of the text that it came from."""
        return [
            (piece, whole.example.fingerprint)
            for whole in self.demonstrations
            for piece in pieces(self.task, whole)
        ]

    def pieces_without(self, fingerprints: Collection[str]) -> list[Demonstration]:
        """What structure and evidence are learnt from. Their time grows faster than the labels, so it is capped."""
        every = [piece for piece, fingerprint in self._pieces if fingerprint not in fingerprints]
        if len(every) > _MOST_TO_LEARN_FROM:
            return random.Random(0).sample(every, _MOST_TO_LEARN_FROM)
        return every

    @property
    def note_count(self) -> int:
        return sum(len(each.hints) for each in self.demonstrations)

    def without_notes(self) -> "Labeller":
        bare = tuple(replace(each, hints=()) for each in self.demonstrations)
        recipe = replace(self.recipe, notes="none", verified_notes_only=False)
        return replace(self, demonstrations=bare, recipe=recipe)

    def label(self, texts: Iterable[str | Example]) -> list[Prediction]:
        """A prediction for each text, in order."""
        return list(self.stream(texts))

    def stream(
        self,
        texts: Iterable[str | Example],
        replies: ReplyStore | None = None,
        concurrency: int = CONCURRENCY,
        progress: Progress = silent,
    ) -> Generator[Prediction, None, None]:
        """A prediction for each text, in order, holding a bounded number of them however many there are."""
        examples = (Example(str(i), each) if isinstance(each, str) else each for i, each in enumerate(texts))
        questions = self.questions(examples, progress=progress)
        for first in questions:
            stretch = chain([first], islice(questions, _IN_ORDER_AT_ONCE - 1))
            store = replies or MemoryReplies()
            early: dict[int, Prediction] = {}
            due = 0
            with closing(self.answer(stretch, store, concurrency=concurrency, progress=progress)) as answers:
                for position, prediction in answers:
                    early[position] = prediction
                    while due in early:
                        yield early.pop(due)
                        due += 1

    def questions(
        self, examples: Iterable[Example], *, leave_one_out: bool = False, progress: Progress = silent
    ) -> Iterator[Question]:
        """Retrieves each example's demonstrations. In leave-one-out, no copy of its text is among them."""
        encoder = Encoder(self.encoder, progress)
        return questions_about(examples, self.task, self.recipe, self._pieces, encoder, leave_one_out)

    def prompt(self, example: Example, call: Call, notes: Sequence[str] = (), left_out: bool = False) -> str:
        """Exactly what the model is sent for this call. A text that is `left_out` sees none of its own notes."""
        shown = [self.candidates[each] for each in call.demonstration_ids]
        barred = example.fingerprint if left_out else None
        noted = [each for each, fingerprint in self._noted if fingerprint != barred]
        return build_prompt(self.task, self.recipe, shown, noted, excerpt(example, call.window), notes)

    def request(self, question: Question, call: Call, needs_confidence: bool = False) -> Request:
        answers = [self.task.render(self.candidates[each].label) for each in call.demonstration_ids]
        query = excerpt(question.example, call.window).text
        room = 64 + 2 * estimate_tokens(max(answers, key=len, default="")) + 4 * estimate_tokens(query)
        request = Request(
            self.prompt(question.example, call, question.notes, question.left_out),
            max_tokens=room if self.model.is_local else max(room, _HOSTED_REPLY_TOKENS),
            # With no example to imitate, a model does better when it is asked through its chat template.
            continues=bool(answers or self.task.choices),
            choices=self.task.choices,
            needs_confidence=needs_confidence,
        )
        if not self.recipe.constrained:
            return request
        if not self.model.is_local:
            schema = self.task.schema
            return replace(request, schema=json.dumps(schema) if schema else "", needs_confidence=True)
        structure = self._structure
        if structure and question.left_out:
            structure = self.task.structure(self.pieces_without([question.example.fingerprint]))
        grammar = form_grammar(structure, query) if structure else self.task.grammar(query)
        return (
            replace(request, grammar=grammar, beams=_BEAMS, partial=bool(structure)) if grammar else request
        )

    def answer(
        self,
        questions: Iterable[Question],
        replies: ReplyStore,
        *,
        concurrency: int = CONCURRENCY,
        needs_confidence: bool = False,
        progress: Progress = silent,
    ) -> Generator[tuple[int, Prediction], None, None]:
        """Each question's position and prediction, in the order in which they finish.

        With `needs_confidence`, a confidence is the model's own alone, and None if it gives none.
        """
        with closing(self.replies_to(questions, replies, concurrency, needs_confidence, progress)) as stream:
            for position, question, got in stream:
                prediction = prediction_of(self.task, question.example, question.calls, got, self._decide)
                if needs_confidence:
                    confidence = own_confidence(prediction, got)
                else:
                    ids = (each for call in question.calls for each in call.demonstration_ids)
                    shown = [self.candidates[each].example.text for each in ids]
                    confidence = confidence_in(prediction, got, question.example.text, shown)
                yield position, replace(prediction, confidence=confidence)

    def own_answer(self, example: Example, prediction: Prediction) -> Answer | None:
        """What the model's stored replies come to by themselves, before the learners weigh them."""
        if self.weights is None or prediction.answer is None:
            return prediction.answer
        replies = [Reply(call.reply, "stop") for call in prediction.calls]
        return prediction_of(
            self.task, example, prediction.calls, replies, partial(by_votes, self.task)
        ).answer

    def answered_by(self, example: Example, prediction: Prediction) -> Literal["llm", "both"] | None:
        """`llm` where the model's own answer stands, `both` where the learners changed it, and None with no answer."""
        if prediction.answer is None:
            return None
        own = self.own_answer(example, prediction)
        return "llm" if own and self.task.same(example.text, own.label, prediction.answer.label) else "both"

    def replies_to(
        self,
        questions: Iterable[Question],
        replies: ReplyStore,
        concurrency: int = CONCURRENCY,
        needs_confidence: bool = False,
        progress: Progress = silent,
    ) -> Generator[tuple[int, Question, list[Reply]], None, None]:
        """Each question with its position and a reply for each of its calls, in the order in which they finish."""
        return collect_replies(
            questions,
            partial(self.request, needs_confidence=needs_confidence),
            partial(ask, self.model, replies=replies, concurrency=concurrency, progress=progress),
        )

    @cached_property
    def _noted(self) -> list[tuple[Demonstration, str]]:
        """What a prompt with all the notes draws on, each with its text's fingerprint."""
        every = self.demonstrations if self.recipe.notes == "all" else ()
        return [(each, each.example.fingerprint) for each in every if each.hints]

    @cached_property
    def _structure(self) -> Structure | None:
        return self.task.structure(self.pieces_without(()))

    @cached_property
    def _reranker(self) -> Reranker:
        return reranker_for(self.task, self.pieces_without(()), Encoder(self.encoder))

    def _decide(self, example: Example, votes: Votes) -> tuple[Answer, float]:
        if self.weights is None:
            return by_votes(self.task, example, votes)
        return self._reranker.decide(self._reranker.candidates(example, votes), self.weights)
