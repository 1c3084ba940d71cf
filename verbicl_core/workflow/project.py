"""An open project: its file, who is working on it, and its settings."""

import getpass
from collections.abc import Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self
from uuid import uuid4

from sqlite_utils import Database

from verbicl_core.errors import UserError
from verbicl_core.models import Reply, check_settings
from verbicl_core.prompting.recipe import RECOMMENDED, Recipe
from verbicl_core.records import EncoderSettings, ModelSettings, TaskSpec, Term, from_json, to_json
from verbicl_core.store import database, replies, settings
from verbicl_core.tasks import Task, Vocabulary, task_for

SUFFIX = ".verbicl"


@dataclass(frozen=True)
class Settings:
    """`named` lists the vocabularies that a person has fixed; the others are learnt from the pool.

    With no `encoder`, one is chosen to suit the pool. With no `writer`, `model` also writes the notes.
    """

    spec: TaskSpec
    uid: str
    named: tuple[Vocabulary, ...] = ()
    provenance: str = ""
    encoder: EncoderSettings | None = None
    model: ModelSettings = field(default_factory=ModelSettings)
    writer: ModelSettings | None = None
    recipe: Recipe = RECOMMENDED
    concurrency: int = 8
    suggestions: bool = False


class Project:
    """Holds no state but the path, so any number of threads and processes may have one open."""

    def __init__(self, path: str | Path, author: str | None = None) -> None:
        self.path = Path(path).expanduser().absolute()
        self.author = author or default_author()
        if not self.path.is_file():
            raise UserError(f"There is no project at {path}. Make one with `verbicl init`.")
        database.prepare(self.path)

    @classmethod
    def create(
        cls, path: str | Path, kind: str, labels: Iterable[str | Term] = (), *, author: str | None = None
    ) -> Self:
        """With no labels, they are learnt from the pool."""
        spec = TaskSpec(kind, checked_terms(Term(each) if isinstance(each, str) else each for each in labels))
        task_for(spec)
        path = Path(path).expanduser()
        if path.exists():
            raise UserError(f"{path} already exists. Choose another name.")
        path.parent.mkdir(parents=True, exist_ok=True)
        database.create(path)
        with database.writing(path) as db:
            write_settings(db, Settings(spec, uid=uuid4().hex, named=("labels",) if spec.labels else ()))
        return cls(path, author)

    @property
    def name(self) -> str:
        return self.path.stem

    def read(self) -> AbstractContextManager[Database]:
        return database.reading(self.path)

    def write(self) -> AbstractContextManager[Database]:
        return database.writing(self.path)

    @property
    def settings(self) -> Settings:
        with self.read() as db:
            return read_settings(db)

    @property
    def task(self) -> Task:
        return task_for(self.settings.spec)

    @property
    def replies(self) -> "StoredReplies":
        return StoredReplies(self)

    def configure(self, **changes: Any) -> None:
        """Changes the named fields of Settings."""
        with self.write() as db:
            changed = replace(read_settings(db), **changes)
            for model in filter(None, (changed.model, changed.writer)):
                check_settings(model)
            write_settings(db, changed)

    def backup(self, target: str | Path) -> None:
        if Path(target).exists():
            raise UserError(f"{target} already exists. Choose another name for the backup.")
        database.copy(self.path, Path(target))

    def backup_bytes(self) -> bytes:
        with TemporaryDirectory() as folder:
            self.backup(target := Path(folder, self.path.name))
            return target.read_bytes()


@dataclass(frozen=True)
class StoredReplies:
    """The project's reply cache and ledger, as the models layer wants them."""

    project: Project

    def get(self, key: str) -> Reply | None:
        with self.project.read() as db:
            stored = replies.get(db, key)
        return from_json(Reply, stored) if stored else None

    def put(self, key: str, model: ModelSettings, reply: Reply) -> None:
        with self.project.write() as db:
            replies.put(db, key, model.name, to_json(reply), reply.usage)


def default_author() -> str:
    return getpass.getuser()


def read_settings(db: Database) -> Settings:
    stored = settings.get(db, "project")
    if stored is None:
        raise UserError("This project file was never finished. Delete it and make it again.")
    return from_json(Settings, stored)


def write_settings(db: Database, changed: Settings) -> None:
    settings.put(db, "project", changed)


def checked_terms(terms: Iterable[Term]) -> tuple[Term, ...]:
    tidy = tuple(
        Term(" ".join(term.name.split()), term.definition.strip()) for term in terms if term.name.strip()
    )
    seen = set()
    for term in tidy:
        if term.name.casefold() in seen:
            raise UserError(
                f'The name "{term.name}" is listed twice. Names must differ by more than letter case.'
            )
        seen.add(term.name.casefold())
    return tidy
