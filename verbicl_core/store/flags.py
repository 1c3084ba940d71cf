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
class Comment:
    """A `reply` is a reviewer's, to whoever has flagged the example."""

    author: str
    text: str
    reply: bool


@dataclass(frozen=True)
class Flag:
    """Each person's latest comment, oldest first."""

    comments: tuple[Comment, ...]

    @property
    def comment(self) -> str:
        return "\n".join(each.text for each in self.comments if each.text)

    @property
    def signed(self) -> str:
        return "\n".join(
            f"{each.author}: {each.text}" if each.text else each.author for each in self.comments
        )

    def is_for(self, person: str, *, reviews: bool) -> bool:
        """Whether its last word is a question that they could answer, or an answer to theirs."""
        last = self.comments[-1]
        asked = any(each.author == person and not each.reply for each in self.comments)
        return last.author != person and (asked if last.reply else reviews)


def add(
    db: Database,
    batch: Batch,
    example_id: str,
    comment: str | None,
    author: str,
    key: str,
    *,
    own: bool = True,
    reply: bool = False,
) -> None:
    """A comment of None clears the flag. Adding the same key twice does nothing."""
    db.execute(
        f"""insert into flags (key, batch, row, comment, author, at, own, reply)
        values (?, ?, {ROW}, ?, ?, ?, ?, ?) on conflict (key) do nothing""",
        [key, batch.id, batch.split, example_id, comment, author, now(), own, reply],
    )


def flag_for_another_look(
    db: Database, batch: Batch, example_ids: Iterable[str], comment: str, author: str
) -> None:
    """A comment that this person has on an example is kept above the new one."""
    before = raised(db, batch)
    for each in example_ids:
        standing = before[each].comments if each in before else ()
        earlier = next((said for said in standing if said.author == author), Comment(author, "", False))
        if comment not in earlier.text:
            add(
                db,
                batch,
                each,
                f"{earlier.text}\n{comment}".strip(),
                author,
                uuid4().hex,
                reply=earlier.reply,
            )


def raised(db: Database, batch: Batch, only_by: str | None = None) -> dict[str, Flag]:
    """The flags that nobody has cleared, by example id. `only_by` leaves one person's, with the replies since."""
    found = db.execute(
        """select e.id, comment, author, own, reply from flags join examples e using (row)
        where batch = ? order by flags.id""",
        [batch.id],
    )
    standing: dict[str, list[Comment]] = defaultdict(list)
    for each, text, author, own, reply in found:
        comments = [said for said in standing[each] if own and said.author != author]
        if text is not None and (reply or only_by in (None, author)):
            comments.append(Comment(author, text, bool(reply)))
        # A reply goes with the last question.
        standing[each] = comments if any(not said.reply for said in comments) else []
    return {each: Flag(tuple(comments)) for each, comments in standing.items() if comments}
