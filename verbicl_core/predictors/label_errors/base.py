"""What a check says of one label, and the check that suits any student: its answers in cross-validation."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from math import prod

from verbicl_core.predictors import student as students
from verbicl_core.predictors.student import Guess, StudentSettings, TrainingData
from verbicl_core.predictors.windows import pieces
from verbicl_core.records import Demonstration, Fragment, Label, Progress
from verbicl_core.tasks import Task

STAGE = "Checking the labels"
# No answer is taken to be surer than this, either way.
_FLOOR = 0.01
# Before any evidence, a label is wrong at these odds.
_PRIOR_ODDS = 0.1


@dataclass(frozen=True, slots=True)
class Suspect:
    """An example whose label may be wrong. A higher `score`, from 0 to 1, makes that likelier."""

    id: str
    label: Label
    suggested: Label
    score: float


# A check takes labels of distinct texts. It judges the first so many, and learns from them all.
Check = Callable[[Task, Sequence[Demonstration], int, StudentSettings, Progress], list[Suspect]]


def reweighed(score: float, factor: float) -> float:
    """Multiplies a score's odds."""
    return score * factor / (score * factor + 1 - score)


def placed_pieces(
    task: Task, labels: Sequence[Demonstration]
) -> Iterator[tuple[int, Fragment, Demonstration]]:
    """Yields the pieces of each text, with the text's position among the labels and the piece's place in it."""
    for at, whole in enumerate(labels):
        start = 0
        for piece in pieces(task, whole):
            yield at, (start, start := start + len(piece.example.text)), piece


def check_by_student(
    task: Task, labels: Sequence[Demonstration], judged: int, settings: StudentSettings, progress: Progress
) -> list[Suspect]:
    guesses = students.cross_validate(task, TrainingData(labels), settings, progress).guesses
    return [
        Suspect(each.example.id, each.label, guess.answer.label, _score(task, each, guess))
        for each, guess in zip(labels[:judged], guesses, strict=False)
        if not task.same(each.example.text, each.label, guess.answer.label)
    ]


def _score(task: Task, given: Demonstration, guess: Guess) -> float:
    """Weighs how far the student prefers its own answer to the label, by the finest probabilities that it gives."""
    ours, theirs = task.items(given.label), task.items(guess.answer.label)
    differing = set(ours) ^ set(theirs)
    if guess.items and differing:
        odds = dict(guess.items)
        # A student lists only the items that it finds plausible, and may have overlooked the others.
        chances = [1 - odds.get(item, 0.1) if item in ours else odds.get(item, 0.5) for item in differing]
        ratio = prod(_odds(each) for each in sorted(chances)[-2:])
    else:
        alike = (p for label, p in guess.alternatives if task.same(given.example.text, label, given.label))
        ratio = _odds(guess.confidence) * (1 - min(sum(alike), 1 - _FLOOR))
    return reweighed(0.5, _PRIOR_ODDS * ratio)


def _odds(probability: float) -> float:
    return (probability + _FLOOR) / (1 - probability + _FLOOR)
