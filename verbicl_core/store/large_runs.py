"""Reading a part of a run, or one figure from each prediction, without loading them all."""

import json
from collections.abc import Collection
from dataclasses import fields

from sqlite_utils import Database

from verbicl_core.records import Example, Prediction, Split, Status, Usage, from_json
from verbicl_core.store.batches import DEMONSTRATIONS
from verbicl_core.store.examples import COLUMNS, example_from

_OF_RUN = "from predictions join examples e using (row) where run = ?"


def ids(db: Database, run_id: int) -> list[str]:
    """In import order."""
    return [each for (each,) in db.execute(f"select e.id {_OF_RUN} order by row", [run_id])]


def predictions_among(db: Database, run_id: int, wanted: Collection[str]) -> list[tuple[Example, Prediction]]:
    found = db.execute(
        f"""select {COLUMNS}, prediction {_OF_RUN} and prediction not null and row in (
            select row from examples where split = (select split from runs where id = ?)
            and id in (select value from json_each(?))) order by row""",
        [run_id, run_id, json.dumps(list(wanted))],
    )
    return [(example_from(columns), from_json(Prediction, json.loads(columns[4]))) for columns in found]


def confidences(db: Database, run_id: int) -> list[tuple[str, Status, float | None]]:
    """Each prediction's example id, status and confidence, in import order."""
    query = f"select e.id, status, json_extract(prediction, '$.confidence') {_OF_RUN} order by row"
    return list(db.execute(query, [run_id]))


def labelled_since(db: Database, run_id: int) -> int:
    """Counts the run's texts that have been labelled as demonstrations, and so need no prediction."""
    query = """select count(*) from (select distinct row from labels where batch = ?)
        cross join predictions using (row) where run = ?"""
    return int(db.execute(query, [DEMONSTRATIONS.id, run_id]).fetchone()[0])


def never_labelled(db: Database, split: Split) -> int:
    """Counts the texts that every full run over this split holds."""
    query = """select count(*) from examples where split = ?
        and row not in (select row from labels where batch = ?)"""
    return int(db.execute(query, [split, DEMONSTRATIONS.id]).fetchone()[0])


def usage(db: Database, run_id: int) -> Usage:
    names = [each.name for each in fields(Usage)]
    sums = ", ".join(f"total(json_extract(prediction, '$.usage.{name}'))" for name in names)
    *totals, unpriced = db.execute(
        f"""select {sums}, total(json_extract(prediction, '$.usage.cost') is null)
        from predictions where run = ? and prediction not null""",
        [run_id],
    ).fetchone()
    return from_json(Usage, dict(zip(names, totals, strict=True)) | ({"cost": None} if unpriced else {}))
