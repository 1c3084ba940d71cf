"""A project as each of several people has it."""

from verbicl_core.workflow.project import Project
from verbicl_core.workflow.roles import Person


def as_role(project, role, name=None):
    return Project(project.path, Person(name or role, role))
