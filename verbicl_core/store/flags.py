"""Flags that ask for another look at an example. Rows are only ever added.

Each person who flags an example has a thread, named after them. A row adds a comment to one, or clears it.
A row from before there were threads takes the place of all before it or, if it is its author's `own`, of theirs.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from uuid import uuid4

from sqlite_utils import Database

from verbicl_core.store.batches import Batch
from verbicl_core.store.database import now
from verbicl_core.store.examples import ROW

# The thread of the flags that a change of label names raises. No person has this name.
AUTOMATIC = ""


@dataclass(frozen=True)
class Comment:
    key: str
    author: str
    text: str


@dataclass(frozen=True)
class Thread:
    asker: str
    comments: tuple[Comment, ...]

    @property
    def transcript(self) -> str:
        return "\n".join(
            ": ".join(filter(None, (self.asker and each.author, each.text))) for each in self.comments
        )

    def waits_for(self, person: str) -> bool:
        """Returns whether the last comment is someone else's question, or an answer to this person's."""
        last = self.comments[-1].author
        return last != person and self.asker in (last, person)


@dataclass(frozen=True)
class Flag:
    threads: tuple[Thread, ...]

    @property
    def comment(self) -> str:
        return "\n".join(each.text for thread in self.threads for each in thread.comments if each.text)

    @property
    def transcript(self) -> str:
        return "\n".join(thread.transcript for thread in self.threads)


def add(
    db: Database, batch: Batch, example_id: str, thread: str, text: str | None, author: str, key: str
) -> None:
    """Adds a comment to a thread. A text of None clears the thread."""
    db.execute(
        f"insert into flags (key, batch, row, comment, author, at, thread) values (?, ?, {ROW}, ?, ?, ?, ?)",
        [key, batch.id, batch.split, example_id, text, author, now(), thread],
    )


def has(db: Database, key: str) -> bool:
    return db.execute("select 1 from flags where key = ?", [key]).fetchone() is not None


def add_automatic(db: Database, batch: Batch, example_ids: Iterable[str], text: str, author: str) -> None:
    """Flags the examples with this text, except those that are flagged with it already."""
    before = raised(db, batch)
    for each in example_ids:
        if each not in before or text not in before[each].comment:
            add(db, batch, each, AUTOMATIC, text, author, uuid4().hex)


def raised(db: Database, batch: Batch, example_id: str | None = None) -> dict[str, Flag]:
    """Returns the flags that nobody has cleared, of the batch or of one example, by example id."""
    condition, values = batch.condition(example_id)
    found = db.execute(
        f"""select e.id, key, author, comment, thread, own from flags join examples e using (row)
        where {condition} order by flags.id""",
        values,
    )
    by_example: dict[str, dict[str, tuple[Comment, ...]]] = defaultdict(dict)
    for each, key, author, text, thread, own in found:
        threads, asker = by_example[each], author if thread is None else thread
        if thread is None:
            threads.pop(asker, None)
            if not own:
                threads.clear()
        if text is None:
            threads.pop(asker, None)
        else:
            threads[asker] = (*threads.get(asker, ()), Comment(key, author, text))
    return {
        each: Flag(tuple(Thread(*pair) for pair in threads.items()))
        for each, threads in by_example.items()
        if threads
    }
