"""What every judge does: list the options for a text with the signs for each, and choose by their weights."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from verbicl_core.coverage import Encoder
from verbicl_core.evidence.votes import Votes
from verbicl_core.evidence.weights import Lesson, Signs, Weights, chances
from verbicl_core.records import Answer, Demonstration, Example, Label
from verbicl_core.tasks import Task

# The share given to an answer that the model did not consider.
_UNSAID = 0.002


@dataclass(frozen=True, slots=True)
class Case:
    """A text with its options, which are whole labels or single marked items, and the signs for each."""

    example: Example
    votes: Votes
    options: Sequence[Any]
    signs: Sequence[Signs]


class Judge(ABC):
    # Where fitting starts from, and stays when the labels say little.
    prior: ClassVar[Weights]

    def __init__(self, task: Task, seen: Sequence[Demonstration], encoder: Encoder) -> None:
        self.task, self.encoder = task, encoder

    @abstractmethod
    def case(self, example: Example, votes: Votes) -> Case: ...

    @abstractmethod
    def lessons(self, cases: Sequence[tuple[Case, Label]]) -> list[Lesson]:
        """What cases with known labels teach of the weights."""

    def decide(self, case: Case, weights: Weights) -> tuple[Answer, float]:
        """The answer, and its chance among the options. A tie goes to the earlier option."""
        odds = chances(case.signs, weights)
        return Answer(case.options[int(odds.argmax())]), float(odds.max())


def model_sign(share: float) -> float:
    return math.log(share + _UNSAID)
