"""Commands for writing and reviewing notes."""

import click

from verbicl_core.cli.options import (
    announced,
    chosen_model,
    chosen_writer,
    concurrency_option,
    model_options,
    project_command,
)
from verbicl_core.cli.terminal import ProgressLine, emit
from verbicl_core.workflow import noting, reviewing
from verbicl_core.workflow.project import Project


@project_command()
@model_options
@click.option("--writer", help="The model that writes the notes. Default: the predicting model.")
@click.option("--writer-base-url", help="The writer's server. Default: the model's.")
@click.option("--zero-shot", is_flag=True, help="Find mistakes with no demonstrations.")
@click.option("--label-free", is_flag=True, help="Have the writer criticise without seeing the label.")
@concurrency_option
def notes(
    project: Project,
    model: str | None,
    base_url: str | None,
    writer: str | None,
    writer_base_url: str | None,
    zero_shot: bool,
    label_free: bool,
    concurrency: int | None,
    as_json: bool,
) -> None:
    """Predict each labelled example from the others, and write a note on each mistake."""
    predictor = announced(chosen_model(project.settings.model, model, base_url))
    chosen = chosen_writer(predictor, writer, writer_base_url)
    done = noting.make_notes(project, predictor, chosen, zero_shot, label_free, concurrency, ProgressLine())
    text = (
        f"The model got {done.wrong} of {done.examples} examples wrong. "
        f"{done.written} new notes await review, {done.by_rule} of them made by rule."
    )
    retry = (
        [f"{done.failed} call(s) got no reply. Run the same command again to retry them."]
        if done.failed
        else []
    )
    emit(as_json, done, text, retry)


@project_command()
@click.option("--accept-all", is_flag=True, required=True, help="Accept every pending note.")
def review(project: Project, accept_all: bool, as_json: bool) -> None:
    """Give verdicts on notes."""
    count = reviewing.accept_all(project)
    emit(as_json, {"accepted": count}, f"Accepted {count:,} notes.")
