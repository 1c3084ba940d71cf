"""A trained student as a predictor, which calls no language model."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import islice
from threading import Lock
from typing import Annotated, Self

from pydantic import Field

from verbicl_core.coverage.encoder import is_foreign, keeps_texts
from verbicl_core.errors import UserError
from verbicl_core.models import RunContext
from verbicl_core.predictors import student as students
from verbicl_core.predictors.base import AnsweredBy, PredictionStream, Predictor, Workload
from verbicl_core.predictors.student.base import Guess, Student, StudentSettings, TrainingData
from verbicl_core.records import Answer, Example, ModelSettings, Prediction, Progress, TaskSpec, silent
from verbicl_core.tasks import task_for

_BATCH = 256
# A cascade ranks its texts and then labels them, so this many answers are kept in between.
_MOST_REMEMBERED = 50_000
# One text is slight evidence, so it takes far higher odds than the language of a pool does.
_FOREIGN_ODDS = 1_000
FOREIGN = "The text seems not to be in English, the only language that this student reads."
_one_at_a_time = Lock()


@dataclass(frozen=True)
class TrainedStudent:
    """Holds what a student learnt, as safetensors `weights` that are stored apart from the JSON and named by `digest`.

    `taught` counts the language model's answers that it learnt from.
    """

    settings: StudentSettings
    taught: int
    digest: str
    weights: Annotated[bytes, Field(exclude=True)] = field(default=b"", repr=False, compare=False)

    @classmethod
    def train(
        cls, spec: TaskSpec, data: TrainingData, settings: StudentSettings, progress: Progress = silent
    ) -> Self:
        weights = students.dumps(students.train(task_for(spec), data, settings, progress))
        return cls(settings, len(data.answers), _digest(weights), weights)

    def predict(
        self, spec: TaskSpec, examples: Iterable[Example], context: RunContext
    ) -> Iterator[Prediction]:
        """Yields a prediction for each example, in order."""

        def progress(stage: str, done: int, total: int) -> None:
            """Reports only downloads, since the caller counts the texts."""
            context.check_cancelled()
            if stage.startswith("Downloading"):
                context.progress(stage, done, total)

        remaining = iter(examples)
        while batch := list(islice(remaining, _BATCH)):
            with _one_at_a_time:
                student, english, known = _loaded(spec, self)
                if len(known) > _MOST_REMEMBERED or not keeps_texts.get():
                    known.clear()
                new = {key: each for each in batch if (key := each.fingerprint) not in known}
                known.update(zip(new, student.predict([*new.values()], progress) if new else (), strict=True))
                guesses = [known[each.fingerprint] for each in batch]
            for example, guess in zip(batch, guesses, strict=True):
                confidence = round(guess.confidence, 6)
                remark = FOREIGN if english and is_foreign(example.text, _FOREIGN_ODDS) else ""
                yield Prediction(
                    example.id,
                    "ok",
                    guess.answer,
                    confidence,
                    remark=remark,
                    by_student=True,
                    nearest=guess.nearest,
                )

    def check(self) -> None:
        """Raises UserError if the weights are not those that were trained."""
        if _digest(self.weights) != self.digest:
            raise UserError("The student's weights are missing or damaged. Export or train it again.")


def _digest(weights: bytes) -> str:
    return hashlib.sha256(weights).hexdigest()[:32]


@lru_cache(1)
def _loaded(spec: TaskSpec, trained: TrainedStudent) -> tuple[Student, bool, dict[str, Guess]]:
    """Returns the student, whether it reads only English, and a place for its answers."""
    trained.check()
    student = students.loads(task_for(spec), trained.weights)
    return student, students.reads_only_english(student), {}


@dataclass(frozen=True)
class StudentPredictor(Predictor):
    student: TrainedStudent

    kind = "student"

    def predict(self, examples: Iterable[Example], context: RunContext) -> PredictionStream:
        yield from enumerate(self.student.predict(self.spec, examples, context))

    def estimate(self, sample: Sequence[Example], count: int | None = None) -> list[Workload]:
        return []

    @property
    def models(self) -> tuple[ModelSettings, ...]:
        return ()

    def with_models(self, models: Iterable[ModelSettings]) -> Self:
        return self

    def identify(self, context: RunContext) -> Self:
        return self

    def attribute(self, example: Example, prediction: Prediction) -> tuple[AnsweredBy | None, Answer | None]:
        return "student", None
