"""Who is to label which picks. The table `divisions` holds each batch's plan, and `seats` its slots."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from sqlite_utils import Database

from verbicl_core.records import from_json
from verbicl_core.store import labels
from verbicl_core.store.batches import Batch
from verbicl_core.store.database import dumps, now
from verbicl_core.store.examples import ROW

# Someone has `passed` when they skipped an example that others share. A `released` one was taken back.
AssignmentState = Literal["held", "passed", "released"]

_AWAITED = """from assignments a join seats using (batch, row) join examples e using (row)
    where wanted > 1 and state = 'held' and person = coalesce(?, person)
    and not exists (select 1 from labels where batch = a.batch and row = a.row
        and (author = a.person or source != 'typed'))"""


@dataclass(frozen=True)
class AssignmentPlan:
    """A batch's split between `people`. A share of its examples, the `overlap`, go to `each` of them."""

    people: tuple[str, ...]
    overlap: float
    each: int


@dataclass(frozen=True, slots=True)
class Assignment:
    example_id: str
    person: str
    state: AssignmentState
    at: str


def plan(db: Database, batch: Batch) -> AssignmentPlan | None:
    found = db.execute("select division from divisions where batch = ?", [batch.id]).fetchone()
    return from_json(AssignmentPlan, json.loads(found[0])) if found else None


def set_plan(db: Database, batch: Batch, new: AssignmentPlan | None) -> None:
    """Replaces the batch's plan, and forgets the slots that the last one made."""
    db.execute("delete from seats where batch = ?", [batch.id])
    db.execute("delete from divisions where batch = ?", [batch.id])
    if new:
        db.execute("insert into divisions values (?, ?)", [batch.id, dumps(new)])


def slots(db: Database, batch: Batch) -> dict[str, int]:
    """Returns how many people are to label each example."""
    query = "select e.id, wanted from seats join examples e using (row) where batch = ?"
    return dict(db.execute(query, [batch.id]))


def add_slots(db: Database, batch: Batch, wanted: Mapping[str, int]) -> None:
    db.conn.executemany(
        f"insert into seats values (?, {ROW}, ?)",
        ((batch.id, batch.split, each, count) for each, count in wanted.items()),
    )


def listed(db: Database, batch: Batch, example_id: str | None = None) -> list[Assignment]:
    """Returns the assignments of the batch, or of one example, oldest first."""
    condition, values = batch.condition(example_id)
    found = db.execute(
        f"""select e.id, person, state, at from assignments join examples e using (row)
        where {condition} order by at, person""",
        values,
    )
    return [Assignment(*each) for each in found]


def awaiting_labels(db: Database, batch: Batch, person: str | None = None) -> set[str]:
    """Returns the shared examples that this person, or else anyone, holds and has yet to label."""
    found = db.execute(f"select e.id {_AWAITED} and batch = ?", [person, batch.id])
    return {each for (each,) in found}


def blind_texts(db: Database, person: str) -> set[str]:
    """Returns the fingerprints of the shared examples, in any batch, that this person has yet to label.

    They must see no answer to one of these texts, whichever copy or batch it was given in.
    """
    return {each for (each,) in db.execute(f"select e.fingerprint {_AWAITED}", [person])}


def partly_labelled(db: Database, batch: Batch) -> set[str]:
    """Returns the shared examples that have one person's answer, and lack another's."""
    awaiting = awaiting_labels(db, batch)
    return awaiting & labels.active_rows(db, batch).keys() if awaiting else awaiting


def put(db: Database, batch: Batch, states: Mapping[tuple[str, str], AssignmentState]) -> None:
    """Stores the state of each pair of an example's id and a person."""
    at = now()
    db.conn.executemany(
        f"insert or replace into assignments values (?, {ROW}, ?, ?, ?)",
        ((batch.id, batch.split, each, person, state, at) for (each, person), state in states.items()),
    )
