"""The commands that take a project's work out, and use it elsewhere."""

import json
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from verbicl_core.cli.data import text_options
from verbicl_core.cli.options import (
    FILE,
    concurrency_option,
    dollars,
    json_option,
    price_option,
    project_command,
    run_option,
)
from verbicl_core.cli.terminal import ProgressLine, emit, say
from verbicl_core.errors import UserError
from verbicl_core.formats import ReadOptions, WriteResult
from verbicl_core.models import CONCURRENCY, check_settings
from verbicl_core.predictors.labeller import Labeller
from verbicl_core.records import Json, Price
from verbicl_core.workflow.applying import label_file
from verbicl_core.workflow.export import SUBJECTS, export, export_to
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.wording import model_location, money, short_name, tally

_BINARY = (".xlsx", ".zip")


@project_command("export")
@click.argument("subject", type=click.Choice(list(SUBJECTS)))
@click.option(
    "--format", "format_", help="Such as jsonl, csv, xlsx or conll. Default: by -o's suffix, else jsonl."
)
@run_option
@click.option(
    "--with-gold", is_flag=True, help="Add the gold: as the label of examples, else in its own column."
)
@click.option("--current", is_flag=True, help="The labeller or student as it would be now, not a run's.")
@click.option("-o", "--output", type=FILE, help="The file to write. Default: standard output.")
def export_(
    project: Project,
    subject: str,
    format_: str | None,
    run_id: int | None,
    with_gold: bool,
    current: bool,
    output: Path | None,
    as_json: bool,
) -> None:
    """Write labels, predictions, the labelled pool, examples, notes, a guide, the labeller or the student."""
    if output and output != Path("-"):
        written = export_to(
            project,
            subject,
            output,
            format_,
            run_id,
            with_gold=with_gold,
            current=current,
            progress=ProgressLine(),
        )
        emit(as_json, {"file": output, "remarks": written.remarks}, f"Wrote {output}.", written.remarks)
        return
    written = export(
        project, subject, format_, run_id, with_gold=with_gold, current=current, progress=ProgressLine()
    )
    if not as_json and not sys.stdout.isatty():
        for remark in written.remarks:
            say(remark)
        click.echo(written.data, nl=False)
    elif written.suffix in _BINARY:
        raise UserError(f"This format is not text. Name a file for it, as in -o {subject}{written.suffix}.")
    else:
        text = written.data.decode("utf-8-sig").replace("\r\n", "\n").rstrip("\n")
        emit(as_json, _as_json(written), text, written.remarks)


@click.command()
@click.argument("path", metavar="LABELLER", type=FILE)
@click.argument("file", type=FILE)
@click.option(
    "-o", "--output", required=True, type=FILE, help="A .jsonl, .csv, .tsv, .parquet or .xlsx file."
)
@click.option("--cap", type=dollars, metavar="DOLLARS", help="Stop before spending more.")
@price_option
@concurrency_option
@click.option("--scheduler", metavar="ADDRESS", help="Work on this Dask cluster. Default: in this process.")
@text_options
@json_option
def apply(
    path: Path,
    file: Path,
    output: Path,
    cap: float | None,
    price: Price | None,
    concurrency: int | None,
    scheduler: str | None,
    skip_bad_rows: bool,
    as_json: bool,
    **read_options: Any,
) -> None:
    """Label a file's texts with an exported labeller or student, without a project."""
    labeller = Labeller.load(path)
    if output.resolve() == path.resolve():
        raise UserError("The output would replace the labeller. Choose another name.")
    models = [replace(model, price=price or model.price) for model in labeller.predictor.models]
    for model in models:
        check_settings(model)
        say(f"Asking {short_name(model)}, {'from the workers' if scheduler else model_location(model)}.")
    done = label_file(
        Labeller(labeller.predictor.with_models(models)),
        file,
        output,
        ReadOptions(**read_options),
        skip_bad_rows=skip_bad_rows,
        cap=cap,
        concurrency=concurrency or CONCURRENCY,
        scheduler=scheduler,
        progress=ProgressLine(),
    )
    emit(
        as_json,
        done,
        f"Wrote {output}: {tally(done.statuses)}. Cost: {money(done.spent.cost)}.",
        done.remarks,
    )


def _as_json(written: WriteResult) -> Json:
    if written.suffix == ".jsonl":
        return [json.loads(line) for line in written.data.splitlines()]
    return (
        json.loads(written.data) if written.suffix == ".json" else {"text": written.data.decode("utf-8-sig")}
    )
