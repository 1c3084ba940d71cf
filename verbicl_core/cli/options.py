"""Arguments and options that several commands share."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial, wraps
from pathlib import Path
from typing import Any, TypeVar, get_args

import click

from verbicl_core.cli.terminal import say
from verbicl_core.errors import UserError
from verbicl_core.models.servers import ADDRESSES
from verbicl_core.models.spending import parse_dollars
from verbicl_core.models.trust import on_server, trust
from verbicl_core.records import DEFAULT_MODEL, TRIAL_MODEL_NOTICE, Effort, ModelSettings, Price, digest
from verbicl_core.workflow.project import Project

Function = TypeVar("Function", bound=Callable[..., Any])

FILE = click.Path(path_type=Path)
# These options change how some work is done, and not what it is.
_SAME_WORK = ("as_json", "concurrency", "batch")
_LOWEST, _AUTOMATIC = "lowest", 0


class WholeNumber(click.ParamType[int, Any]):
    """Is like click's IntRange, but gives its range in words, and only when it is broken."""

    name = "n"

    def __init__(self, least: int, most: int | None = None) -> None:
        self.least, self.most = least, most

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        number = click.INT.convert(value, param, ctx)
        if number < self.least or (self.most is not None and number > self.most):
            limits = f"{self.least} or more" if self.most is None else f"from {self.least} to {self.most}"
            self.fail(f"It must be {limits}.", param, ctx)
        return number


POSITIVE, ZERO_OR_MORE = WholeNumber(1), WholeNumber(0)


class _AdvancedOption(click.Option):
    """An option that few people need, such as a paper's setting."""


class _Command(click.Command):
    """Lists the advanced options after the others, under a heading of their own."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        options = [each for each in self.get_params(ctx) if isinstance(each, click.Option)]
        for title, is_advanced in (("Options", False), ("Advanced options", True)):
            own = (each for each in options if isinstance(each, _AdvancedOption) == is_advanced)
            if rows := [row for each in own if (row := each.get_help_record(ctx))]:
                with formatter.section(title):
                    formatter.write_dl(rows)


def dollars(typed: str) -> float:
    try:
        return parse_dollars(typed)
    except UserError as error:
        raise click.BadParameter(str(error)) from None


advanced_option = partial(click.option, cls=_AdvancedOption)
json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as one JSON value.")
dry_run_option = click.option(
    "--dry-run", is_flag=True, help="Only say what it would cost and how long it would take."
)
seed_option = advanced_option("--seed", type=ZERO_OR_MORE, default=0, help="The random seed. Default: 0.")
home_option = click.option(
    "--home", type=FILE, help="The app's folder of projects. Default: your data folder."
)
concurrency_option = advanced_option(
    "--concurrency", type=WholeNumber(1, 256), help="How many calls to make to a server at once. Default: 8."
)
writer_url_option = advanced_option(
    "--writer-base-url",
    metavar="SERVER",
    help="The server of the model that writes notes. Default: the saved one, or else the language model's.",
)
cap_option = click.option(
    "--cap",
    type=dollars,
    metavar="DOLLARS",
    help="Stop before spending more than this. Default: the project's spending cap, if it has one.",
)
price_option = click.option(
    "--price",
    type=(dollars, dollars),
    callback=lambda context, parameter, pair: Price(*pair) if pair else None,
    metavar="INPUT OUTPUT",
    help="The model's price, in US dollars for a million input tokens and a million output tokens.",
)


def run_number(context: click.Context, parameter: click.Parameter, typed: str | None) -> int | None:
    """Reads an option that gives a run by its number or its name."""
    if typed is None or typed.strip().lstrip("+-").isdecimal():
        return POSITIVE(typed, parameter, context)
    from verbicl_core.workflow.predict.runs import get_run

    return get_run(context.params["project"], typed).id


run_id_option = partial(click.option, "--run", "run_id", metavar="RUN", callback=run_number)
run_option = run_id_option(
    help="A run's number or name. Default: the latest of those that cover the most texts."
)


def listing(title: str, summaries: Mapping[str, str]) -> str:
    """Returns a list for the end of a command's help, which click must not wrap."""
    width = max(map(len, summaries))
    return "\n".join(["\b", title, *(f"  {name:{width}}  {each}" for name, each in summaries.items())])


def project_command(
    name: str | None = None, epilog: str | None = None
) -> Callable[[Callable[..., Any]], click.Command]:
    """Makes a command whose first argument is a project file, which it gets opened."""
    # It is opened before the options are read, so that they can look up a run's name in it.
    opened = click.argument(
        "project", type=FILE, is_eager=True, callback=lambda context, parameter, path: Project(path)
    )
    return lambda function: json_option(click.command(name, cls=_Command, epilog=epilog)(opened(function)))


def capped(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a project's command --cap. The same command, run again before it has finished, shares its spending."""

    @cap_option
    @wraps(command)
    def within_cap(project: Project, cap: float | None, **options: Any) -> None:
        what = {name: str(value) for name, value in options.items() if name not in _SAME_WORK}
        models = [each.name for each in project.settings.models]
        with project.capped(cap, digest([command.__name__, what, models])) as within:
            command(project=within, **options)

    return within_cap


def model_options(function: Function) -> Function:
    model = click.option(
        "--model",
        metavar="NAME",
        help="The language model: its name on a server, or local:HUB_ID_OR_FOLDER to run it on this machine. "
        "Default: the project's.",
    )
    return model(server_options(function))


def server_options(function: Function) -> Function:
    """Gives a command --base-url, and the options that `chosen_model` reads by itself."""

    def remember(context: click.Context, parameter: click.Parameter, value: object) -> None:
        if value is not None:
            changes = context.meta.setdefault(__name__, {})
            changes[parameter.name] = None if value in (_LOWEST, _AUTOMATIC) else value

    option = partial(advanced_option, expose_value=False, callback=remember)
    function = option(
        "--reasoning-effort",
        type=click.Choice([_LOWEST, *get_args(Effort)]),
        help="How long a server's model may think. Default: the project's, which starts as lowest.",
    )(function)
    function = option(
        "--max-tokens",
        type=ZERO_OR_MORE,
        help="The most tokens in a reply, or 0 for automatic. Default: the project's, which starts as 0.",
    )(function)
    return click.option(
        "--base-url",
        metavar="SERVER",
        help=f"The model's server: an OpenAI-compatible address, or one of {', '.join(ADDRESSES)}. "
        "Default: the project's server, or OpenAI's if it has none.",
    )(function)


def chosen_model(saved: ModelSettings, name: str | None, base_url: str | None) -> ModelSettings:
    """Applies the command line to the saved model. Texts stay with its server unless another is named."""
    if name is None and base_url and saved.is_local:
        raise UserError("--base-url needs --model, the name of a model on that server.")
    if name in (None, saved.name):
        model = on_server(saved, base_url, []) if base_url else saved
        if name and not model.base_url:
            trust(model)
    else:
        model = on_server(ModelSettings(name or ""), base_url, [saved, *_saved_models()])
    context = click.get_current_context(silent=True)
    return replace(model, **(context.meta.get(__name__, {}) if context else {}))


def _saved_models() -> tuple[ModelSettings, ...]:
    """Returns the models of the project that the running command was given."""
    context = click.get_current_context(silent=True)
    project = context.params.get("project") if context else None
    return project.settings.models if isinstance(project, Project) else ()


def announced(model: ModelSettings) -> ModelSettings:
    if model.name == DEFAULT_MODEL:
        say(
            f"{TRIAL_MODEL_NOTICE} To use a stronger one, add --model NAME, or save it with `verbicl configure`."
        )
    return model


def chosen_writer(predictor: ModelSettings, name: str | None, base_url: str | None) -> ModelSettings | None:
    """Returns the writer. A hosted one stays on the saved writer's or the predictor's server, unless given one."""
    if not name:
        return None
    saved = _saved_models()
    return on_server(ModelSettings(name), base_url, [*saved[1:], predictor, *saved])
