"""Runs and their predictions. A run keeps the Labeller that made it, so later edits never rewrite a result."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from sqlite_utils import Database

from verbicl_core.records import Example, Json, ModelSettings, Prediction, Split, from_json
from verbicl_core.store.database import dumps, now
from verbicl_core.store.examples import COLUMNS, ROW, example_from
from verbicl_core.store.vocabulary import is_stale

# Only `predict` runs are results. The others predict in order to make something else.
# A `withdrawn` one has lost texts to the removal of an import.
RunPurpose = Literal["predict", "notes", "priors", "confidence", "suggestions", "withdrawn"]

_FIELDS = "id, purpose, split, model, recipe, label_count, note_count, size, seconds, finished, author, at, statuses"
_AMONG = "row in (select row from examples where split = ? and id in (select value from json_each(?)))"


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

    @property
    def left(self) -> int:
        """Not yet tried, or tried with no reply."""
        return self.size - self.done + self.statuses.get("failed", 0)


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
    query = f"insert into predictions (run, row) select ?, row from examples where {_AMONG} order by row"
    db.execute(query, [run_id, split, json.dumps(ids)])
    return run_id


def get(db: Database, run_id: int) -> Run | None:
    return next(iter(_runs(db, "id = ?", run_id)), None)


def any_on(db: Database, split: Split) -> bool:
    return (
        db.execute("select 1 from runs where split = ? and purpose = 'predict'", [split]).fetchone()
        is not None
    )


def listed(db: Database, purpose: RunPurpose = "predict") -> list[Run]:
    """Newest first."""
    return _runs(db, "purpose = ?", purpose)


def _runs(db: Database, condition: str, value: object) -> list[Run]:
    runs = []
    for row in db.query(f"select {_FIELDS} from runs where {condition} order by id desc", [value]):
        decoded = {name: json.loads(row[name]) for name in ("model", "recipe", "statuses")}
        runs.append(from_json(Run, row | decoded | {"stale": is_stale(db, row["id"])}))
    return runs


def labeller(db: Database, run_id: int) -> Json:
    return json.loads(db.execute("select labeller from runs where id = ?", [run_id]).fetchone()[0])


def examples(db: Database, run_id: int) -> list[Example]:
    query = f"select {COLUMNS} from predictions join examples e using (row) where run = ? order by row"
    return [example_from(columns) for columns in db.execute(query, [run_id])]


def unanswered(
    db: Database, run_id: int, after: int, limit: int, with_cut_off: bool = False
) -> dict[int, Example]:
    """By row, from the one `after` on: the examples not yet tried, and those that got no reply."""
    found = db.execute(
        f"""select {COLUMNS}, row from predictions join examples e using (row)
        where run = ? and row > ? and coalesce(status, 'failed') in ('failed', ?) order by row limit ?""",
        [run_id, after, "truncated" if with_cut_off else "failed", limit],
    )
    return {columns[4]: example_from(columns) for columns in found}


def remark(db: Database, run_id: int, row: int) -> str:
    query = "select json_extract(prediction, '$.remark') from predictions where run = ? and row = ?"
    return db.execute(query, [run_id, row]).fetchone()[0] or ""


def put_predictions(db: Database, run: Run, predictions: Sequence[Prediction], seconds: float) -> None:
    """Keeps the run's count of statuses, so that listing runs never reads their predictions."""
    [stored] = db.execute("select statuses from runs where id = ?", [run.id]).fetchone()
    replaced = db.execute(
        f"select status from predictions where run = ? and {_AMONG}",
        [run.id, run.split, json.dumps([each.example_id for each in predictions])],
    )
    statuses = Counter(json.loads(stored)) + Counter(each.status for each in predictions)
    statuses -= Counter(status for (status,) in replaced)
    db.conn.executemany(
        f"update predictions set status = ?, prediction = ? where run = ? and row = {ROW}",
        ((each.status, dumps(each), run.id, run.split, each.example_id) for each in predictions),
    )
    db.execute(
        "update runs set seconds = seconds + ?, statuses = ? where id = ?",
        [seconds, json.dumps(statuses, sort_keys=True), run.id],
    )


def finish(db: Database, run_id: int) -> None:
    db.execute("update runs set finished = ? where id = ?", [now(), run_id])


def predictions(
    db: Database, run_id: int, limit: int = -1, offset: int = 0
) -> list[tuple[Example, Prediction]]:
    # The page is found in an index, so that what comes before it is never read.
    found = db.execute(
        f"""select {COLUMNS}, prediction from predictions join examples e using (row)
        where run = :run and row in (
            select row from predictions indexed by predictions_made
            where run = :run and status not null order by row limit :limit offset :offset
        ) order by row""",
        {"run": run_id, "limit": limit, "offset": offset},
    )
    return [(example_from(columns), from_json(Prediction, json.loads(columns[4]))) for columns in found]
