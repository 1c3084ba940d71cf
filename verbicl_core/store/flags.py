"""Flags that ask for another look at an example. Rows are only ever added.

A row takes the place of all before it or, if it is its author's `own`, of theirs alone.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from uuid import uuid4

from sqlite_utils import Database

from verbicl_core.store.batches import Batch
from verbicl_core.store.database import now
from verbicl_core.store.examples import ROW


@dataclass(frozen=True)
class Flag:
    """`signed` has each person's comment after their name."""

    comment: str
    signed: str


def add(
    db: Database,
    batch: Batch,
    example_id: str,
    comment: str | None,
    author: str,
    key: str,
    *,
    own: bool = False,
) -> None:
    """A comment of None clears the flag. Adding the same key twice does nothing."""
    db.execute(
        f"""insert into flags (key, batch, row, comment, author, at, own) values (?, ?, {ROW}, ?, ?, ?, ?)
        on conflict (key) do nothing""",
        [key, batch.id, batch.split, example_id, comment, author, now(), own],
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


def raised(db: Database, batch: Batch, only_by: str | None = None) -> dict[str, Flag]:
    """The flags that nobody has cleared, by example id. Several people's comments are joined."""
    found = db.execute(
        """select e.id, comment, author, own from flags join examples e using (row)
        where batch = ? order by flags.id""",
        [batch.id],
    )
    standing: dict[str, list[tuple[str, str]]] = defaultdict(list)
    for each, comment, author, own in found:
        standing[each] = [(who, said) for who, said in standing[each] if own and who != author]
        if comment is not None and only_by in (None, author):
            standing[each].append((author, comment))
    return {
        each: Flag(
            "\n".join(said for _, said in up if said),
            "\n".join(f"{who}: {said}" if said else who for who, said in up),
        )
        for each, up in standing.items()
        if up
    }
