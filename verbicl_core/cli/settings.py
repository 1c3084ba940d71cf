"""Commands that show a project's state, and change its settings."""

from dataclasses import replace
from typing import Literal

import click

from verbicl_core.cli.next_steps import as_text, suggestions_for
from verbicl_core.cli.options import (
    ZERO_OR_MORE,
    advanced_option,
    chosen_model,
    chosen_writer,
    concurrency_option,
    dollars,
    model_options,
    price_option,
    project_command,
    writer_url_option,
)
from verbicl_core.cli.terminal import ProgressLine, emit, table
from verbicl_core.models.prices import price as listed_price
from verbicl_core.models.prices import repriced
from verbicl_core.models.servers import server_url
from verbicl_core.models.spending import exact_money
from verbicl_core.records import DEFAULT_MODEL, EncoderSettings, ModelSettings, Price, to_json
from verbicl_core.workflow.label.learning_curve import stored_curve
from verbicl_core.workflow.overview import (
    STATE_WORDS,
    overview,
    possibly_billed,
    possibly_billed_sentence,
    spent,
)
from verbicl_core.workflow.predict.connection import models_on_server, try_connection
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.wording import counted, money, price_line

_BUILT_IN = "the small built-in one. To connect another, see `verbicl configure --help`."


@project_command()
@model_options
@price_option
@click.option(
    "--writer",
    metavar="NAME",
    help='The model that writes notes, or "" to use the language model for that too.',
)
@click.option(
    "--cap",
    type=dollars,
    metavar="DOLLARS",
    help="The spending cap: the most that one command or job may spend.",
)
@click.option("--no-cap", is_flag=True, help="Remove the spending cap.")
@click.option("--test", "test", is_flag=True, help="Check the connection with one tiny call to the model.")
@click.option("--list-models", is_flag=True, help="Show the models that the server offers.")
@writer_url_option
@advanced_option(
    "--writer-price",
    type=(dollars, dollars),
    metavar="INPUT OUTPUT",
    help="As --price, for the model that writes notes.",
)
@advanced_option(
    "--listed-prices", is_flag=True, help="Forget the prices that you entered, and use the published ones."
)
@advanced_option(
    "--encoder",
    metavar="NAME",
    help='The model that compares texts: a Hugging Face name or a folder, or "" to choose one by language.',
)
@advanced_option(
    "--layer", type=ZERO_OR_MORE, help="The layer of --encoder to use. Default: the best known one."
)
@advanced_option(
    "--student",
    type=click.Choice(["quick", "full"]),
    help="How long to train the student, the small model that learns from your labels. It starts as full.",
)
@concurrency_option
def configure(
    project: Project,
    model: str | None,
    base_url: str | None,
    price: Price | None,
    writer: str | None,
    writer_base_url: str | None,
    writer_price: tuple[float, float] | None,
    listed_prices: bool,
    cap: float | None,
    no_cap: bool,
    encoder: str | None,
    layer: int | None,
    student: Literal["quick", "full"] | None,
    concurrency: int | None,
    test: bool,
    list_models: bool,
    as_json: bool,
) -> None:
    """Save the project's language model, spending cap and other settings. With no option, show them.

    A server's key is read from the environment, as in OPENAI_API_KEY, and is never saved.
    """
    saved = project.settings
    predictor = chosen_model(saved.model, model, base_url)
    note_writer = saved.writer if writer is None else chosen_writer(predictor, writer, writer_base_url)
    if writer_price and not note_writer:
        raise click.UsageError("--writer-price needs --writer. Without one, --price covers the notes too.")
    if no_cap and cap is not None:
        raise click.UsageError("Give --cap or --no-cap, not both.")

    def priced(chosen: ModelSettings, entered: Price | None, was: ModelSettings | None) -> ModelSettings:
        kept = repriced(chosen, saved.models).price
        # A name that never answered is being corrected, and its price with it.
        if was and was.base_url == chosen.base_url and not chosen.is_local and was.name not in spent(project):
            kept = kept or (was.price if listed_price(chosen, 1, 1) is None else None)
        return replace(chosen, price=entered or (None if listed_prices else kept))

    entered_for_writer = Price(*writer_price) if writer_price else None
    changes: dict[str, object] = {
        "model": priced(predictor, price, saved.model),
        "writer": note_writer and priced(note_writer, entered_for_writer, saved.writer),
        "concurrency": concurrency or saved.concurrency,
        "cap": saved.cap if cap is None and not no_cap else cap,
        "student": replace(saved.student, effort=student or saved.student.effort),
    }
    if encoder is not None:
        changes["encoder"] = EncoderSettings(encoder, layer) if encoder else None
    elif layer is not None:
        raise click.UsageError("--layer needs --encoder.")
    project.configure(**changes)
    saved = project.settings
    lines = [
        f"Language model: {saved.model.name}"
        + ("" if saved.model.is_local else f" at {server_url(saved.model)}"),
        f"Most tokens in a reply: {saved.model.max_tokens or 'automatic'}",
        *([] if saved.model.is_local else [f"Reasoning effort: {saved.model.reasoning_effort or 'lowest'}"]),
        f"Model that writes notes: {(saved.writer or saved.model).name}",
        f"Encoder: {saved.encoder.name if saved.encoder else 'chosen by the language of the pool'}",
        f"Student's training: {saved.student.effort}",
        *(f"Price of {each.name}: {price_line(each)}" for each in saved.models if not each.is_local),
        f"Spending cap for one command or job: {'none' if saved.cap is None else exact_money(saved.cap)}",
    ]
    value = to_json(saved)
    if list_models:
        value["listed"] = models_on_server(project, saved.model, saved.models)
        lines += ["Models on the server:", *(f"  {name}" for name in value["listed"])]
    remarks = [try_connection(project, saved.model, ProgressLine())] if test else []
    emit(as_json, value, "\n".join(lines), remarks)


@project_command()
def status(project: Project, as_json: bool) -> None:
    """Show where the project stands, what it has spent, and the command to run next."""
    now, bought, lost = overview(project), spent(project), possibly_billed(project)
    curve, settings, suggestions = stored_curve(project), project.settings, suggestions_for(project, now.next)
    names, model = project.task.allowed(), settings.model
    texts = f"{now.pool.examples:,} in the pool, {now.test.examples:,} in the test set"
    rows = [
        ["Task", f"{project.task.title}, with {counted(len(names), 'label name')}"],
        ["Texts", texts],
        ["Labels", f"{now.labelled:,} of {counted(now.picked, 'pick')} labelled" if now.picked else "none"],
        [
            "Notes",
            ", ".join(f"{count:,} {STATE_WORDS[state]}" for state, count in now.notes.items()) or "none",
        ],
        ["Runs", f"{now.runs:,} finished" if now.runs else "none finished"],
        ["Saved model", _BUILT_IN if model.name == DEFAULT_MODEL else model.name],
        *(
            ["Spent", f"{counted(usage.calls, 'call')} to {name}, {_cost(usage.cost)}"]
            for name, usage in bought.items()
        ),
    ]
    remarks = [f"Learning curve: {curve.sentence} {curve.details}"] if curve.points else []
    remarks += [possibly_billed_sentence(name, usage) for name, usage in lost.items()]
    if now.next.action == "export":
        remarks.append("The project is finished: nothing is left to label or to predict.")
    first, *others = suggestions
    step = {"action": now.next.action, "run": now.next.run, **to_json(first), "alternatives": others}
    emit(
        as_json,
        to_json(now) | {"next": step, "spent": bought, "possibly_billed": lost, "learning_curve": curve},
        "\n".join([table(rows, "<<"), *remarks, "", as_text(suggestions)]),
    )


def _cost(dollars: float | None) -> str:
    return "at an unknown price" if dollars is None else money(dollars)
