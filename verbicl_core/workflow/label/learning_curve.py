"""The quick student's cross-validated score against the number of labels, which tells a person when to stop."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from time import monotonic
from typing import Literal

from verbicl_core.errors import UserError
from verbicl_core.metrics.scores import METRICS, difference, estimate
from verbicl_core.predictors import student as students
from verbicl_core.predictors.student.base import Guess, TrainingData, folds
from verbicl_core.records import Outcome, Progress, silent
from verbicl_core.store import learning_curve as stored
from verbicl_core.store.learning_curve import LearningPoint as LearningPoint
from verbicl_core.workflow.label.training_set import TrainingSet, read_training_set
from verbicl_core.workflow.predict.prediction import pool_sample
from verbicl_core.workflow.project import Project

Trend = Literal["rising", "level", "unclear"]

FIRST_POINT = 8
STAGE = "Working out the learning curve"
CAVEAT = "Picks tend to be harder than the rest of the pool, so it may do better there."
_FEWEST_FOR_A_TREND = 32
# The score has levelled off once doubling the labels is known to have gained less than this.
_SMALL_GAIN = 0.05
# A score that is flat below this has yet to take off.
_LOWEST_LEVEL = 0.25
_ASK_SECONDS = 3


class _Stopped(BaseException):
    """Leaves a point unfinished. It is not an Exception, so that no library's error handling swallows it."""


@dataclass(frozen=True)
class LearningCurve:
    """The stored points, in the task's headline `metric`. It is `current` if it ends at today's `labels`."""

    metric: str
    labels: int
    current: bool
    trend: Trend
    points: list[LearningPoint]

    def __repr__(self) -> str:
        return f"<LearningCurve: {self.sentence}{f' {self.details}' if self.points else ''}>"

    @property
    def title(self) -> str:
        return METRICS[self.metric].title

    @property
    def sentence(self) -> str:
        if self.trend == "rising":
            return "The score is still rising, so more labels should help."
        if self.trend == "level":
            return "The score has levelled off, so more labels will add little."
        return "It is too early to tell whether more labels will help."

    @property
    def details(self) -> str:
        """Gives the last point in figures."""
        last = self.points[-1]
        low, high = last.score.interval
        likely = f"likely range {low:.0%} to {high:.0%}"
        score = f"{self.title} is {last.score.value:.0%} at {last.labels:,} labels ({likely})."
        if last.labels < _FEWEST_FOR_A_TREND:
            return score
        gains = (last.gain.value, *last.gain.interval)
        gain, least, most = (f"{100 * each:+z.0f}".replace("-", "−") for each in gains)
        return f"{score} The last doubling of the labels changed it by {gain} points ({least} to {most})."


def learning_curve(project: Project, progress: Progress = silent) -> LearningCurve:
    """Works out the quick student's score against the number of labels. It asks no language model.

    Points are stored, and reused while their labels are unchanged. Raises UserError if the task has no student.
    """
    add_points(project, progress)
    return stored_curve(project)


def stored_curve(project: Project) -> LearningCurve:
    """Returns the curve as it was last worked out, and trains nothing."""
    with project.read() as db:
        training, points = read_training_set(db), stored.points(db)
    points = [each for each in points if each.labels <= len(training.labels)]
    current = bool(points) and points[-1].key == training.key()
    trend = trend_at(points[-1]) if points else "unclear"
    return LearningCurve(training.task.metrics[0], len(training.labels), current, trend, points)


def trend_at(point: LearningPoint) -> Trend:
    """Judges by the paired gain. Two points' own scores are on different texts, and differ by chance."""
    low, high = point.gain.interval
    if point.labels < _FEWEST_FOR_A_TREND:
        return "unclear"
    if high < _SMALL_GAIN and point.score.value >= _LOWEST_LEVEL:
        return "level"
    return "rising" if low > 0 else "unclear"


def add_points(
    project: Project, progress: Progress = silent, stop: Callable[[], object] = lambda: False
) -> None:
    """Stores each point that is missing, or whose labels have changed. It asks now and then whether to `stop`."""
    project = project.granted("review")
    with project.read() as db:
        training, known = read_training_set(db), {each.labels: each for each in stored.points(db)}
    if not training.has_student:
        raise UserError("This kind of task has no student, and so no learning curve.")
    sizes, pool = _sizes(len(training.labels)), pool_sample(project)
    missing = [size for size in sizes if size not in known or known[size].key != training.key(size)]
    done, asked_at = 0, monotonic()

    def report(*_: object) -> None:
        nonlocal asked_at
        progress(STAGE, done, len(missing))
        if monotonic() - asked_at > _ASK_SECONDS:
            asked_at = monotonic()
            if stop():
                raise _Stopped

    with suppress(_Stopped):
        for size in missing:
            report()
            point = measure_point(training, TrainingData(training.labels[:size], pool), report)
            with project.write() as db:
                stored.put(db, point, sizes)
            done += 1


def _sizes(count: int) -> list[int]:
    """Returns 8, 16, 24, 32, 48, 64, 96 and so on, and then the count itself."""
    doubled = (
        first << step for step in range(count.bit_length()) for first in (FIRST_POINT, 3 * FIRST_POINT)
    )
    return [*sorted(size for size in doubled if size < count), count] if count >= FIRST_POINT else []


def measure_point(training: TrainingSet, data: TrainingData, progress: Progress = silent) -> LearningPoint:
    """Cross-validates on the labels in `data`, and answers them again with students that learn from half as many."""
    task, settings, labels = training.task, training.settings, data.labels
    split = folds(labels, settings.seed)
    from_half: dict[int, Guess] = {}
    # Cross-validation learns from four folds of the five, and each of these two students from two.
    for learnt, asked in ((split[:2], split[2:]), (split[2:4], split[:2])):
        half = replace(data, labels=[labels[at] for fold in learnt for at in fold])
        student, places = (
            students.train(task, half, settings, progress),
            [at for fold in asked for at in fold],
        )
        from_half.update(
            zip(places, student.predict([labels[at].example for at in places], progress), strict=True)
        )

    def outcomes(guesses: Sequence[Guess]) -> list[list[Outcome]]:
        return [
            task.compare(each.example, each.label, guess.answer)
            for each, guess in zip(labels, guesses, strict=True)
        ]

    whole = outcomes(students.cross_validate(task, data, settings, progress).guesses)
    halved = outcomes([from_half[at] for at in range(len(labels))])
    metric, names = task.metrics[0], task.allowed()
    return LearningPoint(
        len(labels),
        training.key(len(labels)),
        estimate(metric, whole, names),
        difference(metric, whole, halved, names),
    )
