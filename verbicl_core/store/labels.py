"""People's labels. Their rows are only ever added; an edit names the row that it replaces."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal
from uuid import uuid4

from sqlite_utils import Database

from verbicl_core.records import Label, TaskSpec, from_json
from verbicl_core.store import examples, settings
from verbicl_core.store.batches import Batch
from verbicl_core.store.database import dumps, now
from verbicl_core.store.examples import ROW
from verbicl_core.tasks import Task, task_for

Source = Literal["typed", "revealed", "imported", "adjudicated", "reviewed"]


@dataclass(frozen=True)
class LabelRow:
    """A stored label. `key` makes saving twice harmless. `suggestion` is what the editor started from, if anything."""

    example_id: str
    label: Label
    source: Source
    author: str
    replaces: str | None = None
    seconds: float | None = None
    suggestion: Label = None
    key: str = field(default_factory=lambda: uuid4().hex)
    at: str = field(default_factory=now)


def add(db: Database, batch: Batch, rows: Sequence[LabelRow]) -> None:
    db.conn.executemany(
        f"""insert into labels (key, batch, row, label, source, replaces, seconds, suggestion, author, at)
        values (?, ?, {ROW}, ?, ?, ?, ?, ?, ?, ?)""",
        (
            (
                *(row.key, batch.id, batch.split, row.example_id, dumps(row.label), row.source),
                *(row.replaces, row.seconds, dumps(row.suggestion), row.author, row.at),
            )
            for row in rows
        ),
    )


def has(db: Database, key: str) -> bool:
    return db.execute("select 1 from labels where key = ?", [key]).fetchone() is not None


def count(db: Database, batch: Batch) -> int:
    """Counts the batch's rows, with those that have been replaced."""
    return int(db.execute("select count(*) from labels where batch = ?", [batch.id]).fetchone()[0])


def has_rulings(db: Database, batch: Batch) -> bool:
    query = "select 1 from labels where batch = ? and source = 'adjudicated'"
    return db.execute(query, [batch.id]).fetchone() is not None


def history(db: Database, batch: Batch, example_id: str | None = None) -> list[LabelRow]:
    """Returns every row of the batch, or of one example, oldest first."""
    condition, values = batch.condition(example_id)
    found = db.execute(
        f"""select e.id, label, source, author, replaces, seconds, suggestion, key, at
        from labels join examples e using (row) where {condition} order by labels.id""",
        values,
    )
    return [
        LabelRow(each, json.loads(label), source, author, replaces, seconds, json.loads(suggestion), key, at)
        for each, label, source, author, replaces, seconds, suggestion, key, at in found
    ]


def authorship(db: Database, batch: Batch) -> list[tuple[str, str, Source, bool, str]]:
    """Returns each row's example, author and source, whether it is a first label, and its time."""
    query = """select e.id, author, source, replaces is null, at from labels join examples e using (row)
        where batch = ?"""
    return db.execute(query, [batch.id]).fetchall()


def labelled_ids(db: Database, batch: Batch) -> list[str]:
    """Returns the examples that have had a label, in the order of their first ones."""
    query = "select e.id from labels join examples e using (row) where batch = ? group by row order by min(labels.id)"
    return [each for (each,) in db.execute(query, [batch.id])]


def active_rows(db: Database, batch: Batch, example_id: str | None = None) -> dict[str, list[LabelRow]]:
    """Returns each labelled example's rows that nothing has replaced, oldest first."""
    rows = history(db, batch, example_id)
    replaced = {row.replaces for row in rows}
    by_example = defaultdict(list)
    for row in rows:
        if row.key not in replaced:
            by_example[row.example_id].append(row)
    return dict(by_example)


def batches_with_differences(db: Database) -> set[int]:
    """Returns the batches in which some example has had two labels. No other can hold a dispute."""
    query = "select batch from labels group by batch, row having count(distinct label) > 1"
    return {batch for (batch,) in db.execute(query)}


def typed_by(rows: Sequence[LabelRow], author: str) -> list[LabelRow]:
    """Returns the rows that this person typed, which are all that an annotator may see."""
    return [row for row in rows if (row.author, row.source) == (author, "typed")]


def resolved(
    db: Database, batch: Batch, active: Mapping[str, Sequence[LabelRow]]
) -> dict[str, LabelRow | None]:
    """Returns each example's current label: the adjudicated one, else the unanimous one, else None for a dispute.

    The task says which labels are the same. Of those, the first spelling counts, so that a second answer that
    agrees changes no prompt and makes no note stale.
    """
    found: dict[str, LabelRow | None] = {}
    differing = []
    for each, rows in active.items():
        if rulings := [row for row in rows if row.source == "adjudicated"]:
            found[each] = rulings[-1]
            continue
        found[each] = next(row for row in reversed(rows) if row.label == rows[0].label)
        if any(row.label != rows[0].label for row in rows):
            differing.append(each)
    if differing:
        task = task_of(db)
        for each, example in examples.with_ids(db, batch.split, differing).items():
            first, *others = active[each]
            if not all(task.same(example.text, first.label, row.label) for row in others):
                found[each] = None
    return found


def task_of(db: Database) -> Task:
    """Returns the project's task, which says whether two labels are the same."""
    return task_for(from_json(TaskSpec, settings.get(db, "project")["spec"]))


def current(db: Database, batch: Batch, example_id: str | None = None) -> dict[str, LabelRow]:
    """Returns the current label of each example that has one."""
    return {each: row for each, row in resolved(db, batch, active_rows(db, batch, example_id)).items() if row}


def has_current(db: Database, batch: Batch) -> bool:
    """Returns whether any example has a current label. The first one nearly always does, which saves reading all."""
    query = "select e.id from labels join examples e using (row) where batch = ? limit 1"
    first = db.execute(query, [batch.id]).fetchone()
    return first is not None and bool(current(db, batch, first[0]) or current(db, batch))


def is_latest(db: Database, key: str) -> bool:
    """Returns whether this label's example has had no label since, in any batch."""
    query = """select max(id) = (select id from labels where key = :key) from labels
        where row = (select row from labels where key = :key)"""
    return bool(db.execute(query, {"key": key}).fetchone()[0])


def remove(db: Database, keys: Sequence[str]) -> None:
    """Deletes rows, which only an undo may do. The rows that they replaced become active again."""
    db.execute("delete from labels where key in (select value from json_each(?))", [json.dumps(list(keys))])
