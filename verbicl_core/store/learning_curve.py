"""The points of the student's learning curve."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from sqlite_utils import Database

from verbicl_core.metrics.scores import Estimate
from verbicl_core.store.database import dumps, record


@dataclass(frozen=True)
class LearningPoint:
    """The cross-validated `score` on the first so many `labels`, and its `gain` over learning from half as many.

    `key` is a digest of those labels, and of all else that the student was given.
    """

    labels: int
    key: str
    score: Estimate
    gain: Estimate


def points(db: Database) -> list[LearningPoint]:
    rows = db.query("select labels, key, score, gain from learning_curve order by labels")
    return [record(LearningPoint, row, "score", "gain") for row in rows]


def put(db: Database, point: LearningPoint, sizes: Sequence[int]) -> None:
    """Stores a point, and drops those before it that are at none of these `sizes`, and all beyond the last size."""
    values = [point.labels, point.key, dumps(point.score), dumps(point.gain)]
    db.execute("insert or replace into learning_curve values (?, ?, ?, ?)", values)
    db.execute(
        """delete from learning_curve
        where labels not in (select value from json_each(?)) and labels not between ? and ?""",
        [json.dumps(list(sizes)), point.labels, max(sizes)],
    )
