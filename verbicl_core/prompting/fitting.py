"""Leave-one-out on the labels: how to weigh the model against them, and what a recipe then answers."""

import random
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace

from verbicl_core.coverage import Encoder
from verbicl_core.errors import UserError
from verbicl_core.evidence import Case, Judge, fit_weights, judge_for, tally
from verbicl_core.models import ReplyStore
from verbicl_core.prompting.labeller import CONCURRENCY, Labeller
from verbicl_core.prompting.reading import Window, windows_of
from verbicl_core.prompting.windows import joined
from verbicl_core.records import CORRECT, Answer, Demonstration, Label, Progress, Usage, silent
from verbicl_core.tasks import Task

FEWEST_LABELS, MOST_TRIED = 8, 64
_FOLDS = 8
# Picks differ from one another, so leave-one-out understates the evidence. A weaker model keeps it regardless.
_STRONG = 0.5
_STAGE = "Trying the model on your labels"


@dataclass(frozen=True)
class Trial:
    """The Labeller with its weights, and its answer for each example that was left out. None is unusable."""

    labeller: Labeller
    answers: list[tuple[Demonstration, Answer | None]]


def tried_on(labeller: Labeller) -> list[Demonstration]:
    every = list(labeller.demonstrations)
    return (
        every if len(every) <= MOST_TRIED else random.Random(labeller.recipe.seed).sample(every, MOST_TRIED)
    )


def needs_fitting(labeller: Labeller) -> bool:
    texts = {each.example.fingerprint for each in labeller.demonstrations}
    return labeller.recipe.evidence and labeller.recipe.shots > 0 and len(texts) >= FEWEST_LABELS


def leave_one_out(
    labeller: Labeller, replies: ReplyStore, concurrency: int = CONCURRENCY, progress: Progress = silent
) -> Trial:
    """A strong model is left as it is, unless the weights do better than it does alone."""
    task, tried = labeller.task, tried_on(labeller)
    windows, usage = _windows(labeller, tried, replies, concurrency, progress)
    alone = [[tally(task, w.example.text, w.votes) if w.votes else None for w in own] for own in windows]
    if not needs_fitting(labeller):
        return Trial(labeller, _by_example(task, tried, windows, alone))
    labels = [
        [task.clip(d.example.text, d.label, *w.place) for w in own]
        for d, own in zip(tried, windows, strict=True)
    ]
    judge, cases = _cases(labeller, tried, windows, progress)
    known = [pair for own, right in zip(cases, labels, strict=True) for pair in zip(own, right, strict=True)]
    weights = fit_weights(judge.lessons([pair for pair in known if pair[0].votes]), judge.prior)
    weighed = [[judge.decide(case, weights)[0] if case.votes else None for case in own] for own in cases]
    if _merit(task, known, alone) >= max(_STRONG, _merit(task, known, weighed)):
        return Trial(replace(labeller, weights=None, trial=usage), _by_example(task, tried, windows, alone))
    return Trial(replace(labeller, weights=weights, trial=usage), _by_example(task, tried, windows, weighed))


def _windows(
    labeller: Labeller,
    tried: Sequence[Demonstration],
    replies: ReplyStore,
    concurrency: int,
    progress: Progress,
) -> tuple[list[list[Window]], Usage]:
    questions = labeller.questions([each.example for each in tried], leave_one_out=True, progress=progress)
    found: dict[int, list[Window]] = {}
    usages: dict[int, Usage] = {}
    progress(_STAGE, 0, len(tried))
    with closing(labeller.replies_to(questions, replies, concurrency, progress=progress)) as stream:
        for position, question, got in stream:
            found[position] = windows_of(labeller.task, question.example, question.calls, got)
            usages[position] = sum((reply.usage for reply in got), Usage())
            progress(_STAGE, len(found), len(tried))
    faults = [each.fault for own in found.values() for each in own if each.fault]
    if failed := [reason for status, reason in faults if status == "failed"]:
        raise UserError(
            f"No reply came for {len(failed):,} of your labelled texts. Run this again to retry. {failed[0]}"
        )
    in_order = range(len(tried))
    return [found[at] for at in in_order], sum((usages[at] for at in in_order), Usage())


def _cases(
    labeller: Labeller, tried: Sequence[Demonstration], windows: list[list[Window]], progress: Progress
) -> tuple[Judge, list[list[Case]]]:
    """Each example's cases, drawn up by a judge that has not seen its text."""
    texts = list(dict.fromkeys(each.example.fingerprint for each in tried))
    encoder, cases = Encoder(labeller.encoder, progress), {}
    for fold in range(_FOLDS):
        progress("Weighing the model against your labels", fold, _FOLDS)
        held_out = set(texts[fold::_FOLDS])
        judge = judge_for(labeller.task, labeller.pieces_without(held_out), encoder)
        for position, each in enumerate(tried):
            if each.example.fingerprint in held_out:
                cases[position] = [judge.case(window.example, window.votes) for window in windows[position]]
    return judge, [cases[position] for position in range(len(tried))]


def _merit(task: Task, known: Sequence[tuple[Case, Label]], answers: list[list[Answer | None]]) -> float:
    """F1 over the scored items, which for whole labels is accuracy."""
    flat = (answer for own in answers for answer in own)
    rows = [
        row
        for (case, label), given in zip(known, flat, strict=True)
        for row in task.compare(case.example, label, given)
    ]
    items = sum((row.gold is not None) + (row.predicted is not None) for row in rows)
    return 2 * sum(row.kind == CORRECT for row in rows) / max(1, items)


def _by_example(
    task: Task,
    tried: Sequence[Demonstration],
    windows: list[list[Window]],
    answers: list[list[Answer | None]],
) -> list[tuple[Demonstration, Answer | None]]:
    wholes = []
    for each, own, given in zip(tried, windows, answers, strict=True):
        parts = [(window.place, answer) for window, answer in zip(own, given, strict=True) if answer]
        wholes.append((each, joined(task, each.example.text, parts) if len(parts) == len(own) else None))
    return wholes
