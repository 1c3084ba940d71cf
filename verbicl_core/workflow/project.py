"""An open project: its file, who is working on it, and its settings."""

import copy
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self
from uuid import uuid4

from sqlite_utils import Database

from verbicl_core.errors import UserError
from verbicl_core.models import Cap, Metered, RunContext, check_settings
from verbicl_core.models.spending import check_cap
from verbicl_core.predictors.icl.recipe import RECOMMENDED, Recipe
from verbicl_core.predictors.student.base import StudentSettings
from verbicl_core.records import (
    EncoderSettings,
    Json,
    ModelSettings,
    Progress,
    TaskSpec,
    Term,
    digest,
    from_json,
    silent,
)
from verbicl_core.store import database, replies, settings
from verbicl_core.tasks import Task, Vocabulary, task_for
from verbicl_core.workflow.accounts import local_user
from verbicl_core.workflow.roles import Ability, Person
from verbicl_core.workflow.stored_replies import StoredReplies


@dataclass(frozen=True)
class Settings:
    """`named` lists the vocabularies that a person has fixed; the others are learnt from the pool.

    With no `encoder`, one is chosen to suit the pool. With no `writer`, `model` also writes the notes.
    `cap` is the most, in US dollars, that one job or command may spend.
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
    cap: float | None = None
    student: StudentSettings = field(default_factory=StudentSettings)

    @property
    def models(self) -> tuple[ModelSettings, ...]:
        return (self.model, self.writer) if self.writer else (self.model,)


class Project:
    """Keeps its state in the file, so any number of threads and processes may have one open.

    Each way into the file checks the role of its `person`. A caller that names no ability gets a strict one,
    so a new function is closed to annotators, and changes nothing for anyone but an owner.
    """

    _cap: Cap | None = None
    _chosen_cap: float | None = None
    _check_cancelled: Callable[[], None] | None = None

    def __init__(self, path: str | Path, author: str | Person | None = None) -> None:
        """Opens a project, or raises UserError. An author who is given by name, or not at all, is an owner."""
        self.path = Path(path).expanduser().absolute()
        self.person = author if isinstance(author, Person) else Person(author or local_user().name, "owner")
        if not self.path.is_file():
            raise UserError(
                f"There is no project at {path}. Give the whole file name, or make one with `verbicl init`."
            )
        database.prepare(self.path)

    @classmethod
    def create(
        cls,
        path: str | Path,
        kind: str,
        labels: Iterable[str | Term] = (),
        *,
        schema: Json = None,
        author: str | None = None,
    ) -> Self:
        """Makes a project for this kind of task. With no `labels`, their names are learnt from the pool.

        A `schema` gives a task its fields. It is a pydantic model, or a JSON Schema as a dictionary or a file's path.
        Raises UserError if the file exists, the kind is unknown or the schema is unsupported.
        """
        spec = TaskSpec(kind, checked_terms(Term(each) if isinstance(each, str) else each for each in labels))
        task = task_for(spec)
        if schema is not None:
            if spec.labels:
                raise UserError("A schema names its own fields. Leave the labels out.")
            terms, description = task.read_schema(schema)
            spec = TaskSpec(kind, terms, guidelines=description)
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

    @property
    def author(self) -> str:
        return self.person.name

    def granted(self, ability: Ability) -> Self:
        """Returns this project with an owner's powers, for a step that anyone with this ability may take."""
        self.person.require(ability)
        granted = copy.copy(self)
        granted.person = replace(self.person, role="owner")
        return granted

    def read(self, ability: Ability = "see_results") -> AbstractContextManager[Database]:
        self.person.require(ability)
        return database.reading(self.path)

    def write(self, ability: Ability = "manage") -> AbstractContextManager[Database]:
        self.person.require(ability)
        return database.writing(self.path)

    @property
    def settings(self) -> Settings:
        with self.read("spend") as db:
            return read_settings(db)

    @property
    def uid(self) -> str:
        return self.granted("open").settings.uid

    @property
    def task(self) -> Task:
        return task_for(self.granted("open").settings.spec)

    @property
    def replies(self) -> Metered:
        """Returns the stored replies with the cap. Outside `capped`, each caller has the saved cap to itself."""
        saved = self.settings
        cap = self._cap or (None if saved.cap is None else Cap(saved.cap))
        return Metered(StoredReplies(self.path), cap, saved.models)

    def context(self, concurrency: int | None = None, progress: Progress = silent) -> RunContext:
        """Returns what this project's slow work runs in. The concurrency defaults to the saved one."""
        check_cancelled = self._check_cancelled or (lambda: None)
        return RunContext(self.replies, concurrency or self.settings.concurrency, progress, check_cancelled)

    def cancellable(self, check_cancelled: Callable[[], None]) -> Self:
        """Returns this project with a function that is called while a model is awaited, and raises to stop."""
        cancellable = copy.copy(self)
        cancellable._check_cancelled = check_cancelled
        return cancellable

    @contextmanager
    def capped(self, dollars: float | None = None, work: str = "", *, ends: bool = True) -> Iterator[Self]:
        """Yields this project with one cap on all that is done through it: `dollars`, or else the saved one.

        Spending counts under the name `work` until a block that `ends` the work finishes without an exception.
        Work that reaches the cap raises CapReached.

        >>> with project.capped(2) as capped:
        ...     capped.predict()
        """

        def record(spent: float, held: float) -> None:
            with self.write("spend") as db:
                replies.add_to_cap(db, work, spent, held)

        self.person.require("spend" if dollars is None else "manage")
        chosen, dollars = dollars, self.settings.cap if dollars is None else dollars
        with self._lock_work(work) if work and dollars is not None else nullcontext():
            with self.read() as db:
                spent, held = replies.cap_used(db, work)
            capped = copy.copy(self)
            capped._chosen_cap = chosen
            capped._cap = cap = None if dollars is None else Cap(dollars, spent, held, record, work)
            yield capped
            if ends and (cap or spent or held):
                with self.write("spend") as db:
                    replies.reset_cap(db, work)

    def taking_up(self, work: str | None, dollars: float | None) -> AbstractContextManager[Self]:
        """Goes on with other `work`, under its cap of `dollars` unless `capped` was given another."""
        if work is None or (self._cap and self._cap.work == work):
            return nullcontext(self)
        return self.capped(dollars if self._chosen_cap is None else self._chosen_cap, work)

    def _lock_work(self, work: str) -> AbstractContextManager[object]:
        """Locks this work, since two processes at it would each spend the whole of its cap."""
        if claim := StoredReplies(self.path).claim(digest(["work", work])):
            return claim
        raise UserError("The same command is already running on this project. Wait for it, or stop it.")

    def configure(self, **changes: Any) -> None:
        """Changes the named fields of Settings."""
        with self.write() as db:
            changed = replace(read_settings(db), **changes)
            for model in changed.models:
                check_settings(model)
            if changed.cap is not None:
                check_cap(changed.cap)
            write_settings(db, changed)

    def backup(self, target: str | Path) -> None:
        """Copies the project to a new file, while others go on working. Raises UserError if that file exists."""
        self.person.require("manage")
        if Path(target).exists():
            raise UserError(f"{target} already exists. Choose another name for the backup.")
        database.copy(self.path, Path(target))

    def backup_bytes(self) -> bytes:
        with TemporaryDirectory() as folder:
            self.backup(target := Path(folder, self.path.name))
            return target.read_bytes()


def read_settings(db: Database) -> Settings:
    stored = settings.get(db, "project")
    if stored is None:
        raise UserError("This project file was never finished. Delete it and make it again.")
    return from_json(Settings, stored)


def write_settings(db: Database, changed: Settings) -> None:
    settings.put(db, "project", changed)


def checked_terms(terms: Iterable[Term]) -> tuple[Term, ...]:
    tidy = tuple(
        replace(term, name=" ".join(term.name.split()), definition=term.definition.strip())
        for term in terms
        if term.name.strip()
    )
    seen = set()
    for term in tidy:
        if term.name.casefold() in seen:
            raise UserError(
                f'The name "{term.name}" is listed twice. Names must differ by more than letter case.'
            )
        seen.add(term.name.casefold())
    return tidy
