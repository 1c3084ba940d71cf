"""The history of a project's label names, by which an earlier run can be read in today's."""

from dataclasses import dataclass

from sqlite_utils import Database

from verbicl_core.records import from_json
from verbicl_core.store import settings
from verbicl_core.tasks import Renames, Vocabulary

_HISTORY = "name_changes"


@dataclass(frozen=True)
class NameChange:
    """`fates` gives each name there was its new one, or None if it was removed. `last_run` came before it."""

    fates: dict[Vocabulary, dict[str, str | None]]
    names: dict[Vocabulary, list[str]]
    last_run: int


def record(
    db: Database, fates: dict[Vocabulary, dict[str, str | None]], names: dict[Vocabulary, list[str]]
) -> None:
    last_run = db.execute("select coalesce(max(id), 0) from runs").fetchone()[0]
    settings.put(db, _HISTORY, [*_changes_since(db, 0), NameChange(fates, names, last_run)])


def renames_since(db: Database, run_id: int = 0) -> Renames:
    """What each name of that time is called now. With no run, since the project began."""
    renames: dict[Vocabulary, dict[str, str]] = {}
    for change in _changes_since(db, run_id):
        for vocabulary, fates in change.fates.items():
            step = {old: new or old for old, new in fates.items()}
            earlier = renames.get(vocabulary, {})
            renames[vocabulary] = step | {old: step.get(new, new) for old, new in earlier.items()}
    return {each: {old: new for old, new in names.items() if old != new} for each, names in renames.items()}


def renames_by_change(db: Database) -> list[Renames]:
    """What each change renamed, oldest first. The list only ever grows."""
    return [
        {
            each: {old: new for old, new in fates.items() if new and new != old}
            for each, fates in change.fates.items()
        }
        for change in _changes_since(db, 0)
    ]


def is_stale(db: Database, run_id: int) -> bool:
    """Whether the run's model was told other names than today's. A change that was taken back is none."""
    changes = _changes_since(db, run_id)
    if not changes:
        return False
    renames = renames_since(db, run_id)
    return any(
        set(fates) != set(changes[-1].names[each]) or fates.keys() & renames[each].keys()
        for each, fates in changes[0].fates.items()
    )


def _changes_since(db: Database, run_id: int) -> list[NameChange]:
    changes = (from_json(NameChange, each) for each in settings.get(db, _HISTORY, []))
    return [change for change in changes if change.last_run >= run_id]
