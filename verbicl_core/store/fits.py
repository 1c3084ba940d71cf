"""What trying a model on the labels came to, so that the same trial is not worked out twice."""

import json

from sqlite_utils import Database

from verbicl_core.records import Json, Usage, from_json
from verbicl_core.store.database import dumps


def get(db: Database, key: str) -> tuple[Json, Usage] | None:
    """Returns the weights, which are None where the model's answers stand, and what the trial's calls took."""
    found = db.execute("select weights, trial from fits where key = ?", [key]).fetchone()
    return (json.loads(found[0]), from_json(Usage, json.loads(found[1]))) if found else None


def put(db: Database, key: str, weights: Json, trial: Usage | None) -> None:
    db.execute("insert or replace into fits values (?, ?, ?)", [key, dumps(weights), dumps(trial or Usage())])
