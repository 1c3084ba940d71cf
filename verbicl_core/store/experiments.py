"""Experiments and their finished cells, each a JSON value under its key. Cells are shared between experiments."""

import json

from sqlite_utils import Database

from verbicl_core.records import Json
from verbicl_core.store import settings


def put(db: Database, key: str, experiment: object) -> None:
    settings.put(db, f"experiment:{key}", experiment)


def listed(db: Database) -> list[Json]:
    """The one that was started last comes first."""
    found = db.execute("select value from settings where name glob 'experiment:*' order by rowid desc")
    return [json.loads(value) for (value,) in found]


def put_result(db: Database, key: str, result: object, answers: object) -> None:
    """The answers are kept apart, so that a table of results is quick to read."""
    settings.put(db, f"cell:{key}", result)
    settings.put(db, f"answers:{key}", answers)


def result(db: Database, key: str) -> Json:
    return settings.get(db, f"cell:{key}")


def answers(db: Database, key: str) -> Json:
    return settings.get(db, f"answers:{key}")
