"""The history of a project's label names, and each person's unsaved draft of a change to the task."""

import json
from dataclasses import dataclass

from sqlite_utils import Database

from verbicl_core.records import Json, to_json
from verbicl_core.store import database
from verbicl_core.store.database import dumps
from verbicl_core.tasks import Renames, Vocabulary

# It maps each name that there was to its new one, or to None if it was removed.
NewNames = dict[Vocabulary, dict[str, str | None]]


@dataclass(frozen=True)
class NameChange:
    """One change of label names. `names` are all those that there were after it."""

    new_names: NewNames
    names: dict[Vocabulary, list[str]]


def record(db: Database, new_names: NewNames, names: dict[Vocabulary, list[str]]) -> None:
    db.execute(
        "insert into name_changes (new_names, names, last_run) select ?, ?, coalesce(max(id), 0) from runs",
        [dumps(new_names), dumps(names)],
    )


def renames_since(db: Database, run_id: int = 0) -> Renames:
    """Maps each name that was renamed since the run, or since the project began, to its present name."""
    renames: dict[Vocabulary, dict[str, str]] = {}
    for change in _changes_since(db, run_id):
        for vocabulary, new_names in change.new_names.items():
            step = {old: new or old for old, new in new_names.items()}
            earlier = renames.get(vocabulary, {})
            renames[vocabulary] = step | {old: step.get(new, new) for old, new in earlier.items()}
    return {each: {old: new for old, new in names.items() if old != new} for each, names in renames.items()}


def renames_by_change(db: Database) -> list[Renames]:
    """Returns what each change renamed, oldest first. The list only ever grows."""
    return [renames_in(change.new_names) for change in _changes_since(db, 0)]


def renames_in(new_names: NewNames) -> Renames:
    """Leaves out the names that were kept or removed."""
    return {
        each: {old: new for old, new in names.items() if new and new != old}
        for each, names in new_names.items()
    }


def is_stale(db: Database, run_id: int) -> bool:
    """Returns whether the run used other names than today's. A change that was undone does not count."""
    changes = _changes_since(db, run_id)
    if not changes:
        return False
    renames = renames_since(db, run_id)
    return any(
        set(new_names) != set(changes[-1].names[each]) or new_names.keys() & renames[each].keys()
        for each, new_names in changes[0].new_names.items()
    )


def _changes_since(db: Database, run_id: int) -> list[NameChange]:
    rows = db.query("select new_names, names from name_changes where last_run >= ? order by id", [run_id])
    return [database.record(NameChange, row, "new_names", "names") for row in rows]


def draft(db: Database, author: str) -> tuple[Json, dict[str, str]]:
    """Returns this person's unsaved edit, and the saved wording of each part when they began to change it."""
    query = "select changed, added, guidelines, base from task_drafts where author = ?"
    changed, added, guidelines, base = db.execute(query, [author]).fetchone() or ("{}", "{}", None, "{}")
    edit = {"changed": json.loads(changed), "added": json.loads(added), "guidelines": guidelines}
    return edit, json.loads(base)


def set_draft(db: Database, author: str, edit: object, base: dict[str, str]) -> None:
    parts = to_json(edit)
    db.execute(
        "insert or replace into task_drafts values (?, ?, ?, ?, ?)",
        [author, dumps(parts["changed"]), dumps(parts["added"]), parts["guidelines"], dumps(base)],
    )
