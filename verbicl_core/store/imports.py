"""The record of a project's imports, what later imports must know of earlier ones, and their removal."""

import json
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from uuid import uuid4

from sqlite_utils import Database

from verbicl_core.records import Json, Label, Split, from_json, to_json
from verbicl_core.store import settings
from verbicl_core.store.batches import IMPORTED
from verbicl_core.store.database import dumps, now, record
from verbicl_core.store.flags import AUTOMATIC
from verbicl_core.store.labels import LabelRow
from verbicl_core.tasks import Vocabulary

_LABEL_KEY = "import-"
_ADDED = "row between :first and :last"
_GIVEN_GOLD = "row in (select row from earlier_gold where import = :number)"
_DROPPED = "key in (select key from dropped)"
# The tables whose rows go with their example, each with the condition under which a row is people's work.
# In any other table that refers to examples, every row is.
_WORK = {
    **dict.fromkeys(("gold", "earlier_gold", "undone_reveals", "suspects"), "false"),
    **dict.fromkeys(("picks", "seats", "assignments", "writer_calls", "suggestions"), "false"),
    "labels": f"not {_DROPPED}",
    "flags": "thread is not :automatic",
    "label_verdicts": "undoes is null and key not in (select undoes from label_verdicts where undoes not null)",
    "notes": "id in (select note from note_events where not bulk and action not in ('check', 'try'))",
    "predictions": "run in (select id from runs where purpose = 'predict')",
}


@dataclass(frozen=True)
class Import:
    """What one file gave one split. Its labels were `finished` ones, or else hidden gold.

    `number` is never used again. `names` are those that the project learnt from it, and `name_changes` counts
    the changes of names that came before it.
    """

    source: str
    split: Split
    added: int
    labelled: int
    finished: bool
    author: str
    number: int
    names: dict[Vocabulary, list[str]] = field(default_factory=dict)
    name_changes: int = 0
    at: str = field(default_factory=now)

    @property
    def label_prefix(self) -> str:
        """Returns the prefix of its labels' keys."""
        return f"{_LABEL_KEY}{self.number}-"


@dataclass(frozen=True)
class FileLayout:
    """How a file was laid out, so that it can be written again. The defaults are for rows that came from no file.

    `text` to `split` name its columns by their role. `test_rows` are the places among its new rows of those that went
    to the test set, as the import numbered `test_import`. Each of the `rows_without_text` has the place that it
    came before. `unread` counts the other rows that were skipped.
    """

    columns: tuple[str, ...] = ()
    text: str = "text"
    id: str = "id"
    label: str = ""
    label_columns: tuple[str, ...] = ()
    context: tuple[str, ...] = ()
    split: str = ""
    delimiter: str = ","
    test_import: int = 0
    test_rows: tuple[int, ...] = ()
    rows_without_text: tuple[tuple[int, dict[str, Json]], ...] = ()
    unread: int = 0


def layout(db: Database, entry: Import) -> FileLayout:
    return from_json(FileLayout, settings.get(db, f"layout {entry.number}", {}))


def set_layout(db: Database, entry: Import, found: FileLayout) -> None:
    settings.put(db, f"layout {entry.number}", to_json(found))


def next_number(db: Database) -> int:
    query = "select coalesce(max(seq), 0) + 1 from sqlite_sequence where name = 'imports'"
    return int(db.execute(query).fetchone()[0])


def add(db: Database, entry: Import) -> None:
    db.execute(
        """insert into imports values
        (:number, :source, :split, :added, :labelled, :finished, :names, :name_changes, :author, :at)""",
        vars(entry) | {"names": dumps(entry.names)},
    )


def listed(db: Database) -> list[Import]:
    return [record(Import, row, "names") for row in db.query("select * from imports order by number")]


def origins(db: Database, split: Split, ids: Collection[str]) -> dict[str, Import]:
    """Returns the import that added each of these examples. They are only ever appended, in the order of imports."""
    entries = [each for each in reversed(listed(db)) if each.split == split]
    newest_first = db.execute("select id from examples where split = ? order by row desc", [split])
    sources = (entry for entry in entries for _ in range(entry.added))
    return {each: entry for (each,), entry in zip(newest_first, sources, strict=False) if each in ids}


def forget(db: Database, entry: Import) -> None:
    db.execute("delete from imports where number = ?", [entry.number])
    db.execute("delete from settings where name = ?", [f"layout {entry.number}"])


def label_key(entry: Import) -> str:
    return entry.label_prefix + uuid4().hex


def renamed_row(row: LabelRow, label: Label, suggestion: Label = None) -> LabelRow:
    """Returns the row that replaces this one under new names. An import's label stays that import's."""
    key = (row.key[: row.key.rindex("-") + 1] if row.key.startswith(_LABEL_KEY) else "") + uuid4().hex
    return LabelRow(row.example_id, label, row.source, row.author, row.key, None, suggestion, key)


def held_out(db: Database) -> set[str]:
    """Returns the digests of the texts that a test share sent to the test set."""
    return {each for (each,) in db.execute("select digest from held_out_texts")}


def set_held_out(db: Database, digests: Iterable[str]) -> None:
    db.execute("delete from held_out_texts")
    db.conn.executemany("insert into held_out_texts values (?)", ([each] for each in sorted(digests)))


def conll_exports(db: Database) -> list[int]:
    """Returns the ids of the runs whose predictions were exported as CoNLL."""
    return [run_id for (run_id,) in db.execute("select run from conll_exports order by run")]


def add_conll_export(db: Database, run_id: int) -> None:
    db.execute("insert or ignore into conll_exports values (?)", [run_id])


def collected_annotators(db: Database) -> set[str]:
    """Returns the people whose imported labels are their own independent answers."""
    return {name for (name,) in db.execute("select name from collected_annotators")}


def add_collected_annotator(db: Database, name: str) -> None:
    db.execute("insert or ignore into collected_annotators values (?)", [name])


def disable_foreign_keys(db: Database) -> None:
    """Turns off foreign keys, whose checks scan every table for each example. Call it before any change."""
    db.conn.commit()
    db.conn.executescript("pragma foreign_keys = off; begin immediate")


class Removal:
    """One import's removal. `dropped` holds the labels that it brought, and those revealed from its gold."""

    def __init__(self, db: Database, entry: Import) -> None:
        # Examples are only ever appended, in the order of imports.
        later = sum(each.added for each in listed(db) if each.number > entry.number)
        query = "select min(row), max(row) from (select row from examples order by row desc limit ? offset ?)"
        first, last = db.execute(query, [entry.added, later]).fetchone()
        self._db, self._entry = db, entry
        self._values = {"first": first, "last": last, "number": entry.number, "at": entry.at}
        self._values |= {"prefix": entry.label_prefix, "automatic": AUTOMATIC, "imported": IMPORTED}
        db.execute("create temp table dropped (key text primary key, batch, row, replaces)")
        self._run(
            f"""insert into dropped select key, batch, row, replaces from labels where key glob :prefix || '*'
            or ({_ADDED} and source in ('imported', 'revealed') and not key glob 'import-*')
            or ({_GIVEN_GOLD} and source = 'revealed' and at >= :at)"""
        )

    def _run(self, query: str) -> int:
        return self._db.execute(query, self._values).rowcount

    def _exists(self, query: str, **more: object) -> bool:
        return self._db.execute(query, self._values | more).fetchone() is not None

    @property
    def is_empty(self) -> bool:
        changed = "select 1 from dropped union all select 1 from earlier_gold where import = :number"
        return not (self._entry.added or self._exists(changed))

    def is_changed_by(self, later: Import) -> bool:
        """Returns whether a later import has labelled these texts, or replaced these labels or this gold."""
        return self._exists(
            f"""select 1 from labels where key glob :theirs || '*'
            and ({_ADDED} or replaces in (select key from dropped))
            union all select 1 from earlier_gold where import = :later and {_GIVEN_GOLD}""",
            theirs=later.label_prefix,
            later=later.number,
        )

    def work_done(self) -> str | None:
        """Returns the name of a table that holds work on these texts or labels, if any does."""
        edited = f"select 1 from labels where replaces in (select key from dropped) and not {_DROPPED}"
        if self._exists(edited):
            return "labels"
        for key in (key for table in self._db.tables for key in table.foreign_keys):
            rows = f'select 1 from "{key.table}" where "{key.column}" between :first and :last'
            if key.other_table == "examples" and self._exists(f"{rows} and {_WORK.get(key.table, 'true')}"):
                return str(key.table)
        return None

    def replaced_labels(self) -> set[str]:
        """Returns the keys of the labels that will stand again."""
        query = "select replaces from dropped where replaces not in (select key from dropped)"
        return {key for (key,) in self._db.execute(query) if key}

    def earlier_gold(self) -> Iterator[tuple[str, str, Label]]:
        """Yields the id, text and former gold of each example whose gold it replaced."""
        found = self._db.execute(
            "select id, text, label from earlier_gold join examples using (row) where import = ? and label not null",
            [self._entry.number],
        )
        return ((each, text, json.loads(label)) for each, text, label in found)

    def delete(self) -> int:
        """Deletes it all, and returns how many picks went besides its own. The caller restores `earlier_gold`."""
        self._drop_labels()
        picked = f"from picks where {_ADDED} and method != :imported"
        [picks] = self._db.execute(f"select count(*) {picked} and state = 'picked'", self._values).fetchone()
        if self._exists(f"select 1 {picked}"):
            self._run("delete from coverage")
        self._run(f"delete from gold where {_GIVEN_GOLD}")
        self._run(
            """update examples set extra = earlier.extra from earlier_gold earlier
            where earlier.row = examples.row and import = :number"""
        )
        self._run("delete from earlier_gold where import = :number")
        self._run("update picks set stands_in_for = null where stands_in_for between :first and :last")
        self._run(f"delete from note_events where note in (select id from notes where {_ADDED})")
        # A run for notes, suggestions or selection that loses texts must not be reused.
        losing = f"select run from predictions where {_ADDED}"
        self._run(f"update runs set purpose = 'withdrawn' where id in ({losing})")
        for table in (*_WORK, "examples"):
            self._run(f"delete from {table} where {_ADDED}")
        return int(picks)

    def _drop_labels(self) -> None:
        """Deletes the labels, and the picks that were made only to hold them."""
        self._run(f"delete from labels where {_DROPPED}")
        self._run(
            """create temp table unpicked as select batch, row from dropped intersect
            select batch, row from picks where method = :imported except select batch, row from labels
            except select batch, row from flags where thread is not :automatic"""
        )
        for table in ("flags", "seats", "assignments", "picks"):
            self._run(f"delete from {table} where (batch, row) in (select batch, row from unpicked)")


def gave_gold(db: Database) -> set[int]:
    """Returns the numbers of the imports that gave gold to texts that were here before them."""
    return {number for (number,) in db.execute("select distinct import from earlier_gold")}
