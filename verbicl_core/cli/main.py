"""The entry point, which finds each command and reports a user's errors.

It imports the rest of the package only when it must, so that `--help` and `--version` answer at once.
"""

import importlib
import io
import sys
from types import ModuleType

import click

from verbicl_core.cli.steps import COMMANDS, STEPS
from verbicl_core.errors import UserError
from verbicl_core.workflow.interrupts import interrupting_once

_USER_ERROR, _AT_THE_CAP, _INTERRUPTED = 2, 3, 130
_HELP = ["-h", "--help"]


class _Commands(click.Group):
    """Lists the commands by step, and imports only the one that is asked for."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        if cmd_name not in COMMANDS:
            raise click.NoSuchCommand(cmd_name, possibilities=COMMANDS, ctx=ctx)
        members = vars(_imported(COMMANDS[cmd_name].module)).values()
        return next(each for each in members if isinstance(each, click.Command) and each.name == cmd_name)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, COMMANDS))
        for title, step in STEPS.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(width), each.summary) for name, each in step.items()])

    def invoke(self, ctx: click.Context) -> object:
        """Gives a usage error the command that it is about, where click has left that out."""
        try:
            return super().invoke(ctx)
        except click.UsageError as error:
            if error.ctx is None and ctx.invoked_subcommand:
                error.ctx = click.Context(self, ctx, ctx.invoked_subcommand)
            raise


def _imported(module: str) -> ModuleType:
    # sqlite-utils imports pandas if it can, only to learn its column types, and that is a third of a command's start.
    if "pandas" not in sys.modules:
        sys.modules["pandas"] = None  # type: ignore[assignment]
        try:
            importlib.import_module("sqlite_utils")
        finally:
            del sys.modules["pandas"]
    return importlib.import_module(f"verbicl_core.cli.{module}")


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": _HELP},
    epilog="`verbicl COMMAND --help` explains a command and its options.",
)
@click.version_option(package_name="verbicl")
def cli() -> None:
    """Label a few texts yourself, and let a model label the rest.

    To begin in the browser, run `verbicl` with no command. To begin here:

    \b
      verbicl init my.verbicl --task classify
      verbicl import my.verbicl texts.csv

    Each step ends by naming the next, and `verbicl status my.verbicl` names it again.
    """


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        # Windows would write a file or a pipe in a code page that lacks most letters.
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(
                encoding=stream.encoding if stream.isatty() else "utf-8", errors="backslashreplace"
            )
    arguments = sys.argv[1:]
    if not arguments or (arguments[0].startswith("-") and arguments[0] not in (*_HELP, "--version")):
        arguments.insert(0, "app")
    try:
        with interrupting_once():
            cli.main(arguments, prog_name="verbicl", standalone_mode=False)
    except (click.Abort, KeyboardInterrupt, click.ClickException, UserError, OSError) as error:
        sys.exit(_reported(error))


def _reported(error: BaseException) -> int:
    """Says why the command stopped, and returns its exit status."""
    from verbicl_core.cli.terminal import ProgressLine, say
    from verbicl_core.models import CapReached
    from verbicl_core.workflow.wording import remaining_line

    match error:
        case click.Abort() | KeyboardInterrupt():
            say("Interrupted. Run the same command again to resume.")
            return _INTERRUPTED
        case CapReached():
            advice = (
                "To go on, run the same command with a higher --cap. What is already spent counts towards it."
            )
            say("\n".join(filter(None, [str(error), remaining_line(*ProgressLine.latest), advice])))
            return _AT_THE_CAP
        case click.ClickException():
            context = error.ctx if isinstance(error, click.UsageError) else None
            say(
                f"Error: {error.format_message()} See `{context.command_path if context else 'verbicl'} --help`."
            )
        case _:
            say(f"Error: {error}")
    return _USER_ERROR
