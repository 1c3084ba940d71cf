"""Commands that show and change a project's settings."""

from dataclasses import replace
from typing import Literal

import click

from verbicl_core.cli.options import (
    chosen_model,
    chosen_writer,
    concurrency_option,
    dollars,
    model_options,
    price_option,
    project_command,
    writer_url_option,
)
from verbicl_core.cli.terminal import ProgressLine, emit
from verbicl_core.models.prices import price as listed_price
from verbicl_core.models.prices import repriced
from verbicl_core.models.servers import server_url
from verbicl_core.models.spending import exact_money
from verbicl_core.records import EncoderSettings, ModelSettings, Price, to_json
from verbicl_core.workflow.label.learning_curve import stored_curve
from verbicl_core.workflow.overview import overview, possibly_billed, possibly_billed_sentence, spent
from verbicl_core.workflow.predict.connection import models_on_server, try_connection
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.wording import counted, money, price_line


@project_command()
@model_options
@price_option
@click.option("--writer", help="The model that writes notes, or '' for the predicting model.")
@writer_url_option
@click.option("--writer-price", type=(dollars, dollars), metavar="INPUT OUTPUT", help="The writer's price.")
@click.option("--listed-prices", is_flag=True, help="Forget the prices that were entered.")
@click.option("--cap", type=dollars, metavar="DOLLARS", help="The most that one job or command may spend.")
@click.option("--no-cap", is_flag=True, help="Remove that cap.")
@click.option("--encoder", help="A Hugging Face encoder or a folder, or '' to choose by language.")
@click.option("--layer", type=click.IntRange(min=0), help="The encoder's layer. Default: its best known one.")
@click.option(
    "--student", type=click.Choice(["quick", "full"]), help="How long the student trains. At first, full."
)
@concurrency_option
@click.option("--test", "test", is_flag=True, help="Also make one tiny call to the model.")
@click.option("--list-models", is_flag=True, help="Also show the models that the server lists.")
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
    """Save the project's models, prices, cap, encoder or student, and show its settings."""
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
        f"Model: {saved.model.name}" + ("" if saved.model.is_local else f" at {server_url(saved.model)}"),
        f"Most tokens in a reply: {saved.model.max_tokens or 'automatic'}",
        *([] if saved.model.is_local else [f"Reasoning effort: {saved.model.reasoning_effort or 'lowest'}"]),
        f"Writer: {(saved.writer or saved.model).name}",
        f"Encoder: {saved.encoder.name if saved.encoder else 'chosen by the language of the pool'}",
        f"Student: {saved.student.effort}",
        *(f"Price of {each.name}: {price_line(each)}" for each in saved.models if not each.is_local),
        f"Cap on one job or command: {'none' if saved.cap is None else exact_money(saved.cap)}",
    ]
    value = to_json(saved)
    if list_models:
        value["listed"] = models_on_server(project, saved.model, saved.models)
        lines += ["Models on the server:", *(f"  {name}" for name in value["listed"])]
    remarks = [try_connection(project, saved.model, ProgressLine())] if test else []
    emit(as_json, value, "\n".join(lines), remarks)


@project_command()
def status(project: Project, as_json: bool) -> None:
    """Show where the project stands, and what it has spent."""
    now, bought, lost = overview(project), spent(project), possibly_billed(project)
    curve = stored_curve(project)
    lines = [
        f"Data: {now.pool.examples:,} in the pool, {now.test.examples:,} in the test set",
        f"Labels: {now.labelled:,} of {now.picked:,} picked",
        *([f"Learning curve: {curve.sentence} {curve.details}"] if curve.points else []),
        f"Notes: {', '.join(f'{count} {state}' for state, count in now.notes.items()) or 'none'}",
        f"Finished runs: {now.runs}",
        *(
            f"Spent on {model}: {counted(usage.calls, 'call')}, {money(usage.cost)}"
            for model, usage in bought.items()
        ),
        *(possibly_billed_sentence(model, usage) for model, usage in lost.items()),
    ]
    emit(
        as_json,
        to_json(now) | {"spent": bought, "possibly_billed": lost, "learning_curve": curve},
        "\n".join(lines),
    )
