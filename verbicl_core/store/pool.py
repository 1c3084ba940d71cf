"""The pool as a selector reads it: lazily, so that only the texts that it samples are loaded."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from contextlib import nullcontext

from sqlite_utils import Database

from verbicl_core.store.batches import DEMONSTRATIONS
from verbicl_core.store.examples import ROW, rows_of_split
from verbicl_core.store.stored_examples import StoredExamples

_AUDITS = "(select id from batches where purpose = 'audit')"


def all_rows(db: Database) -> StoredExamples:
    """Returns the pool in import order. It can be read for as long as `db` is open."""
    return StoredExamples(lambda: nullcontext(db), rows_of_split(db, "pool"))


def of_rows(db: Database, rows: Iterable[int], ids: Iterable[str]) -> StoredExamples:
    """Returns these rows together with the examples that have these ids, as `all_rows` does."""
    return StoredExamples(lambda: nullcontext(db), sorted({*rows, *_rows_of(db, ids)}))


def indices(texts: StoredExamples, ids: Iterable[str]) -> list[int]:
    """Returns where these ids are in what `all_rows` or `of_rows` gave, which must hold them."""
    with texts.read() as db:
        return [bisect_left(texts.rows, row) for row in _rows_of(db, ids)]


def _rows_of(db: Database, ids: Iterable[str]) -> Iterator[int]:
    return (db.execute(f"select {ROW}", ["pool", each]).fetchone()[0] for each in ids)


def least_confident_rows(db: Database, run_id: int) -> list[int]:
    """Returns a row for each distinct text that the run has answered, unless a copy is picked, skipped or audited.

    Unusable replies come first, and answers with no confidence last. Fingerprints shuffle the ties.
    """
    found = db.execute(
        f"""select row, min(iif(status = 'ok', coalesce(json_extract(prediction, '$.confidence'), 2), -1)) sure
        from predictions join examples using (row) where run = ? and status != 'failed' and fingerprint not in (
            select fingerprint from picks join examples using (row)
            where batch in {_AUDITS} or (batch = ? and state != 'spare'))
        group by fingerprint order by sure, fingerprint""",
        [run_id, DEMONSTRATIONS.id],
    )
    return [row for row, _ in found]


def has_confidence(db: Database, run_id: int) -> bool:
    query = "select 1 from predictions where run = ? and json_extract(prediction, '$.confidence') not null"
    return db.execute(query, [run_id]).fetchone() is not None


def awaiting_audit(db: Database) -> list[str]:
    """Returns the ids of the texts that an audit has drawn, and has no label for yet."""
    found = db.execute(
        f"""select distinct e.id from picks join examples e using (row) where batch in {_AUDITS}
        and not exists (select 1 from labels where batch = picks.batch and row = picks.row)"""
    )
    return [each for (each,) in found]


def drop_audited_spares(db: Database) -> None:
    db.execute(
        f"""delete from picks where batch = ? and state = 'spare'
        and row in (select row from picks where batch in {_AUDITS})""",
        [DEMONSTRATIONS.id],
    )


def has_more_distinct_than(db: Database, count: int) -> bool:
    query = "select distinct fingerprint from examples where split = 'pool' limit 1 offset ?"
    return db.execute(query, [count]).fetchone() is not None


def labelling_times(db: Database, limit: int) -> list[tuple[str, float]]:
    """Returns the newest texts labelled from scratch, with the seconds that each took. Reviews do not count."""
    found = db.execute(
        """select text, seconds from labels join examples using (row)
        where batch in (select id from batches where purpose != 'review')
        and source = 'typed' and replaces is null and seconds between 0.1 and 86400
        order by labels.id desc limit ?""",
        [limit],
    )
    return list(found)
