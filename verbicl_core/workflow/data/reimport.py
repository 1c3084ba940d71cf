"""Recognising an export that is imported again, so that only what someone changed in it is taken.

Taken whole, it would make the model's answers gold or finished labels, put an audit's labels into prompts,
and undo whatever has been labelled since.
"""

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
from verbicl_core.store import examples, imports, labels, runs, vocabulary
from verbicl_core.store.staging import CHECK as CHECK
from verbicl_core.tasks import Renames, Task
from verbicl_core.workflow.data.renames import renamed
from verbicl_core.workflow.data.spreadsheets import cell_value, may_become, name_with_value
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.wording import counted

LABELLED_BY = ("person", "gold", "model")
# These describe a prediction, and not the correction that has taken its place.
_PREDICTION_COLUMNS = ("status", "confidence", "answered_by", "dropped")


def label_check(task: Task, label: Label, labelled_by: Json) -> str:
    """Returns the checksum that an export writes beside a label. Its letter keeps it from being read as a number."""
    return f"c{digest([task.checked_form(label), labelled_by])[:8]}"


def is_export(rows: Sequence[Row]) -> bool:
    return bool(rows) and CHECK in rows[0].extra


class Reimport:
    """Takes the label off a known text's row if it is a model's, or is as it was exported."""

    def __init__(self, db: Database, rows: Sequence[Row], as_labels: bool) -> None:
        self._db, self._rows, self._as_labels = db, rows, as_labels
        self._task, renames = labels.task_of(db), vocabulary.renames_since(db)
        self._by_model, self._corrected, self._unchanged = Counter[Split](), Counter[Split](), 0
        # A reader gives a name today's letter case, which may not be the one that it was exported in.
        self._earlier_case: Renames = {
            each: {new: old for old, new in names.items() if old.casefold() == new.casefold()}
            for each, names in renames.items()
        }
        classes = [*self._task.choices, *renames.get("labels", {})] if self._task.choices else []
        self._class_of = {
            label_check(self._task, name, source): name for name in classes for source in LABELLED_BY
        }
        checked = rows if classes and is_export(rows) else ()
        pairs = (self._classes_of(row) for row in checked if row.label is not None)
        self._classes = RewrittenClasses(list(self._task.choices), pairs)

    @property
    def remarks(self) -> list[str]:
        remarks = [f'"{cell}" was read as "{name}".' for cell, name in self._classes.meant.items()]
        if by_model := self._by_model.total():
            remarks.append(
                f"Predictions for texts that were here already, which were left out: {by_model:,}. To make one a "
                'label, write "person" in its "labelled_by".'
            )
        if self._unchanged:
            remarks.append(
                f"Labels that have not changed since the export, which were left out: {self._unchanged:,}."
            )
        return remarks

    def filtered(self, rows: Iterable[tuple[Split, Row]]) -> Iterator[tuple[Split, Row]]:
        """Yields every row, without its label where that must not be taken."""
        for side, row in rows:
            yield side, self._filter(side, row)
        if left_out := self._corrected["test"] and self._by_model["test"]:
            raise UserError(
                f"Nothing was imported. Beside its corrections, the file has {counted(left_out, 'test prediction')} "
                "still credited to the model, and a score on the corrections alone would be far too low. If you "
                'have checked every row, delete the column "labelled_by".'
            )

    def _filter(self, side: Split, row: Row) -> Row:
        check, source = row.extra.get(CHECK), _labelled_by(row)
        if CHECK not in row.extra and source != "model":
            return row
        if not (held_in := self._splits_with(row)) and (ours := self._similar_example(side, row)):
            row, held_in = self._with_text_of(ours, row), {side}
        if row.label is None:
            return row
        if self._class_of:
            row = replace(row, label=self._classes.restored(*self._classes_of(row)))
        if check and not self._is_unchanged(row):
            self._corrected[side] += source == "model"
            extra = {name: each for name, each in row.extra.items() if name not in _PREDICTION_COLUMNS}
            return replace(row, extra=extra | {"labelled_by": "person"} if source else extra)
        if source == "model" and held_in:
            self._by_model[side] += 1
        elif check and side in held_in and (self._as_labels or side == "test"):
            self._unchanged += 1
        else:
            return row
        return replace(row, label=None)

    def _classes_of(self, row: Row) -> tuple[str | None, str]:
        """Returns the row's class as it was exported, if its check tells, and as it is now."""
        return self._class_of.get(str(row.extra.get(CHECK))), self._task.validate(row.text, row.label)

    def _is_unchanged(self, row: Row) -> bool:
        label = self._task.validate(row.text, row.label)
        spellings = (label, renamed(self._task, row.text, label, self._earlier_case))
        return any(row.extra[CHECK] == label_check(self._task, each, _labelled_by(row)) for each in spellings)

    def _splits_with(self, row: Row) -> set[Split]:
        return examples.splits_with(self._db, Example("", row.text, row.context).fingerprint)

    def _text_key(self, row: Row | Example) -> str:
        """Returns a key that survives a spreadsheet's rewriting of numbers and line ends."""
        return digest([cell_value(row.text), {name: cell_value(each) for name, each in row.context.items()}])

    @cached_property
    def _ids_by_text(self) -> dict[tuple[Split, str], list[str]]:
        ids = defaultdict(list)
        for example, _ in examples.everything(self._db):
            ids[example.split, self._text_key(example)].append(example.id)
        return dict(ids)

    def _similar_example(self, side: Split, row: Row) -> Example | None:
        """Returns the project's example with the row's `_text_key`, and with its id if there are several."""
        if not (self._ids_by_text and (ids := self._ids_by_text.get((side, self._text_key(row))))):
            return None
        id_ = row.id if row.id and row.id in ids else ids[0]
        return examples.with_ids(self._db, side, [id_])[id_]

    def _with_text_of(self, ours: Example, row: Row) -> Row:
        try:
            label = native_label(ours.text, row.label, ReadState(self._task, ReadOptions()))
        except LabelError as error:
            raise UserError(
                f'Nothing was imported, because the text of "{ours.id}" was changed in the file, and its label '
                f"does not fit the project's text. {error}"
            ) from error
        return replace(row, text=ours.text, context=ours.context, label=label)


def _labelled_by(row: Row) -> str:
    return str(row.extra.get("labelled_by") or "").strip().lower()


class RewrittenClasses:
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


class ConllReimport(Reimport):
    """CoNLL loses spacing and cannot say who gave a label, so its rows are compared with the runs exported as CoNLL."""

    _not_taken = _taken_as_gold = 0

    @property
    def remarks(self) -> list[str]:
        remarks = []
        if self._not_taken:
            remarks.append(
                f"Predictions that have not changed since the export, which were left out: {self._not_taken:,}. "
                'To make them labels, use a format with a "labelled_by", such as JSONL.'
            )
        if self._taken_as_gold:
            remarks.append(
                f"Gold labels that equal a prediction that was exported as CoNLL: {self._taken_as_gold:,}. If they "
                "came from that export and nobody checked them, scores will be too high: remove this import."
            )
        return remarks

    def _filter(self, side: Split, row: Row) -> Row:
        if side not in self._splits_with(row) and (ours := self._similar_example(side, row)):
            row = self._with_text_of(ours, row)
        if row.label is None or not self._exported_runs:
            return row
        key = _conll_key(row.text, row.label)
        if not any(key in run for run in self._exported_runs):
            return row
        # True gold agrees with a good model too, and a score without those rows would be far too low.
        if (self._as_labels and side == "pool") or key in self._repeated_whole:
            self._not_taken += 1
            return replace(row, label=None)
        self._taken_as_gold += 1
        return row

    @cached_property
    def _exported_runs(self) -> list[set[str]]:
        """Returns the keys of each exported run's predictions, in today's names."""
        exported = []
        for run_id in imports.conll_exports(self._db):
            renames, keys = vocabulary.renames_since(self._db, run_id), set()
            for example, prediction in runs.predictions(self._db, run_id):
                if prediction.answer:
                    label = renamed(self._task, example.text, prediction.answer.label, renames)
                    keys.add(_conll_key(example.text, without_overlap(label, Remarks())))
            exported.append(keys)
        return exported

    @cached_property
    def _repeated_whole(self) -> set[str]:
        """Returns the keys of the runs that the file repeats without one correction, which would score 100%."""
        in_file = {_conll_key(row.text, row.label) for row in self._rows if row.label is not None}
        return {key for run in self._exported_runs if run <= in_file for key in run}

    def _text_key(self, row: Row | Example) -> str:
        return digest("".join(row.text.split()))

    def _with_text_of(self, ours: Example, row: Row) -> Row:
        offsets = [at for at, each in enumerate(ours.text) if not each.isspace()]
        spans = [
            {"start": offsets[start], "end": offsets[end - 1] + 1, "type": type_}
            for start, end, type_ in _unspaced_spans(row.text, row.label or [])
        ]
        label = None if row.label is None else self._task.validate(ours.text, spans)
        return replace(row, text=ours.text, context=ours.context, label=label)


def record_conll_export(project: Project, run_id: int) -> None:
    """Records in the project that a run was exported, since other tools would trip over a mark in the file."""
    with project.read() as db:
        if run_id in imports.conll_exports(db):
            return
    # An export must still work from a project that cannot be written.
    with suppress(UserError), project.write() as db:
        imports.add_conll_export(db, run_id)


def _unspaced_spans(text: str, label: Label) -> list[tuple[int, int, str]]:
    """Returns the spans with offsets that count no spaces."""
    before = [0, *accumulate(not each.isspace() for each in text)]
    return sorted((before[span["start"]], before[span["end"]], span["type"]) for span in label)


def _conll_key(text: str, label: Label) -> str:
    return digest(["".join(text.split()), _unspaced_spans(text, label)])
