"""The interface of whatever maps texts to predictions."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar, Literal, Self

from verbicl_core.models import RunContext
from verbicl_core.records import (
    Answer,
    Demonstration,
    Example,
    ModelSettings,
    Prediction,
    TaskSpec,
    Usage,
    digest,
    from_json,
    to_json,
)
from verbicl_core.tasks import Task, task_for

# Each example's position with its prediction, in the order in which they finish.
PredictionStream = Generator[tuple[int, Prediction], None, None]
AnsweredBy = Literal["llm", "student", "both"]


@dataclass(frozen=True)
class Workload:
    """Calls that a model will be asked to answer, with the mean number of tokens in each.

    The first `shared_tokens` of the input are one of so many `beginnings`, which a provider may cache.
    `answers` and `forced_share` are as in CallSize. If the calls `label` texts, earlier runs tell their length.
    """

    model: ModelSettings
    calls: int
    input_tokens: float
    output_tokens: float
    shared_tokens: float = 0
    beginnings: int = 0
    answers: int = 1
    forced_share: float = 0
    label: bool = False


@dataclass(frozen=True)
class Predictor(ABC):
    """A frozen value with no key in it, so that it can be stored with a run or sent to another machine.

    `demonstrations` are the labels that it learnt from, and `fit_usage` is what each stage of fitting it took.
    tests/predictors/test_contract.py checks what every predictor promises.
    """

    spec: TaskSpec
    demonstrations: tuple[Demonstration, ...]
    fit_usage: Mapping[str, Usage] = field(default_factory=dict, compare=False, kw_only=True)

    # Names the class in a file.
    kind: ClassVar[str]

    @abstractmethod
    def predict(self, examples: Iterable[Example], context: RunContext) -> PredictionStream:
        """Yields one prediction for each example as it finishes, and reads `examples` only a little ahead."""

    @abstractmethod
    def estimate(self, sample: Sequence[Example], count: int | None = None) -> list[Workload]:
        """Estimates the calls for `count` texts like these, or for just these. It loads and asks no model."""

    @property
    @abstractmethod
    def models(self) -> tuple[ModelSettings, ...]:
        """Lists the language models that it asks."""

    @abstractmethod
    def with_models(self, models: Iterable[ModelSettings]) -> Self:
        """Returns the predictor with these settings in place of `models`."""

    @abstractmethod
    def identify(self, context: RunContext) -> Self:
        """Returns the predictor with the revision of each model that would answer now."""

    @abstractmethod
    def attribute(self, example: Example, prediction: Prediction) -> tuple[AnsweredBy | None, Answer | None]:
        """Returns what gave one of its predictions, and the language model's own answer if there was one."""

    @cached_property
    def task(self) -> Task:
        return task_for(self.spec)

    @cached_property
    def fingerprint(self) -> str:
        """Hashes all that decides its answers. It may differ between versions, so only a cache may store it."""
        bare = replace(self.with_models(each.unpriced for each in self.models), fit_usage={})
        kind = type(self)
        # Reading it back first makes 0 and 0.0 the same.
        return digest([self.kind, to_json(from_json(kind, to_json(bare, kind)), kind)])
