"""Notes: asking the writer for a better wording."""

from verbicl_core.errors import ConflictError, UserError
from verbicl_core.predictors.icl.note_writing import Case, write_notes
from verbicl_core.records import Progress, silent, to_json
from verbicl_core.store import notes
from verbicl_core.tasks import Task
from verbicl_core.workflow.notes.noting import writer_of
from verbicl_core.workflow.notes.reviewing import Note, get_note, standing_mistake
from verbicl_core.workflow.project import Project


def can_rewrite(task: Task, note: Note) -> bool:
    """The writer needs a mistake that still stands, or its own critique of a prediction."""
    return bool(standing_mistake(task, note)) if note.mistake else note.origin != "person"


def rewrite_note(
    project: Project, note_id: int, revision: str, wish: str = "", key: str = "", progress: Progress = silent
) -> None:
    """The new wording awaits a verdict, and can be undone. `revision` is the note's when it was asked for."""
    note, task, writer = get_note(project, note_id), project.task, writer_of(project)
    if any(event.key == key for event in note.events):
        return
    if not can_rewrite(task, note):
        raise UserError("This note has no mistake for the writer to write about. Edit it instead.")
    assert note.prediction
    label, mistakes = (note.current_label, (note.mistake,)) if note.mistake else (None, ())
    case = Case(note.example, note.prediction, label, mistakes, note.text, wish)
    [(_, drafts, _)] = write_notes(task, [case], writer, project.replies, progress=progress)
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
