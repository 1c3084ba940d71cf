"""The options that say how to find the texts in a file. All but the first are fields of ReadOptions."""

import click

from verbicl_core.cli.options import Function
from verbicl_core.formats import FORMATS

_OPTIONS = (
    click.option("--skip-bad-rows", is_flag=True, help="Take the rest of a file that has bad rows."),
    click.option(
        "--format", type=click.Choice(list(FORMATS)), help="Default: recognised, as are the options below."
    ),
    click.option("--text-column", help="A header name, or a number counted from 1."),
    click.option("--id-column", help='Likewise. "" means none.'),
    click.option(
        "--context-column",
        "context_columns",
        multiple=True,
        callback=lambda context, parameter, names: tuple(filter(None, names)) if names else None,
        help='May be repeated. "" means none.',
    ),
    click.option("--header/--no-header", default=None, help="Whether a table names its columns."),
    click.option("--delimiter", help="What separates a table's cells."),
    click.option("--sheet", help="The sheet of a workbook."),
    click.option("--encoding", help="Such as utf-8 or cp1252."),
)


def text_options(command: Function) -> Function:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command
