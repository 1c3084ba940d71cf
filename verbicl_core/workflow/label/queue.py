"""A batch as an editor shows it: the examples near one place, the progress, and a page of the table."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from statistics import mean

from sqlite_utils import Database

from verbicl_core.coverage import Encoder
from verbicl_core.records import EncoderSettings, Example, Label, Prediction
from verbicl_core.retrieval import build_retriever
from verbicl_core.store import assignments, batches, examples, labels
from verbicl_core.store.batches import DEMONSTRATIONS, REFERENCE, Batch, Pick
from verbicl_core.store.flags import Flag
from verbicl_core.store.labels import LabelRow
from verbicl_core.tasks import Task, task_for
from verbicl_core.workflow.data.renames import in_current_names
from verbicl_core.workflow.label.assignment import Hand, claim_examples
from verbicl_core.workflow.label.flags import flags_seen_by
from verbicl_core.workflow.label.suggesting import suggestions
from verbicl_core.workflow.project import Project, read_settings
from verbicl_core.workflow.roles import Person

NEIGHBOURS = 10
AHEAD = 40
TABLE_PAGE = 50
_WINDOW_CHARACTERS = 200_000
_CELL_CHARACTERS = 160
_MOST_SYMBOLS = 500


@dataclass(frozen=True)
class Version:
    author: str
    label: Label
    summary: str


@dataclass(frozen=True)
class Entry:
    """`saved` is the row that an edit replaces; `rivals` holds every side of a dispute. Never holds gold.

    Only in a review does the `suggestion` come with its `confidence`. One that is `elsewhere` is another
    person's to label, and is here for its flag alone.
    """

    example: Example
    number: int
    skipped: bool
    elsewhere: bool
    saved: LabelRow | None
    rivals: list[Version]
    flag: Flag | None
    suggestion: Label
    confidence: float | None
    has_gold: bool

    @property
    def waiting(self) -> bool:
        return not (self.saved or self.skipped or self.elsewhere)


FILTERS: dict[str, Callable[[Entry], object]] = {
    "All": lambda entry: True,
    "Unlabelled": lambda entry: entry.waiting,
    "Flagged": lambda entry: entry.flag,
    "Disputed": lambda entry: entry.rivals,
    "Skipped": lambda entry: entry.skipped,
}


@dataclass(frozen=True)
class Queue:
    """`beyond` more examples wait after the entries, and come into view as those are done."""

    task: Task
    batch: Batch
    entries: list[Entry]
    seconds_each: float | None
    beyond: int

    def count(self, name: str) -> int:
        loaded = sum(1 for entry in self.entries if FILTERS[name](entry))
        return loaded + self.beyond * (name in ("All", "Unlabelled"))

    def find(self, example_id: str | None) -> Entry | None:
        return next((entry for entry in self.entries if entry.example.id == example_id), None)

    def around(self, example_id: str | None) -> list[Entry]:
        """What a browser needs to move on from an example without asking: its neighbours, and the next to label."""
        here = self.find(example_id) or next((entry for entry in self.entries if entry.waiting), None)
        at = here.number - 1 if here else len(self.entries) - 1
        onwards, back = self.entries[at:], self.entries[:at]
        waiting = (entry for entry in chain(onwards, back) if entry.waiting)
        near = chain(_few(iter(onwards), NEIGHBOURS), _few(reversed(back), NEIGHBOURS), _few(waiting, AHEAD))
        return sorted({entry.number: entry for entry in near}.values(), key=lambda entry: entry.number)

    def table(self, search: str = "", only: str = "All", page: int = 0) -> dict[str, object]:
        """One page of the rows that pass a filter and hold every word of the search. An exact id comes first."""
        words = search.casefold().split()
        found = [entry for entry in self.entries if FILTERS[only](entry)]
        if words:
            lines = (" ".join(self._cells(entry).values()).casefold() for entry in found)
            found = [e for e, line in zip(found, lines, strict=True) if all(word in line for word in words)]
            found.sort(key=lambda entry: entry.example.id.casefold().split() != words)
        start = max(0, min(page, (len(found) - 1) // TABLE_PAGE)) * TABLE_PAGE
        rows = [
            {name: _shortened(cell) for name, cell in self._cells(entry).items()}
            | {"id": entry.example.id, "number": entry.number}
            for entry in found[start : start + TABLE_PAGE]
        ]
        return {"rows": rows, "start": start, "total": len(found), "page": start // TABLE_PAGE}

    def symbols(self) -> list[str]:
        """What the labels so far are built from, the commonest first."""
        used = Counter(name for e in self.entries if e.saved for name in self.task.symbols(e.saved.label))
        return list(
            dict.fromkeys([*(name for name, _ in used.most_common(_MOST_SYMBOLS)), *self.task.allowed()])
        )

    def most_similar(self, entries: Sequence[Entry]) -> dict[str, dict[str, Label]]:
        """For each entry, the other labelled example that shares the most rare words with it, if any does."""
        labelled = [(e.example, e.saved.label) for e in self.entries if e.saved and not e.rivals]
        index = {example.id: position for position, (example, _) in enumerate(labelled)}
        unused = Encoder(EncoderSettings(""))
        rankings = build_retriever("bm25", [example.text for example, _ in labelled], unused, 0).rank(
            [entry.example.text for entry in entries],
            [[index[entry.example.id]] if entry.example.id in index else [] for entry in entries],
        )
        return {
            entry.example.id: {"text": labelled[hit.index][0].text, "label": labelled[hit.index][1]}
            for entry, hits in zip(entries, rankings, strict=True)
            if (hit := next(hits, None)) and hit.relevance > 0
        }

    def _cells(self, entry: Entry) -> dict[str, str]:
        saved, rivals = entry.saved, entry.rivals
        label = label_summary(self.task, saved.label) if saved else ""
        return {
            "id": entry.example.id,
            "text": " · ".join([entry.example.text, *entry.example.context.values()]),
            "label": " / ".join(each.summary for each in rivals) or label,
            "source": "disputed" if rivals else saved.source if saved else "skipped" * entry.skipped,
            "who": ", ".join(each.author for each in rivals) or (saved.author if saved else ""),
            "flag": entry.flag.transcript if entry.flag else "",
        }


def _few(entries: Iterator[Entry], most: int) -> Iterator[Entry]:
    """Fewer where the texts are long, but never under two."""
    size = 0
    for taken, entry in enumerate(islice(entries, most)):
        size += len(entry.example.text)
        if taken >= 2 and size > _WINDOW_CHARACTERS:
            return
        yield entry


def label_summary(task: Task, label: Label) -> str:
    return task.one_line(label) or "(none)"


def _shortened(cell: str) -> str:
    return cell if len(cell) <= _CELL_CHARACTERS else cell[:_CELL_CHARACTERS] + "…"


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
    return _queue(project, batch, claim_examples(project, batch))


def whole_queue(project: Project, batch: Batch = DEMONSTRATIONS) -> Queue:
    """For correcting labels. It takes no examples from other people."""
    project.person.require("review")
    return _queue(project, batch, None)


def _queue(project: Project, batch: Batch, hand: Hand | None) -> Queue:
    reviews = project.person.can("review")
    with project.read("label") as db:
        task = task_for(read_settings(db).spec)
        picks, standing = batches.queue(db, batch), labels.active_rows(db, batch)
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
                rivals=[Version(row.author, row.label, label_summary(task, row.label)) for row in disputed],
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
