"""What waits for one person in a project, in all its batches."""

from collections import Counter
from typing import NamedTuple

from verbicl_core.store import batches, flags
from verbicl_core.store.batches import Batch
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.teamwork.adjudicating import to_settle
from verbicl_core.workflow.teamwork.assigning import waiting_for


class OwnWork(NamedTuple):
    """`to_read` counts flags to answer, and replies. `batch` is the first with something to label, or else to read."""

    to_label: int
    to_settle: int
    to_read: int
    batch: Batch | None


def own_work(project: Project) -> OwnWork:
    """An owner has nothing to label here, since they follow the project's steps."""
    person = project.person
    waiting = waiting_for(project) if person.can("label") and not person.can("manage") else {}
    unread = _to_read(project) if person.can("label") else Counter()
    return OwnWork(
        sum(waiting.values()),
        sum(to_settle(project).values()) if person.can("review") else 0,
        sum(unread.values()),
        next(iter(waiting or unread), None),
    )


def _to_read(project: Project) -> Counter[Batch]:
    me, reviews = project.author, project.person.can("review")
    with project.read("label") as db:
        return Counter(
            batch
            for batch in batches.listed(db)
            for each, flag in flags.raised(db, batch, None if reviews else me).items()
            if flag.is_for(me, reviews=reviews) and batches.holds(db, batch, each)
        )
