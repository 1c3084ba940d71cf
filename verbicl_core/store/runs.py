"""Runs and their predictions. A run keeps the predictor that made it, so later edits never rewrite a result."""

import json
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Literal

from sqlite_utils import Database

from verbicl_core.records import (
    Cascade,
    Example,
    Json,
    Label,
    ModelSettings,
    Prediction,
    Split,
    Status,
    Usage,
    from_json,
)
from verbicl_core.store.batches import DEMONSTRATIONS
from verbicl_core.store.database import dumps, now
from verbicl_core.store.examples import COLUMNS, ROW, example_from
from verbicl_core.store.vocabulary import is_stale

# Only `predict` runs are results. The others predict in order to make something else.
# A `rerun` holds another run's failures and a control sample.
# A `withdrawn` one has lost texts to the removal of an import.
RunPurpose = Literal["predict", "notes", "priors", "confidence", "suggestions", "rerun", "withdrawn"]

_FIELDS = """id, purpose, split, model, recipe, label_count, note_count, size, seconds, finished, author, at, statuses,
    cascade, name"""
_FEWEST_CALLS = 8
_OF_RUN = "from predictions join examples e using (row) where run = ?"
_AMONG = "row in (select row from examples where split = ? and id in (select value from json_each(?)))"


@dataclass(frozen=True)
class Run:
    """`statuses` counts the predictions so far; `finished` is when the last one came.

    A run is `stale` once the label names that its model was told have changed. It has a `cascade` if a student
    answered for some or all of its texts. Its `name` is empty until someone gives it one.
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
    cascade: Cascade | None = None
    name: str = ""

    def __repr__(self) -> str:
        who = "the student" if self.cascade else self.model.name
        who += f" and {self.model.name}" if self.cascade and self.cascade.asked else ""
        named = f" {self.name!r}" if self.name else ""
        return (
            f"<Run {self.id}{named}: {self.size - self.left:,} of {self.size:,} {self.split} texts, by {who}>"
        )

    @property
    def done(self) -> int:
        return sum(self.statuses.values())

    @property
    def left(self) -> int:
        """Counts the texts not yet tried, and those that got no reply."""
        return self.size - self.done + self.statuses.get("failed", 0)


def alike(db: Database, purpose: RunPurpose, split: Split, predictor: Json, size: int) -> list[int]:
    """Returns the runs that could be of this predictor over this many texts, the oldest first."""
    found = db.execute(
        """select id from runs where (purpose, split, size, label_count, note_count) = (?, ?, ?, ?, ?)
        and json_extract(model, '$.name') = ? order by id""",
        [purpose, split, size, *_counts(predictor), predictor["model"]["name"]],
    )
    return [run_id for (run_id,) in found]


def _counts(predictor: Json) -> tuple[int, int]:
    shown = predictor["demonstrations"]
    return len(shown), sum(len(each["hints"]) for each in shown)


def add(db: Database, purpose: RunPurpose, split: Split, predictor: Json, ids: list[str], author: str) -> int:
    run_id = db.execute(
        """insert into runs (purpose, split, predictor, model, recipe, label_count, note_count, size, author, at,
        cascade) values (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)""",
        [
            *(purpose, split, dumps(predictor), dumps(predictor["model"]), dumps(predictor["recipe"])),
            *(*_counts(predictor), len(ids), author, now(), dumps(predictor.get("cascade"))),
        ],
    ).lastrowid
    assert run_id is not None
    query = f"insert into predictions (run, row) select ?, row from examples where {_AMONG} order by row"
    db.execute(query, [run_id, split, json.dumps(ids)])
    return run_id


def get(db: Database, run_id: int) -> Run | None:
    return next(iter(_runs(db, "id = ?", run_id)), None)


def named(db: Database, name: str) -> Run | None:
    """Returns the run with this name, in any letter case."""
    found = db.execute("select id, name from runs where name != ''").fetchall()
    return next((get(db, each) for each, own in found if own.casefold() == name.casefold()), None)


def set_name(db: Database, run_id: int, name: str) -> None:
    db.execute("update runs set name = ? where id = ?", [name, run_id])


def last_id(db: Database) -> int:
    return int(db.execute("select coalesce(max(id), 0) from runs").fetchone()[0])


def any_on(db: Database, split: Split) -> bool:
    return (
        db.execute("select 1 from runs where split = ? and purpose = 'predict'", [split]).fetchone()
        is not None
    )


def listed(db: Database, purpose: RunPurpose = "predict") -> list[Run]:
    """Returns the runs with this purpose, the newest first."""
    return _runs(db, "purpose = ?", purpose)


def _runs(db: Database, condition: str, value: object) -> list[Run]:
    runs = []
    for row in db.query(f"select {_FIELDS} from runs where {condition} order by id desc", [value]):
        decoded = {name: json.loads(row[name]) for name in ("model", "recipe", "statuses", "cascade")}
        runs.append(from_json(Run, row | decoded | {"stale": is_stale(db, row["id"])}))
    return runs


def predictor(db: Database, run_id: int) -> Json:
    return json.loads(db.execute("select predictor from runs where id = ?", [run_id]).fetchone()[0])


def examples(db: Database, run_id: int) -> list[Example]:
    query = f"select {COLUMNS} from predictions join examples e using (row) where run = ? order by row"
    return [example_from(columns) for columns in db.execute(query, [run_id])]


def unanswered(
    db: Database, run_id: int, after: int, limit: int, with_cut_off: bool = False
) -> dict[int, Example]:
    """Returns, by row and from the one `after` on, the examples not yet tried and those that got no reply."""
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
    """Saves predictions, and keeps the run's count of statuses, so that listing runs never reads their predictions."""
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


def ids(db: Database, run_id: int) -> list[str]:
    """Returns the run's example ids, in import order."""
    return [each for (each,) in db.execute(f"select e.id {_OF_RUN} order by row", [run_id])]


def predictions_among(db: Database, run_id: int, wanted: Collection[str]) -> list[tuple[Example, Prediction]]:
    found = db.execute(
        f"""select {COLUMNS}, prediction {_OF_RUN} and prediction not null and row in (
            select row from examples where split = (select split from runs where id = ?)
            and id in (select value from json_each(?))) order by row""",
        [run_id, run_id, json.dumps(list(wanted))],
    )
    return [(example_from(columns), from_json(Prediction, json.loads(columns[4]))) for columns in found]


def answers_among(db: Database, run: Run, wanted: Collection[str]) -> list[tuple[str, str]]:
    """Returns the id of each of these texts that the run has tried, with its answer as JSON."""
    query = f"""select e.id, json_quote(json_extract(prediction, '$.answer')) {_OF_RUN} and status not null
        and {_AMONG}"""
    return db.execute(query, [run.id, run.split, json.dumps(list(wanted))]).fetchall()


def confidences(db: Database, run_id: int) -> list[tuple[str, Status, float | None]]:
    """Returns each prediction's example id, status and confidence, in import order."""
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


def reply_tokens(db: Database, model: ModelSettings) -> float | None:
    """Returns the mean output tokens of a call in this model's latest run, or None if no run has enough calls."""
    latest = db.execute(
        """select id from runs where json_extract(model, '$.name') = ? and json_extract(cascade, '$') is null
        and coalesce(json_extract(model, '$.reasoning_effort'), '') = ? order by id desc limit 10""",
        [model.name, model.reasoning_effort or ""],
    ).fetchall()
    for (run_id,) in latest:
        calls, tokens = db.execute(
            """select total(json_extract(prediction, '$.usage.calls')),
            total(json_extract(prediction, '$.usage.output_tokens')) from (select prediction from predictions
            indexed by predictions_made where run = ? and status not null limit 200)""",
            [run_id],
        ).fetchone()
        if calls >= _FEWEST_CALLS and tokens:
            return float(tokens / calls)
    return None


def fit(db: Database, key: str) -> tuple[Json, Usage] | None:
    """Returns what a stage of fitting worked out, and what that took."""
    found = db.execute("select outcome, usage from fits where key = ?", [key]).fetchone()
    return (json.loads(found[0]), from_json(Usage, json.loads(found[1]))) if found else None


def put_fit(db: Database, key: str, outcome: Json, usage: Usage) -> None:
    db.execute("insert or replace into fits values (?, ?, ?)", [key, dumps(outcome), dumps(usage)])


def student_weights(db: Database, digest: str) -> bytes:
    found = db.execute("select weights from students where digest = ?", [digest]).fetchone()
    return bytes(found[0]) if found else b""


def put_student_weights(db: Database, digest: str, weights: bytes) -> None:
    db.execute("insert or ignore into students values (?, ?)", [digest, weights])


def answered(db: Database, run_id: int, limit: int) -> list[tuple[Example, Label]]:
    """Returns a fixed sample of at most `limit` of a run's answers."""
    found = db.execute(
        f"""select {COLUMNS}, json_quote(json_extract(prediction, '$.answer.label')) {_OF_RUN} and status = 'ok'
        order by fingerprint limit ?""",
        [run_id, limit],
    )
    return [(example_from(columns), json.loads(columns[4])) for columns in found]
