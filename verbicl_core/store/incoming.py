"""An import's rows, set out in temporary tables so that the write lock is held only to copy them in.

`incoming` holds the rows as they came. `placed` gives each its id, and says whether the project has it.
"""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import count

from sqlite_utils import Database

from verbicl_core.records import Example, Label, Row, Split
from verbicl_core.store.database import dumps

_CACHE_KILOBYTES = 64_000
_TABLES = """
create temp table incoming (n integer primary key, split, id, fingerprint, label, context, extra, text);
create temp table placed (n integer primary key, split text, id text, is_new, clashes);
create index temp.placed_by_id on placed (split, id);
"""
_UNPLACED = "from incoming where split = :split and n not in (select n from placed)"
_LABELLED = """from placed p cross join incoming i using (n)
    cross join examples e on e.split = p.split and e.id = p.id"""


@contextmanager
def unlocked(db: Database) -> Iterator[None]:
    """Inside a write that has changed nothing yet: gives the lock up for one view, and then takes it again."""
    db.conn.commit()
    db.conn.executescript(
        f"pragma temp_store = file; pragma cache_size = -{_CACHE_KILOBYTES}; {_TABLES} begin"
    )
    yield
    db.conn.commit()
    db.conn.execute("begin immediate")


def stage(db: Database, rows: Iterable[tuple[Split, Row]]) -> None:
    db.conn.executemany(
        "insert into incoming values (null, ?, ?, ?, ?, ?, ?, ?)",
        (
            (
                *(split, row.id or None, Example("", row.text, row.context).fingerprint),
                None if row.label is None else dumps(row.label),
                dumps(dict(row.context)) if row.context else "{}",
                dumps(dict(row.extra)) if row.extra else "{}",
                row.text,
            )
            for split, row in rows
        ),
    )


def place_by_id(db: Database, split: Split) -> str | None:
    """Places the rows that have ids. Returns the first id that two texts would share.

    Where the split has every one of these texts, the file came before, perhaps without its ids. An id then
    counts only if it names the same text.
    """
    unseen = """select 1 from incoming i where split = :split group by fingerprint
        having count(*) > (select count(*) from examples where split = :split and fingerprint = i.fingerprint)"""
    came_before = _holds_any(db, split) and not db.execute(unseen, {"split": split}).fetchone()
    db.execute(
        """insert into placed select n, i.split, i.id, e.row is null, e.fingerprint != i.fingerprint
        from incoming i left join examples e on e.split = i.split and e.id = i.id
        where i.split = ? and i.id is not null and (not ? or e.fingerprint = i.fingerprint)""",
        [split, came_before],
    )
    shared = db.execute(
        "select id from placed where split = ? group by id having count(*) > 1 or max(clashes) order by min(n)",
        [split],
    ).fetchone()
    return str(shared[0]) if shared else None


def place_by_text(db: Database, split: Split) -> None:
    """The first unplaced copy of a text is the project's first unclaimed copy, and so on."""
    if _holds_any(db, split):
        db.execute(
            f"""with theirs as materialized (
                select n, fingerprint, row_number() over (partition by fingerprint order by n) copy {_UNPLACED}
            ), ours as materialized (
                select id, fingerprint, row_number() over (partition by fingerprint order by row) copy
                from examples e where split = :split and fingerprint in (select fingerprint from theirs)
                and not exists (select 1 from placed where split = :split and id = e.id)
            )
            insert into placed select n, :split, id, false, false from theirs join ours using (fingerprint, copy)""",
            {"split": split},
        )


def place_by_number(db: Database, split: Split, first: int) -> None:
    """The rest are new, and take the numbers from `first` that are not ids already."""
    taken = """select 1 from examples where split = :split and id = :id
        union all select 1 from placed where split = :split and id = :id"""
    free = (
        number
        for number in map(str, count(first))
        if not db.conn.execute(taken, {"split": split, "id": number}).fetchone()
    )
    db.conn.executemany(
        "insert into placed values (?, ?, ?, true, false)",
        ((n, split, next(free)) for (n,) in db.execute(f"select n {_UNPLACED} order by n", {"split": split})),
    )


def _holds_any(db: Database, split: Split) -> bool:
    return db.execute("select 1 from examples where split = ?", [split]).fetchone() is not None


def new_count(db: Database, split: Split) -> int:
    return int(db.execute("select count(*) from placed where split = ? and is_new", [split]).fetchone()[0])


def add_examples(db: Database, split: Split) -> None:
    db.execute(
        """insert into examples (split, id, text, context, extra, fingerprint)
        select p.split, p.id, text, context, extra, fingerprint from placed p not indexed
        cross join incoming using (n) where p.split = ? and is_new order by n""",
        [split],
    )


def gold_changes(db: Database, split: Split) -> tuple[int, int]:
    """How many of the project's examples would get their first gold, and how many would get other gold."""
    first, other = db.execute(
        f"""select total(g.label is null), total(i.label != g.label) {_LABELLED} left join gold g on g.row = e.row
        where p.split = ? and not is_new and i.label is not null""",
        [split],
    ).fetchone()
    return int(first), int(other)


def drop_models_credit(db: Database) -> None:
    """From the test examples that are about to get other gold."""
    db.execute(
        f"""update examples set extra = json_remove(extra, '$.labelled_by')
        where json_extract(extra, '$.labelled_by') = 'model' and row in (
            select e.row {_LABELLED} cross join gold g on g.row = e.row where p.split = 'test' and i.label != g.label
        )"""
    )


def set_gold(db: Database, split: Split) -> None:
    db.execute(
        f"""insert or replace into gold select e.row, i.label {_LABELLED}
        where +p.split = ? and i.label is not null""",
        [split],
    )


def labels(db: Database, split: Split) -> Iterator[tuple[str, Label]]:
    """Each labelled row's id and label, in the file's order."""
    query = """select p.id, label from placed p not indexed cross join incoming using (n)
        where p.split = ? and label is not null order by n"""
    return ((example_id, json.loads(label)) for example_id, label in db.execute(query, [split]))
