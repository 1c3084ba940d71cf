"""Notes: what a reviewer does with them."""

from verbicl_core.records import digest
from verbicl_core.store import notes
from verbicl_core.store.notes import Note, NoteEvent
from verbicl_core.workflow.project import Project


def list_notes(project: Project) -> list[Note]:
    with project.read() as db:
        return notes.listed(db)


def accept_all(project: Project) -> int:
    """Accepts the pending notes, and no others. Returns how many."""
    with project.write() as db:
        pending = [note for note in notes.listed(db) if note.state == "pending"]
        events = [
            NoteEvent(n.id, "accept", None, digest(n.current_label), project.author, bulk=True)
            for n in pending
        ]
        notes.add_events(db, events)
    return len(events)
