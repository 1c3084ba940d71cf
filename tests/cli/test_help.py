"""`--help`, and the command reference that is made from it."""

import importlib
import pkgutil

import click
from click.testing import CliRunner

import verbicl_core.cli
from scripts.write_commands import PAGE, page
from verbicl_core.cli.main import cli
from verbicl_core.cli.steps import COMMANDS, STEPS


def defined():
    """Yields each command with its module, whether or not a step lists it."""
    for found in pkgutil.iter_modules(verbicl_core.cli.__path__):
        module = importlib.import_module(f"verbicl_core.cli.{found.name}")
        for each in vars(module).values():
            if isinstance(each, click.Command) and each is not cli:
                yield found.name, each


def test_every_command_is_in_one_step():
    listed = [(listing.module, name) for step in STEPS.values() for name, listing in step.items()]
    assert sorted(listed) == sorted((module, command.name) for module, command in defined())


def test_every_command_and_option_has_help():
    lacking = [command.name for _, command in defined() if not command.help]
    lacking += [
        f"{command.name} {each.opts[0]}"
        for _, command in defined()
        for each in command.params
        if isinstance(each, click.Option) and not each.help
    ]
    assert lacking == []


def test_help_says_how_to_begin_and_gives_each_summary_whole_on_one_line():
    lines = CliRunner().invoke(cli, ["--help"], terminal_width=78).stdout.splitlines()
    steps = ["Data:", "Select:", "Label:", "Notes:", "Predict:", "Results:"]
    assert [line for line in lines if line in steps] == steps
    assert "verbicl init" in "\n".join(lines[: lines.index("Data:")])
    shown = {tuple(line.split(maxsplit=1)) for line in lines}
    assert {(name, listing.summary) for name, listing in COMMANDS.items()} <= shown


def test_the_reference_is_up_to_date():
    assert PAGE.read_text(encoding="utf-8") == page(), "Run: python -m scripts.write_commands"
