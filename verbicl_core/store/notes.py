"""Notes, and what reviewers did with them. A note's state is worked out from its events."""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal
from uuid import uuid4

from sqlite_utils import Database

from verbicl_core.records import Example, Json, Label, Outcome, Prediction, digest, from_json, to_json
from verbicl_core.store import labels
from verbicl_core.store.batches import DEMONSTRATIONS
from verbicl_core.store.database import dumps, now
from verbicl_core.store.examples import COLUMNS, ROW, example_from

Action = Literal["accept", "edit", "reject", "rewrite", "grade", "check", "undo"]
State = Literal["pending", "accepted", "edited", "rejected", "stale"]

_VERDICTS: dict[Action, State] = {"accept": "accepted", "edit": "edited", "reject": "rejected"}


@dataclass(frozen=True)
class NoteEvent:
    """`value` is an edit's text, a grade, a check's result, a rewrite's draft, or the key of what is undone.

    `label_digest` is of the example's label at the time.
    """

    note_id: int
    action: Action
    value: Json
    label_digest: str
    author: str
    bulk: bool = False
    key: str = field(default_factory=lambda: uuid4().hex)
    at: str = field(default_factory=now)


@dataclass(frozen=True)
class Note:
    """`label` is the one that the note was written about; `current_label` is None while that is disputed.

    A self-critique, or a person's note on a whole example, has no `mistake`. `fixes` is the last check's result.
    """

    id: int
    example: Example
    run_id: int
    label: Label
    prediction: Prediction
    mistake: Outcome | None
    original: str
    text: str
    origin: str
    diagnosis: str
    set_aside: str
    writer: str
    at: str
    current_label: Label = None
    state: State = "pending"
    grade: str | None = None
    fixes: bool | None = None
    events: tuple[NoteEvent, ...] = ()

    @property
    def in_use(self) -> bool:
        return self.state in ("accepted", "edited")

    @property
    def touched(self) -> bool:
        """Whether a person has put work into it."""
        return self.origin == "person" or any(event.action != "check" for event in self.events)


def add(db: Database, run_id: int, label: Label, prediction: Prediction, draft: Json, writer: str) -> int:
    """`draft` holds the mistake, text, origin, diagnosis and set_aside."""
    note_id = db.execute(
        f"""insert into notes (row, run, label, prediction, mistake, text, origin, diagnosis, set_aside, writer, at)
        values ({ROW}, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)""",
        [
            *(
                "pool",
                prediction.example_id,
                run_id,
                dumps(label),
                dumps(prediction),
                dumps(draft["mistake"]),
            ),
            *(draft["text"], draft["origin"], draft["diagnosis"], draft["set_aside"], writer, now()),
        ],
    ).lastrowid
    assert note_id is not None
    return note_id


def retire(db: Database, note_ids: Iterable[int]) -> None:
    """Takes notes out of sight. One that a reviewer turns out to have worked on comes back."""
    db.conn.executemany("update notes set retired = 1 where id = ?", ([each] for each in note_ids))


def add_events(db: Database, events: Sequence[NoteEvent]) -> None:
    """An event whose key is already there is ignored."""
    db.conn.executemany(
        """insert into note_events (key, note, action, value, label_digest, bulk, author, at)
        values (?, ?, ?, ?, ?, ?, ?, ?) on conflict (key) do nothing""",
        (
            (e.key, e.note_id, e.action, dumps(e.value), e.label_digest, e.bulk, e.author, e.at)
            for e in events
        ),
    )


def listed(db: Database, example_id: str | None = None, *, retired: bool = False) -> list[Note]:
    """The notes of the project or of one example, in the order of the examples. `retired` includes those too."""
    narrowed, values = (f"where row = {ROW}", ["pool", example_id]) if example_id is not None else ("", [])
    events = defaultdict(list)
    for note_id, action, value, *rest in db.execute(
        f"""select note, action, value, label_digest, v.author, bulk = 1, key, v.at
        from note_events v join notes on notes.id = note {narrowed} order by v.id""",
        values,
    ):
        events[note_id].append(NoteEvent(note_id, action, json.loads(value), *rest))
    current = labels.current(db, DEMONSTRATIONS, example_id)
    notes = []
    for columns in db.execute(
        f"""select {COLUMNS}, n.id, run, label, prediction, mistake, retired, n.text, n.text, origin, diagnosis,
        set_aside, writer, at from notes n join examples e using (row) {narrowed} order by row, n.id""",
        values,
    ):
        example, (note_id, run_id, label, prediction, mistake, is_retired, *rest) = (
            example_from(columns),
            columns[4:],
        )
        note = Note(
            *(note_id, example, run_id, json.loads(label), from_json(Prediction, json.loads(prediction))),
            None if mistake == "null" else from_json(Outcome, json.loads(mistake)),
            *rest,
        )
        note = _reviewed(note, events[note_id], current[example.id].label if example.id in current else None)
        if retired or not is_retired or note.touched:
            notes.append(note)
    return notes


def _reviewed(note: Note, events: Sequence[NoteEvent], current_label: Label) -> Note:
    undone = {event.value for event in events if event.action == "undo"}
    seen_label = digest(note.label)
    for event in (event for event in events if event.key not in undone):
        if event.action in _VERDICTS:
            seen_label = event.label_digest
            note = replace(note, state=_VERDICTS[event.action])
        if event.action == "edit":
            note = replace(note, text=event.value, fixes=None)
        elif event.action == "rewrite":
            wording = {name: event.value[name] for name in ("text", "origin", "diagnosis", "set_aside")}
            note = replace(note, state="pending", grade=None, fixes=None, **wording)
        elif event.action == "grade":
            note = replace(note, grade=event.value)
        elif event.action == "check" and event.value["text"] == note.text:
            note = replace(note, fixes=event.value["fixes"])
    stale = note.state != "rejected" and seen_label != digest(to_json(current_label))
    return replace(
        note, state="stale" if stale else note.state, current_label=current_label, events=tuple(events)
    )
