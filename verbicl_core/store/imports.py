"""Where a project's examples came from, and what later imports must know of earlier imports and exports."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from uuid import uuid4

from sqlite_utils import Database

from verbicl_core.records import Split
from verbicl_core.store.database import dumps, now, record
from verbicl_core.tasks import Vocabulary

_LABEL_KEY = "import-"


@dataclass(frozen=True)
class Import:
    """What one file gave one split. Its labels were `finished` ones, or else hidden gold.

    `number` is never used again. `names` are those that the project learnt from it, and `name_changes` counts
    the changes of names that came before it.
    """

    source: str
    split: Split
    added: int
    labelled: int
    finished: bool
    author: str
    number: int
    names: dict[Vocabulary, list[str]] = field(default_factory=dict)
    name_changes: int = 0
    at: str = field(default_factory=now)

    @property
    def label_prefix(self) -> str:
        """The keys of its labels start with this."""
        return f"{_LABEL_KEY}{self.number}-"


def next_number(db: Database) -> int:
    query = "select coalesce(max(seq), 0) + 1 from sqlite_sequence where name = 'imports'"
    return int(db.execute(query).fetchone()[0])


def add(db: Database, entry: Import) -> None:
    db.execute(
        """insert into imports values
        (:number, :source, :split, :added, :labelled, :finished, :names, :name_changes, :author, :at)""",
        vars(entry) | {"names": dumps(entry.names)},
    )


def listed(db: Database) -> list[Import]:
    return [record(Import, row, "names") for row in db.query("select * from imports order by number")]


def forget(db: Database, entry: Import) -> None:
    db.execute("delete from imports where number = ?", [entry.number])


def label_key(entry: Import) -> str:
    return entry.label_prefix + uuid4().hex


def renamed_label_key(key: str) -> str:
    """Returns a key for the same label under new names. An import's label stays that import's."""
    return (key[: key.rindex("-") + 1] if key.startswith(_LABEL_KEY) else "") + uuid4().hex


def added_rows(db: Database, entry: Import) -> tuple[int | None, int | None]:
    """Returns the first and the last. Examples are only ever added at the end, in the order of these entries."""
    later = sum(each.added for each in listed(db) if each.number > entry.number)
    query = "select min(row), max(row) from (select row from examples order by row desc limit ? offset ?)"
    first, last = db.execute(query, [entry.added, later]).fetchone()
    return first, last


def held_out(db: Database) -> set[str]:
    """Returns the digests of the texts that a test share sent to the test set."""
    return {each for (each,) in db.execute("select digest from held_out_texts")}


def set_held_out(db: Database, digests: Iterable[str]) -> None:
    db.execute("delete from held_out_texts")
    db.conn.executemany("insert into held_out_texts values (?)", ([each] for each in sorted(digests)))


def conll_exports(db: Database) -> list[int]:
    """Returns the ids of the runs whose predictions were exported as CoNLL."""
    return [run_id for (run_id,) in db.execute("select run from conll_exports order by run")]


def add_conll_export(db: Database, run_id: int) -> None:
    db.execute("insert or ignore into conll_exports values (?)", [run_id])


def collected_annotators(db: Database) -> set[str]:
    """Returns the people whose imported labels are their own independent answers."""
    return {name for (name,) in db.execute("select name from collected_annotators")}


def add_collected_annotator(db: Database, name: str) -> None:
    db.execute("insert or ignore into collected_annotators values (?)", [name])
