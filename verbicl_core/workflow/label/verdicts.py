"""Going through the suspects of a check: their queue, and keeping, replacing or taking back.

A verdict stands for as long as its example has the label that it settled on, so a later edit reopens the question.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import ClassVar, Literal
from uuid import uuid4

from sqlite_utils import Database

from verbicl_core.errors import ConflictError, UserError
from verbicl_core.predictors.label_errors import Suspect
from verbicl_core.records import Example, Label, Split, digest
from verbicl_core.store import assignments, batches, examples, labels, suspects, vocabulary
from verbicl_core.store.batches import DEMONSTRATIONS, REFERENCE, Batch
from verbicl_core.store.labels import LabelRow
from verbicl_core.store.suspects import LabelCheck, Verdict
from verbicl_core.tasks import Task
from verbicl_core.workflow.data.renames import renamed
from verbicl_core.workflow.label.annotations import Save, example_in
from verbicl_core.workflow.label.queue import Entry, Queue, label_summary
from verbicl_core.workflow.project import Project

# A replacement is a label in its split's batch, which counts before any gold.
BATCHES: dict[Split, Batch] = {"pool": DEMONSTRATIONS, "test": REFERENCE}
# A check may doubt a large pool by the thousand, so the queue is read only this far past the verdicts.
_AHEAD = 300


@dataclass(frozen=True)
class Doubt:
    """What a check made of a label, in labels and in words. The verdict is `by` someone, who may take it back."""

    label: Label
    suggested: Label
    score: float
    label_words: str
    suggested_words: str
    verdict: Literal["kept", "replaced"] | None
    by: str


@dataclass(frozen=True)
class SuspectEntry(Entry):
    doubt: Doubt

    @property
    def waiting(self) -> bool:
        return self.doubt.verdict is None


def _has(verdict: str | None) -> Callable[[Entry], object]:
    return lambda entry: isinstance(entry, SuspectEntry) and entry.doubt.verdict == verdict


@dataclass(frozen=True)
class SuspectQueue(Queue):
    check: LabelCheck | None

    waiting_filter = "To review"
    filters: ClassVar[Mapping[str, Callable[[Entry], object]]] = {
        "All": lambda entry: True,
        "To review": _has(None),
        "Kept": _has("kept"),
        "Replaced": _has("replaced"),
    }
    columns: ClassVar[Mapping[str, str]] = {
        "id": "ID",
        "text": "Text",
        "label": "Label checked",
        "suggested": "Suggested",
        "score": "Doubt",
        "verdict": "Decision",
        "replacement": "Replaced with",
        "who": "Who",
    }

    def cells(self, entry: Entry) -> dict[str, str]:
        assert isinstance(entry, SuspectEntry)
        doubt, usual = entry.doubt, super().cells(entry)
        return {
            "id": usual["id"],
            "text": usual["text"],
            "label": doubt.label_words,
            "suggested": doubt.suggested_words,
            "score": f"{doubt.score:.2f}",
            "verdict": doubt.verdict or "",
            "replacement": usual["label"] if doubt.verdict == "replaced" else "",
            "who": doubt.by,
        }


def read_suspects(project: Project, split: Split) -> SuspectQueue:
    """Returns the suspects of the split's last check as a queue, likeliest error first."""
    entries: list[Entry] = []
    with project.read("review") as db:
        state = _State(db, split)
        beyond, waiting, unseen = suspects.count(db, split), 0, set(state.verdicts)
        for entry in state.entries(project.author):
            beyond -= 1
            if entry:
                entries.append(replace(entry, number=len(entries) + 1))
                waiting += entry.waiting
                unseen.discard(entry.example.id)
            # A new check may rank a verdict far down, where it should still be found.
            if waiting >= (10 * _AHEAD if unseen else _AHEAD):
                break
        return SuspectQueue(state.task, BATCHES[split], entries, None, beyond, suspects.last_check(db, split))


def open_suspects(project: Project, split: Split) -> list[Suspect]:
    """Returns the suspects of the last check that have no verdict, likeliest error first."""
    with project.read("review") as db:
        waiting = (each for each in _State(db, split).entries(project.author) if each and each.waiting)
        return [Suspect(e.example.id, e.doubt.label, e.doubt.suggested, e.doubt.score) for e in waiting]


def judged_ids(db: Database, split: Split) -> set[str]:
    """Returns the examples whose verdict stands."""
    state = _State(db, split)
    found = examples.with_ids(db, split, state.verdicts).values()
    return {each.id for each in found if state.standing(each)[1]}


def give_verdict(project: Project, save: Save, split: Split) -> None:
    """Keeps the example's label if `save` has the same one, and otherwise replaces it with a reviewer's ruling.

    Raises ConflictError if the save has not seen the latest label or verdict.
    """
    batch = BATCHES[split]
    with project.write("review") as db:
        example = example_in(db, batch, save.example_id)
        if any(each.key == save.key for each in suspects.history(db, split, example.id)):
            return
        state = _State(db, split, example.id)
        shown, _ = state.standing(example)
        hidden = example.fingerprint in assignments.blind_texts(db, project.author)
        if shown is None or shown.key != save.replaces or hidden:
            raise ConflictError(
                "This label was changed elsewhere after you opened the text, so yours was not saved."
            )
        label, added_pick = state.task.validate(example.text, save.label), False
        if not state.task.same(example.text, label, shown.label):
            state.task.check_names(label)
            # A ruling stands above people's own answers, which stay theirs.
            row = labels.current(db, batch, example.id).get(example.id)
            replaces = row.key if row and (row.source != "typed" or row.author == project.author) else None
            ruling = LabelRow(example.id, label, "adjudicated", project.author, replaces, key=save.key)
            labels.add(db, batch, [ruling])
            added_pick = not batches.holds(db, batch, example.id)
            batches.unskip(db, batch, example.id)
            batches.append(db, batch, [example.id], "manual")
        verdict = Verdict(save.key, example.id, label, len(state.changes), project.author, added_pick)
        suspects.add_verdict(db, split, verdict)


def take_back_verdict(project: Project, example_id: str, key: str, split: Split) -> None:
    """Undoes this person's verdict, and any label that it made. One that never arrived, or is undone, is no error."""
    batch = BATCHES[split]
    with project.write("review") as db:
        history = suspects.history(db, split, example_id)
        verdict = next((each for each in history if each.key == key), None)
        if verdict is None or any(each.undoes == key for each in history):
            return
        if verdict.author != project.author:
            raise UserError("Only the person who kept or replaced a label can undo that. Change it instead.")
        # The earlier label keeps the names of its time, so it cannot stand again after a renaming.
        is_renamed = any(
            any(each.values()) for each in vocabulary.renames_by_change(db)[verdict.renames_seen :]
        )
        is_built_on = labels.has(db, key) and (is_renamed or not labels.is_latest(db, key))
        if is_built_on or suspects.latest(history).get(example_id) != verdict:
            raise ConflictError(
                "Your choice was not undone, since the label or its names have changed since."
            )
        labels.remove(db, [key])
        if verdict.added_pick:
            batches.drop_untouched(db, batch, [example_id])
        suspects.add_verdict(db, split, Verdict(uuid4().hex, example_id, None, 0, project.author, undoes=key))


class _State:
    """Reads how a split's suspects stand now. With an `example_id`, it knows only that example's verdicts."""

    def __init__(self, db: Database, split: Split, example_id: str | None = None) -> None:
        self._db, self._split = db, split
        self.task, self.changes = labels.task_of(db), vocabulary.renames_by_change(db)
        self.verdicts = suspects.latest(suspects.history(db, split, example_id))

    def standing(self, example: Example) -> tuple[LabelRow | None, Verdict | None]:
        """Returns the example's label or gold, and any verdict on it. The row's key changes whenever either does."""
        db, batch = self._db, BATCHES[self._split]
        if active := labels.active_rows(db, batch, example.id):
            row = labels.resolved(db, batch, active)[example.id]
        elif (gold := examples.gold(db, self._split, [example.id]).get(example.id)) is not None:
            row = LabelRow(example.id, gold, "imported", "", key=digest(gold), at="")
        else:
            row = None
        if row and (verdict := self.verdicts.get(example.id)):
            settled = self._in_todays_names(example, verdict.label, verdict.renames_seen)
            if self.task.same(example.text, settled, row.label):
                return replace(row, key=verdict.key), verdict
        return row, None

    def entries(self, person: str) -> Iterator[SuspectEntry | None]:
        """Yields each suspect in order, or None for one that is out of date or that this person must answer blind."""
        task, blind = self.task, assignments.blind_texts(self._db, person)
        for each in suspects.ranked(self._db, self._split):
            example = each.example
            row, verdict = self.standing(example)
            label, suggested = (
                self._in_todays_names(example, one, each.renames_seen) for one in (each.label, each.suggested)
            )
            if row is None or (blind and example.fingerprint in blind):
                yield None
                continue
            is_kept = task.same(example.text, label, row.label)
            is_moot = task.same(example.text, label, suggested) or task.unknown_names(suggested)
            if not verdict and (is_moot or not is_kept):
                yield None
                continue
            words = label_summary(task, label), _difference(task, label, suggested)
            outcome: Literal["kept", "replaced"] = "kept" if is_kept else "replaced"
            judged = (outcome, verdict.author) if verdict else (None, "")
            doubt = Doubt(label, suggested, each.score, *words, *judged)
            yield SuspectEntry(example, 0, False, False, row, [], None, None, None, False, doubt)

    def _in_todays_names(self, example: Example, label: Label, renames_seen: int) -> Label:
        for renames in self.changes[renames_seen:]:
            label = renamed(self.task, example.text, label, renames)
        return label


def _difference(task: Task, label: Label, suggested: Label) -> str:
    """Words a suggestion as what it adds and removes, where a label holds many items."""
    if not task.many_items:
        return label_summary(task, suggested)
    before, after = (Counter(line.strip() for line in task.outline(each)) for each in (label, suggested))
    steps = (("Remove", before - after), ("Add", after - before))
    words = [f"{verb} {'; '.join(lines.elements())}." for verb, lines in steps if lines]
    return " ".join(words) or label_summary(task, suggested)
