"""Commands that show and change a project's settings."""

import click

from verbicl_core.cli.options import (
    chosen_model,
    chosen_writer,
    concurrency_option,
    model_options,
    project_command,
    writer_url_option,
)
from verbicl_core.cli.terminal import ProgressLine, emit
from verbicl_core.records import EncoderSettings, to_json
from verbicl_core.workflow.connecting import try_connection
from verbicl_core.workflow.overview import overview, spent
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.wording import counted, money


@project_command()
@model_options
@click.option("--writer", help="The model that writes notes, or '' for the predicting model.")
@writer_url_option
@click.option("--encoder", help="A Hugging Face encoder or a folder, or '' to choose by language.")
@click.option("--layer", type=click.IntRange(min=0), help="The encoder's layer. Default: its best known one.")
@concurrency_option
@click.option("--test", "test", is_flag=True, help="Also make one tiny call to the model.")
def configure(
    project: Project,
    model: str | None,
    base_url: str | None,
    writer: str | None,
    writer_base_url: str | None,
    encoder: str | None,
    layer: int | None,
    concurrency: int | None,
    test: bool,
    as_json: bool,
) -> None:
    """Save the project's model, writer or encoder, and show its settings."""
    saved = project.settings
    predictor = chosen_model(saved.model, model, base_url)
    changes: dict[str, object] = {"model": predictor, "concurrency": concurrency or saved.concurrency}
    if writer is not None:
        changes["writer"] = chosen_writer(predictor, writer, writer_base_url)
    if encoder is not None:
        changes["encoder"] = EncoderSettings(encoder, layer) if encoder else None
    elif layer is not None:
        raise click.UsageError("--layer needs --encoder.")
    project.configure(**changes)
    saved = project.settings
    lines = [
        f"Model: {saved.model.name}" + (f" at {saved.model.base_url}" if saved.model.base_url else ""),
        f"Writer: {(saved.writer or saved.model).name}",
        f"Encoder: {saved.encoder.name if saved.encoder else 'chosen by the language of the pool'}",
    ]
    emit(
        as_json,
        saved,
        "\n".join(lines),
        [try_connection(project, saved.model, ProgressLine())] if test else [],
    )


@project_command()
def status(project: Project, as_json: bool) -> None:
    """Show where the project stands, and what it has spent."""
    now, bought = overview(project), spent(project)
    lines = [
        f"Data: {now.pool.examples:,} in the pool, {now.test.examples:,} in the test set",
        f"Labels: {now.labelled:,} of {now.picked:,} picked",
        f"Notes: {', '.join(f'{count} {state}' for state, count in now.notes.items()) or 'none'}",
        f"Finished runs: {now.runs}",
        *(
            f"Spent on {model}: {counted(usage.calls, 'call')}, {money(usage.cost)}"
            for model, usage in bought.items()
        ),
    ]
    emit(as_json, to_json(now) | {"spent": bought}, "\n".join(lines))
