"""The part of a batch that one person may see, as an editor shows it."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from statistics import mean
from typing import ClassVar

from sqlite_utils import Database

from verbicl_core.coverage import Encoder
from verbicl_core.records import EncoderSettings, Example, Label, Prediction
from verbicl_core.retrieval import build_retriever
from verbicl_core.store import assignments, batches, examples, labels
from verbicl_core.store.batches import DEMONSTRATIONS as DEMONSTRATIONS
from verbicl_core.store.batches import REFERENCE as REFERENCE
from verbicl_core.store.batches import Batch as Batch
from verbicl_core.store.batches import Pick
from verbicl_core.store.flags import Flag
from verbicl_core.store.labels import LabelRow
from verbicl_core.tasks import Task
from verbicl_core.workflow.data.renames import in_current_names
from verbicl_core.workflow.label.assignment import AssignedWork, claim_examples
from verbicl_core.workflow.label.flags import flags_seen_by
from verbicl_core.workflow.label.suggestions import suggestions
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.roles import Person

NEIGHBOURS = 10
AHEAD = 40
TABLE_PAGE = 50
_WINDOW_CHARACTERS = 200_000
_CELL_CHARACTERS = 160
_MOST_SYMBOLS = 500
_TIMED_SAVES = 30
_SOURCE_WORDS = {"adjudicated": "settled"}


@dataclass(frozen=True)
class DisputedAnswer:
    author: str
    label: Label
    summary: str


@dataclass(frozen=True)
class Entry:
    """One example in a queue. It never holds gold.

    `saved` is the row that an edit replaces, and `rivals` holds every side of a dispute. Only in a review does the
    `suggestion` come with its `confidence`. An example that is `elsewhere` is another person's to label, and is
    here for its flag alone.
    """

    example: Example
    number: int
    skipped: bool
    elsewhere: bool
    saved: LabelRow | None
    rivals: list[DisputedAnswer]
    flag: Flag | None
    suggestion: Label
    confidence: float | None
    has_gold: bool

    @property
    def waiting(self) -> bool:
        return not (self.saved or self.skipped or self.elsewhere)


@dataclass(frozen=True)
class Queue:
    """A person's entries in a batch. `beyond` more examples come into view as those are done."""

    task: Task
    batch: Batch
    entries: list[Entry]
    seconds_each: float | None
    beyond: int

    # These are the table's filters and columns. The `waiting_filter` passes what is still to do.
    waiting_filter: ClassVar[str] = "Unlabelled"
    filters: ClassVar[Mapping[str, Callable[[Entry], object]]] = {
        "All": lambda entry: True,
        "Unlabelled": lambda entry: entry.waiting,
        "Flagged": lambda entry: entry.flag,
        "Disputed": lambda entry: entry.rivals,
        "Skipped": lambda entry: entry.skipped,
    }
    columns: ClassVar[Mapping[str, str]] = {
        "id": "ID",
        "text": "Text",
        "label": "Label",
        "source": "Source",
        "who": "Who",
        "flag": "Flag",
    }

    def count(self, name: str) -> int:
        loaded = sum(1 for entry in self.entries if self.filters[name](entry))
        return loaded + self.beyond if name in ("All", self.waiting_filter) else loaded

    def find(self, example_id: str | None) -> Entry | None:
        return next((entry for entry in self.entries if entry.example.id == example_id), None)

    def around(self, example_id: str | None) -> list[Entry]:
        """Returns an example's neighbours and the next to label, so that a browser can move on without asking."""
        here = self.find(example_id) or next((entry for entry in self.entries if entry.waiting), None)
        at = here.number - 1 if here else len(self.entries) - 1
        onwards, back = self.entries[at:], self.entries[:at]
        waiting = (entry for entry in chain(onwards, back) if entry.waiting)
        near = chain(
            _limited(onwards, NEIGHBOURS), _limited(back[::-1], NEIGHBOURS), _limited(waiting, AHEAD)
        )
        return sorted({entry.number: entry for entry in near}.values(), key=lambda entry: entry.number)

    def table(self, search: str = "", only: str = "All", page: int = 0) -> dict[str, object]:
        """Returns a page of the rows that pass a filter and hold every searched word. An exact id comes first."""
        words = search.casefold().split()
        found = [entry for entry in self.entries if self.filters[only](entry)]
        if words:
            lines = (" ".join(self.cells(entry).values()).casefold() for entry in found)
            found = [e for e, line in zip(found, lines, strict=True) if all(word in line for word in words)]
            found.sort(key=lambda entry: entry.example.id.casefold().split() != words)
        start = max(0, min(page, (len(found) - 1) // TABLE_PAGE)) * TABLE_PAGE
        rows = [
            {name: _shortened(cell) for name, cell in self.cells(entry).items()}
            | {"id": entry.example.id, "number": entry.number}
            for entry in found[start : start + TABLE_PAGE]
        ]
        return {"rows": rows, "start": start, "total": len(found), "page": start // TABLE_PAGE}

    def symbols(self) -> list[str]:
        """Returns the names that the labels so far are built from, the commonest first."""
        used = Counter(name for e in self.entries if e.saved for name in self.task.symbols(e.saved.label))
        commonest = [name for name, _ in used.most_common(_MOST_SYMBOLS)]
        return list(dict.fromkeys([*commonest, *self.task.allowed()]))

    def most_similar(self, entries: Sequence[Entry]) -> dict[str, dict[str, Label]]:
        """Returns, for each entry, the other labelled example that shares the most rare words with it."""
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

    def cells(self, entry: Entry) -> dict[str, str]:
        saved, rivals = entry.saved, entry.rivals
        label = label_summary(self.task, saved.label) if saved else ""
        source = _SOURCE_WORDS.get(saved.source, saved.source) if saved else ""
        return {
            "id": entry.example.id,
            "text": " · ".join([entry.example.text, *entry.example.context.values()]),
            "label": " / ".join(each.summary for each in rivals) or label,
            "source": "disputed" if rivals else source or ("skipped" if entry.skipped else ""),
            "who": ", ".join(each.author for each in rivals) or (saved.author if saved else ""),
            "flag": entry.flag.transcript if entry.flag else "",
        }


def _limited(entries: Iterable[Entry], most: int) -> Iterator[Entry]:
    """Yields at most this many entries. Long texts make it fewer, but never under two."""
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


def batches_of_runs(project: Project) -> list[Batch]:
    """Returns the audits and review queues that are not empty, oldest first."""
    return [batch for batch in batches_with_work(project) if batch.run]


def batches_with_work(project: Project) -> list[Batch]:
    """Returns the batch of picks, and every other batch that is not empty."""
    with project.read("label") as db:
        return [batch for batch in batches.listed(db) if batch == DEMONSTRATIONS or batches.size(db, batch)]


def read_queue(project: Project, batch: Batch = DEMONSTRATIONS) -> Queue:
    """Returns this person's part of the batch. An annotator gets only their own labels and flags."""
    return _queue(project, batch, claim_examples(project, batch))


def whole_queue(project: Project, batch: Batch = DEMONSTRATIONS) -> Queue:
    """Returns the whole batch, for correcting labels. It takes no examples from other people."""
    project.person.require("review")
    return _queue(project, batch, None)


def _queue(project: Project, batch: Batch, workload: AssignedWork | None) -> Queue:
    reviews = project.person.can("review")
    with project.read("label") as db:
        task = labels.task_of(db)
        picks, active = batches.queue(db, batch), labels.active_rows(db, batch)
        answered, active = set(active), _blinded(db, project.author, picks, active)
        beyond = workload.to_come if workload else batches.unread(db, batch)
        flagged, suggested = flags_seen_by(project.person, db, batch), suggestions(db, batch, project.author)
        theirs = {pick.example.id for pick in picks}
        if workload:
            theirs, active = _visible_part(project.person, workload, picks, active)
        current = labels.resolved(db, batch, active)
        picks = [pick for pick in picks if pick.example.id in theirs or pick.example.id in flagged]
        unlabelled = [pick.example.id for pick in picks if pick.example.id not in active]
        revealable = reviews and batch.purpose in ("demonstration", "audit")
        # Gold fills only an example that nobody has answered, even out of this person's sight.
        with_gold = examples.gold(db, "pool", unlabelled).keys() - answered if revealable else set()
        predicted = _review_predictions(db, batch, task, unlabelled)
    suggested |= {name: each.answer.label for name, each in predicted.items() if each.answer}
    entries = []
    for number, pick in enumerate(picks, 1):
        name = pick.example.id
        rows = active.get(name, [])
        disputed = rows if rows and not current[name] else []
        is_passed = bool(workload and name in workload.passed)
        entry = Entry(
            example=pick.example,
            number=number,
            skipped=name in theirs and (pick.state == "skipped" or is_passed),
            elsewhere=name not in theirs,
            saved=_row_to_edit(rows, project.author),
            rivals=[
                DisputedAnswer(row.author, row.label, label_summary(task, row.label)) for row in disputed
            ],
            flag=flagged.get(name),
            suggestion=None if rows else suggested.get(name),
            confidence=predicted[name].confidence if name in predicted else None,
            has_gold=name in with_gold and pick.state == "picked",
        )
        entries.append(entry)
    return Queue(task, batch, entries, _seconds_each(active, project.author), beyond)


def _blinded(
    db: Database, author: str, picks: list[Pick], active: dict[str, list[LabelRow]]
) -> dict[str, list[LabelRow]]:
    """Leaves out other people's answers to any text that this person shares and has yet to label."""
    blind = assignments.blind_texts(db, author)
    hidden = {pick.example.id for pick in picks if pick.example.fingerprint in blind}
    seen = {each: labels.typed_by(rows, author) if each in hidden else rows for each, rows in active.items()}
    return {each: rows for each, rows in seen.items() if rows}


def _visible_part(
    person: Person, workload: AssignedWork, picks: list[Pick], active: dict[str, list[LabelRow]]
) -> tuple[set[str], dict[str, list[LabelRow]]]:
    """Returns the ids and the labels that this person sees.

    A reviewer also sees what others have dealt with, unless they have yet to answer it themselves.
    """
    theirs, reviews = workload.held | workload.passed, person.can("review")
    seen = {}
    for each, rows in active.items():
        if shown := rows if reviews and each not in theirs else labels.typed_by(rows, person.name):
            seen[each] = shown
    skipped = {pick.example.id for pick in picks if reviews and pick.state == "skipped"}
    return theirs | seen.keys() | skipped, seen


def _review_predictions(db: Database, batch: Batch, task: Task, ids: list[str]) -> dict[str, Prediction]:
    """Returns the predictions that a review checks. No other batch is shown its run's predictions."""
    if batch.purpose != "review" or batch.run is None:
        return {}
    _, predicted = in_current_names(db, batch.run, task.spec, ids)
    return {example.id: prediction for example, prediction in predicted}


def _row_to_edit(rows: Sequence[LabelRow], author: str) -> LabelRow | None:
    """Returns the adjudicated label, else the author's own, else the latest."""
    return max(
        reversed(rows), key=lambda row: (row.source == "adjudicated", row.author == author), default=None
    )


def _seconds_each(active: Mapping[str, Sequence[LabelRow]], author: str) -> float | None:
    """Returns the mean time of the author's latest first labels. Corrections are quicker, and are left out."""
    timed = sorted(
        (row.at, row.seconds)
        for rows in active.values()
        for row in rows
        if row.author == author and row.source == "typed" and row.seconds and not row.replaces
    )
    return mean(seconds for _, seconds in timed[-_TIMED_SAVES:]) if timed else None
