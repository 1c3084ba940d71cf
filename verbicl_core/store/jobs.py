"""The queue of slow work, with each job's progress."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from sqlite_utils import Database

from verbicl_core.records import Json, ModelSettings
from verbicl_core.store.database import dumps, now

JobState = Literal["queued", "running", "cancelling", "cancelled", "done", "failed"]

_UNDER_WAY = "state in ('queued', 'running') and kind = ?"
_ACTIVE = "state in ('queued', 'running', 'cancelling')"
_MOST_CRASHES = 3
_KEEPS_CRASHING = "The job keeps stopping, perhaps for lack of memory. Try a smaller model or encoder."


@dataclass(frozen=True)
class Job:
    """A stored job. `message` says why it failed, and `result` is what it returned.

    A job that `resumes` an earlier one shares its spending. `cap` takes the place of the project's, and
    `cap_reached` is the cap that made the job fail, if one did. `models` are those that were saved when it was
    queued.
    """

    id: int
    kind: str
    lane: str
    arguments: dict[str, Json]
    state: JobState
    stage: str
    done: int
    total: int
    seconds_left: float | None
    crashes: int
    message: str
    result: Json
    author: str
    at: str
    resumes: int | None
    cap: float | None
    cap_reached: float | None
    models: list[Json]

    @property
    def active(self) -> bool:
        return self.state in ("queued", "running", "cancelling")


def _jobs(db: Database, clause: str, *values: object) -> list[Job]:
    return [
        Job(**row | {name: json.loads(row[name]) for name in ("arguments", "result", "models")})
        for row in db.query(f"select * from jobs where {clause}", values)
    ]


def get(db: Database, job_id: int) -> Job:
    return _jobs(db, "id = ?", job_id)[0]


def active(db: Database) -> list[Job]:
    return _jobs(db, f"{_ACTIVE} order by id")


def under_way(db: Database, kind: str) -> Job | None:
    return next(iter(_jobs(db, _UNDER_WAY, kind)), None)


def latest(db: Database, kind: str, count: int = 1) -> list[Job]:
    return _jobs(db, "kind = ? order by id desc limit ?", kind, count)


def last_done(db: Database, kind: str) -> Job | None:
    return next(iter(_jobs(db, "state = 'done' and kind = ? order by id desc limit 1", kind)), None)


def add(
    db: Database,
    kind: str,
    lane: str,
    arguments: dict[str, Json],
    author: str,
    models: Sequence[ModelSettings] = (),
    cap: float | None = None,
) -> Job:
    """Queues a job, or returns the same one if it is waiting or running already."""
    encoded = dumps(arguments)
    if same := _jobs(db, f"{_UNDER_WAY} and arguments = ?", kind, encoded):
        return same[0]
    query = """insert into jobs (kind, lane, arguments, state, author, at, models, cap)
        values (?, ?, ?, 'queued', ?, ?, ?, ?)"""
    return get(db, db.execute(query, [kind, lane, encoded, author, now(), dumps(models), cap]).lastrowid or 0)


def forget_earlier(db: Database, job: Job) -> None:
    """Deletes the other jobs of this one's kind that have ended."""
    db.execute(f"delete from jobs where kind = ? and id < ? and not {_ACTIVE}", [job.kind, job.id])


def add_again(db: Database, job: Job, cap: float | None, author: str, models: Sequence[ModelSettings]) -> Job:
    added = add(db, job.kind, job.lane, job.arguments, author, models)
    query = "update jobs set resumes = ?, cap = ? where id = ? and state = 'queued'"
    db.execute(query, [job.resumes or job.id, cap, added.id])
    return get(db, added.id)


def take(db: Database, lane: str) -> Job | None:
    """Marks the lane's oldest queued job as running, and returns it."""
    for job in _jobs(db, "state = 'queued' and lane = ? order by id limit 1", lane):
        db.execute("update jobs set state = 'running' where id = ?", [job.id])
        return job
    return None


def report(db: Database, job_id: int, stage: str, done: int, total: int, seconds_left: float | None) -> None:
    query = "update jobs set stage = ?, done = ?, total = ?, seconds_left = ? where id = ?"
    db.execute(query, [stage, done, total, seconds_left, job_id])


def clear_crashes(db: Database, job_id: int) -> None:
    db.execute("update jobs set crashes = 0 where id = ?", [job_id])


def end(db: Database, job_id: int, state: JobState, message: str = "", result: object = None) -> None:
    query = "update jobs set state = ?, message = ?, result = ? where id = ?"
    db.execute(query, [state, message, dumps(result), job_id])


def set_cap_reached(db: Database, job_id: int, dollars: float) -> None:
    db.execute("update jobs set cap_reached = ? where id = ?", [dollars, job_id])


def continue_as(db: Database, job_id: int, kind: str, lane: str, arguments: dict[str, Json]) -> None:
    db.execute(
        """update jobs set kind = ?, lane = ?, arguments = ?,
        state = iif(state = 'cancelling', 'cancelled', 'queued') where id = ?""",
        [kind, lane, dumps(arguments), job_id],
    )


def cancel(db: Database, job_id: int) -> None:
    query = (
        f"update jobs set state = iif(state = 'queued', 'cancelled', 'cancelling') where id = ? and {_ACTIVE}"
    )
    db.execute(query, [job_id])


def recover(db: Database, lane: str) -> None:
    """Queues again what the lane's last worker left running, unless the job keeps crashing."""
    db.execute("update jobs set state = 'cancelled' where state = 'cancelling' and lane = ?", [lane])
    requeue = "update jobs set state = 'queued', crashes = crashes + 1 where state = 'running' and lane = ?"
    db.execute(requeue, [lane])
    give_up = "update jobs set state = 'failed', message = ? where state = 'queued' and crashes >= ?"
    db.execute(give_up, [_KEEPS_CRASHING, _MOST_CRASHES])
