"""What a reviewer can ask a model about a note: a better wording, or a check that it mends its mistake."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass

from verbicl_core.errors import ConflictError, UserError
from verbicl_core.predictors.icl.notes import Case, Check, check_notes, write_notes
from verbicl_core.records import Progress, silent, to_json
from verbicl_core.store import notes
from verbicl_core.tasks import Task
from verbicl_core.workflow.notes.review import Note, get_note, list_notes, standing_mistake
from verbicl_core.workflow.notes.writer import writer_of
from verbicl_core.workflow.predict.runs import predictor_of_run
from verbicl_core.workflow.project import Project


def can_rewrite(task: Task, note: Note) -> bool:
    """Returns whether the writer has something to write about: a mistake that still stands, or its own critique."""
    return bool(standing_mistake(task, note)) if note.mistake else note.origin != "person"


def rewrite_note(
    project: Project, note_id: int, revision: str, wish: str = "", key: str = "", progress: Progress = silent
) -> None:
    """Stores a new wording, which awaits a verdict. `revision` is the note's when the wording was asked for."""
    note, task, writer = get_note(project, note_id), project.task, writer_of(project)
    if any(event.key == key for event in note.events):
        return
    if not can_rewrite(task, note):
        raise UserError("This note has no mistake for the writer to write about. Edit it instead.")
    assert note.prediction
    label, mistakes = (note.current_label, (note.mistake,)) if note.mistake else (None, ())
    case = Case(note.example, note.prediction, label, mistakes, note.text, wish)
    [(_, drafts, _)] = write_notes(task, [case], writer, project.context(progress=progress))
    draft = drafts[0] if drafts else None
    if draft is None or (draft.origin == "rule" and not draft.set_aside):
        raise UserError("The writer gave no usable note, so this one is unchanged. Try another wish.")
    with project.write() as db:
        latest = notes.get(db, note_id)
        if (latest.revision, latest.current_label) != (revision, note.current_label):
            raise ConflictError(
                "This note was reviewed or relabelled meanwhile, so it was kept. "
                f"The rewrite was: {draft.set_aside or draft.text}"
            )
        value = to_json(draft) | {"writer": writer.name, "wish": wish}
        notes.add_events(db, [latest.event("rewrite", value, project.author, key)])


@dataclass(frozen=True)
class Checked:
    """What checking notes found. `failed` checks got no reply, and checking again retries them."""

    fixed: int
    not_fixed: int
    failed: int


def can_check(note: Note) -> bool:
    """Returns whether the note's question can be repeated. One in old label names would get an answer in them."""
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
    task, context = project.task, project.context(progress=progress)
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
        predictor, checks = predictor_of_run(project, run_id), [check for _, check in pairs]
        with closing(check_notes(predictor, checks, context)) as stream:
            for index, fixed, again in stream:
                note = pairs[index][0]
                if fixed is not None:
                    result = {"text": note.text, "fixes": fixed, "answer": to_json(again.answer)}
                    with project.write() as db:
                        notes.add_events(db, [note.event("check", result, project.author)])
                results.append(fixed)
                progress("Checking notes", len(results), len(wanted))
    return Checked(results.count(True), results.count(False), results.count(None))
