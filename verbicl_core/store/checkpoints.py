"""What `apply` has finished, in the file that it keeps beside its output."""

import json

from sqlite_utils import Database

from verbicl_core.records import Prediction, from_json
from verbicl_core.store.database import dumps


def swap_subjects(db: Database, subjects: dict[str, str]) -> dict[str, str]:
    """Records a digest of each thing that the work depends on, and returns those that were recorded before."""
    earlier = dict(db.execute("select name, digest from checkpoint_subjects"))
    db.conn.executemany("insert or replace into checkpoint_subjects values (?, ?)", subjects.items())
    return earlier


def put(db: Database, key: str, predictions: list[Prediction]) -> None:
    complete = all(each.status != "failed" for each in predictions)
    db.execute("insert or replace into partitions values (?, ?, ?)", [key, complete, dumps(predictions)])


def is_complete(db: Database, key: str) -> bool:
    """Returns whether the partition is saved, with a reply for every text."""
    return db.execute("select 1 from partitions where key = ? and complete", [key]).fetchone() is not None


def predictions(db: Database, key: str) -> list[Prediction]:
    [stored] = db.execute("select predictions from partitions where key = ?", [key]).fetchone()
    return from_json(list[Prediction], json.loads(stored))
