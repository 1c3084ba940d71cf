"""The command that runs a grid of simulated loops."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from verbicl_core.cli.options import (
    FILE,
    POSITIVE,
    announced,
    capped,
    chosen_model,
    chosen_writer,
    concurrency_option,
    project_command,
    server_options,
)
from verbicl_core.cli.terminal import ProgressLine, emit, say
from verbicl_core.errors import UserError
from verbicl_core.files import check_target, write_whole
from verbicl_core.records import EncoderSettings, Json
from verbicl_core.retrieval import RETRIEVERS
from verbicl_core.workflow.experiments.cells import run_experiment
from verbicl_core.workflow.experiments.forecasts import forecast_experiment
from verbicl_core.workflow.experiments.grid import BERT, DESIGNS, SELECTOR_TITLES
from verbicl_core.workflow.experiments.plans import plan
from verbicl_core.workflow.experiments.presets import PRESETS
from verbicl_core.workflow.experiments.published import beside_published
from verbicl_core.workflow.experiments.report import as_csv, as_markdown
from verbicl_core.workflow.experiments.tables import findings
from verbicl_core.workflow.project import Project


def _list_option(
    *names: str, each: click.ParamType[Any, Any] = click.STRING, help: str
) -> Callable[[Any], Any]:
    def split(context: click.Context, parameter: click.Parameter, value: str | None) -> Json:
        if value is None:
            return None
        return tuple(each.convert(p.strip(), parameter, context) for p in value.split(",") if p.strip())

    return click.option(*names, callback=split, metavar="A,B", help=help)


@project_command()
@click.option("--preset", type=click.Choice(list(PRESETS)), help="A paper's table. Other options change it.")
@_list_option("--selectors", help=f"Of {', '.join(SELECTOR_TITLES)}. Default: random,coverage.")
@_list_option("--budgets", each=POSITIVE, help="Default: 16,64.")
@_list_option("--retrievers", help=f"Of {', '.join(RETRIEVERS)}. Default: the project's.")
@_list_option("--designs", help=f"Of {', '.join(DESIGNS)}. Default: none,notes.")
@_list_option("--recipes", help="Of paper and recommended, which is a project's default. Default: paper.")
@_list_option(
    "--models", "--model", help="A server's models, or local:HUB_ID_OR_FOLDER. Default: the project's."
)
@server_options
@_list_option("--writer", "writers", help="The models that write notes. Default: the project's.")
@_list_option("--seeds", each=click.IntRange(min=0), help="Default: 0,1,2.")
@_list_option("--shots", each=click.INT, help="Demonstrations in a prompt. Default: the project's.")
@_list_option("--encoders", help="Default: the project's.")
@_list_option("--top-k", each=POSITIVE, help="Cover so many tokens of each text. Default: a sample of all.")
@click.option("--tuned", help=f"The encoder that the fine-tune design trains. Default: {BERT}.")
@click.option("--limit", type=POSITIVE, help="Score only a seeded sample of the test set.")
@click.option("--scoring", default="strict", show_default=True, help="Or lenient, where the task has it.")
@concurrency_option
@click.option("--dry-run", is_flag=True, help="Only show the calls, tokens, cost and time to expect.")
@click.option("--format", "form", type=click.Choice(["markdown", "csv"]), help="Default: by the file's name.")
@click.option("-o", "--output", type=FILE, help="Default: standard output.")
@capped
def experiment(
    project: Project,
    base_url: str | None,
    concurrency: int | None,
    dry_run: bool,
    form: str | None,
    output: Path | None,
    as_json: bool,
    **options: Json,
) -> None:
    """Compare ways of selecting and prompting, in simulation on the project's gold."""
    if output:
        check_target(output)
    planned = plan(project, **_choices(project, base_url, options))
    for model in dict.fromkeys(cell.model for cell in planned.cells):
        announced(model)
    outlook = forecast_experiment(project, planned, concurrency)
    if dry_run:
        emit(as_json, outlook, outlook.sentence)
        return
    say(outlook.sentence)
    found = findings(project, run_experiment(project, planned, concurrency, ProgressLine()))
    if not any(group.scored for group in found.groups):
        raise UserError(" ".join(found.remarks))
    in_csv = form == "csv" or (form is None and output is not None and output.suffix.lower() == ".csv")
    published = beside_published(project, found)
    table = as_csv(found) if in_csv else as_markdown(found, published).encode()
    if output:
        write_whole(output, table)
    value = {"metric": found.metric, "summary": found.summary, "cells": found.cells, "remarks": found.remarks}
    text = f"Wrote {output}." if output else table.decode("utf-8-sig").replace("\r\n", "\n").rstrip()
    emit(as_json, value | {"published": published}, text, found.remarks if output or in_csv else ())


def _choices(project: Project, base_url: str | None, options: dict[str, Json]) -> dict[str, Json]:
    given = {name: value for name, value in options.items() if value is not None}
    saved = project.settings.model
    models = given["models"] = tuple(
        chosen_model(saved, name, None if name and name.startswith("local:") else base_url)
        for name in given.get("models") or [None]
    )
    if "writers" in given:
        server = next((each for each in models if not each.is_local), saved)
        given["writers"] = tuple(
            chosen_writer(server, name, None if name.startswith("local:") else base_url)
            for name in given["writers"]
        )
    if "encoders" in given:
        given["encoders"] = tuple(map(EncoderSettings, given["encoders"]))
    if "top_k" in given:
        given["columns"] = tuple(("top-k", count) for count in given.pop("top_k"))
    return given
