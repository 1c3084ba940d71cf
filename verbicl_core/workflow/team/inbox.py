"""What waits for one person in a project, in all its batches."""

from typing import NamedTuple

from verbicl_core.store import batches
from verbicl_core.store.batches import Batch
from verbicl_core.workflow.label.assignment import waiting_counts
from verbicl_core.workflow.label.flags import flags_seen_by, unread_count
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.team.adjudication import dispute_counts


class Inbox(NamedTuple):
    """Counts of waiting work.

    `to_read` counts flags to answer, and replies. `batch` is the first with something to label, or else to read.
    """

    to_label: int
    to_settle: int
    to_read: int
    batch: Batch | None


def read_inbox(project: Project) -> Inbox:
    """Returns what waits for this person. An owner has nothing to label here, since they follow the project's steps."""
    person = project.person
    waiting = waiting_counts(project) if person.can("label") and not person.can("manage") else {}
    unread = _unread_counts(project) if person.can("label") else {}
    disputed = dispute_counts(project) if person.can("review") else {}
    to_label, to_settle, to_read = (sum(counts.values()) for counts in (waiting, disputed, unread))
    return Inbox(to_label, to_settle, to_read, next(iter(waiting or unread), None))


def _unread_counts(project: Project) -> dict[Batch, int]:
    with project.read("label") as db:
        seen = {batch: flags_seen_by(project.person, db, batch) for batch in batches.listed(db)}
    counts = {batch: unread_count(project.person, flags.values()) for batch, flags in seen.items()}
    return {batch: count for batch, count in counts.items() if count}
