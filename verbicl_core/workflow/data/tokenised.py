"""CoNLL that meets the project's texts. It has lost their spacing, and cannot say who gave a label."""

from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import accumulate

from sqlite_utils import Database

from verbicl_core.errors import UserError
from verbicl_core.formats.base import Remarks
from verbicl_core.formats.tags import without_overlap
from verbicl_core.records import Label, Row, Split, digest
from verbicl_core.store import examples, runs, settings, vocabulary
from verbicl_core.tasks import Task
from verbicl_core.workflow.data.renaming import renamed
from verbicl_core.workflow.project import Project

_EXPORTED = "runs_exported_as_conll"


def note_export(project: Project, run_id: int) -> None:
    """Other tools' readers would trip over a mark in the file, so the project remembers the run instead."""
    with project.read() as db:
        if run_id in settings.get(db, _EXPORTED, []):
            return
    # An export must still work from a project that cannot be written.
    with suppress(UserError), project.write() as db:
        settings.put(db, _EXPORTED, sorted({*settings.get(db, _EXPORTED, []), run_id}))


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
        for run_id in settings.get(self._db, _EXPORTED, []):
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
