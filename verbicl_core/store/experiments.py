"""Experiments, and their finished cells. Experiments on the same data share their cells."""

import json
from collections.abc import Iterable

from sqlite_utils import Database

from verbicl_core.records import Json
from verbicl_core.store.database import dumps


def listed(db: Database) -> dict[int, Json]:
    """Returns the experiments by id, the one that was started last first."""
    found = db.execute("select id, experiment from experiments order by id desc")
    return {row: json.loads(experiment) for row, experiment in found}


def add(db: Database, experiment: object, replacing: Iterable[int]) -> None:
    db.conn.executemany("delete from experiments where id = ?", ([row] for row in replacing))
    db.execute("insert into experiments (experiment) values (?)", [dumps(experiment)])


def cells(db: Database, data: str, metric: str) -> list[tuple[int, Json, Json, Json]]:
    """Returns the id, the settings, the model folders' state and the result of each cell that ran on this data."""
    query = "select id, cell, folders, result from cells where data = ? and metric = ?"
    return [(row, *map(json.loads, rest)) for row, *rest in db.execute(query, [data, metric])]


def put_cell(db: Database, cell_id: int | None, data: str, metric: str, *values: object) -> int:
    """Stores a cell's settings, folders, result and answers, in place of the one with this id. Returns its id."""
    query = "insert or replace into cells values (?, ?, ?, ?, ?, ?, ?)"
    return db.execute(query, [cell_id, data, metric, *map(dumps, values)]).lastrowid or 0


def answers(db: Database, cell_id: int) -> Json:
    return json.loads(db.execute("select answers from cells where id = ?", [cell_id]).fetchone()[0])
