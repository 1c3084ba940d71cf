"""What waits for one person in a project, in all its batches."""

from typing import NamedTuple

from verbicl_core.workflow.project import Project
from verbicl_core.workflow.teamwork.adjudicating import to_settle
from verbicl_core.workflow.teamwork.assigning import waiting_for


class OwnWork(NamedTuple):
    to_label: int
    to_settle: int


def own_work(project: Project) -> OwnWork:
    """An owner has nothing to label here, since they follow the project's steps."""
    person = project.person
    is_dealt_work = person.can("label") and not person.can("manage")
    return OwnWork(
        sum(waiting_for(project).values()) if is_dealt_work else 0,
        sum(to_settle(project).values()) if person.can("review") else 0,
    )
