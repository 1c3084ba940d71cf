"""The imported texts, and the gold that came with them."""

import json
from array import array
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from sqlite_utils import Database

from verbicl_core.records import Example, Json, Label, Split
from verbicl_core.store.database import dumps

SPLITS: tuple[Split, ...] = ("pool", "test")
# Other tables' queries use these for the columns that `example_from` reads, and the row of a (split, id).
COLUMNS = "e.id, e.text, e.context, e.split"
ROW = "(select row from examples where split = ? and id = ?)"
_AMONG = "e.id in (select value from json_each(?))"


@dataclass(frozen=True)
class SplitSize:
    examples: int = 0
    distinct: int = 0
    with_gold: int = 0


def example_from(columns: Json) -> Example:
    return Example(columns[0], columns[1], {} if columns[2] == "{}" else json.loads(columns[2]), columns[3])


def of_split(db: Database, split: Split, limit: int = -1) -> list[Example]:
    query = f"select {COLUMNS} from examples e where split = ? order by row limit ?"
    return [example_from(columns) for columns in db.execute(query, [split, limit])]


def texts(db: Database, split: Split) -> Iterator[str]:
    return (text for (text,) in db.execute("select text from examples where split = ?", [split]))


def with_ids(db: Database, split: Split, ids: Collection[str]) -> dict[str, Example]:
    query = f"select {COLUMNS} from examples e where split = ? and {_AMONG}"
    return {row[0]: example_from(row) for row in db.execute(query, [split, json.dumps(list(ids))])}


def everything(db: Database) -> Iterator[tuple[Example, dict[str, Json]]]:
    """Yields both splits in import order, each example with its file's other columns."""
    for columns in db.execute(f"select {COLUMNS}, extra from examples e order by row"):
        yield example_from(columns), json.loads(columns[4])


def other_columns(db: Database, split: Split, ids: Collection[str]) -> dict[str, dict[str, Json]]:
    """Returns the other columns of each example's file, by id."""
    query = f"select id, extra from examples e where split = ? and {_AMONG}"
    found = db.execute(query, [split, json.dumps(list(ids))])
    return {each: json.loads(extra) for each, extra in found}


def fingerprints(db: Database, split: Split) -> dict[str, str]:
    """Returns each example's fingerprint by its id, in import order."""
    return dict(db.execute("select id, fingerprint from examples where split = ? order by row", [split]))


def count(db: Database) -> int:
    return int(db.execute("select count(*) from examples").fetchone()[0])


def size(db: Database, split: Split) -> SplitSize:
    counts = db.execute(
        """select count(*), count(distinct fingerprint), count(gold.row)
        from examples left join gold using (row) where split = ?""",
        [split],
    )
    return SplitSize(*counts.fetchone())


def in_both_splits(db: Database) -> int:
    """Counts the test examples that have a duplicate in the pool."""
    query = """select count(*) from examples t where split = 'test'
        and exists (select 1 from examples where split = 'pool' and fingerprint = t.fingerprint)"""
    return int(db.execute(query).fetchone()[0])


def set_gold(db: Database, split: Split, labels: Mapping[str, Label]) -> None:
    db.conn.executemany(
        f"insert or replace into gold values ({ROW}, ?)",
        ((split, example_id, dumps(label)) for example_id, label in labels.items()),
    )


def gold(db: Database, split: Split, ids: Collection[str] | None = None) -> dict[str, Label]:
    query = "select e.id, label from gold join examples e using (row) where split = ?"
    if ids is None:
        found = db.execute(query, [split])
    else:
        found = db.execute(f"{query} and {_AMONG}", [split, json.dumps(list(ids))])
    return {example_id: json.loads(label) for example_id, label in found}


def has_gold(db: Database, split: Split) -> bool:
    query = "select 1 from examples cross join gold using (row) where split = ?"
    return db.execute(query, [split]).fetchone() is not None


def distinct_gold(db: Database, split: Split) -> Iterator[Label]:
    query = "select distinct label from examples cross join gold using (row) where split = ?"
    return (json.loads(label) for (label,) in db.execute(query, [split]))


def lengths(db: Database, split: Split) -> list[int]:
    """Returns the texts' lengths in characters, shortest first."""
    return [n for (n,) in db.execute("select length(text) from examples where split = ? order by 1", [split])]


def with_a_models_label(db: Database, split: Split, ids: Collection[str]) -> int:
    """Counts those of these examples whose file says that a model labelled them."""
    query = f"""select count(*) from examples e where split = ? and {_AMONG}
        and json_extract(extra, '$.labelled_by') = 'model'"""
    return int(db.execute(query, [split, json.dumps(list(ids))]).fetchone()[0])


def splits_with(db: Database, fingerprint: str) -> set[Split]:
    query = "select split from examples where split in ('pool', 'test') and fingerprint = ?"
    return {split for (split,) in db.execute(query, [fingerprint])}


def version(db: Database) -> Hashable:
    """Returns a value that changes whenever the examples or their gold do.

    Only an import, its removal or a change of label names touches them.
    """
    return tuple(
        db.execute(
            """select (select max(row) from examples), (select max(row) from gold),
            (select json_extract(value, '$.uid') from settings where name = 'project'),
            (select seq from sqlite_sequence where name = 'imports'), (select group_concat(at) from imports),
            (select group_concat(new_names || names) from name_changes)"""
        ).fetchone()
    )


def rows_of_split(db: Database, split: Split, with_gold: bool = False) -> "array[int]":
    """Returns the row numbers in import order, so that a large split can be read a page at a time."""
    query = f"select row from examples {'join gold using (row)' if with_gold else ''} where split = ?"
    return array("q", sorted(row for (row,) in db.execute(query, [split])))


def rows_of_ids(db: Database, split: Split, ids: Collection[str]) -> list[int]:
    query = f"select row from examples e where split = ? and {_AMONG}"
    return [row for (row,) in db.execute(query, [split, json.dumps(list(ids))])]


def at_rows(db: Database, rows: Sequence[int]) -> list[Example]:
    """Returns the examples in the order of `rows`."""
    query = (
        f"select {COLUMNS} from json_each(?) wanted cross join examples e on row = value order by wanted.key"
    )
    return [example_from(columns) for columns in db.execute(query, [json.dumps(list(rows))])]


def gold_labels(db: Database, split: Split) -> Iterator[Label]:
    query = "select label from gold cross join examples using (row) where split = ?"
    return (json.loads(label) for (label,) in db.execute(query, [split]))


def all_gold(db: Database, split: Split) -> list[tuple[str, str, Label]]:
    """Returns the id, fingerprint and gold of each example that has gold, in import order."""
    query = """select id, fingerprint, label from gold cross join examples using (row)
        where split = ? order by gold.row"""
    return [(each, fingerprint, json.loads(label)) for each, fingerprint, label in db.execute(query, [split])]
