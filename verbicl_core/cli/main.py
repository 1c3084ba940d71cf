"""The list of commands, and how a mistake is reported."""

import sys

import click

from verbicl_core.cli import (
    audit,
    data,
    experiments,
    export,
    labels,
    notes,
    results,
    serving,
    settings,
    steps,
    team,
)
from verbicl_core.cli.terminal import ProgressLine, say
from verbicl_core.errors import UserError
from verbicl_core.models import CapReached
from verbicl_core.workflow.wording import left_to_do

_MISTAKE, _AT_THE_CAP, _INTERRUPTED = 2, 3, 130


@click.group()
@click.version_option(package_name="verbicl")
def cli() -> None:
    """Label text with a person and an LLM together. With no command, opens the app."""


for module in (serving, data, labels, export, settings, steps, notes, results, audit, experiments, team):
    for command in vars(module).values():
        if isinstance(command, click.Command):
            cli.add_command(command)


def main() -> None:
    arguments = sys.argv[1:]
    if not arguments or (arguments[0].startswith("-") and arguments[0] not in ("--help", "--version")):
        arguments.insert(0, "app")
    try:
        cli.main(arguments, prog_name="verbicl", standalone_mode=False)
    except click.Abort:
        say("Interrupted. Run the same command again to resume.")
        sys.exit(_INTERRUPTED)
    except click.ClickException as error:
        say(f"Error: {error.format_message()} See `verbicl --help`.")
        sys.exit(_MISTAKE)
    except CapReached as stop:
        advice = "To go on, run the same command with a higher --cap, which counts what is already spent."
        say(
            "\n".join(
                filter(
                    None, ["\n" * sys.stderr.isatty() + str(stop), left_to_do(*ProgressLine.latest), advice]
                )
            )
        )
        sys.exit(_AT_THE_CAP)
    except (UserError, OSError) as error:
        say(f"Error: {error}")
        sys.exit(_MISTAKE)
