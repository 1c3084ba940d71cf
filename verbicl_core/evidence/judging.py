"""What every judge does: list the options for a text with the signs for each, and choose by their weights."""

import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from verbicl_core.coverage import Encoder
from verbicl_core.evidence.votes import Votes, tally
from verbicl_core.evidence.weights import Lesson, Signs, Weights, chances
from verbicl_core.records import Answer, Demonstration, Example, Label
from verbicl_core.tasks import Task

# The share given to an answer that the model did not consider.
_UNSAID = 0.002
# A name with this many labels is well enough known to overrule.
_ENOUGH_LABELS = 5
# So is one with fewer, where this many of the labels have names that are as rare.
_ENOUGH_AS_RARE = 8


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
        used = [set(task.symbols(each.label)) for each in seen]
        self._counts = Counter(name for names in used for name in names)
        # Each label, were it left out, would leave its rarest name with this many others.
        others = sorted(min(self._counts[name] for name in names) - 1 for names in used if names)
        self._fewest_labels = min([_ENOUGH_LABELS, *others[_ENOUGH_AS_RARE - 1 : _ENOUGH_AS_RARE]])

    @abstractmethod
    def case(self, example: Example, votes: Votes) -> Case: ...

    @abstractmethod
    def lessons(self, case: Case, label: Label) -> list[Lesson]:
        """Builds the training examples for the weights from a case whose label is known."""

    def decide(self, case: Case, weights: Weights) -> tuple[Answer, float]:
        """Returns the answer and its chance.

        The model's answer stands if it uses a name that is rarer than those on which the learners were tried.
        """
        own = tally(self.task, case.example.text, case.votes)
        if any(self._counts[name] < self._fewest_labels for name in self.task.symbols(own.label)):
            return own, case.votes[0][1]
        label, chance = self.best(case, weights)
        return Answer(label, own.strays), chance

    def best(self, case: Case, weights: Weights) -> tuple[Label, float]:
        """Returns the likeliest label, and its chance among the options. A tie goes to the earlier option."""
        odds = chances(case.signs, weights)
        return case.options[int(odds.argmax())], float(odds.max())


def model_sign(share: float) -> float:
    return math.log(share + _UNSAID)
