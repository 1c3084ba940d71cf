"""Reading the part of a batch that one person may see."""

from collections.abc import Mapping, Sequence
from statistics import mean

from sqlite_utils import Database

from verbicl_core.records import Prediction
from verbicl_core.store import assignments, batches, examples, labels
from verbicl_core.store.batches import DEMONSTRATIONS, REFERENCE, Batch, Pick
from verbicl_core.store.labels import LabelRow
from verbicl_core.tasks import Task, task_for
from verbicl_core.workflow.data.renames import in_current_names
from verbicl_core.workflow.label.entries import Entry, Queue, Version, in_brief
from verbicl_core.workflow.label.flagging import flags_seen_by
from verbicl_core.workflow.label.suggesting import suggestions
from verbicl_core.workflow.project import Project, read_settings
from verbicl_core.workflow.roles import Person
from verbicl_core.workflow.teamwork.assigning import Hand, take_hand

__all__ = [
    "DEMONSTRATIONS",
    "REFERENCE",
    "Batch",
    "batches_of_runs",
    "batches_with_work",
    "read_queue",
    "whole_queue",
]

_TIMED_SAVES = 30


def batches_of_runs(project: Project) -> list[Batch]:
    """The audits and review queues that hold something, oldest first."""
    with project.read("label") as db:
        return [batch for batch in batches.listed(db) if batch.run and batches.size(db, batch)]


def batches_with_work(project: Project) -> list[Batch]:
    """The picks, and every other batch that holds something."""
    with project.read("label") as db:
        return [batch for batch in batches.listed(db) if batch == DEMONSTRATIONS or batches.size(db, batch)]


def read_queue(project: Project, batch: Batch = DEMONSTRATIONS) -> Queue:
    """This person's part of the batch. An annotator gets only their own labels and flags, and nothing of the gold."""
    return _queue(project, batch, take_hand(project, batch))


def whole_queue(project: Project, batch: Batch = DEMONSTRATIONS) -> Queue:
    """For correcting labels. It takes no examples from other people."""
    project.person.require("review")
    return _queue(project, batch, None)


def _queue(project: Project, batch: Batch, hand: Hand | None) -> Queue:
    reviews = project.person.can("review")
    with project.read("label") as db:
        task = task_for(read_settings(db).spec)
        picks, standing = batches.queue(db, batch), labels.standing(db, batch)
        answered, standing = set(standing), _kept_blind(db, project.author, picks, standing)
        beyond = hand.to_come if hand else batches.unread(db, batch)
        flagged, suggested = flags_seen_by(project.person, db, batch), suggestions(db, batch)
        theirs = {pick.example.id for pick in picks}
        if hand:
            theirs, standing = _their_part(project.person, hand, picks, standing)
        current = labels.resolved(db, batch, standing)
        picks = [pick for pick in picks if pick.example.id in theirs or pick.example.id in flagged]
        unlabelled = [pick.example.id for pick in picks if pick.example.id not in standing]
        revealable = reviews and batch.purpose in ("demonstration", "audit")
        # Gold fills only an example that nobody has answered, even out of this person's sight.
        with_gold = examples.gold(db, "pool", unlabelled).keys() - answered if revealable else set()
        predicted = _under_review(db, batch, task, unlabelled)
    suggested |= {name: each.answer.label for name, each in predicted.items() if each.answer}
    entries = []
    for number, pick in enumerate(picks, 1):
        name = pick.example.id
        rows = standing.get(name, [])
        disputed = rows if rows and not current[name] else []
        entries.append(
            Entry(
                example=pick.example,
                number=number,
                skipped=name in theirs and (pick.state == "skipped" or bool(hand and name in hand.passed)),
                elsewhere=name not in theirs,
                saved=_to_edit(rows, project.author),
                rivals=[Version(row.author, row.label, in_brief(task, row.label)) for row in disputed],
                flag=flagged.get(name),
                suggestion=None if rows else suggested.get(name),
                confidence=predicted[name].confidence if name in predicted else None,
                has_gold=name in with_gold and pick.state == "picked",
            )
        )
    return Queue(task, batch, entries, _pace(standing, project.author), beyond)


def _kept_blind(
    db: Database, author: str, picks: list[Pick], standing: dict[str, list[LabelRow]]
) -> dict[str, list[LabelRow]]:
    """Leaves out other people's answers to any text that this person shares and has yet to label."""
    blind = assignments.blind_texts(db, author)
    hidden = {pick.example.id for pick in picks if pick.example.fingerprint in blind}
    seen = {
        each: labels.typed_by(rows, author) if each in hidden else rows for each, rows in standing.items()
    }
    return {each: rows for each, rows in seen.items() if rows}


def _their_part(
    person: Person, hand: Hand, picks: list[Pick], standing: dict[str, list[LabelRow]]
) -> tuple[set[str], dict[str, list[LabelRow]]]:
    """A reviewer also sees what others have dealt with, unless they have yet to answer it themselves."""
    theirs, reviews = hand.held | hand.passed, person.can("review")
    seen = {}
    for each, rows in standing.items():
        if shown := rows if reviews and each not in theirs else labels.typed_by(rows, person.name):
            seen[each] = shown
    skipped = {pick.example.id for pick in picks if reviews and pick.state == "skipped"}
    return theirs | seen.keys() | skipped, seen


def _under_review(db: Database, batch: Batch, task: Task, ids: list[str]) -> dict[str, Prediction]:
    """No other batch is shown its run's predictions."""
    if batch.purpose != "review" or batch.run is None:
        return {}
    _, predicted = in_current_names(db, batch.run, task.spec, ids)
    return {example.id: prediction for example, prediction in predicted}


def _to_edit(rows: Sequence[LabelRow], author: str) -> LabelRow | None:
    """The adjudicated label, else the author's own, else the latest."""
    return max(
        reversed(rows), key=lambda row: (row.source == "adjudicated", row.author == author), default=None
    )


def _pace(standing: Mapping[str, Sequence[LabelRow]], author: str) -> float | None:
    """Corrections are left out, since they are quicker than first labels."""
    timed = sorted(
        (row.at, row.seconds)
        for rows in standing.values()
        for row in rows
        if row.author == author and row.source == "typed" and row.seconds and not row.replaces
    )
    return mean(seconds for _, seconds in timed[-_TIMED_SAVES:]) if timed else None
