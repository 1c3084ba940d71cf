"""Examples by row number, so that a large split can be held as numbers and read a page at a time."""

import json
from array import array
from collections.abc import Collection, Hashable, Iterator, Sequence

from sqlite_utils import Database

from verbicl_core.records import Example, Label, Split
from verbicl_core.store.examples import COLUMNS, example_from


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


def of_split(db: Database, split: Split, with_gold: bool = False) -> "array[int]":
    """Returns the split's row numbers, in import order."""
    query = f"select row from examples {'join gold using (row)' if with_gold else ''} where split = ?"
    return array("q", sorted(row for (row,) in db.execute(query, [split])))


def of_ids(db: Database, split: Split, ids: Collection[str]) -> list[int]:
    query = "select row from examples where split = ? and id in (select value from json_each(?))"
    return [row for (row,) in db.execute(query, [split, json.dumps(list(ids))])]


def examples(db: Database, rows: Sequence[int]) -> list[Example]:
    """Returns the examples in the order of `rows`."""
    query = (
        f"select {COLUMNS} from json_each(?) wanted cross join examples e on row = value order by wanted.key"
    )
    return [example_from(columns) for columns in db.execute(query, [json.dumps(list(rows))])]


def gold_labels(db: Database, split: Split) -> Iterator[Label]:
    query = "select label from gold cross join examples using (row) where split = ?"
    return (json.loads(label) for (label,) in db.execute(query, [split]))


def golden(db: Database, split: Split) -> list[tuple[str, str, Label]]:
    """Returns the id, fingerprint and gold of each example that has gold, in import order."""
    query = """select id, fingerprint, label from gold cross join examples using (row)
        where split = ? order by gold.row"""
    return [(each, fingerprint, json.loads(label)) for each, fingerprint, label in db.execute(query, [split])]
