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
    found = db.execute(
        f"""select {COLUMNS}, method from picks join examples e using (row)
        where batch = ? and state = ? order by position""",
        [batch.id, state],
    )
    return [Pick(example_from(columns), columns[4], state) for columns in found]


def append(db: Database, batch: Batch, ids: Iterable[str], method: str, state: PickState = "picked") -> None:
    """Puts examples at the end of the queue. One that is already picked keeps its place."""
    last = db.execute("select coalesce(max(position), 0) from picks where batch = ?", [batch.id]).fetchone()[
        0
    ]
    db.conn.executemany(
        f"""insert into picks values (?, {ROW}, ?, ?, ?) on conflict do update
        set position = excluded.position, method = excluded.method, state = excluded.state
        where state != 'picked'""",
        (
            (batch.id, batch.split, each, position, method, state)
            for position, each in enumerate(ids, last + 1)
        ),
    )


def drop_unlabelled(db: Database, batch: Batch, state: PickState) -> None:
    db.execute(
        """delete from picks where batch = ? and state = ?
        and not exists (select 1 from labels where batch = picks.batch and row = picks.row)""",
        [batch.id, state],
    )
