"""Choosing a model: confirming its server, trying it, and saving it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from verbicl_core.errors import UserError
from verbicl_core.models import backend_for, check_settings
from verbicl_core.models.hosted.backend import HostedBackend
from verbicl_core.models.hosted.identity import server_record
from verbicl_core.models.trust import trust
from verbicl_core.records import ModelSettings, Progress, silent
from verbicl_core.workflow import jobs
from verbicl_core.workflow.job_kinds import ConnectionJob
from verbicl_core.workflow.project import Project

_EFFECTS = {
    "temperature": "takes no temperature, so its answers can vary from call to call.",
    "logprobs": "gives no log-probabilities, so confidence says less about its answers.",
    "response_format": "takes no schema, so its replies may stray from the format.",
}


def confirm_server(project: Project, model: ModelSettings) -> None:
    project.person.require("manage")
    trust(model)


def save_settings(project: Project, changes: Mapping[str, Any], shown: Sequence[ModelSettings]) -> None:
    """Saves the changes from a form that was filled with the models `shown`."""
    _confirm_typed(project, shown, changes.get("model"), changes.get("writer"))
    project.configure(**changes)


def start_connection_test(project: Project, model: ModelSettings, shown: Sequence[ModelSettings]) -> None:
    _confirm_typed(project, shown, model)
    jobs.submit(project, ConnectionJob(model=model))


def models_on_server(project: Project, model: ModelSettings, shown: Sequence[ModelSettings]) -> list[str]:
    """Lists the names that this model's server lists. The model itself need not have a name yet."""
    project.person.require("manage")
    if model.is_local:
        raise UserError("A local: model runs on this machine, and has no server to list its models.")
    model = replace(model, name=model.name or "any")
    _confirm_typed(project, shown, model)
    return HostedBackend(model).list_models()


def refusal_remarks(project: Project, model: ModelSettings) -> list[str]:
    """Describes each parameter that this model's server has refused, where that changes the results."""
    refused = server_record(model, project.replies).refused
    return [f"{model.name} {effect}" for name, effect in _EFFECTS.items() if name in refused]


def _confirm_typed(project: Project, shown: Sequence[ModelSettings], *models: ModelSettings | None) -> None:
    """Confirms each server that the user typed. One that the form already named was not typed."""
    project.person.require("manage")
    for model in filter(None, models):
        check_settings(model)  # A job is kept in the project, and an address may hold a password.
        trust(model, unless_in=shown)


def try_connection(project: Project, model: ModelSettings, progress: Progress = silent) -> str:
    """Makes one tiny call that holds none of the project's text."""
    project.person.require("manage")
    check_settings(model)
    progress("Asking the model", 0, 0)
    return backend_for(model).check_connection(project.context(progress=progress))
