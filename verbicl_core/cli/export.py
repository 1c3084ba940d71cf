"""The command that takes a project's work out."""

import json
import sys
from pathlib import Path

import click

from verbicl_core.cli.options import FILE, project_command, run_option
from verbicl_core.cli.terminal import emit, say
from verbicl_core.errors import UserError
from verbicl_core.formats import Written
from verbicl_core.records import Json
from verbicl_core.workflow import exporting
from verbicl_core.workflow.project import Project

_BINARY = (".xlsx", ".zip")


@project_command()
@click.argument("subject", type=click.Choice(list(exporting.SUBJECTS)))
@click.option(
    "--format", "format_", help="Such as jsonl, csv, xlsx or conll. Default: by -o's suffix, else jsonl."
)
@run_option
@click.option(
    "--with-gold", is_flag=True, help="Add the gold: as the label of examples, else in its own column."
)
@click.option("--current", is_flag=True, help="The labeller of the project as it is now, instead of a run's.")
@click.option("-o", "--output", type=FILE, help="The file to write. Default: standard output.")
def export(
    project: Project,
    subject: str,
    format_: str | None,
    run_id: int | None,
    with_gold: bool,
    current: bool,
    output: Path | None,
    as_json: bool,
) -> None:
    """Write labels, predictions, the labelled pool, examples, notes, a guide or the labeller."""
    if output and output != Path("-"):
        written = exporting.export_to(
            project, subject, output, format_, run_id, with_gold=with_gold, current=current
        )
        emit(as_json, {"file": output, "remarks": written.remarks}, f"Wrote {output}.", written.remarks)
        return
    written = exporting.export(project, subject, format_, run_id, with_gold=with_gold, current=current)
    if not as_json and not sys.stdout.isatty():
        for remark in written.remarks:
            say(remark)
        click.echo(written.data, nl=False)
    elif written.suffix in _BINARY:
        raise UserError(f"This format is not text. Name a file for it, as in -o {subject}{written.suffix}.")
    else:
        text = written.data.decode("utf-8-sig").replace("\r\n", "\n").rstrip("\n")
        emit(as_json, _as_one_value(written), text, written.remarks)


def _as_one_value(written: Written) -> Json:
    if written.suffix == ".jsonl":
        return [json.loads(line) for line in written.data.splitlines()]
    return (
        json.loads(written.data) if written.suffix == ".json" else {"text": written.data.decode("utf-8-sig")}
    )
