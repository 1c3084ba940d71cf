"""Arguments and options that several commands share."""

from collections.abc import Callable
from dataclasses import replace
from functools import wraps
from pathlib import Path
from typing import Any, TypeVar

import click

from verbicl_core.cli.terminal import say
from verbicl_core.errors import UserError
from verbicl_core.models.trust import trust
from verbicl_core.records import DEFAULT_MODEL, TRIAL_MODEL_NOTICE, ModelSettings, Price, digest
from verbicl_core.workflow.project import Project

Function = TypeVar("Function", bound=Callable[..., Any])

FILE = click.Path(path_type=Path)
POSITIVE = click.IntRange(min=1)

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON value.")
home_option = click.option("--home", type=FILE, help="The folder of projects. Default: your data folder.")
concurrency_option = click.option(
    "--concurrency", type=click.IntRange(1, 256), help="Calls to a server at once."
)
writer_url_option = click.option("--writer-base-url", help="The writer's server. Default: the model's.")
cap_option = click.option(
    "--cap",
    type=float,
    metavar="DOLLARS",
    help="Stop before spending more. Default: the project's cap, if any.",
)
price_option = click.option(
    "--price",
    type=(float, float),
    callback=lambda context, parameter, pair: Price(*pair) if pair else None,
    metavar="INPUT OUTPUT",
    help="The model's price, in US dollars for a million tokens.",
)
run_option = click.option("--run", "run_id", type=POSITIVE, help="Default: the run that finished last.")


def project_command(name: str | None = None) -> Callable[[Callable[..., Any]], click.Command]:
    """A command whose first argument is a project file, which it gets opened."""
    opened = click.argument("project", type=FILE, callback=lambda context, parameter, path: Project(path))
    return lambda function: click.command(name)(opened(json_option(function)))


def capped(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a project's command --cap. The same command, run again before it has finished, shares its spending."""

    @cap_option
    @wraps(command)
    def within_cap(project: Project, cap: float | None, **options: Any) -> None:
        what = {name: str(value) for name, value in options.items() if name not in ("as_json", "concurrency")}
        models = [each.name for each in project.settings.models]
        with project.capped(cap, digest([command.__name__, what, models])) as within:
            command(project=within, **options)

    return within_cap


def model_options(function: Function) -> Function:
    model = click.option(
        "--model", help="A server's model, or local:HUB_ID_OR_FOLDER. Default: the project's."
    )
    return model(click.option("--base-url", help="An OpenAI-compatible server. Default: OpenAI's.")(function))


def chosen_model(saved: ModelSettings, name: str | None, base_url: str | None) -> ModelSettings:
    """A model named on the command line stands alone: it never inherits the saved model's server."""
    if name is None and base_url and saved.is_local:
        raise UserError("--base-url needs --model, the name of a model on that server.")
    if name is None:
        return _typed(replace(saved, base_url=base_url), base_url) if base_url else saved
    is_saved = name == saved.name and base_url in (None, saved.base_url)
    return _typed(saved if is_saved else ModelSettings(name, base_url), base_url)


def _typed(model: ModelSettings, base_url: str | None) -> ModelSettings:
    """Naming a server confirms it, as does naming one of OpenAI's models. Inheriting one does not."""
    if model.base_url == base_url:
        trust(model)
    return model


def announced(model: ModelSettings) -> ModelSettings:
    if model.name == DEFAULT_MODEL:
        say(f"{TRIAL_MODEL_NOTICE} For a stronger one, add --model NAME [--base-url URL].")
    return model


def chosen_writer(predictor: ModelSettings, name: str | None, base_url: str | None) -> ModelSettings | None:
    """A hosted writer lives on the predictor's server unless it is given its own."""
    if not name:
        return None
    server = base_url or (None if name.startswith("local:") else predictor.base_url)
    return _typed(ModelSettings(name, server), base_url)
