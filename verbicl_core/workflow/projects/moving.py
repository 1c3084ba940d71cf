"""Moving a project's file within the home folder, so that its people and its open tabs can follow it."""

import sqlite3
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path

from sqlite_utils import Database

from verbicl_core.errors import UserError
from verbicl_core.store import database, moves, people
from verbicl_core.store.moves import Past
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.roles import Ability, Person


class ProjectGone(UserError):
    """The project was deleted after it was opened."""

    def __init__(self, path: Path) -> None:
        super().__init__(f'"{path.stem}" was deleted or moved away, so that was not done.')


class FollowedProject(Project):
    """A project as a tab has it open, perhaps for hours.

    It follows its file to a new name, and never mistakes a later project of the same name for it.
    """

    def __init__(self, path: Path, person: Person) -> None:
        super().__init__(path, person)
        self._identity = identity(self.path)

    def read(self, ability: Ability = "see_results") -> AbstractContextManager[Database]:
        self._follow()
        return super().read(ability)

    def write(self, ability: Ability = "manage") -> AbstractContextManager[Database]:
        self._follow()
        return super().write(ability)

    def _follow(self) -> None:
        if identity(self.path) != self._identity:
            found = [path for path in self.path.parent.iterdir() if identity(path) == self._identity]
            if not found:
                # As a fault of the file, it leaves a browser's unsent work waiting for the project to come back.
                raise ProjectGone(self.path) from sqlite3.OperationalError()
            self.path = found[0]


def identity(path: Path) -> int | None:
    """What a file keeps when it is renamed, and what no other file in its folder has."""
    try:
        return path.stat().st_ino
    except FileNotFoundError:
        return None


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
