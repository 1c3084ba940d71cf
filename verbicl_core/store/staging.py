"""An import's rows, staged in temporary tables so that the write lock is held only to copy them in.

`incoming` holds the rows as they came. `placed` gives each its id, and says whether the project has it.
"""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import count, starmap
from typing import NamedTuple

from sqlite_utils import Database

from verbicl_core.records import Example, Label, Row, Split
from verbicl_core.store.database import dumps

# The column in which an export says what its label was. It is staged, and never stored.
CHECK = "label_check"

_CACHE_KILOBYTES = 64_000
_TABLES = """
create temp table incoming (n integer primary key, split, id, fingerprint, label, label_check, context, extra, text);
create temp table placed (n integer primary key, split text, id text, is_new);
create index temp.placed_by_id on placed (split, id);
"""
_UNPLACED = "from incoming where split = :split and n not in (select n from placed)"
_LABELLED = """from placed p cross join incoming i using (n)
    cross join examples e on e.split = p.split and e.id = p.id"""


class StagedLabel(NamedTuple):
    """A staged row with a label. `check` is from the export that it came back from, if it did."""

    id: str
    text: str
    label: Label
    check: str | None


@contextmanager
def unlocked(db: Database) -> Iterator[None]:
    """Swaps the write lock for a read snapshot during the block. The write must have changed nothing yet."""
    db.conn.commit()
    db.conn.executescript(
        f"pragma temp_store = file; pragma cache_size = -{_CACHE_KILOBYTES}; {_TABLES} begin"
    )
    yield
    db.conn.commit()
    db.conn.execute("begin immediate")


def stage(db: Database, rows: Iterable[tuple[Split, Row]]) -> None:
    db.conn.executemany("insert into incoming values (null, ?, ?, ?, ?, ?, ?, ?, ?)", starmap(_columns, rows))


def _columns(split: Split, row: Row) -> tuple[str | None, ...]:
    label = None if row.label is None else dumps(row.label)
    check = str(row.extra[CHECK]) if row.extra.get(CHECK) else None
    context = dumps(dict(row.context)) if row.context else "{}"
    extra = dumps({name: each for name, each in row.extra.items() if name != CHECK}) if row.extra else "{}"
    fingerprint = Example("", row.text, row.context).fingerprint
    return split, row.id or None, fingerprint, label, check, context, extra, row.text


def repeated_id(db: Database, split: Split) -> str | None:
    query = "select id from incoming where split = ? and id not null group by id having count(*) > 1 limit 1"
    found = db.execute(query, [split]).fetchone()
    return str(found[0]) if found else None


def match_by_id(db: Database, split: Split) -> int:
    """Places the rows whose id and text are both the project's. Returns how many."""
    if not _holds_any(db, split):
        return 0
    return db.execute(
        """insert into placed select n, i.split, i.id, false from incoming i
        cross join examples e on e.split = i.split and e.id = i.id and +e.fingerprint = i.fingerprint
        where i.split = ?""",
        [split],
    ).rowcount


def match_by_text(db: Database, split: Split, with_ids: bool) -> int:
    """Pairs the unplaced copies of each text with the project's unclaimed copies, in order.

    Rows that have ids take part only `with_ids`. Returns how many of those were placed.
    """
    if not _holds_any(db, split):
        return 0
    # Both lists are sorted together, since SQLite would join them by comparing every pair.
    db.execute(
        f"""with theirs as materialized (
            select n, fingerprint, row_number() over (partition by fingerprint order by n) copy {_UNPLACED}
            and (id is null or :with_ids)
            and exists (select 1 from examples where split = :split and fingerprint = incoming.fingerprint)
        ), ours as (
            select id, fingerprint, row_number() over (partition by fingerprint order by row) copy
            from examples e where split = :split and fingerprint in (select fingerprint from theirs)
            and not exists (select 1 from placed where split = :split and id = e.id)
        )
        insert into placed select max(n), :split, max(id), false from (
            select n, null id, fingerprint, copy from theirs union all select null, id, fingerprint, copy from ours
        ) group by fingerprint, copy having count(*) = 2""",
        {"split": split, "with_ids": with_ids},
    )
    query = "select count(*) from placed p cross join incoming i using (n) where p.split = ? and p.id != i.id"
    return int(db.execute(query, [split]).fetchone()[0])


def place_by_id(db: Database, split: Split) -> list[str]:
    """Places new rows under their own ids. Returns the ids that were taken, which are kept as `original_id`."""
    db.execute(
        f"""insert into placed select n, split, id, true {_UNPLACED} and id not null
        and not exists (select 1 from examples where split = :split and id = incoming.id)""",
        {"split": split},
    )
    taken = db.execute(
        f"""update incoming set extra = json_insert(extra, '$.original_id', id)
        where n in (select n {_UNPLACED} and id not null) returning id""",
        {"split": split},
    )
    return [each for (each,) in taken]


def place_by_number(db: Database, split: Split, first: int) -> None:
    """Places the remaining rows as new ones, under the numbers from `first` that are not ids already."""
    taken = """select 1 from examples where split = :split and id = :id
        union all select 1 from placed where split = :split and id = :id"""
    free = (
        number
        for number in map(str, count(first))
        if not db.conn.execute(taken, {"split": split, "id": number}).fetchone()
    )
    db.conn.executemany(
        "insert into placed values (?, ?, ?, true)",
        ((n, split, next(free)) for (n,) in db.execute(f"select n {_UNPLACED} order by n", {"split": split})),
    )


def _holds_any(db: Database, split: Split) -> bool:
    return db.execute("select 1 from examples where split = ?", [split]).fetchone() is not None


def new_count(db: Database, split: Split) -> int:
    return int(db.execute("select count(*) from placed where split = ? and is_new", [split]).fetchone()[0])


def places_in_test(db: Database) -> tuple[int, ...]:
    """Returns the places, among the new rows in the file's order, of those that go to the test set."""
    splits = db.execute("select split from placed where is_new order by n")
    return tuple(place for place, (split,) in enumerate(splits) if split == "test")


def add_examples(db: Database, split: Split) -> None:
    db.execute(
        """insert into examples (split, id, text, context, extra, fingerprint)
        select p.split, p.id, text, context, extra, fingerprint from placed p not indexed
        cross join incoming using (n) where p.split = ? and is_new order by n""",
        [split],
    )


def spell_as_gold(db: Database, split: Split, same: Callable[[str, Label, Label], bool]) -> None:
    """Respells each staged label that means the `same` as its text's gold, so that it counts as no change."""
    differing = db.execute(
        f"""select n, i.text, i.label, g.label {_LABELLED} cross join gold g on g.row = e.row
        where p.split = ? and not is_new and i.label != g.label""",
        [split],
    )
    alike = [
        (gold, n) for n, text, label, gold in differing if same(text, json.loads(label), json.loads(gold))
    ]
    db.conn.executemany("update incoming set label = ? where n = ?", alike)


def gold_changes(db: Database, split: Split) -> tuple[int, int]:
    """Counts the project's examples that would get their first gold, and those that would get other gold."""
    first, other = db.execute(
        f"""select total(g.label is null), total(i.label != g.label) {_LABELLED} left join gold g on g.row = e.row
        where p.split = ? and not is_new and i.label is not null""",
        [split],
    ).fetchone()
    return int(first), int(other)


def keep_earlier_gold(db: Database, split: Split, number: int) -> None:
    """Records what the import with this number is about to change, so that it can be taken back."""
    db.execute(
        f"""insert into earlier_gold select ?, e.row, g.label, e.extra {_LABELLED} left join gold g on g.row = e.row
        where p.split = ? and not is_new and i.label is not null and i.label is not g.label""",
        [number, split],
    )


def drop_models_credit(db: Database) -> None:
    """Removes `labelled_by: model` from the test examples that are about to get other gold."""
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


def labels(db: Database, split: Split) -> Iterator[StagedLabel]:
    """Yields the staged rows that have a label, in the file's order."""
    query = """select p.id, text, label, label_check from placed p not indexed cross join incoming using (n)
        where p.split = ? and label is not null order by n"""
    found = db.execute(query, [split])
    return (StagedLabel(each, text, json.loads(label), check) for each, text, label, check in found)
