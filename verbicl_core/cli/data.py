"""Commands that move data in and out."""

from pathlib import Path

import click

from verbicl_core.cli.options import FILE, json_option, project_command
from verbicl_core.cli.terminal import emit
from verbicl_core.formats import FORMATS, ReadOptions
from verbicl_core.records import Split
from verbicl_core.tasks import TASKS
from verbicl_core.workflow.importing import LabelUse, import_file
from verbicl_core.workflow.project import Project


@click.command()
@click.argument("path", metavar="PROJECT", type=FILE)
@click.option("--task", required=True, type=click.Choice(list(TASKS)), help="The kind of label.")
@click.option("--labels", default="", help="Names, separated by commas. Default: learnt from the pool.")
@json_option
def init(path: Path, task: str, labels: str, as_json: bool) -> None:
    """Make a project file."""
    project = Project.create(path, task, labels.split(","))
    emit(as_json, {"project": project.path, "task": task, "labels": project.task.allowed()}, f"Made {path}.")


@project_command("import")
@click.argument("file", type=FILE)
@click.option("--split", type=click.Choice(["pool", "test"]), default="pool", show_default=True)
@click.option("--as", "use", type=click.Choice(["gold", "labels"]), default="gold", show_default=True)
@click.option("--format", "format_", type=click.Choice(list(FORMATS)), help="Default: recognised.")
@click.option("--text-column", help="A header name, or a number counted from 1.")
@click.option("--label-column", help="A header name, or a number counted from 1.")
@click.option("--skip-bad-rows", is_flag=True, help="Import the rest of a file that has bad rows.")
def import_(
    project: Project,
    file: Path,
    split: Split,
    use: LabelUse,
    format_: str | None,
    text_column: str | None,
    label_column: str | None,
    skip_bad_rows: bool,
    as_json: bool,
) -> None:
    """Bring a file's texts in, with its labels as hidden gold or as finished labels."""
    options = ReadOptions(format_, text_column, label_column)
    done = import_file(project, file, split, use, options, skip_bad_rows=skip_bad_rows)
    emit(as_json, done, f"Added {done.added:,} texts to the {split}.", done.remarks)


@project_command()
@click.option("-o", "--output", required=True, type=FILE, help="The file to write.")
def backup(project: Project, output: Path, as_json: bool) -> None:
    """Write a consistent copy of the project, even while it is in use."""
    project.backup(output)
    emit(as_json, {"file": output}, f"Wrote {output}.")
