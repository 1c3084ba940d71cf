"""A project as each of several people has it."""

from tests.support.browser import OWNER
from verbicl_core.workflow import accounts
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.roles import Person


def as_role(project, role, name=None):
    return Project(project.path, Person(name or role, role))


def with_team(project, *annotators):
    """Puts an owner and these annotators in the project's folder. Returns the project as each annotator has it."""
    home = project.path.parent
    accounts.add_person(home, OWNER, OWNER.name, "owner")
    return [Project(project.path, accounts.add_person(home, OWNER, name, "annotator")) for name in annotators]
