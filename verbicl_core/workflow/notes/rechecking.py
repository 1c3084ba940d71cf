"""Notes: asking again with a note on the query, to see whether its mistake goes. The result filters nothing."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass

from verbicl_core.errors import UserError
from verbicl_core.predictors.icl.checking import Check, check_notes
from verbicl_core.records import Progress, silent, to_json
from verbicl_core.store import notes
from verbicl_core.workflow.notes.reviewing import Note, get_note, list_notes, standing_mistake
from verbicl_core.workflow.predict.labellers import labeller_of_run
from verbicl_core.workflow.project import Project


@dataclass(frozen=True)
class Checked:
    """`failed` checks got no reply, and checking again retries them."""

    fixed: int
    not_fixed: int
    failed: int


def can_check(note: Note) -> bool:
    """A prompt in old names gets an answer in them, which today's label would call wrong."""
    return note.prediction is not None and note.current_label is not None and not note.asked_in_old_names


def check_note(project: Project, note_id: int, progress: Progress = silent) -> bool:
    note = get_note(project, note_id)
    if note.asked_in_old_names:
        raise UserError("Labels were renamed after this note's prediction, so a check cannot repeat it.")
    if not can_check(note):
        raise UserError("A check needs an agreed label, and a prediction from writing notes to repeat.")
    checked = _check(project, [note], progress)
    if checked.failed:
        raise UserError("The model gave no reply. Check the note again.")
    return bool(checked.fixed)


def check_all(project: Project, progress: Progress = silent) -> Checked:
    """Checks each note that is pending or in use and has no result yet. The counts cover earlier results too."""
    live = [
        note for note in list_notes(project) if (note.in_use or note.state == "pending") and can_check(note)
    ]
    new = _check(project, [note for note in live if note.fixes is None], progress)
    known = [note.fixes for note in live]
    return Checked(new.fixed + known.count(True), new.not_fixed + known.count(False), new.failed)


def _check(project: Project, wanted: Sequence[Note], progress: Progress) -> Checked:
    task, concurrency = project.task, project.settings.concurrency
    by_run: dict[int, list[tuple[Note, Check]]] = defaultdict(list)
    for note in wanted:
        assert note.run_id and note.prediction
        check = Check(
            note.example, note.current_label, note.prediction, standing_mistake(task, note), note.text
        )
        by_run[note.run_id].append((note, check))
    results: list[bool | None] = []
    progress("Checking notes", 0, len(wanted))
    for run_id, pairs in by_run.items():
        labeller, checks = labeller_of_run(project, run_id), [check for _, check in pairs]
        stream = check_notes(labeller, checks, project.replies, concurrency=concurrency, progress=progress)
        with closing(stream):
            for index, fixed, again in stream:
                note = pairs[index][0]
                if fixed is not None:
                    result = {"text": note.text, "fixes": fixed, "answer": to_json(again.answer)}
                    with project.write() as db:
                        notes.add_events(db, [note.event("check", result, project.author)])
                results.append(fixed)
                progress("Checking notes", len(results), len(wanted))
    return Checked(results.count(True), results.count(False), results.count(None))
