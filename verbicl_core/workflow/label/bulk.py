"""Saving many labels at once, from a notebook or a sheet."""

from collections.abc import Iterable
from uuid import uuid4

from verbicl_core.errors import LabelError, UserError
from verbicl_core.formats.base import ReadOptions, ReadState
from verbicl_core.formats.labels import label_reader, native_label
from verbicl_core.records import Json
from verbicl_core.workflow.data.renames import project_spellings, renamed
from verbicl_core.workflow.label.annotations import Save, save_label
from verbicl_core.workflow.label.queue import DEMONSTRATIONS, Batch, whole_queue
from verbicl_core.workflow.project import Project

_LISTS = {"demonstration": "picks", "reference": "test texts to label", "audit": "audit", "review": "review"}


def save_labels(project: Project, given: Iterable[tuple[str, Json]], batch: Batch = DEMONSTRATIONS) -> int:
    """Saves each id's label as this person's, and returns how many were new or changed.

    A label may be in any form that a file's cell could hold, and a blank one is passed over. Raises UserError, before
    it saves any, if a text is not in the batch or its label does not fit the task.
    """
    queue = whole_queue(project, batch)
    task, entries = queue.task, {entry.example.id: entry for entry in queue.entries}
    state, saves = ReadState(task, ReadOptions(label_column="label")), dict[str, Save]()
    for line, (name, cell) in enumerate(given):
        state.add(line, {"id": name, "label": cell})
    label_of = label_reader(state)
    with project.read() as db:
        for line, record in (each for each in state.records if each[1]["label"] not in (None, "")):
            if (entry := entries.get(name := record["id"])) is None:
                raise UserError(
                    f'Nothing was saved, because the text "{name}" is not in the {_LISTS[batch.purpose]}. Name the '
                    "list that it came from, or import it as a finished label."
                )
            text, saved = entry.example.text, entry.saved
            with state.catching(line):
                if (label := native_label(text, label_of(record), state)) is None:
                    continue
                label = renamed(task, text, label, project_spellings(db, task, [label]))
                task.check_names(label)
                if name in saves and not task.same(text, saves[name].label, label):
                    raise LabelError("The text is given twice, with different labels.")
                saves[name] = Save(uuid4().hex, name, label, saved.key if saved else None)
            if state.problems:
                cause = state.problems[0].cause
                raise LabelError(f'Nothing was saved, because the label of "{name}" does not fit. {cause}')

    def is_change(save: Save) -> bool:
        entry = entries[save.example_id]
        return (
            not entry.saved
            or bool(entry.rivals)
            or not task.same(entry.example.text, entry.saved.label, save.label)
        )

    return sum(save_label(project, save, batch) for save in filter(is_change, saves.values()))
