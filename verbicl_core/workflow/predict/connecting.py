"""Choosing a model: confirming its server, trying it, and saving it."""

from typing import Any

from verbicl_core.models import check_connection, check_settings
from verbicl_core.models.trust import trust
from verbicl_core.records import ModelSettings, Progress, silent
from verbicl_core.workflow import jobs
from verbicl_core.workflow.project import Project


def confirm_server(project: Project, model: ModelSettings) -> None:
    project.person.require("manage")
    trust(model)


def save_settings(
    project: Project, model: ModelSettings, writer: ModelSettings | None, **others: Any
) -> None:
    """From a form that was filled with the saved settings."""
    _confirm_typed(project, model, writer)
    project.configure(model=model, writer=writer, **others)


def start_connection_test(project: Project, model: ModelSettings) -> None:
    _confirm_typed(project, model)
    jobs.submit(project, "connection", model=model)


def _confirm_typed(project: Project, *models: ModelSettings | None) -> None:
    """A server that the project already named was not typed, and so is not confirmed."""
    saved = project.granted("manage").settings.models
    for model in filter(None, models):
        check_settings(model)  # a job is kept in the project, and an address may hold a password
        trust(model, unless_in=saved)


def try_connection(project: Project, model: ModelSettings, progress: Progress = silent) -> str:
    """One tiny call that holds none of the project's text."""
    project.person.require("manage")
    check_settings(model)
    progress("Asking the model", 0, 0)
    return check_connection(model, progress)
