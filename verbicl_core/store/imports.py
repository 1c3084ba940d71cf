"""Where a project's examples came from."""

from dataclasses import dataclass, field
from uuid import uuid4

from sqlite_utils import Database

from verbicl_core.records import Split, from_json
from verbicl_core.store import settings
from verbicl_core.store.database import now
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
    return int(settings.get(db, "last_import", 0)) + 1


def add(db: Database, entry: Import) -> None:
    settings.put(db, "imports", [*listed(db), entry])
    settings.put(db, "last_import", entry.number)


def listed(db: Database) -> list[Import]:
    return [from_json(Import, each) for each in settings.get(db, "imports", [])]


def forget(db: Database, entry: Import) -> None:
    settings.put(db, "imports", [each for each in listed(db) if each != entry])
    settings.put(db, "removal", now())  # so that `rows.version` never comes back to an earlier one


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
