"""What it took to write the notes that a run used."""

from verbicl_core.prompting.labeller import Labeller
from verbicl_core.records import Usage
from verbicl_core.store import notes, replies, runs
from verbicl_core.workflow.project import Project


def cost_of_notes(project: Project, labeller: Labeller) -> Usage:
    """The leave-one-out passes behind the Labeller's notes and the writer's replies, rejected ones included."""
    used = {hint.note_id for each in labeller.demonstrations for hint in each.hints}
    total = Usage()
    with project.read() as db:
        written = [n for n in notes.listed(db, retired=True) if n.id in used and n.origin != "person"]
        for run_id in {note.run_id for note in written if note.run_id}:
            total += sum(
                (each.usage for _, each in runs.predictions(db, run_id)), replies.writing_of(db, run_id)
            )
    return total
