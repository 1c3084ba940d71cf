"""The command that runs a grid of simulated loops."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from verbicl_core.cli.options import (
    FILE,
    POSITIVE,
    ZERO_OR_MORE,
    announced,
    capped,
    chosen_model,
    chosen_writer,
    concurrency_option,
    dry_run_option,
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
@click.option(
    "--preset",
    type=click.Choice(list(PRESETS)),
    help="Repeat a table from one of the papers. Other options change it.",
)
@_list_option("--selectors", help=f"Ways of picking: {', '.join(SELECTOR_TITLES)}. Default: random,coverage.")
@_list_option("--budgets", each=POSITIVE, help="Numbers of picks. Default: 16,64.")
@_list_option(
    "--retrievers",
    help=f"Ways of choosing a prompt's examples: {', '.join(RETRIEVERS)}. Default: the project's.",
)
@_list_option("--designs", help=f"What to add to the labels: {', '.join(DESIGNS)}. Default: none,notes.")
@_list_option("--recipes", help="Prompt recipes: paper, or recommended, which projects use. Default: paper.")
@_list_option(
    "--models",
    "--model",
    help="Language models: names on a server, or local:HUB_ID_OR_FOLDER. Default: the project's.",
)
@server_options
@_list_option("--writer", "writers", help="The models that write notes. Default: the project's.")
@_list_option("--seeds", each=ZERO_OR_MORE, help="Random seeds. Default: 0,1,2.")
@_list_option("--shots", each=click.INT, help="Numbers of examples in a prompt. Default: the project's.")
@_list_option("--encoders", help="The models that compare texts. Default: the project's.")
@_list_option(
    "--top-k", each=POSITIVE, help="Numbers of tokens to cover in each text. Default: a sample of all tokens."
)
@click.option(
    "--tuned", metavar="NAME", help=f"The encoder that the fine-tune design trains. Default: {BERT}."
)
@click.option("--limit", type=POSITIVE, help="Score only a fixed random sample of this many test texts.")
@click.option(
    "--scoring",
    default="strict",
    metavar="MODE",
    help="How to match spans: strict or lenient. Default: strict.",
)
@concurrency_option
@dry_run_option
@click.option(
    "--format",
    "form",
    type=click.Choice(["markdown", "csv"]),
    help="The table's format. Default: as the file's name ends, or else markdown.",
)
@click.option("-o", "--output", type=FILE, help="The file to write. Default: standard output.")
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
    """Compare ways of picking and prompting, with the project's gold in place of a person's labels.

    Each option takes a list, and every combination is run and scored.
    """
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
