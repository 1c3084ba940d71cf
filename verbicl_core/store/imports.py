"""Where a project's examples came from."""

from dataclasses import dataclass, field

from sqlite_utils import Database

from verbicl_core.records import Split, from_json
from verbicl_core.store import settings
from verbicl_core.store.database import now


@dataclass(frozen=True)
class Import:
    """What one file gave one split. Its labels were `finished` ones, or else hidden gold."""

    source: str
    split: Split
    added: int
    labelled: int
    finished: bool
    author: str
    at: str = field(default_factory=now)


def add(db: Database, entry: Import) -> None:
    settings.put(db, "imports", [*listed(db), entry])


def listed(db: Database) -> list[Import]:
    return [from_json(Import, each) for each in settings.get(db, "imports", [])]


def skip_slow_checks(db: Database) -> None:
    """Inside a write that has changed nothing yet. SQLite would search every table for each example deleted."""
    db.conn.commit()
    db.conn.executescript("pragma foreign_keys = off; begin immediate")


def is_in_use(db: Database, entry: Import) -> bool:
    """Whether anything but their gold refers to the examples that it added."""
    keys = [key for table in db.tables for key in table.foreign_keys if key.other_table == "examples"]
    rows = _rows(db, entry)
    return any(
        db[key.table].count_where(f'"{key.column}" between ? and ?', rows)
        for key in keys
        if key.table != "gold"
    )


def remove(db: Database, entry: Import) -> None:
    rows = _rows(db, entry)
    for table in ("gold", "examples"):
        db.execute(f"delete from {table} where row between ? and ?", rows)
    settings.put(db, "imports", [each for each in listed(db) if each != entry])
    settings.put(db, "removal", now())  # so that `rows.version` never comes back to an earlier one


def _rows(db: Database, entry: Import) -> tuple[int, int]:
    """The first and the last. Examples are only ever added at the end, in the order of these entries."""
    entries = listed(db)
    later = sum(each.added for each in entries[entries.index(entry) + 1 :])
    query = "select min(row), max(row) from (select row from examples order by row desc limit ? offset ?)"
    first, last = db.execute(query, [entry.added, later]).fetchone()
    return first, last
