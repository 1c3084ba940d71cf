"""The student interface: what it learns from, what it answers, and what it keeps."""

import heapq
import random
import zlib
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Literal, Self

from numpy.typing import NDArray

from verbicl_core.coverage.encoder import MULTILINGUAL, choose_encoder
from verbicl_core.coverage.tokens import batches
from verbicl_core.records import Answer, Demonstration, Example, Item, Json, Label, Progress, silent
from verbicl_core.tasks import Task

FOLDS = 5
_ANSWER_WEIGHT = 0.4
_MOST_SAMPLED = 3_000
# A total of this size is shown as a percentage.
_WHOLE = 10_000_000


@dataclass(frozen=True)
class StudentSettings:
    """Says how to train. `encoder` is a Hugging Face model or a folder, in place of the student's own choice.

    `quick` takes seconds and `full` minutes. `baseline` is the paper's: an encoder fine-tuned on the labels alone.
    """

    effort: Literal["quick", "full", "baseline"] = "full"
    seed: int = 0
    encoder: str | None = None


@dataclass(frozen=True)
class TrainingData:
    """Holds people's labels, unlabelled texts, and a language model's answers, which count for less than labels."""

    labels: Sequence[Demonstration]
    pool: Sequence[Example] = ()
    answers: Sequence[Demonstration] = ()

    @cached_property
    def multilingual(self) -> bool:
        examples = self.pool or [each.example for each in (*self.labels, *self.answers)]
        return choose_encoder([each.text for each in examples]).name == MULTILINGUAL

    @cached_property
    def weighted(self) -> list[tuple[Demonstration, float]]:
        """Lists the labels and then the answers, with how much each counts. A text's label hides its answer."""
        labelled = {each.example.fingerprint for each in self.labels}
        answers = (each for each in self.answers if each.example.fingerprint not in labelled)
        return [*((each, 1.0) for each in self.labels), *((each, _ANSWER_WEIGHT) for each in answers)]

    def sample(self, characters: int, window: int | None) -> list[Example]:
        """Samples about so many characters of the pool, counting at most one window of each text.

        It goes by a hash of the text, so the next round of a cascade finds the same vectors in the cache.
        """
        drawn = heapq.nsmallest(
            _MOST_SAMPLED, self.pool, lambda each: zlib.crc32(each.text.encode(errors="replace"))
        )
        distinct = {each.fingerprint: each for each in drawn}.values()
        return next(batches(distinct, lambda each: len(each.text[:window]), characters), [])


@dataclass(frozen=True, slots=True)
class Guess:
    """Holds a student's answer. `confidence` is from 0 to 1, and is lowest where a language model would help most.

    `alternatives` are whole labels and `items` are single marked items, each with its probability, likeliest
    first. Both include what the answer holds, and a student gives whichever it has. `nearest` holds the ids of the
    labelled examples that are most like the text, nearest first.
    """

    answer: Answer
    confidence: float
    alternatives: tuple[tuple[Label, float], ...] = ()
    items: tuple[tuple[Item, float], ...] = ()
    nearest: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Download:
    """Names a pretrained model that a student needs. The size of one that the user named is unknown."""

    name: str
    megabytes: int | None = None


@dataclass(frozen=True)
class State:
    """Holds what a student learnt, as JSON and arrays. Pretrained weights that it left alone are only named."""

    config: Json
    tensors: Mapping[str, NDArray[Any]] = field(default_factory=dict)

    def within(self, part: str) -> "State":
        """Returns the state of one part, whose tensors `named_in` has named."""
        own = (name for name in self.tensors if name.startswith(f"{part}."))
        return State(self.config.get(part), {name.partition(".")[2]: self.tensors[name] for name in own})


def named_in(part: str, tensors: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    """Returns the tensors of one part of a student, named as in `part.weights`."""
    return {f"{part}.{name}": each for name, each in tensors.items()}


class Student(ABC):
    """Labels texts alone, with a small model. Its module imports torch only once it trains or predicts."""

    # One that needs none can learn from the task's names and the pool alone.
    needs_labels: ClassVar[bool] = True

    @classmethod
    @abstractmethod
    def downloads(cls, task: Task, data: TrainingData, settings: StudentSettings) -> list[Download]:
        """Lists the pretrained models that `train` may fetch, without the network."""

    @classmethod
    @abstractmethod
    def train(
        cls, task: Task, data: TrainingData, settings: StudentSettings, progress: Progress = silent
    ) -> Self:
        """Trains on at least one label or answer, if it `needs_labels`. The same arguments give the same student."""

    @abstractmethod
    def predict(self, examples: Sequence[Example], progress: Progress = silent) -> list[Guess]:
        """Gives a valid answer for each example, however long or empty its text."""

    @abstractmethod
    def state(self) -> State: ...

    @classmethod
    @abstractmethod
    def restore(cls, task: Task, state: State) -> Self:
        """Rebuilds a student. A state that does not fit raises KeyError, TypeError or ValueError."""

    @classmethod
    def held_out(
        cls, task: Task, data: TrainingData, settings: StudentSettings, progress: Progress = silent
    ) -> list[Guess]:
        """Answers each of `data.labels`, which hold two texts or more, by a student that did not learn from it."""
        guesses: dict[int, Guess] = {}
        for fold in folds(data.labels, settings.seed):
            examples = [data.labels[at].example for at in fold]
            student = cls.train(task, without(data, examples), settings, progress)
            guesses.update(zip(fold, student.predict(examples, progress), strict=True))
        return [guesses[at] for at in range(len(data.labels))]


def part(progress: Progress, start: float, end: float) -> Progress:
    """Begins a part of the training, and returns a callback that shows any stage but a download as that part."""
    furthest = start

    def report(stage: str, done: int, total: int) -> None:
        nonlocal furthest
        if stage.startswith("Downloading"):
            return progress(stage, done, total)
        furthest = max(furthest, start + (end - start) * done / max(1, total))
        return progress("Training the student", int(furthest * _WHOLE), _WHOLE)

    report("", 0, 1)
    return report


def folds(labels: Sequence[Demonstration], seed: int) -> list[list[int]]:
    """Splits the labels' positions for cross-validation. Duplicates of a text share a fold."""
    texts = sorted({each.example.fingerprint for each in labels})
    random.Random(seed).shuffle(texts)
    fold_of = {text: at % FOLDS for at, text in enumerate(texts)}
    split: list[list[int]] = [[] for _ in range(min(FOLDS, len(texts)))]
    for at, each in enumerate(labels):
        split[fold_of[each.example.fingerprint]].append(at)
    return split


def without(data: TrainingData, examples: Sequence[Example]) -> TrainingData:
    """Returns the data with no label or answer for these texts."""
    hidden = {each.fingerprint for each in examples}
    labels, answers = (
        [each for each in known if each.example.fingerprint not in hidden]
        for known in (data.labels, data.answers)
    )
    return replace(data, labels=labels, answers=answers)
