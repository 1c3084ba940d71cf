"""The home folder: listing, creating, uploading, renaming, deleting and restoring its projects."""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path, PureWindowsPath
from sqlite3 import DatabaseError

from sqlite_utils import Database

from verbicl_core.errors import UserError
from verbicl_core.files import safe_name, temporary_file, temporary_folder
from verbicl_core.paths import SIDE_FILES, SUFFIX
from verbicl_core.records import TaskSpec
from verbicl_core.store import database, jobs, people
from verbicl_core.store.database import checkpoint_wal, is_project
from verbicl_core.store.people import MoveHistory
from verbicl_core.tasks import task_for
from verbicl_core.workflow.jobs import cancel_foreign_jobs
from verbicl_core.workflow.overview import Overview, overview
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.roles import Ability, Forbidden, Person

DELETED = "deleted"


@dataclass(frozen=True)
class Home:
    """The folder as one person may use it. The app reaches every project through this."""

    folder: Path
    person: Person

    def files(self) -> list[Path]:
        return [path for path in project_files(self.folder) if self.person.can_open(path)]

    def files_named(self, names: Iterable[str]) -> list[str]:
        """Returns the file names of these projects, each given by its name, its file's name or its path."""
        files = self.files()
        known = {path.stem: path.name for path in files} | {path.name: path.name for path in files}
        try:
            return [known[Path(name).name] for name in names]
        except KeyError as missing:
            raise UserError(f"There is no project {missing} in {self.folder}. Check its name.") from None

    def open(self, path: Path) -> Project:
        self._check_access(path)
        with _reporting_damage(path):
            cancel_foreign_jobs(path)
        return FollowedProject(path, self.person)

    def new_path(self, name: str) -> Path:
        self.person.require("manage")
        return new_path(self.folder, name)

    def upload(self, name: str, data: bytes) -> Path:
        """Adds an uploaded project file, beside any of the same name. Returns its path."""
        self.person.require("manage")
        with temporary_file(self.folder, name, data) as upload:
            with _reporting_damage(upload):
                cancel_foreign_jobs(upload)
            read_overview(upload)
            path = new_path(self.folder, name_from(name))
            publish(upload, path)
        return path

    def download(self, path: Path) -> bytes:
        self.person.require("manage")
        return self.open(path).backup_bytes()

    def rename(self, path: Path, name: str) -> Path:
        """Renames a project, and returns its new path. Its people keep it, and old links lead to it."""
        self._check_can_move(path, "rename")
        renamed = self.folder / f"{_stem(name)}{SUFFIX}"
        if renamed.name == path.name:
            return path
        # Where file names ignore letter case, the project's own file answers to the new name.
        if renamed.exists() and not renamed.samefile(path):
            raise UserError(f'There is already a project called "{renamed.stem}". Choose another name.')
        _move(self.folder, path, renamed)
        return renamed

    def delete(self, path: Path) -> Path:
        """Takes a project out of the list. Returns where it is kept, for `restore`."""
        self._check_can_move(path, "delete")
        kept = new_path(self.folder / DELETED, path.stem)
        _move(self.folder, path, kept)
        return kept

    def deleted(self) -> dict[Path, str]:
        """Returns each deleted project's path with the name that it had, the last to be deleted first."""
        self.person.require("manage")
        kept = project_files(self.folder / DELETED)
        latest = reversed(_move_histories(self.folder).items())
        named = {
            path: Path(history.names[-1]).stem for path, history in latest if path in kept and history.names
        }
        return named | {path: path.stem for path in kept if path not in named}

    def restore(self, kept: Path) -> Path:
        """Puts a deleted project back, for the same people. If its name is taken, it gets a number."""
        if (name := self.deleted().get(kept)) is None:
            raise UserError(f'"{kept.stem}" is no longer among the deleted projects.')
        path = new_path(self.folder, name)
        _move(self.folder, kept, path)
        return path

    def moved_to(self, file_name: str) -> Path | None:
        """Returns where the project that last had this file name is now, if this person may know."""
        known = {*self.files(), *(self.deleted() if self.person.can("manage") else ())}
        latest = reversed(_move_histories(self.folder).items())
        return next((path for path, history in latest if file_name in history.names and path in known), None)

    def _check_can_move(self, path: Path, verb: str) -> None:
        self.person.require("manage")
        self._check_access(path)
        if not path.exists():
            raise ProjectGone(path)
        working = []
        with suppress(UserError), self.open(path).read() as db:  # No job can run in a damaged file.
            working = jobs.active(db)
        if working:
            raise UserError(f"A job is running in this project. Cancel it or wait for it, then {verb}.")

    def _check_access(self, path: Path) -> None:
        if path.parent != self.folder or not self.person.can_open(path):
            raise Forbidden("This project is not open to you. Ask an owner.")


def project_files(home: Path) -> list[Path]:
    """Returns the projects, newest first. One that was made in the terminal may have any file name."""
    files = [
        path
        for path in home.glob("*")
        if not path.name.endswith((*SIDE_FILES, ".backup", ".lock"))
        and path.name != people.FILE_NAME
        and path.is_file()
        and (path.suffix == SUFFIX or is_project(path))
    ]
    return sorted(files, key=lambda path: (-path.stat().st_mtime, path.name))


def read_overview(path: Path) -> Overview:
    """Returns a project's overview. Raises UserError however the file is damaged."""
    with _reporting_damage(path):
        return overview(Project(path))


def new_path(home: Path, name: str) -> Path:
    """Returns a free path with a name like this one that is safe on any system."""
    return next(path for path in numbered_paths(home, name) if not path.exists())


def numbered_paths(home: Path, name: str) -> Iterator[Path]:
    """Yields the path for this name, and then those for "NAME 2", "NAME 3" and so on."""
    stem = _stem(name)
    return (home / f"{stem}{f' {number}' if number > 1 else ''}{SUFFIX}" for number in count(1))


def name_from(file_name: str) -> str:
    """Makes a project's name from that of its first file."""
    return safe_name(PureWindowsPath(file_name.removesuffix(".gz")).stem.replace("_", " ")) or "Project"


@contextmanager
def build_project(
    path: Path, spec: TaskSpec, provenance: str = "", author: str | None = None
) -> Iterator[Project]:
    """Yields a new project to fill. It appears at `path` only once it is whole."""
    path = path.expanduser()
    if path.exists():
        raise UserError(f"{path} already exists. Choose another name.")
    with temporary_folder(path.parent) as folder:
        project, task = Project.create(Path(folder, path.name), spec.kind, author=author), task_for(spec)
        named = tuple(each for each in task.vocabularies if task.terms(each))
        project.configure(spec=spec, named=named, provenance=provenance)
        yield project
        publish(project.path, path)


@contextmanager
def _reporting_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except (DatabaseError, ValueError, KeyError, TypeError) as error:
        raise UserError(f"{path.name} is damaged. Restore a backup.") from error


def _stem(name: str) -> str:
    if not (stem := safe_name(name.strip().removesuffix(SUFFIX))):
        raise UserError("Give the project a name.")
    return stem


def publish(finished: Path, path: Path) -> None:
    """Moves a finished project to `path`, unless something has taken that name meanwhile."""
    checkpoint_wal(finished)
    try:
        path.touch(exist_ok=False)
    except FileExistsError:
        raise UserError(f"{path} already exists. Choose another name.") from None
    finished.replace(path)


class ProjectGone(database.StorageError):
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
                raise ProjectGone(self.path)
            self.path = found[0]


def identity(path: Path) -> int | None:
    """Returns the file's inode, which it keeps when it is renamed, or None if there is no file."""
    try:
        return path.stat().st_ino
    except FileNotFoundError:
        return None


def _move(home: Path, old: Path, new: Path) -> None:
    """Moves a project's file. People who are limited to it keep it under its new name.

    They lose it while it is deleted, so that a later project of the same name is never open to them by accident.
    """
    here, there = (path.relative_to(home).as_posix() for path in (old, new))
    with people.writing(home) as db:
        history, everyone = people.moves(db).get(here, MoveHistory()), people.listed(db)
        if old.parent == home:
            limited = tuple(row.key for row in everyone if old.name in (row.projects or ()))
            history = MoveHistory((*history.names, old.name), limited)
        for row in everyone:
            if row.projects is not None:
                names = {*row.projects} - {here, there}
                if new.parent == home and row.key in history.people:
                    names.add(new.name)
                people.put(db, replace(row, projects=tuple(sorted(names))))
        people.add_move(db, here, there, history)
        database.move(old, new)


def _move_histories(home: Path) -> dict[Path, MoveHistory]:
    """Returns the earlier names of each file that has been moved, the latest move last."""
    if not (home / people.FILE_NAME).exists():
        return {}
    with people.reading(home) as db:
        return {home / place: history for place, history in people.moves(db).items()}


def first_file_name(project: Project) -> str:
    """Returns the file's original name. It keys the browser's storage, so a rename strands no unsent work."""
    history = _move_histories(project.path.parent).get(project.path, MoveHistory())
    return history.names[0] if history.names else project.path.name
