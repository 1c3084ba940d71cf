"""Finds the labels that are likeliest to be wrong, by judging each from the others.

suspects = find_suspects(task, labels, StudentSettings("quick"))
"""

import random
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from math import ceil

from verbicl_core.errors import UserError
from verbicl_core.predictors import student as students
from verbicl_core.predictors.label_errors.base import STAGE, Check, Suspect, check_by_student, reweighed
from verbicl_core.predictors.label_errors.classes import check_classes
from verbicl_core.predictors.label_errors.multilabel import check_multilabel
from verbicl_core.predictors.label_errors.relations import check_relations
from verbicl_core.predictors.label_errors.spans import check_spans
from verbicl_core.predictors.label_errors.texts import encoders
from verbicl_core.predictors.student import Download, StudentSettings, TrainingData, pretrained
from verbicl_core.records import Demonstration, Example, Label, Progress, silent
from verbicl_core.tasks import Task

__all__ = ["Suspect", "downloads", "find_suspects", "with_second_opinions"]

# These go by the name in `Task.reranker`, and fit once. Any other student is cross-validated.
_CHECKS: dict[str | None, Check] = {
    "classes": check_classes,
    "multilabel": check_multilabel,
    "spans": check_spans,
    "relations": check_relations,
}
# Labels are checked in parts of this size, so that time grows linearly with them and memory does not.
_PART_TEXTS, _PART_CHARACTERS = 4_000, 600_000
# Every part also learns from this many labels with each name, so that a rare one is never left alone.
_LABELS_A_NAME, _MOST_SHARED = 8, 1_000
# Each copy of a text multiplies the odds of its label by the first, and a language model's answer by the second.
_COPY_ODDS, _MODEL_ODDS = 9.0, 4.0


def downloads(task: Task, examples: Sequence[Example], settings: StudentSettings) -> list[Download]:
    """Lists the pretrained models that checking such texts may fetch, cached or not."""
    data = TrainingData((), examples)
    if _reads_whole_texts(task):
        return [pretrained.download(name) for name in encoders(task, data, settings)]
    return students.downloads(task, data, settings)


def find_suspects(
    task: Task,
    labels: Sequence[Demonstration],
    settings: StudentSettings,
    progress: Progress = silent,
    others: Sequence[Demonstration] = (),
) -> list[Suspect]:
    """Returns the labels that a student or a copy of their text disagrees with, likeliest error first.

    It also learns from `others`, and does not judge them. Raises UserError if there is nothing to go by.
    """
    if len(labels) + len(others) < 2:
        raise UserError("A label is checked against the others, and there is only one. Label some more.")
    copies = _grouped(task, labels)
    distinct = [groups[0][0] for groups in copies.values()]
    helping = [groups[0][0] for text, groups in _grouped(task, others).items() if text not in copies]
    check, doubted = _CHECKS.get(task.reranker, check_by_student), dict[str, Suspect]()
    parts = list(_parts(task, distinct, helping, settings.seed)) if len(distinct) + len(helping) > 1 else []
    for done, (judged, more) in enumerate(parts):
        report = pretrained.step(progress, STAGE, done, len(parts)) if len(parts) > 1 else progress
        doubted |= {each.id: each for each in check(task, [*judged, *more], len(judged), settings, report)}
    return _ranked(
        [
            each
            for groups in copies.values()
            for each in _among_copies(task, groups, doubted.get(groups[0][0].example.id))
        ]
    )


def with_second_opinions(
    task: Task, suspects: Sequence[Suspect], examples: Mapping[str, Example], answers: Mapping[str, Label]
) -> list[Suspect]:
    """Ranks the suspects again. An answer raises a score if it is the suggestion, and lowers it if the label."""

    def factor(each: Suspect) -> float:
        if each.id not in answers:
            return 1.0
        text, answer = examples[each.id].text, answers[each.id]
        return _MODEL_ODDS ** (task.same(text, answer, each.suggested) - task.same(text, answer, each.label))

    return _ranked([replace(each, score=reweighed(each.score, factor(each))) for each in suspects])


def _reads_whole_texts(task: Task) -> bool:
    return _CHECKS.get(task.reranker) in (check_classes, check_multilabel)


def _ranked(suspects: Sequence[Suspect]) -> list[Suspect]:
    return sorted(suspects, key=lambda each: -each.score)


def _grouped(task: Task, labels: Sequence[Demonstration]) -> dict[str, list[list[Demonstration]]]:
    """Groups each text's copies by their label, the commonest first."""
    copies: dict[str, list[list[Demonstration]]] = defaultdict(list)
    for each in labels:
        groups = copies[each.example.fingerprint]
        alike = next((own for own in groups if task.same(each.example.text, own[0].label, each.label)), None)
        if alike is None:
            groups.append([each])
        else:
            alike.append(each)
    return {text: sorted(groups, key=len, reverse=True) for text, groups in copies.items()}


def _among_copies(
    task: Task, groups: Sequence[Sequence[Demonstration]], doubt: Suspect | None
) -> Iterator[Suspect]:
    """Judges a text's copies, given any doubt about its commonest label. Those that differ cannot all be right."""
    first, text = groups[0], groups[0][0].example.text
    best, doubt_score = first, doubt.score if doubt else 0.0
    if doubt:
        backing = next((own for own in groups if task.same(text, own[0].label, doubt.suggested)), None)
        if backing and len(backing) == len(first):
            best, doubt = backing, None
        elif backing:
            doubt_score = reweighed(doubt.score, _COPY_ODDS ** max(-9, len(backing) - len(first)))
    for group in groups:
        if group is not best:
            suggested = doubt.suggested if doubt and doubt_score > 0.5 else best[0].label
            if task.same(text, suggested, group[0].label):
                continue
            score = reweighed(0.5, _COPY_ODDS ** min(9, 1 + len(best) - len(group)))
        elif doubt:
            suggested, score = doubt.suggested, doubt_score
        else:
            continue
        yield from (Suspect(each.example.id, each.label, suggested, score) for each in group)


def _parts(
    task: Task, labels: Sequence[Demonstration], others: Sequence[Demonstration], seed: int
) -> Iterator[tuple[list[Demonstration], list[Demonstration]]]:
    """Deals the labels into random parts, each with more labels to learn from."""

    def size(each: Demonstration) -> float:
        # A class is read from one vector, however long its text.
        characters = 0 if _reads_whole_texts(task) else len(each.example.text)
        return max(1 / _PART_TEXTS, characters / _PART_CHARACTERS)

    rng = random.Random(seed)
    labels, others = rng.sample(labels, len(labels)), rng.sample(others, len(others))
    shared, uses = list[Demonstration](), Counter[str]()
    for each in (*labels, *others):
        names = {name for own in task.names(each.label).values() for name in own}
        if any(uses[name] < _LABELS_A_NAME for name in names) and len(shared) < _MOST_SHARED:
            shared.append(each)
            uses.update(names)
    total = sum(map(size, labels))
    room, filling = 1 - total, []
    for each in others:
        if (room := room - size(each)) < 0:
            break
        filling.append(each)
    # A little over a whole part is not worth halving, and a part holds two labels at least.
    count = max(1, min(ceil(total - 0.25), len(labels) // 2))
    for judged in (labels[start::count] for start in range(count)):
        more = {each.example.fingerprint: each for each in (*shared, *filling)}
        for each in judged:
            more.pop(each.example.fingerprint, None)
        yield judged, list(more.values())
