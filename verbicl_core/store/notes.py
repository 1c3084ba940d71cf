"""Notes, and what reviewers did with them. A note's state is worked out from its events."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import astuple, dataclass, field, replace
from typing import Literal
from uuid import uuid4

from sqlite_utils import Database

from verbicl_core.errors import UserError
from verbicl_core.records import (
    Convention,
    Effect,
    Example,
    Hint,
    Item,
    Json,
    Label,
    Outcome,
    Prediction,
    digest,
    from_json,
)
from verbicl_core.store import labels
from verbicl_core.store.batches import DEMONSTRATIONS
from verbicl_core.store.database import dumps, now
from verbicl_core.store.examples import COLUMNS, ROW, example_from
from verbicl_core.tasks import Task

Action = Literal[
    "write", "accept", "edit", "reject", "rewrite", "promote", "split", "grade", "check", "try", "undo"
]
State = Literal["pending", "accepted", "edited", "rejected", "stale"]

# A writer gives these fields, and a rewrite replaces them.
_WORDING = ("text", "origin", "diagnosis", "set_aside")
# These actions settle a note's wording or its state, and each leaves the state beside it.
_REVISIONS: dict[Action, State] = {
    "write": "accepted",
    "accept": "accepted",
    "edit": "edited",
    "reject": "rejected",
    "rewrite": "pending",
    "promote": "accepted",
}
# A model does these, and they are no work of a reviewer's.
_MEASUREMENTS = ("check", "try")


@dataclass(frozen=True)
class NoteEvent:
    """Something that was done to a note.

    `value` is the text that was edited or promoted, a grade, the result of a check or a trial, a rewrite's draft,
    or the key of what is undone.
    `label_digest` is of the example's label at the time. `number` is the order of storing.
    """

    note_id: int
    action: Action
    value: Json
    label_digest: str
    author: str
    bulk: bool = False
    key: str = field(default_factory=lambda: uuid4().hex)
    at: str = field(default_factory=now)
    number: int = 0


@dataclass(frozen=True)
class Note:
    """A note, in the state that its events leave it in.

    `label` is the one that the note was written about, and `current_label` is None while that is disputed. A
    self-critique, or a person's note on a whole example, has no `mistake`. A person's note has no `prediction` if
    the model was never asked about its example. `fixes` is the last check's result. `first` is the wording before
    any edit or rewrite. Notes on one `convention` are reviewed together, until one is `split` off. `effect` is from
    the last trial of its group.
    """

    id: int
    example: Example
    run_id: int | None
    label: Label
    prediction: Prediction | None
    mistake: Outcome | None
    text: str
    origin: str
    diagnosis: str
    set_aside: str
    writer: str
    at: str
    first: Mapping[str, str]
    current_label: Label = None
    state: State = "pending"
    grade: str | None = None
    fixes: bool | None = None
    events: tuple[NoteEvent, ...] = ()
    asked_in_old_names: bool = False
    convention: Convention | None = None
    split: bool = False
    effect: Effect | None = None

    def __repr__(self) -> str:
        return f"<Note {self.id}, {self.state}: {self.text!r}>"

    @property
    def group(self) -> str:
        """Returns what the notes on one convention share. Any other note has a value of its own."""
        return (
            f"c{digest(astuple(self.convention))[:10]}"
            if self.convention and not self.split
            else f"n{self.id}"
        )

    @property
    def hint(self) -> Hint:
        once = bool(self.convention) or any(event.action == "promote" for event in self.active_events)
        return Hint(self.id, self.text, self.mistake.start if self.mistake else 0, once)

    @property
    def original(self) -> str:
        return self.first["text"]

    @property
    def in_use(self) -> bool:
        return self.state in ("accepted", "edited")

    @property
    def active_events(self) -> list[NoteEvent]:
        undone = {event.value for event in self.events if event.action == "undo"}
        return [event for event in self.events if event.action != "undo" and event.key not in undone]

    @property
    def touched(self) -> bool:
        """Returns whether a person has put work into it."""
        return any(event.action not in _MEASUREMENTS for event in self.active_events)

    @property
    def read(self) -> bool:
        """Returns whether a person has acted on it alone, and not only through "Accept all"."""
        return any(event.action not in _MEASUREMENTS and not event.bulk for event in self.active_events)

    @property
    def revision(self) -> str:
        """Returns the key of the last event that settled its wording or its state."""
        return next((event.key for event in reversed(self.active_events) if event.action in _REVISIONS), "")

    @property
    def revised_at(self) -> str:
        """Returns when its wording or its state was last settled, or "" if it never was."""
        return next((event.at for event in reversed(self.active_events) if event.action in _REVISIONS), "")

    def event(self, action: Action, value: Json, author: str, key: str = "", bulk: bool = False) -> NoteEvent:
        """Builds a new event about this note, and about its label as it is now."""
        return NoteEvent(self.id, action, value, digest(self.current_label), author, bulk, key or uuid4().hex)


def add(
    db: Database,
    example_id: str,
    run_id: int | None,
    label: Label,
    prediction: Prediction | None,
    draft: Json,
    writer: str,
) -> int:
    """Stores a note and returns its id. `draft` holds the mistake, the convention and the wording's fields."""
    note_id = db.execute(
        f"""insert into notes (row, run, label, prediction, mistake, text, origin, diagnosis, set_aside, writer, at,
        convention) values ({ROW}, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)""",
        [
            *("pool", example_id, run_id, dumps(label), dumps(prediction), dumps(draft["mistake"])),
            *(draft["text"], draft["origin"], draft["diagnosis"], draft["set_aside"], writer, now()),
            dumps(draft["convention"]),
        ],
    ).lastrowid
    assert note_id is not None
    return note_id


def retire(db: Database, note_ids: Iterable[int]) -> None:
    """Takes notes out of sight. One that a reviewer turns out to have worked on comes back."""
    db.conn.executemany("update notes set retired = 1 where id = ?", ([each] for each in note_ids))


def add_events(db: Database, events: Sequence[NoteEvent]) -> None:
    """Stores the events, except any whose key is there already."""
    db.conn.executemany(
        """insert into note_events (key, note, action, value, label_digest, bulk, author, at)
        values (?, ?, ?, ?, ?, ?, ?, ?) on conflict (key) do nothing""",
        (
            (e.key, e.note_id, e.action, dumps(e.value), e.label_digest, e.bulk, e.author, e.at)
            for e in events
        ),
    )


def has_event(db: Database, key: str) -> bool:
    return db.execute("select 1 from note_events where key = ?", [key]).fetchone() is not None


def get(db: Database, note_id: int) -> Note:
    """Returns the note, even if it is retired."""
    query = "select e.id from notes n join examples e using (row) where n.id = ?"
    # An id too large for SQLite to hold names no note either.
    found = db.execute(query, [str(note_id)]).fetchone()
    if found is None:
        raise UserError(f"There is no note {note_id}. `verbicl review` lists the notes with their ids.")
    return next(note for note in listed(db, found[0], retired=True) if note.id == note_id)


def listed(db: Database, example_id: str | None = None, *, retired: bool = False) -> list[Note]:
    """Returns the notes of the project or of one example, in the order of the examples."""
    narrowed, values = (f"where row = {ROW}", ["pool", example_id]) if example_id is not None else ("", [])
    events = defaultdict(list)
    for note_id, action, value, label_digest, author, bulk, *rest in db.execute(
        f"""select note, action, value, label_digest, v.author, bulk, key, v.at, v.id
        from note_events v join notes on notes.id = note {narrowed} order by v.id""",
        values,
    ):
        event = NoteEvent(note_id, action, json.loads(value), label_digest, author, bool(bulk), *rest)
        events[note_id].append(event)
    current, task = labels.current(db, DEMONSTRATIONS, example_id), labels.task_of(db)
    notes = []
    for columns in db.execute(
        f"""select {COLUMNS}, n.id, run, label, prediction, mistake, retired, convention, n.text, origin, diagnosis,
        set_aside, writer, at from notes n join examples e using (row) {narrowed} order by row, n.id""",
        values,
    ):
        example = example_from(columns)
        note_id, run_id, label, prediction, mistake, is_retired, convention, *wording, writer, at = columns[
            4:
        ]
        first = dict(zip(_WORDING, wording, strict=True))
        note = Note(
            id=note_id,
            example=example,
            run_id=run_id,
            label=json.loads(label),
            prediction=None if prediction == "null" else from_json(Prediction, json.loads(prediction)),
            mistake=None if mistake == "null" else from_json(Outcome, json.loads(mistake)),
            convention=None if convention == "null" else from_json(Convention, json.loads(convention)),
            writer=writer,
            at=at,
            first=first,
            **first,
        )
        label_now = current[example.id].label if example.id in current else None
        note = replace(note, current_label=label_now, events=tuple(events[note_id]))
        if label_now is not None:
            note = _in_current_spelling(db, task, note)
        note = _replay_events(note)
        # A person's note whose writing was undone is out of sight too.
        if retired or note.touched or not (is_retired or note.origin == "person"):
            notes.append(note)
    return notes


def _in_current_spelling(db: Database, task: Task, note: Note) -> Note:
    """Treats other spellings of the current label as that label, so that respacing a form makes no note stale."""
    text, label = note.example.text, note.current_label
    label_now = digest(label)
    if note.label == label and all(event.label_digest == label_now for event in note.events):
        return note
    earlier = [note.label, *(row.label for row in labels.history(db, DEMONSTRATIONS, note.example.id))]
    same = {digest(each) for each in earlier if task.same(text, each, label)}
    events = (replace(e, label_digest=label_now) if e.label_digest in same else e for e in note.events)
    note = replace(note, events=tuple(events))
    if digest(note.label) not in same:
        return note
    respelt = dict[Item | None, Item](zip(task.items(note.label), task.items(label), strict=True))
    mistake = note.mistake and replace(note.mistake, gold=respelt.get(note.mistake.gold, note.mistake.gold))
    return replace(note, label=label, mistake=mistake)


def _replay_events(note: Note) -> Note:
    """Works out the note's state. The review component does the same, so that a key press shows at once."""
    seen_label, label_now, edited = digest(note.label), digest(note.current_label), False
    checks, trials = {}, {}
    for event in note.active_events:
        if event.action == "edit" or (event.action == "promote" and event.value != note.text):
            note, edited = replace(note, text=event.value), True
        elif event.action == "rewrite":
            wording = {name: event.value[name] for name in _WORDING}
            note, edited = replace(note, grade=None, **wording), False
        elif event.action == "grade":
            note = replace(note, grade=event.value)
        elif event.action == "check":
            checks[event.value["text"], event.label_digest] = event.value["fixes"]
        elif event.action == "try":
            trials[event.value["text"], event.value["group"], event.label_digest] = event.value["effect"]
        elif event.action == "split":
            note = replace(note, split=True)
        if event.action in _REVISIONS:
            seen_label = event.label_digest
            state = _REVISIONS[event.action]
            note = replace(note, state="edited" if edited and state == "accepted" else state)
    stale = note.state != "rejected" and seen_label != label_now
    if effect := trials.get((note.text, note.group, label_now)):
        note = replace(note, effect=from_json(Effect, effect))
    return replace(note, state="stale" if stale else note.state, fixes=checks.get((note.text, label_now)))
