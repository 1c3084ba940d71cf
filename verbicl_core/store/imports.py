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
