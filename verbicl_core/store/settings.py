"""A project's named settings."""

import json

from sqlite_utils import Database

from verbicl_core.records import Json
from verbicl_core.store.database import dumps


def get(db: Database, name: str, default: Json = None) -> Json:
    found = db.execute("select value from settings where name = ?", [name]).fetchone()
    return json.loads(found[0]) if found else default


def put(db: Database, name: str, value: object) -> None:
    db.execute("insert or replace into settings values (?, ?)", [name, dumps(value)])
