"""Leave-one-out on the labels: what a model answers, and whether the learners may overrule it."""

import random
from collections.abc import Collection
from contextlib import closing
from dataclasses import dataclass, replace

from verbicl_core.coverage import Encoder
from verbicl_core.errors import UserError
from verbicl_core.models import ReplyStore
from verbicl_core.predictors.icl.labeller import CONCURRENCY, Labeller
from verbicl_core.predictors.icl.reading import Window, windows_of
from verbicl_core.predictors.icl.windows import joined
from verbicl_core.records import Answer, Demonstration, Progress, Usage, silent
from verbicl_core.reranking import HeldOut, Reranker, reranker_for, tally, validated_weights
from verbicl_core.tasks import Task

FEWEST_LABELS, MOST_TRIED = 8, 64
_STAGE = "Trying the model on your labels"


@dataclass(frozen=True)
class LeftOut:
    """A labelled example, with the model's votes on each of its windows when it saw only the other labels."""

    demonstration: Demonstration
    windows: list[Window]
    usage: Usage

    def answer(self, task: Task) -> Answer | None:
        """The model's own answer, or None if a window had no usable reply."""
        if not all(window.votes for window in self.windows):
            return None
        parts = [(each.place, tally(task, each.example.text, each.votes)) for each in self.windows]
        return joined(task, self.demonstration.example.text, parts)


def tried_on(labeller: Labeller) -> list[Demonstration]:
    every = list(labeller.demonstrations)
    return (
        every if len(every) <= MOST_TRIED else random.Random(labeller.recipe.seed).sample(every, MOST_TRIED)
    )


def needs_fitting(labeller: Labeller) -> bool:
    if not (labeller.recipe.evidence and labeller.recipe.shots and labeller.task.reranker):
        return False
    return len({each.example.fingerprint for each in labeller.demonstrations}) >= FEWEST_LABELS


def fitted(
    labeller: Labeller, replies: ReplyStore, concurrency: int = CONCURRENCY, progress: Progress = silent
) -> Labeller:
    """Returns the Labeller with weights if the learners have earned a say, and with what the trial took."""
    task, left_out = labeller.task, leave_one_out(labeller, replies, concurrency, progress)
    held_out = [
        HeldOut(whole.fingerprint, each.example, task.clip(whole.text, label, *each.place), each.votes)
        for tried in left_out
        for whole, label in [(tried.demonstration.example, tried.demonstration.label)]
        for each in tried.windows
    ]

    def reranker_without(fingerprints: Collection[str]) -> Reranker:
        return reranker_for(task, labeller.pieces_without(fingerprints), Encoder(labeller.encoder, progress))

    weights = validated_weights(task, held_out, reranker_without, labeller.model.is_local, progress)
    return replace(labeller, weights=weights, trial=sum((each.usage for each in left_out), Usage()))


def leave_one_out(
    labeller: Labeller, replies: ReplyStore, concurrency: int = CONCURRENCY, progress: Progress = silent
) -> list[LeftOut]:
    """Predicts up to MOST_TRIED labelled examples, each from the others. Raises UserError if a reply is missing."""
    tried = tried_on(labeller)
    questions = labeller.questions([each.example for each in tried], leave_one_out=True, progress=progress)
    found: dict[int, LeftOut] = {}
    progress(_STAGE, 0, len(tried))
    with closing(labeller.replies_to(questions, replies, concurrency, progress=progress)) as stream:
        for position, question, got in stream:
            windows = windows_of(labeller.task, question.example, question.calls, got)
            found[position] = LeftOut(tried[position], windows, sum((each.usage for each in got), Usage()))
            progress(_STAGE, len(found), len(tried))
    faults = [each.fault for own in found.values() for each in own.windows if each.fault]
    if failed := [reason for status, reason in faults if status == "failed"]:
        raise UserError(
            f"No reply came for {len(failed):,} of your labelled texts. Run this again to retry. {failed[0]}"
        )
    return [found[at] for at in range(len(tried))]
