"""The student's latest suggestions. Each refresh replaces them all."""

import json
from collections.abc import Mapping

from sqlite_utils import Database

from verbicl_core.records import Example, Label
from verbicl_core.store.database import dumps
from verbicl_core.store.examples import COLUMNS, example_from


def replace_all(db: Database, by_id: Mapping[str, Label], renames_seen: int) -> None:
    db.execute("delete from suggestions")
    db.conn.executemany(
        "insert into suggestions select row, ?, ? from examples where split = 'pool' and id = ?",
        ((dumps(label), renames_seen, each) for each, label in by_id.items()),
    )


def listed(db: Database) -> list[tuple[Example, Label, int]]:
    """Returns each example with its suggestion, and how many changes of the label names had come before it."""
    found = db.execute(f"select {COLUMNS}, label, renames_seen from suggestions join examples e using (row)")
    return [(example_from(columns), json.loads(columns[4]), columns[5]) for columns in found]
