"""The Labeller: a frozen value that maps texts to predictions, and needs no project."""

from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, count, islice
from pathlib import Path
from typing import Self

from verbicl_core.coverage import Encoder
from verbicl_core.errors import LabelError
from verbicl_core.models import (
    MemoryReplies,
    Reply,
    ReplyStore,
    Request,
    ask,
    check_settings,
    estimate_tokens,
)
from verbicl_core.prompting.arranging import arrange
from verbicl_core.prompting.labeller_file import labeller_bytes, read_labeller
from verbicl_core.prompting.prompt import build_prompt
from verbicl_core.prompting.recipe import Recipe
from verbicl_core.prompting.windows import excerpt, pieces, windows
from verbicl_core.records import (
    Answer,
    Call,
    Demonstration,
    EncoderSettings,
    Example,
    ModelSettings,
    Prediction,
    Progress,
    Status,
    TaskSpec,
    Usage,
    silent,
)
from verbicl_core.retrieval import build_retriever
from verbicl_core.tasks import Task, task_for

CONCURRENCY = 8
_QUERIES_AT_ONCE = 128
_IN_ORDER_AT_ONCE = 2048
_HOSTED_REPLY_TOKENS = 1024
_UNFINISHED: dict[str, tuple[Status, str]] = {
    "length": ("truncated", "The reply was cut off before it ended."),
    "refused": ("refused", "The model refused to answer."),
    "failed": ("failed", "No reply came."),
}


@dataclass(frozen=True)
class Question:
    """An example with the calls that will be made about it. `notes` go with the query, to check them."""

    example: Example
    calls: tuple[Call, ...]
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Labeller:
    spec: TaskSpec
    demonstrations: tuple[Demonstration, ...]
    encoder: EncoderSettings
    model: ModelSettings = field(default_factory=ModelSettings)
    recipe: Recipe = field(default_factory=Recipe)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        labeller = read_labeller(Path(path), cls)
        check_settings(labeller.model)
        for each in labeller.demonstrations:
            labeller.task.validate(each.example.text, each.label)
        return labeller

    def save(self, path: str | Path) -> None:
        Path(path).write_bytes(labeller_bytes(self))

    @cached_property
    def task(self) -> Task:
        return task_for(self.spec)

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
        shown = [piece for piece, _ in self._pieces] if self.recipe.shots else []
        texts = [piece.example.text for piece in shown]
        encoder = Encoder(self.encoder, progress)
        retriever = (
            build_retriever(self.recipe.retriever, texts, encoder, self.recipe.seed) if shown else None
        )
        copies = defaultdict(list)
        for index, (_, fingerprint) in enumerate(self._pieces if leave_one_out else ()):
            copies[fingerprint].append(index)
        remaining = iter(examples)
        while chunk := list(islice(remaining, _QUERIES_AT_ONCE)):
            spans = [windows(example.text, self.task.window) for example in chunk]
            asked = [(example, span) for example, own in zip(chunk, spans, strict=True) for span in own]
            queries = [excerpt(example, span).text for example, span in asked]
            barred = [copies.get(example.fingerprint, []) for example, _ in asked]
            rankings = retriever.rank(queries, barred) if retriever else (iter(()) for _ in asked)
            ids = (tuple(shown[i].example.id for i in arrange(each, shown, self.recipe)) for each in rankings)
            for example, own in zip(chunk, spans, strict=True):
                yield Question(example, tuple(Call(span, next(ids)) for span in own))

    def prompt(self, example: Example, call: Call, notes: Sequence[str] = ()) -> str:
        """Exactly what the model is sent for this call."""
        shown = [self.candidates[each] for each in call.demonstration_ids]
        query = excerpt(example, call.window)
        return build_prompt(self.task, self.recipe, shown, self.demonstrations, query, notes)

    def request(self, question: Question, call: Call, needs_confidence: bool = False) -> Request:
        answers = [self.task.render(self.candidates[each].label) for each in call.demonstration_ids]
        query = excerpt(question.example, call.window).text
        room = 64 + 2 * estimate_tokens(max(answers, key=len, default="")) + 4 * estimate_tokens(query)
        return Request(
            self.prompt(question.example, call, question.notes),
            max_tokens=room if self.model.is_local else max(room, _HOSTED_REPLY_TOKENS),
            # With no example to imitate, a model does better when it is asked through its chat template.
            continues=bool(answers or self.task.choices),
            choices=self.task.choices,
            needs_confidence=needs_confidence,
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
        """Each question's position and prediction, in the order in which they finish."""
        asked: dict[int, tuple[int, int]] = {}
        indices = count()
        waiting: dict[int, tuple[Question, dict[int, Reply]]] = {}

        def requests() -> Iterator[Request]:
            for position, question in enumerate(questions):
                waiting[position] = question, {}
                for part, call in enumerate(question.calls):
                    asked[next(indices)] = position, part
                    yield self.request(question, call, needs_confidence)

        with closing(
            ask(self.model, requests(), replies, concurrency=concurrency, progress=progress)
        ) as stream:
            for index, reply in stream:
                position, part = asked.pop(index)
                question, got = waiting[position]
                got[part] = reply
                if len(got) == len(question.calls):
                    del waiting[position]
                    yield position, self._read(question, [got[part] for part in sorted(got)])

    def _read(self, question: Question, replies: Sequence[Reply]) -> Prediction:
        example = question.example
        calls = tuple(
            replace(call, reply=reply.text) for call, reply in zip(question.calls, replies, strict=True)
        )
        usage = sum((reply.usage for reply in replies), Usage())
        remark = next((reply.remark for reply in replies if reply.remark), "")
        confidences = [reply.confidence for reply in replies if reply.confidence is not None]
        # However sure the model was, a reply that gives no label deserves no confidence.
        prediction = Prediction(example.id, "ok", None, 0.0 if confidences else None, calls, usage, remark)
        for finish in ("failed", "refused", "length"):
            if any(reply.finish == finish for reply in replies):
                status, reason = _UNFINISHED[finish]
                return replace(prediction, status=status, remark=remark or reason)
        try:
            answer = self._parse(example, calls)
        except LabelError as error:
            return replace(prediction, status="invalid", remark=f"{error} {remark}".strip())
        return replace(prediction, answer=answer, confidence=min(confidences, default=None))

    def _parse(self, example: Example, calls: Sequence[Call]) -> Answer:
        parts = [
            (call.window[0], self.task.parse(excerpt(example, call.window).text, call.reply))
            for call in calls
        ]
        return parts[0][1] if len(parts) == 1 else self.task.merge(example.text, parts)
