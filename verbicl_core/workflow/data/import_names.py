"""The names that an import's labels use, against the project's own."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace

from sqlite_utils import Database

from verbicl_core.errors import UserError
from verbicl_core.records import Label, Row, Split, Term
from verbicl_core.store import examples
from verbicl_core.tasks import Task, Vocabulary, quoted, task_for
from verbicl_core.workflow.data.renaming import names_in, project_spellings, renamed, respell_test_gold
from verbicl_core.workflow.project import read_settings, write_settings


class Names:
    """Puts rows into the project's spelling as they pass, and counts them by split."""

    def __init__(self, db: Database) -> None:
        self.rows, self.labelled = Counter[Split](), Counter[Split]()
        self._db, self._task = db, task_for(read_settings(db).spec)
        self._spellings: dict[Vocabulary, dict[str, str]] = {}
        self._seen: set[tuple[Split, Vocabulary, str]] = set()
        self.learnt: dict[Vocabulary, list[str]] = {}
        self._in_pool: list[Label] = []  # enough of its labels to show every name

    @property
    def remarks(self) -> list[str]:
        pairs = (pair for names in self._spellings.values() for pair in sorted(names.items()))
        return [f'"{old}" was read as "{new}".' for old, new in pairs]

    def respelt(self, rows: Iterable[tuple[Split, Row]]) -> Iterator[tuple[Split, Row]]:
        for side, row in rows:
            self.rows[side] += 1
            if row.label is None:
                yield side, row
            else:
                self.labelled[side] += 1
                yield side, Row(row.text, row.id, self._label(side, row), row.context, row.extra)

    def _label(self, side: Split, row: Row) -> Label:
        label = self._task.validate(row.text, row.label)
        used = {(side, each, name) for each, names in self._task.names(label).items() for name in names}
        if shows_more := not used <= self._seen:
            self._seen |= used
            for each, spellings in project_spellings(self._db, self._task, [label]).items():
                self._spellings.setdefault(each, {}).update(spellings)
        label = renamed(self._task, row.text, label, self._spellings)
        if shows_more and side == "pool":
            self._in_pool.append(label)
        return label

    def learn(self) -> Task:
        """Adds the pool's new names to the project, unless a person has fixed its names."""
        current, task = read_settings(self._db), self._task
        for vocabulary, used in names_in(task, self._in_pool).items():
            self.learnt[vocabulary] = new = sorted(used - {*task.allowed(vocabulary)})
            if new and vocabulary in current.named:
                raise UserError(
                    f"Nothing was imported, because the file uses {quoted(new[:10])} and the project's "
                    f"{vocabulary} are {quoted(task.allowed(vocabulary))}. Rename them in the file, or add "
                    "them to the project."
                )
            task = task_for(task.with_terms(vocabulary, (*task.terms(vocabulary), *map(Term, new))))
        write_settings(self._db, replace(current, spec=task.spec))
        return task


def settle_test_names(db: Database, task: Task) -> list[str]:
    """Gives the test gold the project's spelling, and remarks on names that only it uses."""
    if project_spellings(db, task, examples.distinct_gold(db, "test")):
        respell_test_gold(db, task)
    if not task.spec.labels:
        return []
    used = set().union(*names_in(task, examples.distinct_gold(db, "test")).values())
    unknown = sorted(used - {*task.allowed(), *task.allowed("roles")})
    if len(unknown) == len(used) > 1:
        raise UserError(
            f"Nothing was imported, because the test gold uses {quoted(unknown[:10])} and the project's labels "
            f"are {quoted(task.allowed()[:10])}. Rename them so that they match."
        )
    warning = (
        f"Only the test gold uses {quoted(unknown[:10])}. The model is not told of it, so it will be missed."
    )
    return [warning] if unknown else []
