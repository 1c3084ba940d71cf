"""Moving a project's file within the home folder, so that its people and its open tabs can follow it."""

from dataclasses import replace
from pathlib import Path

from verbicl_core.store import database, moves, people
from verbicl_core.store.moves import Past
from verbicl_core.workflow.project import Project


def move(home: Path, old: Path, new: Path) -> None:
    """People who are limited to the project keep it under its new name. They lose it while it is deleted.

    So a later project of the same name is never open to them by accident.
    """
    here, there = (path.relative_to(home).as_posix() for path in (old, new))
    with people.writing(home) as db:
        past, everyone = moves.listed(db).get(here, Past()), people.listed(db)
        if old.parent == home:
            limited = tuple(row.key for row in everyone if old.name in (row.projects or ()))
            past = Past((*past.names, old.name), limited)
        for row in everyone:
            if row.projects is not None:
                names = {*row.projects} - {here, there}
                if new.parent == home and row.key in past.people:
                    names.add(new.name)
                people.put(db, replace(row, projects=tuple(sorted(names))))
        moves.record(db, here, there, past)
        database.move(old, new)


def pasts(home: Path) -> dict[Path, Past]:
    """The earlier names of each file that has been moved, the latest move last."""
    if not (home / people.FILE_NAME).exists():
        return {}
    with people.reading(home) as db:
        return {home / place: past for place, past in moves.listed(db).items()}


def first_file_name(project: Project) -> str:
    """It names what a browser keeps for the project, so that a renaming strands no unsent work."""
    past = pasts(project.path.parent).get(project.path, Past())
    return past.names[0] if past.names else project.path.name
