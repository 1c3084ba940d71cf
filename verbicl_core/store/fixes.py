"""What tuning leaves behind: the fixes made from a run's mistakes, the reruns, and the development split."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from sqlite_utils import Database

from verbicl_core.records import Split
from verbicl_core.store.database import dumps, now, record
from verbicl_core.store.examples import ROW

FixKind = Literal["gold", "note", "guidelines"]
# The development split is a part of the test set. The rest keeps the name "test".
Part = Literal["test", "dev"]

_LAST_RUN = "(select coalesce(max(id), 0) from runs)"
_HOLDS_TEST_TEXTS = """split = 'test' and exists (select 1 from predictions join examples using (row)
    where run = runs.id and fingerprint not in (select fingerprint from development_texts))"""


@dataclass(frozen=True)
class Fix:
    """What someone did about a mistake of `run`. Only the runs after `last_run` can have used its `wording`."""

    kind: FixKind
    example_id: str
    run: int
    wording: str
    last_run: int
    author: str
    at: str


@dataclass(frozen=True)
class Rerun:
    """A `run` over all the `failures` of the run `source`, and a random `control` sample of its right answers."""

    run: int
    source: int
    part: Part
    scoring: str
    failures: list[str]
    control: list[str]


def add(
    db: Database,
    key: str,
    kind: FixKind,
    split: Split,
    example_id: str,
    run_id: int,
    wording: str,
    author: str,
) -> None:
    """Records a fix, unless its key is there already."""
    db.execute(
        f"""insert into fixes (key, kind, row, run, wording, last_run, author, at)
        values (?, ?, {ROW}, ?, ?, {_LAST_RUN}, ?, ?) on conflict (key) do nothing""",
        [key, kind, split, example_id, run_id, wording, author, now()],
    )


def listed(db: Database, split: Split) -> list[Fix]:
    """Returns the fixes made from a split's texts, oldest first."""
    query = """select kind, e.id, run, wording, last_run, author, at from fixes join examples e using (row)
        where split = ? order by fixes.id"""
    return [Fix(*columns) for columns in db.execute(query, [split])]


def add_rerun(db: Database, rerun: Rerun) -> None:
    db.execute(
        "insert into reruns (run, source, part, scoring, failures, control) values (?, ?, ?, ?, ?, ?)",
        [rerun.run, rerun.source, rerun.part, rerun.scoring, dumps(rerun.failures), dumps(rerun.control)],
    )


def latest_rerun(db: Database, source: int, part: Part) -> Rerun | None:
    query = """select run, source, part, scoring, failures, control from reruns
        where (source, part) = (?, ?) order by id desc limit 1"""
    return next((record(Rerun, row, "failures", "control") for row in db.query(query, [source, part])), None)


def development_ids(db: Database) -> set[str]:
    query = "select id from development_texts cross join examples using (fingerprint) where split = 'test'"
    return {each for (each,) in db.execute(query)}


def set_development(db: Database, fingerprints: Iterable[str]) -> None:
    """Replaces the development split. It keeps the number of the last run that was made without one."""
    [since] = db.execute(f"select coalesce(min(last_run), {_LAST_RUN}) from development_texts").fetchone()
    db.execute("delete from development_texts")
    query = "insert or ignore into development_texts values (?, ?)"
    db.conn.executemany(query, ((each, since) for each in fingerprints))


def rounds_on_test_set(db: Database, up_to: int) -> int:
    """Counts the changes that were tried on today's test texts, up to this run.

    They are the reruns or, if there are more of those, the new guidelines run while there was no development split.
    """
    [reruns] = db.execute(
        f"select count(*) from runs where purpose = 'rerun' and id <= ? and {_HOLDS_TEST_TEXTS}", [up_to]
    ).fetchone()
    [wordings] = db.execute(
        f"""select count(distinct json_extract(predictor, '$.spec.guidelines')) from runs
        where purpose = 'predict' and id <= :up_to and {_HOLDS_TEST_TEXTS}
        and id <= (select coalesce(min(last_run), :up_to) from development_texts)""",
        {"up_to": up_to},
    ).fetchone()
    return int(max(reruns, wordings - 1))
