"""Rewrites the command reference in docs/commands.md from the commands' own help. The page's head is kept.

python -m scripts.write_commands
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from pathlib import Path

import click

from verbicl_core.cli.main import cli
from verbicl_core.cli.steps import COMMANDS, STEPS

PAGE = Path(__file__).parents[1] / "docs" / "commands.md"
MARKER = "<!-- `python -m scripts.write_commands` writes the rest of this page from the commands' help. -->\n"
# An option that this many commands describe in the same words is listed once.
SHARED_BY = 3

# An option's spelling and its help.
Row = tuple[str, str]


def page() -> str:
    head = PAGE.read_text(encoding="utf-8").partition(MARKER)[0]
    commands = {name: cli.get_command(click.Context(cli), name) for name in COMMANDS}
    uses = Counter(row for command in commands.values() for row in _rows(command))
    shared: dict[str, Row] = {}
    for row, count in uses.most_common():
        if count >= SHARED_BY:
            shared.setdefault(_flag(row), row)
    index = (
        f"| [{title}](#{title.lower().replace(' ', '-')}) | "
        + ", ".join(f"[`{name}`](#verbicl-{name})" for name in step)
        + " |"
        for title, step in STEPS.items()
    )
    parts = ["\n".join(["| Step | Commands |", "|---|---|", *index])]
    for title, step in STEPS.items():
        parts.append(f"## {title}")
        parts += (_entry(commands[name], shared.values()) for name in step)
    parts += ["## Shared options", _table(row for _, row in sorted(shared.items()))]
    return f"{head}{MARKER}\n" + "\n\n".join(parts) + "\n"


def _entry(command: click.Command, shared: Collection[Row]) -> str:
    context = click.Context(command)
    arguments = [each for each in command.params if isinstance(each, click.Argument)]
    usage = " ".join(["verbicl", str(command.name), *(each.make_metavar(context) for each in arguments)])
    rows = _rows(command)
    parts = [f"### verbicl {command.name}", f"`{usage}`: {_prose(command.help or '')}"]
    if command.epilog:
        parts.append("```text\n" + command.epilog.removeprefix("\b\n") + "\n```")
    if own := [row for row in rows if row not in shared]:
        parts.append(_table(own))
    if others := [f"`{_flag(row)}`" for row in rows if row in shared]:
        parts.append(f"[Shared options](#shared-options): {', '.join(others)}.")
    return "\n\n".join(parts)


def _rows(command: click.Command) -> list[Row]:
    """Returns the command's options, but for --json, which they all have."""
    context = click.Context(command)
    options = (
        each for each in command.params if isinstance(each, click.Option) and "--json" not in each.opts
    )
    return [row for each in options if (row := each.get_help_record(context))]


def _flag(row: Row) -> str:
    return row[0].split()[0].rstrip(",")


def _table(rows: Iterable[Row]) -> str:
    cells = ((f"`{spelling}`", _prose(text)) for spelling, text in rows)
    lines = ("| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in cells)
    return "\n".join(["| Option | Effect |", "|---|---|", *lines])


def _prose(text: str) -> str:
    """Puts help on one line, with its options as code, and without the ranges that click adds to numbers."""
    text = re.sub(r"  \[[^\[\]]*\]$", lambda notes: _in_words(notes[0].strip(" []")), text)
    return re.sub(
        r"`[^`]*`|(?<!\S)(--[a-z][a-z-]*)", lambda m: f"`{m[1]}`" if m[1] else m[0], " ".join(text.split())
    )


def _in_words(notes: str) -> str:
    return "".join(
        f" {each[0].upper()}{each[1:]}." for each in notes.split("; ") if not re.search("x[<>]", each)
    )


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8", newline="\n")
