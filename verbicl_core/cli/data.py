"""Commands that make a project and bring data in."""

from dataclasses import fields
from pathlib import Path
from typing import Any

import click

from verbicl_core.cli.next_steps import say_next
from verbicl_core.cli.options import (
    FILE,
    POSITIVE,
    Function,
    advanced_option,
    json_option,
    listing,
    project_command,
)
from verbicl_core.cli.terminal import ProgressLine, emit, say, table
from verbicl_core.errors import UserError
from verbicl_core.formats import FORMATS, ReadOptions
from verbicl_core.records import Split
from verbicl_core.tasks import TASKS
from verbicl_core.workflow.data.imports import LabelUse, import_file, numbered_names
from verbicl_core.workflow.data.removal import remove_import
from verbicl_core.workflow.data.summary import import_line, list_imports
from verbicl_core.workflow.overview import overview
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.projects.datasets import create_from_data_set, data_sets

_TEXT_OPTIONS = (
    click.option(
        "--text-column",
        metavar="COLUMN",
        help="The column with the texts: its name, or its number counted from 1. Default: recognised.",
    ),
    click.option("--skip-bad-rows", is_flag=True, help="Leave out the rows that cannot be read, and go on."),
    advanced_option(
        "--format",
        type=click.Choice(list(FORMATS)),
        metavar="FORMAT",
        help=f"The file's format: {', '.join(FORMATS)}. Default: recognised.",
    ),
    advanced_option("--id-column", metavar="COLUMN", help='The column with the ids, or "" for none.'),
    advanced_option(
        "--context-column",
        "context_columns",
        metavar="COLUMN",
        multiple=True,
        callback=lambda context, parameter, names: tuple(filter(None, names)) if names else None,
        help='A column to show beside each text, or "" for none. May be repeated.',
    ),
    advanced_option("--header/--no-header", default=None, help="Whether the first row names the columns."),
    advanced_option("--delimiter", metavar="CHARACTER", help="The character between a table's cells."),
    advanced_option("--sheet", metavar="NAME", help="The sheet to read from a workbook."),
    advanced_option("--encoding", metavar="NAME", help="The file's encoding, such as utf-8 or cp1252."),
)
_LABEL_OPTIONS = (
    click.option(
        "--label-column",
        "label_columns",
        metavar="COLUMN",
        multiple=True,
        help='The column with the labels, or "" for none. Repeat it for a label in several columns.',
    ),
    advanced_option(
        "--blank-is-none",
        is_flag=True,
        default=None,
        help="In a multilabel task, read a blank label as no classes. Default: as not labelled yet.",
    ),
    advanced_option(
        "--offset-unit",
        type=click.Choice(["code_points", "utf16"]),
        help="The unit of each span's start and end.",
    ),
    advanced_option(
        "--label-names",
        metavar="NAMES",
        callback=lambda context, parameter, text: numbered_names(text or ""),
        help="Names for numbered labels, as in 0=negative,1=positive.",
    ),
    advanced_option(
        "--labels-file", metavar="PATH", help="A second file, with a label for each line of the first."
    ),
    advanced_option(
        "--annotator", metavar="NAME", help="Whose labels to take from a file with several people's."
    ),
)


def text_options(command: Function) -> Function:
    """Adds the options that say how to find a file's texts. All but --skip-bad-rows are fields of ReadOptions."""
    for option in reversed(_TEXT_OPTIONS):
        command = option(command)
    return command


def label_options(command: Function) -> Function:
    """Adds the options that say how to find a file's labels."""
    for option in reversed(_LABEL_OPTIONS):
        command = option(command)
    return command


def read_options(choices: dict[str, Any]) -> ReadOptions:
    """Takes what `text_options` and `label_options` gave out of a command's `choices`."""
    columns = choices["label_columns"]
    choices["label_column"] = columns[0] if len(columns) == 1 else None
    choices["label_columns"] = columns if len(columns) > 1 else None
    return ReadOptions(**{each.name: choices.pop(each.name) for each in fields(ReadOptions)})


@click.command(epilog=listing("KIND is one of:", {name: kind.summary for name, kind in TASKS.items()}))
@click.argument("path", metavar="PROJECT", type=FILE)
@click.option(
    "--task", required=True, type=click.Choice(list(TASKS)), metavar="KIND", help="The kind of labelling."
)
@click.option(
    "--labels",
    default="",
    metavar="A,B",
    help="The label names. Default: those in the files that you import.",
)
@click.option("--schema", type=FILE, help="A JSON Schema with the fields to fill, for --task fields.")
@json_option
def init(path: Path, task: str, labels: str, schema: Path | None, as_json: bool) -> None:
    """Make a project: one file that holds your texts, labels, notes and runs. End its name in .verbicl."""
    project = Project.create(path, task, labels.split(","), schema=schema)
    emit(as_json, {"project": project.path, "task": task, "labels": project.task.allowed()}, f"Made {path}.")
    say_next(project, as_json)


@project_command("import")
@click.argument("file", type=FILE)
@click.option(
    "--split",
    type=click.Choice(["pool", "test"]),
    help="The pool is the texts to label, and the test set is kept for scoring. "
    "Default: as the file's split column says, or else pool.",
)
@click.option(
    "--as",
    "use",
    type=click.Choice(["gold", "labels"]),
    help="What the file's labels are: gold, which is hidden from the model, or finished labels, which it learns "
    "from. Default: gold.",
)
@click.option(
    "--test-share",
    type=float,
    default=0.0,
    metavar="SHARE",
    help="Set aside this share of the texts as a test set, such as 0.2.",
)
@text_options
@label_options
@click.option(
    "--replace-gold", is_flag=True, help="Where the file's gold differs from the project's, take it."
)
@click.option(
    "--replace-labels/--keep-labels",
    default=None,
    help="Where finished labels differ, take the file's or keep the project's. Default: stop and say so.",
)
@advanced_option(
    "--keep-repeats", is_flag=True, help="Add a text even if the project has it under another id."
)
@advanced_option("--seed", default=0, metavar="N", help="The random seed for --test-share. Default: 0.")
def import_(
    project: Project, file: Path, split: Split | None, use: LabelUse | None, as_json: bool, **choices: Any
) -> None:
    """Add the texts of a file to the project, with any labels that it has.

    The format and the columns are recognised. The options are for when that goes wrong.
    """
    options = read_options(choices)
    done = import_file(project, file, split, use, options, progress=ProgressLine(), **choices)
    emit(as_json, done, done.sentence, done.remarks)
    say_next(project, as_json)


@project_command()
@click.option(
    "--remove",
    type=POSITIVE,
    help="Take back the import with this number, and the label names and picks that came of it.",
)
def imports(project: Project, remove: int | None, as_json: bool) -> None:
    """List the imported files, or take one back."""
    listed = list_imports(project)
    if remove:
        if not (entry := next((each for each in listed if each.number == remove), None)):
            raise UserError(f"There is no import {remove}. List them without --remove.")
        say(remove_import(project, entry))
        listed = list_imports(project)
    lines = (f"{each.number}. {import_line(each)}" for each in listed)
    emit(as_json, listed, "\n".join(lines) or "Nothing has been imported yet.")


@click.command()
@json_option
def datasets(as_json: bool) -> None:
    """List the public data sets that `verbicl dataset` opens."""
    listed = list(data_sets().values())
    rows = (
        [each.name, each.kind, ", ".join(f"{part} {size:,}" for part, size in each.parts.items())]
        for each in listed
    )
    emit(as_json, listed, table([["Name", "Task", "Texts in each part"], *rows], "<<<"))


@click.command()
@click.argument("name")
@click.argument("path", metavar="PROJECT", type=FILE)
@click.option("--from", "folder", type=FILE, help="A folder that holds the files. Default: download them.")
@click.option("--pool", metavar="PART", help="The part to use as the pool. Default: train.")
@click.option("--test", metavar="PART", help="The part to test on, such as dev. Default: test.")
@json_option
def dataset(
    name: str, path: Path, folder: Path | None, pool: str | None, test: str | None, as_json: bool
) -> None:
    """Make a project from a public data set. Its gold can stand in for a person's labels."""
    project = create_from_data_set(path, name, folder, pool=pool, test=test, progress=ProgressLine())
    now, provenance = overview(project), project.settings.provenance
    pool_size, test_size = now.pool.examples, now.test.examples
    made = {"project": project.path, "pool": pool_size, "test": test_size, "provenance": provenance}
    emit(as_json, made, f"Made {path}, with {pool_size:,} pool and {test_size:,} test texts.", [provenance])
    say_next(project, as_json)


@project_command()
@click.option("-o", "--output", required=True, type=FILE, help="The file to write.")
def backup(project: Project, output: Path, as_json: bool) -> None:
    """Write a complete copy of the project. This is safe even while the project is in use."""
    project.backup(output)
    emit(as_json, {"file": output}, f"Wrote {output}.")
