"""Batches of work. Each is a queue of picked examples with a purpose."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from sqlite_utils import Database

from verbicl_core.records import Example, Json, Split, to_json
from verbicl_core.store.database import dumps
from verbicl_core.store.examples import COLUMNS, ROW, example_from

Purpose = Literal["demonstration", "reference", "audit", "review"]
# A spare is a next-best example, waiting to take the place of a skipped one.
PickState = Literal["picked", "spare", "skipped"]

IMPORTED = "imported"

_UNLABELLED = "not exists (select 1 from labels where batch = picks.batch and row = picks.row)"
# This holds for a pick that someone has labelled, skipped or flagged.
TOUCHED = f"""(picks.state = 'skipped' or not {_UNLABELLED}
    or exists (select 1 from flags where batch = picks.batch and row = picks.row))"""
# A review queue may hold a whole pool, so it is read only this far past the work done.
REVIEW_AHEAD = 200
_COVERAGE_JSON = ("curve", "random_curve", "minutes", "new_words")


@dataclass(frozen=True)
class Batch:
    """A queue of work. An audit or a review belongs to the `run` that it judges."""

    id: int
    purpose: Purpose
    split: Split
    run: int | None = None

    def condition(self, example_id: str | None = None) -> tuple[str, list[object]]:
        """Returns the SQL and the values that select the batch's rows, or those of one of its examples."""
        if example_id is None:
            return "batch = ?", [self.id]
        return f"batch = ? and row = {ROW}", [self.id, self.split, example_id]


@dataclass(frozen=True)
class Pick:
    example: Example
    method: str
    state: PickState


# Every project has these two. Only the first feeds a Labeller.
DEMONSTRATIONS = Batch(1, "demonstration", "pool")
REFERENCE = Batch(2, "reference", "test")


def listed(db: Database) -> list[Batch]:
    return [Batch(*row) for row in db.execute("select id, purpose, split, run from batches order by id")]


def add(db: Database, purpose: Purpose, run_id: int) -> Batch:
    added = db.execute("insert into batches (purpose, split, run) values (?, 'pool', ?)", [purpose, run_id])
    assert added.lastrowid is not None
    return Batch(added.lastrowid, purpose, "pool", run_id)


def imported_count(db: Database, batch: Batch) -> int:
    query = "select count(*) from picks where batch = ? and method = ? and state = 'picked'"
    return int(db.execute(query, [batch.id, IMPORTED]).fetchone()[0])


def size(db: Database, batch: Batch) -> int:
    """Counts the picks, with the skipped ones and without the spares."""
    query = "select count(*) from picks where batch = ? and state != 'spare'"
    return int(db.execute(query, [batch.id]).fetchone()[0])


def holds(db: Database, batch: Batch, example_id: str) -> bool:
    condition, values = batch.condition(example_id)
    return db.execute(f"select 1 from picks where {condition}", values).fetchone() is not None


def picks(db: Database, batch: Batch, state: PickState = "picked") -> list[Pick]:
    return _picks(db, batch, "state = ?", state)


def queue(db: Database, batch: Batch) -> list[Pick]:
    """Returns the picks that an annotator pages through, with the skipped ones in their places."""
    return _picks(db, batch, "state != ?", "spare", _limit(db, batch))


def picked_ids(db: Database, batch: Batch) -> list[str]:
    """Returns the ids of the picks in the `queue` that are not skipped."""
    query = """select e.id, state from picks join examples e using (row)
        where batch = ? and state != 'spare' order by position limit ?"""
    return [each for each, state in db.execute(query, [batch.id, _limit(db, batch)]) if state == "picked"]


def all_rows(db: Database, batch: Batch) -> list[int]:
    """Returns the rows of the picks, with the skipped ones and the spares."""
    return [row for (row,) in db.execute("select row from picks where batch = ? order by row", [batch.id])]


def unread(db: Database, batch: Batch) -> int:
    """Counts the picks that lie past the end of the `queue`."""
    limit = _limit(db, batch)
    return 0 if limit < 0 else max(0, size(db, batch) - limit)


def _limit(db: Database, batch: Batch) -> int:
    return _reached(db, batch) + REVIEW_AHEAD if batch.purpose == "review" else -1


def _reached(db: Database, batch: Batch) -> int:
    """Counts the picks up to the last one that is labelled or skipped."""
    query = """select count(*) from picks where batch = :batch and position <= (select max(position) from (
        select position from labels cross join picks using (batch, row) where labels.batch = :batch
        union all select position from picks where batch = :batch and state = 'skipped'))"""
    return int(db.execute(query, {"batch": batch.id}).fetchone()[0])


def _picks(db: Database, batch: Batch, condition: str, state: PickState, limit: int = -1) -> list[Pick]:
    found = db.execute(
        f"""select {COLUMNS}, method, state from picks join examples e using (row)
        where batch = ? and {condition} order by position limit ?""",
        [batch.id, state, limit],
    )
    return [Pick(example_from(columns), *columns[4:]) for columns in found]


def append(db: Database, batch: Batch, ids: Iterable[str], method: str, state: PickState = "picked") -> None:
    """Puts examples at the end of the queue. One that is already picked keeps its place."""
    [last] = db.execute("select coalesce(max(position), 0) from picks where batch = ?", [batch.id]).fetchone()
    db.conn.executemany(
        f"""insert into picks (batch, row, position, method, state) values (?, {ROW}, ?, ?, ?)
        on conflict do update set position = excluded.position, method = excluded.method, state = excluded.state
        where state != 'picked'""",
        (
            (batch.id, batch.split, each, position, method, state)
            for position, each in enumerate(ids, last + 1)
        ),
    )


def drop_unlabelled(db: Database, batch: Batch, state: PickState) -> None:
    db.execute(f"delete from picks where batch = ? and state = ? and {_UNLABELLED}", [batch.id, state])


def drop_untouched(db: Database, batch: Batch, ids: list[str]) -> None:
    db.execute(
        f"""delete from picks where batch = ? and not {TOUCHED} and row in
        (select row from examples where split = ? and id in (select value from json_each(?)))""",
        [batch.id, batch.split, json.dumps(ids)],
    )


def skip(db: Database, batch: Batch, example_id: str) -> bool:
    """Skips a pick, and puts the first spare in its place. Returns whether there was one."""
    values = [batch.split, example_id, batch.id]
    db.execute(f"update picks set state = 'skipped' where row = {ROW} and batch = ?", values)
    promoted = db.execute(
        f"""update picks set state = 'picked', stands_in_for = {ROW} where rowid =
        (select rowid from picks where batch = ? and state = 'spare' order by position limit 1)""",
        values,
    )
    return promoted.rowcount == 1


def unskip(db: Database, batch: Batch, example_id: str) -> None:
    """Undoes `skip`. The stand-in becomes a spare again, unless it has been labelled."""
    values = [batch.split, example_id, batch.id]
    db.execute(
        f"update picks set state = 'picked' where row = {ROW} and batch = ? and state = 'skipped'", values
    )
    db.execute(
        f"""update picks set state = 'spare', stands_in_for = null
        where stands_in_for = {ROW} and batch = ? and state = 'picked' and {_UNLABELLED}""",
        values,
    )


def coverage(db: Database, batch: Batch) -> Json:
    """Returns what the latest selection recorded of the batch's coverage, or None."""
    query = "select encoder, curve, random_curve, minutes, new_words from coverage where batch = ?"
    row = next(db.query(query, [batch.id]), None)
    return row and row | {name: json.loads(row[name]) for name in _COVERAGE_JSON}


def set_coverage(db: Database, batch: Batch, record: object) -> None:
    fields = to_json(record)
    db.execute(
        "insert or replace into coverage values (?, ?, ?, ?, ?, ?)",
        [batch.id, fields["encoder"], *(dumps(fields[name]) for name in _COVERAGE_JSON)],
    )
