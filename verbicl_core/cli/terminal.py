"""Terminal output. Results go to standard output, and progress and messages to standard error."""

import json
import re
import sys
import time
import unicodedata
from collections.abc import Iterable, Sequence

import click

from verbicl_core.records import to_json
from verbicl_core.workflow.wording import progress_line

# A user's or a model's text must not be able to move the cursor, retitle the window or reorder a line.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_LOG_EVERY_SECONDS = 10


def _harmless(text: str) -> str:
    return _CONTROL.sub("\N{REPLACEMENT CHARACTER}", text)


def say(message: str) -> None:
    ProgressLine.clear()
    click.echo(_harmless(message), err=True)


def emit(as_json: bool, value: object, text: str, remarks: Iterable[str] = ()) -> None:
    for remark in remarks:
        say(remark)
    ProgressLine.clear()
    click.echo(json.dumps(to_json(value)) if as_json else _harmless(text))


def one_line(text: str, most: int = 110) -> str:
    """Puts a text on one line, and cuts it short after `most` characters."""
    line = " ".join(text.split())
    return line if len(line) <= most else f"{line[:most]}…"


def table(rows: Iterable[Sequence[str]], align: str) -> str:
    """Lines up cells in columns, a row to a line. `align` has "<" or ">" for each column."""
    cells = [[_harmless(" ".join(cell.split())) for cell in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]

    def padded(cell: str, width: int, side: str) -> str:
        return f"{cell:{side}{width - _width(cell) + len(cell)}}"

    return "\n".join("  ".join(map(padded, row, widths, align)).rstrip() for row in cells)


def _width(text: str) -> int:
    """Counts the columns that a terminal gives a text: two for Chinese or an emoji, and none for an accent."""
    visible = (each for each in text if unicodedata.category(each) not in ("Mn", "Me", "Cf"))
    return sum(2 if unicodedata.east_asian_width(each) in ("W", "F") else 1 for each in visible)


class ProgressLine:
    """A progress callback that updates one line in a terminal, and writes an occasional line in a log."""

    # The class keeps the latest progress of any line, to say how far a command got.
    latest = "", 0, 0
    _is_open = False

    @staticmethod
    def clear() -> None:
        """Wipes an unfinished line of progress, so that the next words do not run on from it."""
        if ProgressLine._is_open:
            ProgressLine._is_open = False
            click.echo("\r\x1b[K", err=True, nl=False)

    def __init__(self) -> None:
        self._stage, self._line, self._shown_at = "", "", 0.0

    def __call__(self, stage: str, done: int, total: int) -> None:
        ProgressLine.latest = stage, done, total
        line = progress_line(stage, done, total)
        # Work with no known total reports the same words at every step.
        if line == self._line:
            return
        self._line = line
        if sys.stderr.isatty():
            click.echo(f"\r\x1b[K{_harmless(line)}", err=True, nl=done == total)
            ProgressLine._is_open = done != total
        elif stage != self._stage or done == total or time.monotonic() - self._shown_at > _LOG_EVERY_SECONDS:
            self._stage, self._shown_at = stage, time.monotonic()
            say(line)
