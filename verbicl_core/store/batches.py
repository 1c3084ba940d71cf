"""Work comes in batches, each a queue of picked examples with a purpose."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from sqlite_utils import Database

from verbicl_core.records import Example, Split
from verbicl_core.store.examples import COLUMNS, ROW, example_from

Purpose = Literal["demonstration", "reference", "audit"]
# A spare is a next-best example, waiting to take the place of a skipped one.
PickState = Literal["picked", "spare", "skipped"]

IMPORTED = "imported"

_UNLABELLED = "not exists (select 1 from labels where batch = picks.batch and row = picks.row)"


@dataclass(frozen=True)
class Batch:
    id: int
    purpose: Purpose
    split: Split


@dataclass(frozen=True)
class Pick:
    example: Example
    method: str
    state: PickState


# Every project has these two. Only the first feeds a Labeller.
DEMONSTRATIONS = Batch(1, "demonstration", "pool")
REFERENCE = Batch(2, "reference", "test")


def picks(db: Database, batch: Batch, state: PickState = "picked") -> list[Pick]:
    return _picks(db, batch, "state = ?", state)


def queue(db: Database, batch: Batch) -> list[Pick]:
    """What an annotator pages through: the picks, with the skipped ones in their places."""
    return _picks(db, batch, "state != ?", "spare")


def _picks(db: Database, batch: Batch, condition: str, state: PickState) -> list[Pick]:
    found = db.execute(
        f"""select {COLUMNS}, method, state from picks join examples e using (row)
        where batch = ? and {condition} order by position""",
        [batch.id, state],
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


def skip(db: Database, batch: Batch, example_id: str) -> bool:
    """Sets a pick aside, and picks the first spare in its stead. Returns whether there was one."""
    named = [batch.split, example_id, batch.id]
    db.execute(f"update picks set state = 'skipped' where row = {ROW} and batch = ?", named)
    promoted = db.execute(
        f"""update picks set state = 'picked', stands_in_for = {ROW} where rowid =
        (select rowid from picks where batch = ? and state = 'spare' order by position limit 1)""",
        named,
    )
    return promoted.rowcount == 1


def put_back(db: Database, batch: Batch, example_id: str) -> None:
    """Undoes `skip`. The stand-in becomes a spare again, unless it has been labelled."""
    named = [batch.split, example_id, batch.id]
    db.execute(
        f"update picks set state = 'picked' where row = {ROW} and batch = ? and state = 'skipped'", named
    )
    db.execute(
        f"""update picks set state = 'spare', stands_in_for = null
        where stands_in_for = {ROW} and batch = ? and state = 'picked' and {_UNLABELLED}""",
        named,
    )
