"""What the home folder remembers of the projects that were renamed or deleted in it."""

from dataclasses import dataclass

from sqlite_utils import Database

from verbicl_core.records import from_json
from verbicl_core.store import settings

_KEY = "moves"


@dataclass(frozen=True)
class Past:
    """A project's earlier file `names`, oldest first. A deleted one keeps the `people` who were limited to it."""

    names: tuple[str, ...] = ()
    people: tuple[str, ...] = ()


def listed(db: Database) -> dict[str, Past]:
    """By the file's present place, relative to the home folder, in the order of the moves."""
    return {place: from_json(Past, past) for place, past in settings.get(db, _KEY, {}).items()}


def record(db: Database, old: str, new: str, past: Past) -> None:
    others = {place: each for place, each in listed(db).items() if place not in (old, new)}
    settings.put(db, _KEY, others | {new: past})
