"""The command that takes a project's work out."""

import json
import sys
from pathlib import Path

import click

from verbicl_core.cli.next_steps import Suggestion, command, suggest
from verbicl_core.cli.options import FILE, listing, project_command, run_option
from verbicl_core.cli.terminal import ProgressLine, emit, say
from verbicl_core.errors import UserError
from verbicl_core.formats import WriteResult
from verbicl_core.records import Json
from verbicl_core.workflow.export import SUBJECTS, export, export_to
from verbicl_core.workflow.project import Project

_BINARY = (".xlsx", ".zip")


@project_command(
    "export", listing("WHAT is one of:", {name: each.summary for name, each in SUBJECTS.items()})
)
@click.argument("subject", type=click.Choice(list(SUBJECTS)), metavar="WHAT")
@click.option("-o", "--output", type=FILE, help="The file to write. Default: standard output.")
@click.option(
    "--format",
    "format_",
    metavar="FORMAT",
    help="The file's format, such as csv, xlsx or conll. Default: as the file's name ends, or else jsonl.",
)
@run_option
@click.option(
    "--with-gold", is_flag=True, help="Add the gold in a column of its own. For `examples`, it is the label."
)
@click.option(
    "--current",
    is_flag=True,
    help="Make the labeller or student from today's labels and notes, and not from a run.",
)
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
    """Write part of the project to a file. `file` gives your own file back, with a label on each row."""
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
        if subject in ("labeller", "student"):
            apply = command("apply", output, "YOUR_FILE.csv", "-o", "labelled.csv")
            suggest([Suggestion("Label any other file with it.", apply)], as_json)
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


def _as_json(written: WriteResult) -> Json:
    if written.suffix == ".jsonl":
        return [json.loads(line) for line in written.data.splitlines()]
    return (
        json.loads(written.data) if written.suffix == ".json" else {"text": written.data.decode("utf-8-sig")}
    )
