"""Labelling in a file: writing out the texts that wait for a label, and saving the labels that come back."""

import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from verbicl_core.errors import UserError
from verbicl_core.files import writing_whole
from verbicl_core.formats import ReadOptions
from verbicl_core.formats.base import Remarks
from verbicl_core.formats.writer import writer_for
from verbicl_core.records import Example, Row
from verbicl_core.workflow.data.imports import bad_rows, read_file
from verbicl_core.workflow.data.spreadsheets import cell_value, may_become
from verbicl_core.workflow.label.bulk import save_labels
from verbicl_core.workflow.label.queue import DEMONSTRATIONS, Batch, Entry, whole_queue
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.wording import counted

NOTHING_WAITS = "No text is waiting for a label."


@dataclass(frozen=True)
class SavedSheet:
    """Counts the labels that were `saved`, and the texts that are still `waiting` for one."""

    saved: int
    waiting: int
    remarks: list[str]


def waiting_texts(project: Project, batch: Batch = DEMONSTRATIONS) -> list[Example]:
    project.person.require("manage")
    return [entry.example for entry in whole_queue(project, batch).entries if entry.waiting]


def write_sheet(project: Project, path: Path, batch: Batch = DEMONSTRATIONS) -> int:
    """Writes the waiting texts with blank labels, and returns how many. It holds no gold and no prediction."""
    waiting, write = waiting_texts(project, batch), writer_for(path.suffix)
    if not waiting:
        raise UserError(NOTHING_WAITS)
    with writing_whole(path) as file:
        write(
            file,
            [Row(each.text, each.id, None, each.context) for each in waiting],
            project.task.spec,
            Remarks(),
        )
    return len(waiting)


def save_sheet(
    project: Project, path: Path, batch: Batch = DEMONSTRATIONS, replace_labels: bool = False
) -> SavedSheet:
    """Saves a file's labels as this person's. Every row is checked before any is saved.

    A label that is already saved may be newer than the file, so it changes only with `replace_labels`.
    """
    project.person.require("manage")
    queue = whole_queue(project, batch)
    task, reading = queue.task, read_file(path, queue.task.spec, ReadOptions())
    if reading.problems:
        raise UserError(f"Nothing was saved, because {bad_rows(reading, path.name, 'Mend the file.')}")
    by_text, by_id = defaultdict(list), defaultdict(list)
    for each in queue.entries:
        by_text[_comparable(each.example.text)].append(each)
        by_id[cell_value(each.example.id)].append(each)
    given, kept = [], 0
    for row in (row for row in reading.rows if row.label is not None):
        # A spreadsheet may have rewritten a text that looks like a date or a formula.
        rewritten = [
            each for each in by_id[cell_value(row.id or "")] if may_become(each.example.text, row.text)
        ]
        alike = by_text[_comparable(row.text)]
        entry = _entry_for(row, [*alike, *(each for each in rewritten if each not in alike)])
        # A span's offsets are right only for the very text that they were counted in.
        if entry is None or (entry.example.text != row.text and task.shape not in ("class", "classes")):
            raise UserError(
                f'Nothing was saved, because "{row.text[:60]}" is not one of the texts to label here, or '
                "was changed in the file."
            )
        if replace_labels or not entry.saved:
            given.append((entry.example.id, row.label))
        elif not task.same(entry.example.text, entry.saved.label, row.label):
            kept += 1
    saved = save_labels(project, given, batch)
    remarks = (
        [] if any(row.label is not None for row in reading.rows) else [f"{path.name} has no label filled in."]
    )
    if kept:
        remarks.append(
            f"The file differs from {counted(kept, 'saved label')}. To take the file's, add --replace-labels."
        )
    return SavedSheet(saved, len(waiting_texts(project, batch)), remarks)


def _comparable(text: str) -> str:
    return cell_value(unicodedata.normalize("NFC", text))


def _entry_for(row: Row, with_its_text: Sequence[Entry]) -> Entry | None:
    """Tells copies of a text apart by their ids, which a spreadsheet may have rewritten, as 007 to 7."""
    for spelt in (str, cell_value):
        same = [entry for entry in with_its_text if spelt(entry.example.id) == spelt(row.id or "")]
        if len(found := same or with_its_text) == 1:
            return found[0]
    return None
