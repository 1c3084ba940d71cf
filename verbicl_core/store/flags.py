"""Flags that ask for another look at an example. Rows are only ever added; the latest one stands."""

from collections.abc import Iterable
from dataclasses import dataclass
from uuid import uuid4

from sqlite_utils import Database

from verbicl_core.store.batches import Batch
from verbicl_core.store.database import now
from verbicl_core.store.examples import ROW


@dataclass(frozen=True)
class Flag:
    comment: str
    author: str
    at: str


def add(db: Database, batch: Batch, example_id: str, comment: str | None, author: str, key: str) -> None:
    """A comment of None clears the flag. Adding the same key twice does nothing."""
    db.execute(
        f"""insert into flags (key, batch, row, comment, author, at) values (?, ?, {ROW}, ?, ?, ?)
        on conflict (key) do nothing""",
        [key, batch.id, batch.split, example_id, comment, author, now()],
    )


def flag_for_another_look(
    db: Database, batch: Batch, example_ids: Iterable[str], comment: str, author: str
) -> None:
    """A comment that an example already has is kept above the new one."""
    before = raised(db, batch)
    for each in example_ids:
        earlier = before[each].comment if each in before else ""
        if not earlier or comment not in earlier:
            add(db, batch, each, f"{earlier}\n{comment}".strip(), author, uuid4().hex)


def raised(db: Database, batch: Batch) -> dict[str, Flag]:
    """The flags that nobody has cleared, by example id."""
    found = db.execute(
        """select e.id, comment, author, at from flags join examples e using (row) where comment not null
        and flags.id in (select max(id) from flags where batch = ? group by row)""",
        [batch.id],
    )
    return {each: Flag(*fields) for each, *fields in found}
