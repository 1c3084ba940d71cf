"""Audits of pool runs. Each has two batches: the random sample, and the review queue."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from sqlite_utils import Database

from verbicl_core.records import Json
from verbicl_core.store import batches
from verbicl_core.store.batches import Batch
from verbicl_core.store.database import dumps, now
from verbicl_core.store.examples import ROW


@dataclass(frozen=True)
class Audit:
    run: int
    seed: int
    sample: Batch
    review: Batch


def get(db: Database, run_id: int) -> Audit | None:
    found = db.execute("select seed from audits where run = ?", [run_id]).fetchone()
    own = {batch.purpose: batch for batch in batches.listed(db) if batch.run == run_id}
    return Audit(run_id, found[0], own["audit"], own["review"]) if found else None


def add(db: Database, run_id: int, seed: int, author: str) -> Audit:
    db.execute("insert into audits values (?, ?, ?, ?)", [run_id, seed, author, now()])
    return Audit(run_id, seed, batches.add(db, "audit", run_id), batches.add(db, "review", run_id))


def set_baseline(db: Database, run_id: int, is_one: bool) -> None:
    db.execute("delete from audit_baselines where run = ?", [run_id])
    if is_one:
        db.execute("insert into audit_baselines values (?)", [run_id])


def baselines(db: Database) -> set[int]:
    """Returns the ids of the runs that were made only to be compared with another."""
    return {run_id for (run_id,) in db.execute("select run from audit_baselines")}


def add_threshold(db: Database, run_id: int, threshold: object, author: str) -> None:
    query = "insert into thresholds (run, threshold, author, at) values (?, ?, ?, ?)"
    db.execute(query, [run_id, dumps(threshold), author, now()])


def thresholds(db: Database, run_id: int) -> list[Json]:
    """Returns every threshold that was asked for, oldest first."""
    found = db.execute("select threshold from thresholds where run = ? order by id", [run_id])
    return [json.loads(threshold) for (threshold,) in found]


def fill_review(db: Database, audit: Audit, ids: Sequence[str]) -> None:
    """Queues these texts for review, after those that people have already dealt with."""
    review = audit.review.id
    db.execute(f"delete from picks where batch = ? and not {batches.TOUCHED}", [review])
    kept = db.execute("select row from picks where batch = ? order by position", [review]).fetchall()
    db.conn.executemany(
        "update picks set position = ? where batch = ? and row = ?",
        ((position, review, row) for position, (row,) in enumerate(kept, 1)),
    )
    db.conn.executemany(
        f"insert or ignore into picks (batch, row, position, method, state) values (?, {ROW}, ?, ?, 'picked')",
        ((review, "pool", each, position, "least sure") for position, each in enumerate(ids, len(kept) + 1)),
    )


def seen_in_review(db: Database, audit: Audit) -> set[str]:
    """Returns the sample's texts that anyone has dealt with in a review queue, and so seen with a prediction."""
    found = db.execute(
        f"""select e.id from picks drawn join examples e using (row) where drawn.batch = ? and exists (
            select 1 from batches join picks on picks.batch = batches.id and picks.row = drawn.row
            where purpose = 'review' and {batches.TOUCHED})""",
        [audit.sample.id],
    )
    return {each for (each,) in found}


def add_hidden_again(db: Database, batch: Batch, ids: Iterable[str]) -> None:
    """Records the texts of an audit whose revealed gold was taken back. It does nothing for another batch."""
    if batch.purpose == "audit":
        query = f"insert or ignore into undone_reveals values (?, {ROW})"
        db.conn.executemany(query, ((batch.id, batch.split, each) for each in ids))


def hidden_again(db: Database, sample: Batch) -> set[str]:
    """Returns the texts whose gold was on show beside the predictions, until the reveal was undone."""
    query = "select e.id from undone_reveals join examples e using (row) where batch = ?"
    return {each for (each,) in db.execute(query, [sample.id])}


def not_blind(db: Database, audit: Audit) -> set[str]:
    """Returns the sample's texts that were labelled or adjudicated by someone who could have seen the prediction.

    That is a person who had the text in a review queue, or who came back to it after labelling others, when the
    results may have shown it. A renaming's rows have no seconds, and an undo follows its own first label.
    """
    found = db.execute(
        """with typed as (
            select *, lag(row) over (partition by author order by id) as previous from labels
            where batch = ? and (replaces is null or seconds not null) and source in ('typed', 'adjudicated')
        ), reviews as (select id from batches where purpose = 'review')
        select e.id from typed join examples e using (row)
        where (previous is not row and replaces not null and (source = 'typed'
            or (select source from labels where key = typed.replaces) = 'adjudicated'))
        or exists (select 1 from labels
            where batch in reviews and row = typed.row and author = typed.author and id < typed.id)
        or exists (select 1 from flags
            where batch in reviews and row = typed.row and author = typed.author and at <= typed.at)
        or exists (select 1 from picks where batch in reviews and row = typed.row and state = 'skipped')""",
        [audit.sample.id],
    )
    return {each for (each,) in found}
