"""Undoes what another program did to the untouched cells of an export."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

from sqlite_utils import Database

from verbicl_core.errors import LabelError, UserError
from verbicl_core.formats.base import Draft, ReadOptions
from verbicl_core.formats.labels import native_label
from verbicl_core.records import Example, Row, Split, digest
from verbicl_core.store import examples
from verbicl_core.tasks import Task
from verbicl_core.workflow.data.spreadsheets import cell_value, may_become, name_with_value


class Texts:
    """Finds the project's text for a row whose text or context has had its numbers or line ends rewritten."""

    def __init__(self, db: Database, task: Task) -> None:
        self._db, self._task = db, task

    @cached_property
    def _by_value(self) -> dict[tuple[Split, str], list[str]]:
        ids = defaultdict(list)
        for example, _ in examples.everything(self._db):
            ids[example.split, _value(example)].append(example.id)
        return dict(ids)

    def restored(self, side: Split, row: Row) -> Row | None:
        """Returns the row with the project's text and context, or None if the project has none like them."""
        if not (self._by_value and (ids := self._by_value.get((side, _value(row))))):
            return None
        [ours] = examples.with_ids(self._db, side, [row.id if row.id and row.id in ids else ids[0]]).values()
        try:
            label = native_label(ours.text, row.label, self._task, Draft(self._task.spec, ReadOptions()))
        except LabelError as error:
            raise UserError(
                f'Nothing was imported, because the text of "{ours.id}" was changed in the file, and its label '
                f"does not fit the project's text. {error}"
            ) from error
        return replace(row, text=ours.text, context=ours.context, label=label)


def _value(row: Row | Example) -> str:
    return digest([cell_value(row.text), {name: cell_value(each) for name, each in row.context.items()}])


class Classes:
    """Tells a class that a program rewrote from one that a person changed.

    `pairs` gives each row's class as it was exported and as it is now. A program rewrites a class wherever it
    occurs, so a class that is still in the file was not turned into anything but a form of the same value.
    """

    def __init__(self, names: list[str], pairs: Iterable[tuple[str | None, str]]) -> None:
        counts = Counter(pairs)
        cells = {cell for _, cell in counts}
        values = set(map(cell_value, cells))
        self._rewritten: set[tuple[str | None, str]] = set()
        self.meant: dict[str, str] = {}
        for (name, cell), _ in counts.most_common():
            if name is None or name == cell:
                continue
            if cell_value(name).casefold() == cell_value(cell).casefold():
                if cell not in names or name not in cells:
                    self._rewritten.add((name, cell))
            elif cell_value(name) not in values and may_become(name, cell):
                is_unknown = cell not in names and not name_with_value(cell, names)
                if is_unknown and name not in self.meant.values():
                    self._rewritten.add((name, cell))
                    self.meant.setdefault(cell, name)

    def restored(self, exported: str | None, cell: str) -> str:
        """Returns the class that the cell stands for."""
        return exported if exported and (exported, cell) in self._rewritten else self.meant.get(cell, cell)
