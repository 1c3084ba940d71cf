"""Runs and their predictions. A run keeps the Labeller that made it, so later edits never rewrite a result."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

from sqlite_utils import Database

from verbicl_core.records import Example, Json, ModelSettings, Prediction, Split, from_json
from verbicl_core.store.database import dumps, now
from verbicl_core.store.examples import COLUMNS, ROW, example_from
from verbicl_core.store.vocabulary import is_stale

# Only `predict` runs are results. The others predict in order to make something else.
RunPurpose = Literal["predict", "notes", "priors", "confidence", "suggestions"]

_FIELDS = "id, purpose, split, model, recipe, label_count, note_count, size, seconds, finished, author, at"


@dataclass(frozen=True)
class Run:
    """`statuses` counts the predictions so far; `finished` is when the last one came.

    A run is `stale` once the label names that its model was told have changed.
    """

    id: int
    purpose: RunPurpose
    split: Split
    model: ModelSettings
    recipe: Json
    label_count: int
    note_count: int
    size: int
    seconds: float
    finished: str | None
    author: str
    at: str
    statuses: Mapping[str, int]
    stale: bool = False

    @property
    def done(self) -> int:
        return sum(self.statuses.values())


def with_key(db: Database, key: str) -> int | None:
    found = db.execute("select id from runs where key = ?", [key]).fetchone()
    return int(found[0]) if found else None


def add(
    db: Database, key: str, purpose: RunPurpose, split: Split, labeller: Json, ids: list[str], author: str
) -> int:
    shown = labeller["demonstrations"]
    run_id = db.execute(
        """insert into runs (key, purpose, split, labeller, model, recipe, label_count, note_count, size, author, at)
        values (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)""",
        [
            *(key, purpose, split, dumps(labeller), dumps(labeller["model"]), dumps(labeller["recipe"])),
            *(len(shown), sum(len(each["hints"]) for each in shown), len(ids), author, now()),
        ],
    ).lastrowid
    assert run_id is not None
    db.conn.executemany(
        f"insert into predictions (run, row) values (?, {ROW})", ((run_id, split, i) for i in ids)
    )
    return run_id


def get(db: Database, run_id: int) -> Run | None:
    return next(iter(_runs(db, "id = ?", run_id)), None)


def listed(db: Database, purpose: RunPurpose = "predict") -> list[Run]:
    """Newest first."""
    return _runs(db, "purpose = ?", purpose)


def _runs(db: Database, condition: str, value: object) -> list[Run]:
    runs = []
    for row in db.query(f"select {_FIELDS} from runs where {condition} order by id desc", [value]):
        counts = "select status, count(*) from predictions where run = ? and status not null group by status"
        decoded = {name: json.loads(row[name]) for name in ("model", "recipe")}
        decoded["stale"] = is_stale(db, row["id"])
        runs.append(from_json(Run, row | decoded | {"statuses": dict(db.execute(counts, [row["id"]]))}))
    return runs


def labeller(db: Database, run_id: int) -> Json:
    return json.loads(db.execute("select labeller from runs where id = ?", [run_id]).fetchone()[0])


def examples(db: Database, run_id: int, *, unanswered: bool = False) -> list[Example]:
    """What the run is about, or only what is left: the examples not yet tried, and those that got no reply."""
    narrowed = "and (status is null or status = 'failed')" if unanswered else ""
    query = (
        f"select {COLUMNS} from predictions join examples e using (row) where run = ? {narrowed} order by row"
    )
    return [example_from(columns) for columns in db.execute(query, [run_id])]


def put_predictions(db: Database, run: Run, predictions: Iterable[Prediction], seconds: float) -> None:
    db.conn.executemany(
        f"update predictions set status = ?, prediction = ? where run = ? and row = {ROW}",
        ((each.status, dumps(each), run.id, run.split, each.example_id) for each in predictions),
    )
    db.execute("update runs set seconds = seconds + ? where id = ?", [seconds, run.id])


def finish(db: Database, run_id: int) -> None:
    db.execute("update runs set finished = ? where id = ?", [now(), run_id])


def predictions(
    db: Database, run_id: int, limit: int = -1, offset: int = 0
) -> list[tuple[Example, Prediction]]:
    found = db.execute(
        f"""select {COLUMNS}, prediction from predictions join examples e using (row)
        where run = ? and prediction not null order by row limit ? offset ?""",
        [run_id, limit, offset],
    )
    return [(example_from(columns), from_json(Prediction, json.loads(columns[4]))) for columns in found]
