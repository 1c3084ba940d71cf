"""Trying a model before relying on it."""

from verbicl_core.models import check_connection, check_settings
from verbicl_core.records import ModelSettings, Progress, silent
from verbicl_core.workflow.project import Project


def try_connection(project: Project, model: ModelSettings, progress: Progress = silent) -> str:
    """One tiny call that holds none of the project's text."""
    project.person.require("manage")
    check_settings(model)
    progress("Asking the model", 0, 0)
    return check_connection(model, progress)
