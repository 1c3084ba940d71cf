"""Checking a note: the same question again, with the note on the query. Is the mistake gone?"""

from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace

from verbicl_core.models import ReplyStore
from verbicl_core.predictors.icl.labeller import CONCURRENCY, Labeller
from verbicl_core.predictors.icl.note_writing import mistakes_in
from verbicl_core.predictors.icl.questions import Question
from verbicl_core.records import Example, Item, Label, Outcome, Prediction, Progress, silent
from verbicl_core.tasks import Task
from verbicl_core.tasks.grounding import overlap


@dataclass(frozen=True)
class Check:
    """`prediction` is the leave-one-out one that held the mistake. With no `mistake`, all must come right."""

    example: Example
    label: Label
    prediction: Prediction
    mistake: Outcome | None
    text: str


def check_notes(
    labeller: Labeller,
    checks: Sequence[Check],
    replies: ReplyStore,
    *,
    concurrency: int = CONCURRENCY,
    progress: Progress = silent,
) -> Generator[tuple[int, bool | None, Prediction], None, None]:
    """Each check's position, whether it is fixed (None with no reply), and the new prediction, as they finish.

    `labeller` is the one that made the predictions. Their demonstrations are shown again, so the
    example's own label never is.
    """
    questions = (
        Question(each.example, tuple(replace(call, reply="") for call in each.prediction.calls), (each.text,))
        for each in checks
    )
    with closing(labeller.answer(questions, replies, concurrency=concurrency, progress=progress)) as stream:
        for index, again in stream:
            fixed = None if again.status == "failed" else is_fixed(labeller.task, checks[index], again)
            yield index, fixed, again


def is_fixed(task: Task, check: Check, again: Prediction) -> bool:
    """The example's other mistakes may remain, but this one may not come back in another shape."""
    if again.answer is None:
        return False
    left, mistake = mistakes_in(task, check.example, check.label, again), check.mistake
    if mistake is None:
        return not left
    others = set(mistakes_in(task, check.example, check.label, check.prediction)) - {mistake}
    return not any(
        (mistake.gold and row.gold == mistake.gold)
        or (row not in others and _same_place(row.predicted, mistake.predicted))
        for row in left
    )


def _same_place(one: Item | None, other: Item | None) -> bool:
    if one is None or other is None:
        return False
    if not (one.fragments and other.fragments):
        return one.text == other.text
    return overlap(one.fragments, other.fragments) > 0
