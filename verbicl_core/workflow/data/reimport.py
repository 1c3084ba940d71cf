"""An export that comes back. Only what someone has changed in it is news.

Taken whole, it would make the model's answers gold or finished labels, put an audit's labels into prompts,
and undo whatever has been labelled since.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import accumulate

from sqlite_utils import Database

from verbicl_core.errors import LabelError, UserError
from verbicl_core.formats.base import ReadOptions, ReadState, Remarks
from verbicl_core.formats.labels import native_label
from verbicl_core.formats.spans import without_overlap
from verbicl_core.records import Example, Json, Label, Row, Split, digest
from verbicl_core.store import examples, imports, runs, vocabulary
from verbicl_core.store.staging import CHECK as CHECK
from verbicl_core.tasks import Renames, Task, task_for
from verbicl_core.workflow.data.renames import renamed
from verbicl_core.workflow.data.spreadsheets import cell_value, may_become, name_with_value
from verbicl_core.workflow.project import Project, read_settings
from verbicl_core.workflow.wording import counted

MAKERS = ("person", "gold", "model")
# These describe a prediction, and not the correction that has taken its place.
_OF_THE_PREDICTION = ("status", "confidence", "answered_by", "dropped")


def label_check(label: Label, labelled_by: Json) -> str:
    """What an export writes beside a label. The letter keeps a spreadsheet from reading it as a number."""
    return f"c{digest([label, labelled_by])[:8]}"


def is_export(rows: Sequence[Row]) -> bool:
    return bool(rows) and CHECK in rows[0].extra


class Returning:
    """Takes the label off a row that is as it was exported, or is a model's, where the project has its text."""

    def __init__(self, db: Database, rows: Sequence[Row], as_labels: bool, is_conll: bool = False) -> None:
        self._db, self._as_labels, self._task = db, as_labels, task_for(read_settings(db).spec)
        self._by_model, self._corrected, self._unchanged = Counter[Split](), Counter[Split](), 0
        self._tokenised, self._as_predicted = Tokenised(db, self._task) if is_conll else None, 0
        self._texts, renames = Texts(db, self._task), vocabulary.renames_since(db)
        # A reader gives a name today's letter case, which may not be the one that it was exported in.
        self._earlier_case: Renames = {
            each: {new: old for old, new in names.items() if old.casefold() == new.casefold()}
            for each, names in renames.items()
        }
        classes = [*self._task.choices, *renames.get("labels", {})] if self._task.choices else []
        self._class_of = {label_check(name, maker): name for name in classes for maker in MAKERS}
        checked = rows if classes and is_export(rows) else ()
        pairs = (self._classes_of(row) for row in checked if row.label is not None)
        self._classes = Classes(list(self._task.choices), pairs)

    @property
    def remarks(self) -> list[str]:
        by_model = self._by_model.total()
        remarks = {
            f"A model's labels for texts that were here already, not taken: {by_model:,}. To vouch for one, "
            'write "person" in its "labelled_by".': by_model,
            f"Labels that are a model's predictions as they were exported, not taken: {self._as_predicted:,}. "
            'To vouch for them, use a format with a "labelled_by", such as JSONL.': self._as_predicted,
            f"Labels that are as they were exported, not taken: {self._unchanged:,}.": self._unchanged,
        }
        return [
            *(f'"{cell}" was read as "{name}".' for cell, name in self._classes.meant.items()),
            *(said for said, applies in remarks.items() if applies),
        ]

    def sifted(self, rows: Iterable[tuple[Split, Row]]) -> Iterator[tuple[Split, Row]]:
        for side, row in rows:
            if self._tokenised:
                yield side, self._sift_tokens(side, row, self._tokenised)
            else:
                yield side, self._sift(side, row) if CHECK in row.extra or _maker(row) == "model" else row
        if left_out := self._corrected["test"] and self._by_model["test"]:
            raise UserError(
                f"Nothing was imported. Beside its corrections, the file has {counted(left_out, 'test prediction')} "
                "still credited to the model, and a score on the corrections alone would be far too low. If you "
                'have checked every row, delete the column "labelled_by".'
            )

    def _classes_of(self, row: Row) -> tuple[str | None, str]:
        """Returns the row's class as it was exported, if its check tells, and as it is now."""
        return self._class_of.get(str(row.extra.get(CHECK))), self._task.validate(row.text, row.label)

    def _held_in(self, row: Row) -> set[Split]:
        return examples.splits_with(self._db, Example("", row.text, row.context).fingerprint)

    def _sift_tokens(self, side: Split, row: Row, tokenised: Tokenised) -> Row:
        if side not in self._held_in(row):
            row = tokenised.respaced(side, row) or row
        # True gold agrees with a good model too, and a score without those rows would be far too low.
        if self._as_labels and side == "pool" and tokenised.is_exported_prediction(row):
            self._as_predicted += 1
            return replace(row, label=None)
        return row

    def _sift(self, side: Split, row: Row) -> Row:
        if not (held_in := self._held_in(row)) and (known := self._texts.restored(side, row)):
            row, held_in = known, {side}
        check, maker = row.extra.get(CHECK), _maker(row)
        if row.label is None:
            return row
        if self._class_of:
            row = replace(row, label=self._classes.restored(*self._classes_of(row)))
        if check and not self._is_unchanged(row):
            self._corrected[side] += maker == "model"
            extra = {name: each for name, each in row.extra.items() if name not in _OF_THE_PREDICTION}
            return replace(row, extra=extra | {"labelled_by": "person"} if maker else extra)
        if maker == "model" and held_in:
            self._by_model[side] += 1
        elif check and side in held_in and (self._as_labels or side == "test"):
            self._unchanged += 1
        else:
            return row
        return replace(row, label=None)

    def _is_unchanged(self, row: Row) -> bool:
        label = self._task.validate(row.text, row.label)
        spellings = (label, renamed(self._task, row.text, label, self._earlier_case))
        return any(row.extra[CHECK] == label_check(each, _maker(row)) for each in spellings)


def _maker(row: Row) -> str:
    return str(row.extra.get("labelled_by") or "").strip().lower()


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
            label = native_label(ours.text, row.label, ReadState(self._task, ReadOptions()))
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


def note_export(project: Project, run_id: int) -> None:
    """Other tools' readers would trip over a mark in the file, so the project remembers the run instead."""
    with project.read() as db:
        if run_id in imports.conll_exports(db):
            return
    # An export must still work from a project that cannot be written.
    with suppress(UserError), project.write() as db:
        imports.add_conll_export(db, run_id)


class Tokenised:
    """Compares texts and spans with all spaces left out."""

    def __init__(self, db: Database, task: Task) -> None:
        self._db, self._task = db, task

    @cached_property
    def _ids(self) -> dict[tuple[Split, str], str]:
        return {(each.split, _unspaced(each.text)): each.id for each, _ in examples.everything(self._db)}

    @cached_property
    def _exported(self) -> set[str]:
        keys = set()
        for run_id in imports.conll_exports(self._db):
            renames = vocabulary.renames_since(self._db, run_id)
            for example, prediction in runs.predictions(self._db, run_id):
                if prediction.answer:
                    label = renamed(self._task, example.text, prediction.answer.label, renames)
                    keys.add(_key(example.text, without_overlap(label, Remarks())))
        return keys

    def respaced(self, side: Split, row: Row) -> Row | None:
        """Returns the row with the project's text, or None if the project has none with the same characters."""
        if not (self._ids and (id_ := self._ids.get((side, _unspaced(row.text))))):
            return None
        ours = examples.with_ids(self._db, side, [id_])[id_]
        places = [at for at, each in enumerate(ours.text) if not each.isspace()]
        spans = [
            {"start": places[start], "end": places[end - 1] + 1, "type": type_}
            for start, end, type_ in _spans(row.text, row.label or [])
        ]
        label = None if row.label is None else self._task.validate(ours.text, spans)
        return replace(row, text=ours.text, context=ours.context, label=label)

    def is_exported_prediction(self, row: Row) -> bool:
        return row.label is not None and bool(self._exported) and _key(row.text, row.label) in self._exported


def _unspaced(text: str) -> str:
    return digest("".join(text.split()))


def _spans(text: str, label: Label) -> list[tuple[int, int, str]]:
    before = [0, *accumulate(not each.isspace() for each in text)]
    return sorted((before[span["start"]], before[span["end"]], span["type"]) for span in label)


def _key(text: str, label: Label) -> str:
    return digest([_unspaced(text), _spans(text, label)])
